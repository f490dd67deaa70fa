//! Rows reach a Hive table all at once, and never twice.

use rustix::process::Signal;

use crate::killed_commits::Killer;
use crate::support::*;

#[test]
fn yesterdays_rows_survive_kill_9_and_a_rerun_leaves_no_litter() {
    for hive in [&HIVE_2, &HIVE_4] {
        let mut case = Case::new(&padded_table(20_000)).with_hive(hive);
        case.hive_import("--table t --where id<3").succeeds();
        HDFS.fs(&["-chmod", "750", &format!("{}/t", case.warehouse())]).unwrap();
        for flags in ["--hive-overwrite", "--hive-table fresh"] {
            let gate = Gate::before(case.server.port);
            case.port = gate.port;
            let running = case.hive_import(&format!("--table t -m 2 {flags}")).launch();
            gate.wait_for(2);
            running.signal(Signal::KILL);
            running.end();
            gate.open();
            assert_eq!(case.hql("SELECT id FROM t"), ["1", "2"]);
            assert_eq!(case.hive_tables(), ["t"]);
        }
        case.hive_import("--table t --where id=9 --hive-overwrite").succeeds();
        case.hive_import("--table t --where id=9 --hive-table fresh --create-hive-table")
            .succeeds();
        assert_eq!(case.hql("SELECT id FROM t"), ["9"]);
        assert_eq!(hdfs_names(&HDFS, &case.warehouse()), ["fresh", "t"]);
        assert_eq!(HDFS.fs(&["-stat", "%a", &format!("{}/t", case.warehouse())]).unwrap(), "750\n");
    }
}

#[test]
fn a_kill_at_any_step_and_a_rerun_give_each_row_once() {
    let setup =
        "CREATE TABLE t (id INT PRIMARY KEY, k INT); INSERT INTO t VALUES (1, 1), (2, 1), (3, 2)";
    let case = Case::new(setup).with_hive(&HIVE_2);
    let killer = Killer::new();
    let all = ["1|1", "2|1", "3|2"];
    for (name, before, mode, expected) in [
        // A name that holds `create` would make every call look like a change.
        ("new", None, "--create-hive-table", &all[1..]),
        ("appended", Some("--where id=1"), "", &all),
        ("replaced", Some("--where id=1"), "--hive-overwrite", &all[1..]),
    ] {
        let is_killed = |step: &usize| {
            let flags = format!(
                "--table t -m 1 --hive-import --hive-partition-key k --hive-table {}.{name}{step}",
                case.database
            );
            let flags = format!(
                "{flags} --external-table-dir {}/{}/{name}{step}",
                killer.uri, case.database
            );
            before.iter().for_each(|rows| {
                drop(case.command("import", &format!("{flags} {rows}")).succeeds())
            });
            let flags = format!("{flags} --where id>1 {mode}");
            let is_killed = killer.kill_at(&case, *step, &flags);
            if is_killed {
                case.command("import", &flags).succeeds();
            }
            assert_eq!(case.hql(&format!("SELECT * FROM {name}{step}")), expected, "{name} {step}");
            is_killed
        };
        let steps = (0..).take_while(is_killed).count();
        assert!(steps > 12, "only {steps} steps were seen");
    }
}

#[test]
fn dropping_a_table_and_importing_again_never_doubles_the_rows() {
    on_both_hives(&padded_table(2), |case| {
        let external = format!("--table t --hive-table e --external-table-dir {}", case.target());
        for flags in ["--table t", &external] {
            case.hive_import(flags).succeeds();
        }
        case.hql("DROP TABLE t; DROP TABLE e");
        case.hive_import("--table t").succeeds();
        case.hive_import(&external)
            .fails_with(&["holds files that belong to no table", "--hive-overwrite"]);
        // The target directory is the table's own.
        case.hive_import(&format!("{external} --target-dir {} --delete-target-dir", case.target()))
            .succeeds();
        case.hive_import(&format!(
            "--table t --warehouse-dir {} --delete-target-dir",
            case.warehouse()
        ))
        .succeeds();
        for table in ["t", "e"] {
            assert_eq!(case.hql(&format!("SELECT id FROM {table}")), ["1", "2"]);
        }
        // Any other is left alone.
        case.hive_import(&format!("--table t --target-dir {} --delete-target-dir", case.target()))
            .succeeds();
        assert_eq!(
            (case.hql("SELECT id FROM t").len(), case.hql("SELECT id FROM e").len()),
            (4, 2)
        );
    });
}

#[test]
fn no_stale_statistics_are_left() {
    on_both_hives(&padded_table(3), |case| {
        let columns = "(id INT, pad STRING)";
        case.hql(&format!("CREATE TABLE t {columns}; CREATE TABLE p {columns} PARTITIONED BY (k INT); ALTER TABLE p ADD PARTITION (k=1)"));
        case.hql("ALTER TABLE p PARTITION (k=1) UPDATE STATISTICS SET ('numRows'='0'); ALTER TABLE t SET TBLPROPERTIES ('spark.sql.statistics.numRows'='0', 'kept'='yes')");
        case.hql("ALTER TABLE t UPDATE STATISTICS SET ('numRows'='0')");
        let described = || {
            ["t", "p PARTITION (k=1)"]
                .map(|table| case.hql(&format!("DESCRIBE FORMATTED {table}")).concat())
        };
        assert!(described().iter().all(|text| text.contains("numRows")));
        case.hive_import("--table t").succeeds();
        case.hive_import(
            "--table t --hive-table p --hive-partition-key k --hive-partition-value 1",
        )
        .succeeds();
        for text in described() {
            assert!(
                ["numRows", "COLUMN_STATS_ACCURATE", "totalSize"]
                    .iter()
                    .all(|name| !text.contains(name)),
                "{text}"
            );
        }
        assert!(described()[0].contains("kept"));
    });
}

#[test]
fn a_table_that_changes_during_the_import_gets_no_rows() {
    let mut case = Case::new(&padded_table(20_000)).with_hive(&HIVE_4);
    case.command("create-hive-table", &format!("--table t --hive-database {}", case.database))
        .succeeds();
    let gate = Gate::before(case.server.port);
    case.port = gate.port;
    let running = case.hive_import("--table t -m 1").launch();
    gate.wait_for(1);
    case.hql("ALTER TABLE t SET SERDEPROPERTIES ('field.delim'='|')");
    gate.open();
    running.end().fails_with(&["changed during the import"]);
    assert!(case.hql("SELECT * FROM t").is_empty());
}
