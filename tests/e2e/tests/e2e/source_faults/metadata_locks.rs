//! An import neither deadlocks with DDL nor keeps a lock that it no longer needs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;
use sqooner_testbed::wait_until;

use super::helpers::*;
use crate::support::*;

const ROW_COUNT: u32 = 30_000;
const ADD_COLUMN: &str = "ALTER TABLE t ADD added INT DEFAULT 7";

fn get_two_table_setup() -> String {
    format!(
        "CREATE TABLE a SELECT n FROM {}; {}; ANALYZE TABLE t",
        numbers(100),
        padded_table(ROW_COUNT)
    )
}

fn get_altered_lines() -> Vec<String> {
    padded_lines(ROW_COUNT).into_iter().map(|line| line + ",7").collect()
}

#[test]
fn alter_between_ranges_does_not_deadlock() {
    for mut case in create_cases(&get_two_table_setup()) {
        let gate = add_gate(&mut case);
        let breakpoint = Breakpoint::set_in_snapshot(&mut case, &["`n` FROM"]);
        let running = case.command("import-all-tables", "-m 4 --warehouse-dir all").launch();
        // The connection that reads `a` gets the last range of `t` only behind the ALTER.
        gate.wait_for(3);
        let mut alter = start_blocked_ddl(&case, ADD_COLUMN);
        breakpoint.resume();
        gate.open();
        wait_for_exit(running).succeeds();
        assert!(alter.wait().unwrap().success());
        let lines = lines_in(&case.path("all/t"));
        assert!(lines == padded_lines(ROW_COUNT) || lines == get_altered_lines());
        assert_eq!(lines_in(&case.path("all/a")), sorted(1..=100));
    }
}

#[test]
fn alter_does_not_deadlock_with_spare_connection() {
    for mut case in create_cases(&padded_table(ROW_COUNT)) {
        let gate = add_gate(&mut case);
        let should_cut = Arc::new(AtomicBool::new(false));
        let cut_flag = should_cut.clone();
        case.port = Proxy::to(case.port, move |_, _, offset| {
            offset < 1 << 20 || !cut_flag.swap(false, SeqCst)
        })
        .port;
        let running = case.import("--table t -m 2 --validate").launch();
        gate.wait_for(2);
        let mut alter = start_blocked_ddl(&case, ADD_COLUMN);
        should_cut.store(true, SeqCst);
        gate.open();
        wait_for_exit(running).succeeds().logs("again on another connection");
        assert!(alter.wait().unwrap().success());
        assert!(case.lines() == get_altered_lines());
    }
}

#[test]
fn finished_table_can_be_altered_during_import() {
    for (case_index, mut case) in create_cases(&get_two_table_setup()).into_iter().enumerate() {
        let gate = add_gate(&mut case);
        let has_read_small_table = Arc::new(AtomicBool::new(false));
        let read_flag = has_read_small_table.clone();
        case.port = Proxy::to(case.port, move |_, packet, _| {
            let packet = String::from_utf8_lossy(packet);
            read_flag.fetch_or(packet.contains("COUNT(*)") && packet.contains(".`a`"), SeqCst);
            true
        })
        .port;
        // Without its key, `t` is one range, which leaves a reader for `a`.
        case.sql("ALTER TABLE t DROP PRIMARY KEY");
        let flags = "-m 2 --validate --warehouse-dir all --report report.json";
        let running = case.command("import-all-tables", flags).launch();
        gate.wait_for(1);
        wait_until("`a` is counted", || has_read_small_table.load(SeqCst)).unwrap();
        case.sql("SET lock_wait_timeout = 20; ALTER TABLE a ADD added INT");
        gate.open();
        let outcome = wait_for_exit(running).succeeds();
        assert_eq!(outcome.stderr.contains("Closing a connection"), case_index == 2);
        assert_eq!(lines_in(&case.path("all/a")), sorted(1..=100));
        assert!(lines_in(&case.path("all/t")) == padded_lines(ROW_COUNT));
    }
}

#[test]
fn server_ends_read_lock_of_stopped_import() {
    for server in both_servers() {
        let mut case = Case::on(server, &padded_table(100));
        let breakpoint = Breakpoint::set_at(&mut case, "LOCK TABLES");
        let running = case.import("--table t").launch();
        breakpoint.wait_until_reached();
        running.signal(Signal::STOP);
        breakpoint.resume();
        let is_locked = || {
            !case
                .sql(&format!("SHOW OPEN TABLES FROM {} WHERE In_use > 0", case.database))
                .is_empty()
        };
        wait_until("the table is locked", is_locked).unwrap();
        let delete = server.sql(&format!(
            "SET lock_wait_timeout = 30; DELETE FROM {}.t WHERE id > 10",
            case.database
        ));
        running.signal(Signal::CONT);
        delete.unwrap();
        wait_for_exit(running).succeeds().logs("Starting again with a new snapshot");
        assert_eq!(case.lines(), padded_lines(10));
    }
}

#[test]
fn locking_read_is_not_split() {
    let case = Case::new(&padded_table(100));
    assert_eq!(case.imported("--query 'SELECT * FROM t LOCK IN SHARE MODE'"), padded_lines(100));
    assert_eq!(case.report()["tables"][0]["split"], "the query is a locking read");
}
