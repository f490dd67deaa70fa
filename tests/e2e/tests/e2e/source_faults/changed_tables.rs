//! A table that DDL changed after planning or after the snapshot is never read as if it had not.

use sqooner_testbed::{Flavor, MySql, wait_until};

use super::helpers::*;
use crate::support::*;

/// `c` and `next` have one definition and, usually, one creation time.
const SETUP: &str = "CREATE TABLE c (id INT PRIMARY KEY, v INT); CREATE TABLE next LIKE c;
    CREATE TABLE p LIKE c; ALTER TABLE p PARTITION BY RANGE (id)
      (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN MAXVALUE);
    INSERT INTO c VALUES (1, 1), (9, 1); INSERT INTO p SELECT * FROM c;
    CREATE VIEW w AS SELECT * FROM c";
const SWAP: &str = "INSERT INTO next VALUES (2, 2); RENAME TABLE c TO old, next TO c";

fn get_both_servers() -> [&'static MySql; 2] {
    [&MYSQL, &MARIADB_WITH_BINLOG]
}

#[test]
fn import_all_tables_restarts_after_rename_swap() {
    for mut case in create_cases(SETUP) {
        let breakpoint = Breakpoint::set_before_first_read(&mut case);
        let flags = "--validate --warehouse-dir all --report report.json";
        let running = case.command("import-all-tables", flags).launch();
        breakpoint.run_with_sql(&case, running, SWAP).succeeds().logs("a new plan and snapshot");
        assert_eq!(names_in(&case.path("all")), ["c", "old", "p", "w"]);
        assert_eq!(lines_in(&case.path("all/c")), ["2,2"]);
        assert_eq!(lines_in(&case.path("all/old")), ["1,1", "9,1"]);
        assert!(case.report()["retries"].as_u64().unwrap() > 0);
    }
}

#[test]
fn import_restarts_after_each_kind_of_ddl() {
    let scenarios: [(&str, &str, &[&str]); 13] = [
        ("--table c", SWAP, &["2,2"]),
        ("--table c --relaxed-isolation", SWAP, &["2,2"]),
        ("--table c --resume", SWAP, &["2,2"]),
        ("--table w", SWAP, &["2,2"]),
        ("--query 'SELECT x.* FROM c x JOIN p ON p.id = 1'", SWAP, &["2,2"]),
        ("--table p --where 'id < (SELECT MAX(id) FROM c)'", SWAP, &["1,1"]),
        ("--table c -m 1", "TRUNCATE c; INSERT INTO c VALUES (3, 3)", &["3,3"]),
        ("--table c", "DROP TABLE c; CREATE TABLE c SELECT 4 AS id, 4 AS v", &["4,4"]),
        ("--table c", "ALTER TABLE c ADD x INT DEFAULT 5 AFTER id", &["1,5,1", "9,5,1"]),
        (
            "--table c",
            "INSERT INTO c VALUES (6, 6); ALTER TABLE c DROP v, ADD v INT DEFAULT 0",
            &["1,0", "6,0", "9,0"],
        ),
        (
            "--table p",
            "INSERT INTO p VALUES (7, 7); ALTER TABLE p DROP PARTITION low",
            &["7,7", "9,1"],
        ),
        (
            "--table p",
            "INSERT INTO next VALUES (2, 2); ALTER TABLE p EXCHANGE PARTITION low WITH TABLE next",
            &["2,2", "9,1"],
        ),
        (
            "--table w",
            "INSERT INTO next VALUES (2, 2); CREATE OR REPLACE VIEW w AS SELECT * FROM next",
            &["2,2"],
        ),
    ];
    for server in get_both_servers() {
        for (flags, ddl, expected) in scenarios {
            let mut case = Case::on(server, SETUP);
            let breakpoint = Breakpoint::set_before_first_read(&mut case);
            let running = case.import(flags).launch();
            let outcome = breakpoint.run_with_sql(&case, running, ddl).succeeds();
            assert_eq!(case.lines(), expected, "{flags} during {ddl}:\n{}", outcome.stderr);
        }
    }
}

#[test]
fn ddl_during_planning_or_before_snapshot_causes_new_plan() {
    let ddl = "ALTER TABLE c DROP v, ADD x INT DEFAULT 5, ADD y INT DEFAULT 6;
               DROP TABLE next; CREATE TABLE added SELECT 8 AS id";
    for server in get_both_servers() {
        for pattern in ["EXPLAIN", "Com_rename_table"] {
            let mut case = Case::on(server, &format!("{SETUP}; DROP VIEW w"));
            let breakpoint = Breakpoint::set_at(&mut case, pattern);
            let running = case.command("import-all-tables", "--warehouse-dir all").launch();
            breakpoint.run_with_sql(&case, running, ddl).succeeds();
            assert_eq!(names_in(&case.path("all")), ["added", "c", "p"]);
            assert_eq!(lines_in(&case.path("all/c")), ["1,5,6", "9,5,6"]);
        }
        let mut case = Case::on(server, SETUP);
        let breakpoint = Breakpoint::set_at(&mut case, "REPEATABLE READ");
        let running = case.import("--table c").launch();
        breakpoint.run_with_sql(&case, running, "ALTER TABLE c ADD x INT DEFAULT 5").succeeds();
        assert_eq!(case.lines(), ["1,1,5", "9,1,5"]);
    }
}

#[test]
fn swap_is_detected_when_tables_share_probes() {
    // With a connection for each table, there would be more than 2,000 probes.
    let filler_tables: String =
        (0..45).map(|index| format!("CREATE TABLE f{index} SELECT {index} AS n;")).collect();
    let mut case = Case::on(&MARIADB_WITH_BINLOG, &format!("{filler_tables} {SETUP}"));
    let grouped_probe = Breakpoint::set_at(&mut case, "WHERE FALSE UNION ALL");
    grouped_probe.resume();
    let breakpoint = Breakpoint::set_before_first_read(&mut case);
    let running = case.command("import-all-tables", "-m 45 --warehouse-dir all").launch();
    let swap = format!("{SWAP}, old TO next");
    breakpoint.run_with_sql(&case, running, &swap).succeeds();
    grouped_probe.wait_until_reached();
    assert_eq!(lines_in(&case.path("all/c")), ["2,2"]);
    assert_eq!(lines_in(&case.path("all/f44")), ["44"]);
}

#[test]
fn dropped_table_fails_and_publishes_nothing() {
    let mut case = Case::new(SETUP);
    let breakpoint = Breakpoint::set_before_first_read(&mut case);
    let running = case.import("--table c").launch();
    breakpoint.run_with_sql(&case, running, "DROP TABLE c").fails_with(&["no such table"]);
    assert!(case.beside_target().is_empty());
}

#[test]
fn verify_restarts_after_rename_swap() {
    for server in get_both_servers() {
        let mut case = Case::on(server, SETUP);
        case.write("files/part-m-00000", "2,2\n");
        let breakpoint = Breakpoint::set_before_first_read(&mut case);
        let running = case.command("verify", "--table c --target-dir files").launch();
        assert_eq!(
            breakpoint.run_with_sql(&case, running, SWAP).succeeds().stdout,
            "Equal: 1 rows\n"
        );
    }
}

#[test]
fn resumable_import_discards_parts_of_swapped_table() {
    let setup = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT); CREATE TABLE next LIKE t;
         INSERT INTO t SELECT n, REPEAT('o', 200) FROM {};
         INSERT INTO next SELECT id, REPEAT('x', 200) FROM t",
        numbers(12_000)
    );
    let mut case = Case::new(&setup);
    let gate = add_gate(&mut case);
    // The gate stops the second of four ranges.
    let running = case.import("--table t -m 1 --split-limit 3000 --resume").launch();
    gate.wait_for(1);
    let mut rename = start_blocked_ddl(&case, "RENAME TABLE t TO old, next TO t");
    gate.open();
    wait_for_exit(running).succeeds();
    assert!(rename.wait().unwrap().success());
    assert!(case.lines() == padded_lines(12_000));
}

#[test]
fn import_is_not_resumed_on_replaced_table() {
    let case = Case::new(&padded_table(12_000));
    // The comma fails the last of four ranges.
    case.sql("UPDATE t SET pad = ',' WHERE id = 12000");
    let flags = "--table t -m 1 --split-limit 3000 --resume";
    wait_until("a failed run has kept a part", || {
        case.import(flags).fails_with(&["column `pad`"]).stderr.contains("parts are kept")
    })
    .unwrap();
    let is_older = "SELECT create_time < NOW() FROM information_schema.tables \
                    WHERE table_schema = DATABASE() AND table_name = 't'";
    wait_until("the creation time has passed", || case.sql(is_older) == "1\n").unwrap();
    case.sql(
        "CREATE TABLE next LIKE t; INSERT INTO next SELECT id, 'new' FROM t;
         RENAME TABLE t TO old, next TO t",
    );
    case.import(flags).fails_with(&["its source table changed", "without --resume"]);
}

#[test]
fn flush_and_ddl_on_other_tables_do_not_restart_import() {
    // Its own server, as a reloaded definition counts as harmless only while no DDL runs there.
    let server = MySql::start(Flavor::MySql, &[]).unwrap();
    for sql in ["FLUSH TABLES; ANALYZE TABLE c", "ALTER TABLE next ADD x INT; DROP TABLE next"] {
        let mut case = Case::on(&server, SETUP);
        let breakpoint = Breakpoint::set_before_first_read(&mut case);
        let flags = "--exclude-tables next --warehouse-dir all --report report.json";
        let running = case.command("import-all-tables", flags).launch();
        breakpoint.run_with_sql(&case, running, sql).succeeds();
        assert_eq!(case.report()["retries"], 0);
        assert_eq!(lines_in(&case.path("all/w")), ["1,1", "9,1"]);
    }
}
