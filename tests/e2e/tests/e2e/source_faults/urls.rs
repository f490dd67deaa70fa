//! Which host a URL's job connects to, and which certificates it trusts.

use std::process::Command;

use sqooner_testbed::{PASSWORD, free_port};

use super::helpers::wait_for_exit;
use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)";

fn create_command(case: &Case, tool: &str, url: &str, flags: &str) -> Command {
    let mut command = case.program("sqooner");
    command.args([tool, "--connect", url, "--username", &case.user]).args(words(flags));
    command.env("SQOONER_PASSWORD", PASSWORD);
    command
}

fn create_job_list_command(case: &Case, url: &str) -> Command {
    case.job(&format!(
        "--list --meta-connect {url}&password={PASSWORD} --meta-username {}",
        case.user
    ))
}

#[test]
fn tools_that_write_never_fail_over() {
    let case = Case::new(&format!(
        "{TABLE};
         DELIMITER //
         CREATE FUNCTION add_row() RETURNS INT DETERMINISTIC BEGIN INSERT INTO t VALUES (4); RETURN 1; END //"
    ));
    case.write("in/part-m-00000", "2\n");
    let stopped_host = format!("//127.0.0.1:{}", free_port().unwrap());
    let url = case.url().replace("//", &format!("{stopped_host},"));
    let permissive_url = url.replace("mysql:", "mysql:loadbalance:") + "&failOverReadOnly=false";
    let jobs = [
        create_command(&case, "export", &url, "--table t --export-dir in"),
        create_command(&case, "export", &permissive_url, "--table t --export-dir in"),
        create_command(&case, "eval", &url, "-e 'INSERT INTO t VALUES (3)'"),
        create_job_list_command(&case, &url),
        create_command(&case, "import", &format!("jdbc:mysql:{stopped_host}/db"), "--table t"),
    ]
    .map(|mut command| command.launch());

    let outcome = create_command(&case, "eval", &url, "-e 'SELECT id + 40 FROM t'").succeeds();
    assert!(outcome.stdout.contains("41"), "{}", outcome.stdout);
    create_command(&case, "eval", &url, "-e 'SELECT add_row()'").fails_with(&["READ ONLY"]);
    for job in jobs {
        wait_for_exit(job).fails_with(&["cannot connect", "check the host and port"]);
    }
    assert_eq!(case.rows("t"), "1\n");
    assert_eq!(case.sql("SHOW TABLES"), "t\n");
}

#[test]
fn named_certificate_authority_replaces_system_trust_store() {
    let mut case = Case::new(TABLE);
    // The server's authority takes the role of a public one.
    case.variables.push(("SSL_CERT_FILE", MYSQL.tls_file("ca.pem").display().to_string()));
    let create_commands = |case: &Case| {
        [
            case.import("--table t --delete-target-dir"),
            case.command("list-tables", ""),
            case.command("eval", "-e 'SELECT 1'"),
            create_job_list_command(case, &case.url()),
        ]
    };
    case.parameters = "sslMode=VERIFY_IDENTITY".into();
    for mut command in create_commands(&case) {
        command.succeeds();
    }
    case.parameters = "sslMode=VERIFY_CA&fallbackToSystemTrustStore=false".into();
    case.command("list-tables", "").fails_with(&["no certificate to trust"]);
    case.parameters = format!("sslCa={}", MARIADB.tls_file("ca.pem").display());
    for mut command in create_commands(&case) {
        command.fails_with(&["invalid peer certificate"]);
    }
}

#[test]
fn at_sign_after_first_slash_belongs_to_database_name() {
    let mut case = Case::new("");
    // A parser that takes this for the host reaches only an unused loopback port.
    case.database += &format!("@127.0.0.1:{}", free_port().unwrap());
    MYSQL.sql(&format!("CREATE DATABASE `{0}`; USE `{0}`; {TABLE}", case.database)).unwrap();
    assert_eq!(case.imported("--table t"), ["1"]);
}
