//! Saving, showing and running jobs, in SQLite and in MySQL.

use std::fs;

use sqooner_testbed::{PASSWORD, USER};

use crate::support::*;

const BY_ID: &str = "--table t --incremental append --check-column id";

/// The flags for each kind of store: none, MySQL and MariaDB.
fn stores() -> [String; 3] {
    let [mysql, mariadb] = both_servers().map(|server| shared_store(&Case::on(server, "")));
    [String::new(), mysql, mariadb]
}

pub fn shared_store(case: &Case) -> String {
    format!("--meta-connect {}&password={PASSWORD} --meta-username {USER}", case.url())
}

#[test]
fn a_job_is_created_run_shown_and_deleted() {
    for store in stores() {
        let case = Case::new(&padded_table(3));
        let job = |flags: &str| case.job(&format!("{store} {flags}"));
        let import = case.saved_import(&format!("{BY_ID} --last-value 1 --target-dir data/out"));
        for name in ["j", "J", "'007; 药'"] {
            job(&format!("-Dmapreduce.output.basename=night --create {name} {import}")).succeeds();
        }
        job(&format!("--create j {import}")).fails_with(&["Job j already exists"]);
        assert_eq!(job("--list").succeeds().stdout, "Available jobs:\n  007; 药\n  J\n  j\n");

        // From elsewhere, as cron would.
        let log = job("--exec j").current_dir("/").succeeds().logs("Retrieved 2 records.").stderr;
        assert!(!log.contains("--last-value"));
        assert!(case.path("data/out/night-m-00000").exists());
        job("--exec j -- --table missing").fails_with(&["no such table"]);
        let shown = job("--show j").succeeds().stdout;
        assert!(
            shown.starts_with(&format!("Job: j\nTool: import\nOptions:\n{}\n", "-".repeat(28)))
        );
        for line in ["incremental.last.value = 3", "db.table = t", "incremental.mode = AppendRows"]
        {
            assert!(shown.lines().any(|found| found == line), "{shown}");
        }
        assert!(job("--show J").succeeds().stdout.contains("incremental.last.value = 1\n"));
        let history = job("--history j").succeeds().stdout;
        let runs: Vec<Vec<_>> =
            history.lines().skip(1).map(|run| run.split('\t').collect()).collect();
        assert_eq!([&runs[0][3..6], &runs[1][3..6]], [["succeeded", "2", "3"], ["failed", "", ""]]);
        assert!(runs[1][6].contains("no such table"));

        job("--delete j").succeeds();
        job("--delete j").succeeds().logs("no job `j`");
        job("--exec j").fails_with(&["missing job j", "did you mean `J`"]);
    }
}

#[test]
fn overrides_hold_for_one_run() {
    let case = Case::new(&padded_table(3));
    case.save(BY_ID);
    case.job("--exec j -- --dry-run").succeeds();
    case.job("--exec j -- --warehouse-dir other --limit 1").succeeds();
    assert_eq!(lines_in(&case.path("other/t")), padded_lines(1));
    assert_eq!(case.exec(), 2);
    case.job("--exec j -- --last-value 2").succeeds().logs("Retrieved 1 records.");
    case.job("--exec j -- --check-column pad").fails_with(&["the job's mark is for"]);
    case.job("--exec j -- --delete-target-dir").fails_with(&["cannot be used with"]);
    assert_eq!(case.exec(), 0);
}

#[test]
fn other_tools_can_be_saved_and_bad_jobs_cannot() {
    let case = Case::new("CREATE TABLE t (id INT)");
    case.write("in/part", "1\n2\n");
    let login = format!("--connect {} --username {USER}", case.url());
    case.job(&format!("--create e -- export {login} --table t --export-dir in")).succeeds();
    case.job("--exec e").current_dir("/").succeeds().logs("Exported 2 records.");
    case.job(&format!("--create x -- import {login}")).fails_with(&["--table"]);
    case.job(&format!("--create x -- import {login} --query x"))
        .fails_with(&["--query needs --target-dir"]);
    case.job("--create x -- job --list").fails_with(&["cannot be saved"]);
    case.job("--create x").fails_with(&["needs `--`"]);
    case.job("--list --meta-connect jdbc:hsqldb:hsql://localhost/sqoop")
        .fails_with(&["HSQLDB", "MySQL"]);
    assert_eq!(case.job("--list").succeeds().stdout, "Available jobs:\n  e\n");
}

#[test]
fn no_password_is_stored() {
    let case = Case::new(&padded_table(1));
    case.write("password", PASSWORD);
    let (url, host) = (case.url(), case.url().replace("//", &format!("//{USER}:{PASSWORD}@")));
    let logins = [
        format!("--connect {url} --username {USER} --password {PASSWORD}"),
        format!(
            "--connect {url}&Password={PASSWORD}&user={USER}&trustCertificateKeyStorePassword={PASSWORD}"
        ),
        format!("--connect {host}"),
    ];
    for (name, login) in logins.iter().enumerate() {
        case.job(&format!("--create {name} -- list-tables {login}"))
            .succeeds()
            .logs("password is not saved");
        assert_eq!(case.job(&format!("--exec {name}")).succeeds().stdout, "t\n");
        case.job(&format!(
            "-Dsqoop.metastore.client.record.password=true --create x -- list-tables {login}"
        ))
        .fails_with(&["--password-file"]);
    }
    case.job(&format!(
        "--create x -- list-tables -Dpw={PASSWORD} --connect {url} --password-alias pw"
    ))
    .fails_with(&["looks secret"]);
    case.job(&format!(
        "--create f -- list-tables --connect {url} --username {USER} --password-file password"
    ))
    .succeeds();
    case.job("--exec f").env_remove("SQOONER_PASSWORD").current_dir("/").succeeds();
    assert!(!String::from_utf8_lossy(&fs::read(case.path("jobs.db")).unwrap()).contains(PASSWORD));
}

#[test]
fn two_runs_of_one_job_do_not_overlap() {
    for store in stores() {
        let mut case = Case::new(&padded_table(20_000));
        let gate = Gate::before(case.port);
        case.port = gate.port;
        let import = case.saved_import(&format!("{BY_ID} -m 1 --target-dir data/out"));
        case.job(&format!("{store} --create j {import}")).succeeds();
        let first = case.job(&format!("{store} --exec j")).launch();
        gate.wait_for(1);
        for second in ["--exec j -- --target-dir elsewhere", "--delete j"] {
            case.job(&format!("{store} {second}")).fails_with(&["the job `j` is running"]);
        }
        gate.open();
        first.end().succeeds();
        assert!(case.lines() == padded_lines(20_000));
    }
}

#[test]
fn a_run_that_lost_its_lock_publishes_only_if_no_other_has_begun() {
    for is_overtaken in [false, true] {
        let meta = Case::new("").with_account("ALL");
        let store = shared_store(&meta)
            .replace(&format!("username {USER}"), &format!("username {}", meta.user));
        let case = Case::new(&padded_table(20_000));
        let import = case.saved_import(&format!("{BY_ID} -m 1 --target-dir data/out"));
        case.job(&format!("{store} --create j {import}")).succeeds();
        let gate = Gate::before(case.port);
        let held = case.url().replace(&case.port.to_string(), &gate.port.to_string());
        let first = case.job(&format!("{store} --exec j -- --connect {held}")).launch();
        gate.wait_for(1);
        meta.sql(&format!("KILL {}", meta.connections("%").last().unwrap()));
        if is_overtaken {
            case.job(&format!("{store} --exec j -- --target-dir other")).succeeds();
        }
        gate.open();
        match is_overtaken {
            true => first.end().fails_with(&["lost its lock"]),
            false => first.end().succeeds(),
        };
        assert_eq!(case.path("data/out").exists(), !is_overtaken);
    }
}

/// As version 1 stores a job that has published the rows 1 and 3.
#[test]
fn a_stored_mark_of_version_1_still_knows_its_rows() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at DATETIME); INSERT INTO t VALUES (1, 'a', '2020-01-01'), (2, 'b', '2020-01-01'), (3, NULL, NULL)",
    );
    let store = shared_store(&case);
    case.job(&format!("{store} --list")).succeeds();
    let definition = format!(
        r#"{{"version":1,"value":{{"tool":"import","arguments":["--connect={}","--username={USER}","--table=t","--incremental=lastmodified","--check-column=at","--append","--target-dir=file://{}"]}}}}"#,
        case.url(),
        case.target()
    );
    let mark = r#"{"version":1,"value":{"mode":"lastmodified","column":"at","last":"2020-01-01 00:00:00.0","floor":"2019-12-31 22:59:59.0","checkpoint":["2020-01-01 00:00:00.0",1577836800],"gaps":[],"seen":"/W3JOp0gh9HYTp6+0Awx0g==","has_seen_unvalued":true,"overwritten":null}}"#;
    case.sql(&format!("INSERT INTO sqooner_jobs VALUES ('j', '{definition}', '{mark}', NULL, 1)"));
    case.job(&format!("{store} --exec j")).succeeds();
    assert_eq!(case.lines(), ["2,b,2020-01-01 00:00:00.0"]);
    case.sql(r#"UPDATE sqooner_jobs SET mark = '{"version":3,"value":0}'"#);
    case.job(&format!("{store} --exec j")).fails_with(&["a newer Sqooner"]);
}
