//! A cluster with a real KDC, on which HDFS, the metastore and HBase all encrypt.

use std::time::Duration;

use sqooner_testbed::{REALM, Run};

use crate::support::*;

const ROWS: u32 = 3000;
/// Long enough for a start on a busy machine. A slow job takes 20 s.
const BRIEF: &str = "12sec";
const SLOWLY: &str = "--max-rows-per-second 150";

fn secured() -> Case<'static> {
    let mut case = Case::new(&padded_table(ROWS)).with_kerberos().with_hive(&SECURED_HIVE);
    SECURED_HDFS.fs(&["-chmod", "777", &case.warehouse()]).unwrap();
    case.hbase = Some(&SECURED_HBASE);
    case
}

/// An import to each destination and an export, side by side.
fn run_every_job(case: &Case, flags: &str, input: &str) {
    case.sql("CREATE TABLE copy LIKE t");
    let hbase = format!("--hbase-table {} --column-family f --hbase-create-table", case.database);
    let mut jobs = [
        case.command("import", &format!("{flags} --table t --target-dir {}", case.target())),
        case.hive_import(&format!("{flags} --table t")),
        case.command("import", &format!("{flags} --table t {hbase}")),
        case.command("export", &format!("{flags} --table copy --export-dir {input}")),
    ];
    jobs.each_mut().map(Launch::launch).into_iter().for_each(|job| drop(job.end().succeeds()));
    assert_eq!(case.lines(), padded_lines(ROWS));
    assert_eq!(
        sorted(case.hql("SELECT * FROM t").iter().map(|row| row.replace('|', ","))),
        padded_lines(ROWS)
    );
    let cells = SECURED_HBASE.ask(&format!("cells {}", case.database)).unwrap();
    assert_eq!(sorted(cells.iter().map(|cell| cell.replace(" f:pad=", ","))), padded_lines(ROWS));
    assert_eq!(case.rows("copy"), case.rows("t"));
}

/// A file that Hadoop's own client wrote.
fn input(case: &Case) -> String {
    let path = format!("/{}.txt", case.database);
    case.write("in", &(padded_lines(ROWS).join("\n") + "\n"));
    SECURED_HDFS.fs(&["-put", case.path("in").to_str().unwrap(), &path]).unwrap();
    path
}

#[test]
fn jobs_outlast_the_tickets_from_a_keytab() {
    let case = secured();
    let (keytab, input) = (case.keytab(BRIEF), input(&case));
    run_every_job(&case, &format!("--keytab {keytab} {SLOWLY}"), &input);
    let listing = SECURED_HDFS.fs(&["-stat", "%u", &case.target()]).unwrap();
    assert_eq!(listing.trim_end(), case.database);
    assert!(!case.path("no-ticket").exists());
}

#[test]
fn jobs_outlast_a_renewable_ticket() {
    let mut case = secured();
    let (_, input) = (case.keytab(BRIEF), input(&case));
    case.kinit(&["-r", "1h"]);
    run_every_job(&case, SLOWLY, &input);
}

#[test]
fn delegation_tokens_stand_in_for_a_ticket() {
    let mut case = secured();
    let file = case.path("tokens").display().to_string();
    SECURED_HDFS.tool("hdfs.tools.DelegationTokenFetcher").arg(&file).run().unwrap();
    case.hql(&format!("TOKEN {file}"));
    SECURED_HBASE.ask(&format!("token {file}")).unwrap();
    case.variables.push(("HADOOP_TOKEN_FILE_LOCATION", file));
    run_every_job(&case, "", &input(&case));
}

#[test]
fn a_missing_or_expired_ticket_is_told_with_its_remedy() {
    let mut case = secured();
    let hbase = "--table t -fs file:/// --hbase-table t --column-family f";
    let refused = |case: &Case, cause: &str| {
        for mut job in
            [case.import("--table t"), case.hive_import("--table t"), case.command("import", hbase)]
        {
            job.fails_with(&["no valid ticket", cause, "run kinit", "--keytab"]);
        }
        let shown = case.command("doctor", "").fails_with(&[]).stdout;
        assert!(shown.contains("FAILED   Kerberos"), "{shown}");
    };
    refused(&case, "No Kerberos credentials");

    let keytab = case.keytab("1day");
    case.import("--table t --keytab absent").fails_with(&["cannot read the keytab absent"]);
    case.import(&format!("--table t --keytab {keytab} --principal other"))
        .fails_with(&["klist -k"]);
    let wrong =
        format!("--keytab {keytab} -D hive.metastore.kerberos.principal=none/_HOST@{REALM}");
    case.hive_import(&format!("--table t {wrong}")).fails_with(&["a ticket for none/localhost"]);
    let flags = format!("--keytab {keytab} --target-dir /x --hive-database {}", case.database);
    let shown = case.command("doctor", &flags).succeeds().stdout;
    assert!(
        shown.lines().all(|line| line.starts_with("ok")) && shown.contains("can log in"),
        "{shown}"
    );

    case.kinit(&["-l", "2s"]);
    std::thread::sleep(Duration::from_secs(3));
    refused(&case, "expired");
}

#[test]
fn a_ticket_that_cannot_be_renewed_ends_the_job_and_publishes_nothing() {
    let mut case = secured();
    case.keytab(BRIEF);
    KDC.realm.forbid_renewal(&case.database).unwrap();
    case.kinit(&[]);
    case.hive_import(&format!("--table t {SLOWLY}")).fails_with(&["cannot renew", "run kinit"]);
    assert!(case.hive_tables().is_empty());
    case.variables.pop();
    case.hive_import(&format!("--table t --keytab {}", KDC.realm.keytab(&case.database)))
        .succeeds();
    assert_eq!(case.hql("SELECT id FROM t").len(), ROWS as usize);
}
