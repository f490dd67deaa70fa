//! `sqooner doctor`, on servers that are well and on some that are not.

use sqooner_testbed::{SMALL_TABLES_SQL, free_port};

use crate::support::*;

/// Each finding's verdict and subject.
fn verdicts(outcome: &Outcome) -> Vec<String> {
    let findings = outcome.stdout.lines().filter(|line| !line.starts_with(' '));
    findings.map(|line| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")).collect()
}

/// The first statement that a hint asks for.
fn advised(outcome: &Outcome) -> &str {
    let start = outcome.stdout.find("GRANT ").unwrap();
    outcome.stdout[start..].lines().next().unwrap().split(", or").next().unwrap()
}

#[test]
fn a_sound_cluster_passes_and_keeps_no_trace() {
    let case = Case::new(SMALL_TABLES_SQL).with_hive(&HIVE_4).with_hbase();
    let (before, parent) = (case.rows("vms"), format!("/{}", case.database));
    HDFS.fs(&["-mkdir", &parent]).unwrap();
    let flags = format!("--table vms --target-dir {parent}/a/b --hive-database {}", case.database);
    let outcome = case.command("doctor", &flags).succeeds();
    let subjects = ["MySQL", "MySQL", "MySQL", "MySQL", "Files", "Hive", "Hive", "HBase"];
    assert_eq!(verdicts(&outcome), subjects.map(|subject| format!("ok {subject}")));
    assert_eq!(case.rows("vms"), before);
    assert!(
        hdfs_names(&HDFS, &parent).is_empty() && hdfs_names(&HDFS, &case.warehouse()).is_empty()
    );
}

#[test]
fn the_advised_grants_mend_an_account() {
    for server in both_servers() {
        let case = Case::on(server, SMALL_TABLES_SQL).with_account("SELECT");
        let mut outcome = case.command("doctor", "--table vms").succeeds();
        assert!(outcome.stdout.contains("lack INSERT, UPDATE"), "{}", outcome.stdout);
        for _ in 0..2 {
            case.sql(advised(&outcome));
            outcome = case.command("doctor", "--table vms").succeeds();
        }
        assert_eq!(verdicts(&outcome)[..4], ["ok MySQL"; 4]);

        case.sql(&format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 4", case.user));
        assert!(case.command("doctor", "").succeeds().stdout.contains("too few connections"));
    }
}

#[test]
fn what_is_not_set_up_is_skipped() {
    let outcome = Case::new("").program("sqoop").arg("doctor").succeeds();
    assert!(verdicts(&outcome).iter().all(|verdict| verdict.starts_with("skipped")));
    assert!(
        outcome.stdout.contains("HADOOP_CONF_DIR") && outcome.stdout.contains("HBASE_CONF_DIR")
    );
}

#[test]
fn every_failure_is_told_with_its_remedy() {
    let case = Case::new(SMALL_TABLES_SQL).with_hdfs();
    let closed = format!("127.0.0.1:{}", free_port().unwrap());
    let flags = format!(
        "--table vm --target-dir /doctor/out -D hive.metastore.uris=thrift://{closed} -D hbase.zookeeper.quorum={closed}"
    );
    let mut doctor = case.command("doctor", &flags);
    let outcome = doctor.env("HADOOP_USER_NAME", "guest").fails_with(&["4 check(s) failed"]);
    assert_eq!(
        verdicts(&outcome),
        ["ok MySQL", "FAILED MySQL", "FAILED Files", "FAILED Hive", "FAILED HBase"]
    );
    for hint in ["did you mean `vms`", "check the permissions", "not HiveServer2's", "HBase runs"] {
        assert!(outcome.stdout.contains(hint), "{}", outcome.stdout);
    }
}
