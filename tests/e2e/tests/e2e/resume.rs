//! `--resume` goes on from the parts that a failed run finished.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::Signal;
use sqooner_testbed::wait_until;

use crate::support::*;

const ROWS: u32 = 400_000;
const RESUME: &str = "--table t -m 1 --resume";

/// The row near the end holds a comma, which stops a text import.
fn table() -> String {
    format!(
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)) SELECT n AS id, IF(n = {ROWS} - 9, ',', 'old') AS v FROM {}; ANALYZE TABLE t",
        numbers(ROWS)
    )
}

#[test]
fn finished_parts_are_not_read_again() {
    for on_hdfs in [false, true] {
        let mut case = Case::new(&table());
        case.hdfs = on_hdfs.then(|| &*HDFS);
        case.import(&format!("{RESUME} --validate")).fails_with(&["column `v`"]);
        assert_eq!(case.beside_target(), [".out.sqooner"]);
        case.sql("UPDATE t SET v = 'new'");
        case.import("--table t -m 2 --resume --validate")
            .succeeds()
            .logs("spans two moments")
            .logs(&format!("Retrieved {ROWS} records"));
        assert_eq!(case.report()["consistency"], "resumed");
        let lines = case.lines();
        assert!(lines.iter().filter(|line| line.ends_with("old")).count() > 10_000);
        assert!(sorted(lines.iter().map(|line| &line[..line.len() - 4])) == sorted(1..=ROWS));
        assert_eq!(case.beside_target(), ["out"]);
    }
}

#[test]
fn a_changed_job_is_refused_and_can_start_afresh() {
    let case = Case::new(&table());
    case.import(RESUME).fails_with(&["column `v`"]);
    case.sql("UPDATE t SET v = 'new'");
    case.import(&format!("{RESUME} --where id>5"))
        .fails_with(&["its options changed", "without --resume"]);
    case.import(&format!("{RESUME} --transform map:trim=v")).fails_with(&["its plugins"]);
    case.sql("ALTER TABLE t ADD added INT");
    case.import(RESUME).fails_with(&["its schema"]);
    case.import("--table t").succeeds();
    case.verify("--table t");
    assert_eq!(case.beside_target(), ["out"]);
    case.import("--table t --resume --hbase-table h --column-family f --dry-run")
        .fails_with(&["--resume needs"]);
}

#[test]
fn a_saved_job_that_was_killed_resumes_and_still_finds_late_rows() {
    let mut case = Case::new(&format!(
        "{}; UPDATE t SET v = 'old'; DELETE FROM t WHERE id % 10000 = 7",
        table()
    ));
    let (sent, allowed) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(2 << 20)));
    let (counted, limit) = (sent.clone(), allowed.clone());
    let hold = move |_, bytes: &[u8], _| {
        let total = counted.fetch_add(bytes.len(), SeqCst);
        wait_until("more may pass", || total < limit.load(SeqCst)).is_ok()
    };
    case.port = Proxy::to(case.port, hold).port;
    case.save(&format!("{RESUME} --incremental append --check-column id"));
    let running = case.job("--exec j").launch();
    let has_note = |run: &String| {
        let notes = case.path("data/.out.sqooner").join(run).join("_resume");
        (0..16).any(|part| notes.join(part.to_string()).metadata().is_ok_and(|note| note.len() > 0))
    };
    wait_until("a part is done", || {
        sent.load(SeqCst) > 2 << 20
            && names_in(&case.path("data/.out.sqooner")).iter().any(has_note)
    })
    .unwrap();
    running.signal(Signal::KILL);
    running.end();
    allowed.store(usize::MAX, SeqCst);

    case.sql(&format!(
        "INSERT INTO t SELECT n * 10000 - 9993, 'late' FROM {}",
        numbers(ROWS / 10_000)
    ));
    case.job("--exec j").succeeds().logs("parts are kept");
    assert!(case.exec() > 0, "the kept parts had gaps");
    case.verify("--table t");
}

#[test]
fn a_run_with_nothing_new_leaves_nothing_to_resume() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (3)");
    case.save(&format!("{RESUME} --incremental append --check-column id"));
    assert_eq!([case.exec(), case.exec()], [2, 0]);
    case.sql("INSERT INTO t VALUES (4)");
    assert_eq!(case.exec(), 1);
}

#[test]
fn a_hive_table_appears_only_once_it_is_whole() {
    let case = Case::new(&table()).with_hive(&HIVE_2);
    let flags = format!("{RESUME} --map-column-hive v=VARCHAR(3)");
    case.sql("UPDATE t SET v = 'too long' WHERE v = ','");
    case.hive_import(&flags).fails_with(&["is too long"]);
    assert!(case.hive_tables().is_empty());
    case.sql("UPDATE t SET v = 'new' WHERE v = 'too long'");
    case.hive_import(&flags).succeeds().logs("parts are kept");
    assert_eq!(case.hql("SELECT id FROM t").len(), ROWS as usize);
}
