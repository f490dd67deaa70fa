//! Hive commits that are killed, fail in the metastore, or overlap other jobs.

use std::process::Command;

use crate::killed_commits::Killer;
use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, k INT);
    INSERT INTO t VALUES (1, 0), (2, 1), (10, 0), (11, 1), (12, 2), (13, 3), (20, 1), (21, 9)";
const OLD_ROWS: [&str; 2] = ["1|0", "2|1"];
const NEW_ROWS: [&str; 4] = ["10|0", "11|1", "12|2", "13|3"];
const OLD: &str = "--where id<10";
const NEW: &str = "--where 'id BETWEEN 10 AND 13'";

/// Imports into dynamic partitions of `table`, whose directory is reached through `killer`.
fn import_partitions(case: &Case, killer: &Killer, table: &str, flags: &str) -> Command {
    let directory = format!("{}/{}/{table}", killer.uri, case.database);
    case.hive_import(&format!(
        "--table t -m 1 --hive-table {table} --external-table-dir {directory} --hive-partition-key k {flags}"
    ))
}

#[test]
fn job_after_killed_overwrite_finds_all_old_or_all_new_partitions() {
    let case = Case::new(TABLE).with_hive(&HIVE_2);
    let killer = Killer::before(HDFS.port, &["rename2"]);
    let is_killed = |&step: &usize| {
        let table = format!("t{step}");
        let import = |flags: &str| import_partitions(&case, &killer, &table, flags);
        import(OLD).succeeds();
        let is_killed = killer.kill(&mut import(&format!("{NEW} --hive-overwrite")), step);
        let mut added_rows = vec!["21|9"];
        if step % 2 == 0 {
            import("--where id=20 --hive-partition-value 1").succeeds();
            added_rows.push("20|1");
        }
        import("--where id=21").succeeds();
        let actual = case.hql(&format!("SELECT * FROM {table}"));
        let rows = if is_killed { &OLD_ROWS[..] } else { &NEW_ROWS };
        assert_eq!(actual, sorted(rows.iter().chain(&added_rows)), "step {step}");
        assert_eq!(case.hql(&format!("SHOW PARTITIONS {table}")).len(), rows.len() + 1);
        is_killed
    };
    assert!((0..).take_while(is_killed).count() > 10);
}

#[test]
fn export_after_killed_overwrite_reads_the_old_rows() {
    let case = Case::new(&format!("{TABLE}; CREATE TABLE copy LIKE t")).with_hive(&HIVE_2);
    let killer = Killer::before(HDFS.port, &["rename2"]);
    import_partitions(&case, &killer, "p", OLD).succeeds();
    for step in [2, 5, 10] {
        let mut overwrite =
            import_partitions(&case, &killer, "p", &format!("{NEW} --hive-overwrite"));
        assert!(killer.kill(&mut overwrite, step));
        case.sql("TRUNCATE copy");
        // Only a job that uses the metastore can roll this commit back.
        let flags = format!("--table copy --columns id --export-dir /{}/p/k=0", case.database);
        case.command("export", &flags).fails_with(&["unfinished commit", "--hcatalog-table"]);
        case.hive_export("p", "--table copy").succeeds();
        assert_eq!(case.rows("copy"), "1\t0\n2\t1\n", "step {step}");
    }
}

#[test]
fn static_and_dynamic_jobs_on_one_partition_exclude_each_other() {
    let setup = format!("{}; ALTER TABLE t ADD k INT DEFAULT 1", padded_table(20_000));
    let mut case = Case::new(&setup).with_hive(&HIVE_2);
    let dynamic_job = "--table t -m 1 --hive-overwrite --hive-partition-key k";
    let static_job = format!("{dynamic_job} --hive-partition-value 1");
    case.hive_import(&format!("{dynamic_job} --where id=1")).succeeds();
    for is_external_partition in [false, true] {
        if is_external_partition {
            case.hql(&format!(
                "ALTER TABLE t PARTITION (k=1) SET LOCATION '{}{}'",
                HDFS.uri(),
                case.target()
            ));
        }
        for [first, second] in [[static_job.as_str(), dynamic_job], [dynamic_job, &static_job]] {
            let gate = Gate::before(case.server.port);
            case.port = gate.port;
            let running = case.hive_import(first).launch();
            gate.wait_for(1);
            case.port = case.server.port;
            case.hive_import(&format!("{second} --where id=1"))
                .fails_with(&["another job is writing there"]);
            gate.open();
            running.end().succeeds();
            assert_eq!(case.hql("SELECT id FROM t").len(), 20_000);
        }
    }
}

#[test]
fn first_jobs_for_different_partitions_all_succeed() {
    for hive in [&HIVE_2, &HIVE_4] {
        let mut case = Case::new(&padded_table(6_000)).with_hive(hive);
        let gate = Gate::before(case.server.port);
        case.port = gate.port;
        let launch = |value: u32| {
            let flags =
                format!("--table t -m 1 --hive-partition-key k --hive-partition-value {value}");
            case.hive_import(&flags).launch()
        };
        let jobs = [0, 1, 2, 3].map(launch);
        gate.wait_for(4);
        gate.open();
        jobs.into_iter().for_each(|job| drop(job.end().succeeds()));
        assert_eq!(case.hql("SELECT k FROM t WHERE id = 6000"), ["0", "1", "2", "3"]);
        assert_eq!(case.hql("SELECT id FROM t").len(), 4 * 6_000);
    }
}

#[test]
fn dropped_table_is_restored_if_its_successor_is_not_created() {
    on_both_hives(TABLE, |case| {
        let hcatalog =
            format!("--table t -m 1 --hcatalog-database {} --hcatalog-table p", case.database);
        case.hive_import(&format!("--table t -m 1 {OLD} --hive-table p --hive-partition-key k"))
            .succeeds();
        case.hql("ALTER TABLE p SET TBLPROPERTIES ('team'='sales')");
        let check_restored = || {
            assert_eq!(case.hql("SELECT * FROM p"), OLD_ROWS);
            assert!(case.hql("SHOW TBLPROPERTIES p('team')")[0].contains("sales"));
        };
        let replace = format!("{hcatalog} {NEW} --drop-and-create-hcatalog-table");

        // The metastore's database cannot store so long a property name.
        let stanza =
            format!("--hcatalog-storage-stanza 'tblproperties (\"{}\"=\"v\")'", "k".repeat(300));
        case.command("import", &format!("{replace} {stanza}")).fails_with(&["create_table"]);
        check_restored();

        let killer = Killer::before(case.hive.unwrap().port, &["create_table"]);
        let metastore = format!("-D hive.metastore.uris=thrift://127.0.0.1:{}", killer.port);
        assert!(killer.kill(&mut case.command("import", &format!("{metastore} {replace}")), 0));
        assert!(case.hive_tables().is_empty());
        case.hive_export("p", "--table t --update-key id").succeeds();
        check_restored();

        case.command("import", &replace).succeeds();
        assert_eq!(case.hql("SELECT * FROM p"), NEW_ROWS);
    });
}
