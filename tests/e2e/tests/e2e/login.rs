//! Every way to give a password, with and without TLS.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use sqooner_testbed::{Flavor, MySql, PASSWORD, Run, fetch, free_port};

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)";

fn without_password(case: &Case, flags: &str) -> Command {
    let mut command = case.command("list-tables", &format!("{flags} --verbose"));
    command.env_remove("SQOONER_PASSWORD");
    command
}

/// Runs an import, and returns the TLS cipher of a connection with the same URL.
fn cipher(case: &Case) -> String {
    assert_eq!(case.imported("--table t"), ["1", "2"]);
    let grid = case.command("eval", "-e").arg("SHOW STATUS LIKE 'Ssl_cipher'").succeeds().stdout;
    grid.lines().nth(3).unwrap().split('|').nth(2).unwrap().trim().to_owned()
}

#[test]
fn a_first_login_works_with_and_without_tls() {
    for server in both_servers() {
        for (parameters, encrypted) in
            [("useSSL=false", false), ("", true), ("sslMode=REQUIRED", true)]
        {
            // The server has cached nothing for a new account.
            for (tool, flags) in [("list-tables", ""), ("eval", "-e 'SELECT 1'")] {
                let mut case = Case::on(server, TABLE).with_account("SELECT, LOCK TABLES");
                case.parameters = parameters.into();
                case.command(tool, flags).succeeds();
                assert_eq!(!cipher(&case).is_empty(), encrypted);
            }
        }
    }
}

#[test]
fn other_accounts_work() {
    let case = Case::new(TABLE).with_account("SELECT");
    case.sql(&format!("ALTER USER {} IDENTIFIED WITH sha256_password BY '{PASSWORD}'", case.user));
    assert_eq!(cipher(&case), "");
    case.sql(&format!("ALTER USER {} IDENTIFIED WITH caching_sha2_password BY ''", case.user));
    case.import("--table t --delete-target-dir").env_remove("SQOONER_PASSWORD").succeeds();
}

#[test]
fn certificates_are_checked_when_asked_for() {
    for (server, other) in [(&*MYSQL, &*MARIADB), (&*MARIADB, &*MYSQL)] {
        let mut case = Case::on(server, TABLE);
        let [ours, theirs] =
            [server, other].map(|server| server.tls_file("ca.pem").display().to_string());
        let refused = |case: &Case, host: &str| {
            for tool in [&["list-tables"][..], &["eval", "-e", "SELECT 1"]] {
                let mut command = case.program("sqooner");
                command.args(tool).args([
                    "--connect",
                    &case.url().replace("127.0.0.1", host),
                    "--username",
                    &case.user,
                ]);
                command
                    .env("SQOONER_PASSWORD", PASSWORD)
                    .fails_with(&["certificate", "check sslMode"]);
            }
        };
        case.parameters = format!("sslMode=VERIFY_IDENTITY&sslCa={ours}");
        assert_ne!(cipher(&case), "");
        refused(&case, "localhost");
        case.parameters = format!("useSSL=true&verifyServerCertificate=true&sslCa={theirs}");
        refused(&case, "127.0.0.1");

        let mut keytool =
            Command::new(fetch::java().unwrap().canonicalize().unwrap().with_file_name("keytool"));
        keytool.args(words("-importcert -noprompt -storetype JKS -storepass changeit -keystore trust.jks -file")).arg(&ours);
        keytool.current_dir(case.path("")).run().unwrap();
        case.parameters =
            "verifyServerCertificate=true&trustCertificateKeyStoreUrl=file:trust.jks".into();
        assert_ne!(cipher(&case), "");

        let mut case = case.with_account("SELECT");
        case.sql(&format!("ALTER USER {} REQUIRE X509", case.user));
        case.command("list-tables", "").fails_with(&["Access denied"]);
        case.parameters = format!(
            "sslCert={}&sslKey={}",
            server.tls_file("cert.pem").display(),
            server.tls_file("key.pem").display()
        );
        assert_ne!(cipher(&case), "");
    }
}

#[test]
fn a_server_without_tls_is_used_unless_tls_is_required() {
    let server = MySql::start(Flavor::MariaDb, &["--skip-ssl"]).unwrap();
    let mut case = Case::on(&server, TABLE);
    case.parameters.clear();
    assert_eq!(cipher(&case), "");
    case.parameters = "useSSL=true&requireSSL=true".into();
    case.command("eval", "-e 'SELECT 1'").fails_with(&["TLS"]);
    case.command("list-tables", "").fails_with(&["TLS"]);
}

#[test]
fn a_password_can_come_from_a_flag_a_file_or_the_url() {
    let mut case = Case::new(TABLE);
    without_password(&case, "").fails_with(&["Access denied"]);
    without_password(&case, &format!("--password {PASSWORD}"))
        .succeeds()
        .logs("Other users can see --password");
    for saved in [PASSWORD.to_owned(), format!("\u{feff}{PASSWORD}\r\n")] {
        fs::write(case.path("secret"), saved).unwrap();
        without_password(&case, "--password-file secret").succeeds();
    }
    without_password(&case, "--password-file secret -P").fails_with(&["cannot be used with"]);
    fs::write(case.path("jdbc.properties"), format!("# login\r\npassword = {PASSWORD}\r\n"))
        .unwrap();
    without_password(&case, "--connection-param-file jdbc.properties").succeeds();
    case.parameters += &format!("&password={PASSWORD}");
    case.import("--table t --verbose").env_remove("SQOONER_PASSWORD").succeeds();
    case.import("--table t --dry-run").fails_with(&["already exists"]);
    assert!(!case.report().to_string().contains(PASSWORD));
}

#[test]
fn a_password_can_come_from_hadoops_credential_store() {
    let case = Case::new(TABLE).with_hdfs();
    let provider = format!("jceks://hdfs/{}/secrets.jceks", case.database);
    for (alias, value) in [("other", "x"), ("MySQL.password", PASSWORD)] {
        let mut credential = HDFS.tool("security.alias.CredentialShell");
        credential.args(["create", alias, "-value", value, "-provider", &provider]).run().unwrap();
    }
    let flags = format!("-Dhadoop.security.credential.provider.path={provider} --password-alias");
    without_password(&case, &format!("{flags} MySQL.password")).succeeds();
    without_password(&case, &format!("{flags} missing")).fails_with(&["no provider has `missing`"]);
    without_password(&case, &format!("{flags} other"))
        .env("HADOOP_CREDSTORE_PASSWORD", "wrong")
        .fails_with(&["HADOOP_CREDSTORE_PASSWORD"]);
}

#[test]
fn on_a_terminal_the_password_is_asked_for_and_a_bar_is_drawn() {
    let case = Case::new(TABLE);
    let query = "SELECT id, SLEEP(0.3) AS slow FROM t";
    let line = format!(
        "{BINARY} import --connect '{}' --username {} -P -fs file:/// -e '{query}' --target-dir out",
        case.url(),
        case.user
    );
    let mut terminal = Command::new("script");
    terminal
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .current_dir(case.path(""))
        .env("TERM", "xterm");
    terminal.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut screen, mut prompt, mut rest) =
        (terminal.stdout.take().unwrap(), [0; 16], String::new());
    screen.read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"Enter password: ");
    writeln!(terminal.stdin.as_mut().unwrap(), "{PASSWORD}").unwrap();
    screen.read_to_string(&mut rest).unwrap();
    assert!(
        terminal.wait().unwrap().success() && rest.contains("rows/s") && rest.contains('░'),
        "{rest}"
    );
}

#[test]
fn the_first_host_that_answers_is_used_with_the_sessions_variables() {
    let case =
        Case::new("CREATE TABLE t (ts TIMESTAMP); INSERT INTO t VALUES (FROM_UNIXTIME(86400))");
    let url = case.url().replace("//", &format!("//127.0.0.1:{},", free_port().unwrap()))
        + "&sessionVariables=time_zone='%2B02:00'";
    let mut import = case.program("sqooner");
    import.args(["import", "--connect", &url]).args(case.import("--table t").get_args().skip(1));
    import.env("SQOONER_PASSWORD", PASSWORD).succeeds().logs("Trying the next host");
    assert_eq!(case.lines(), ["1970-01-02 02:00:00.0"]);
}
