//! Trouble in the middle of a run: the result is whole, or nothing is published.

use std::time::Duration;

use rustix::process::Signal;
use sqooner_testbed::{Flavor, Hdfs, MySql, wait_until};

use crate::support::*;

/// Enough that no socket buffer can take a reader's whole share.
const ROWS: u32 = 200_000;

/// Starts an import with two readers, and returns once both are held halfway.
fn halfway(case: &mut Case, flags: &str) -> (Running, Gate) {
    let gate = Gate::before(case.server.port);
    case.port = gate.port;
    let running = case.import(&format!("--table t -m 2 {flags}")).launch();
    gate.wait_for(2);
    case.port = case.server.port;
    (running, gate)
}

#[test]
fn a_stalled_sink_outlasts_the_servers_write_timeout() {
    let server =
        MySql::start(Flavor::MySql, &["--net-write-timeout=2", "--wait-timeout=2"]).unwrap();
    let mut case = Case::on(&server, &padded_table(ROWS));
    let (running, gate) = halfway(&mut case, "");
    running.signal(Signal::STOP);
    gate.open();
    std::thread::sleep(Duration::from_secs(10));
    running.signal(Signal::CONT);
    running.end().succeeds().logs("% done: ");
    assert!(case.lines() == padded_lines(ROWS));
    assert_eq!(case.report()["retries"], 0);
}

#[test]
fn a_killed_reader_is_replaced_within_the_snapshot() {
    for server in both_servers() {
        let mut case = Case::on(server, &padded_table(ROWS)).with_account("SELECT, LOCK TABLES");
        let (running, gate) = halfway(&mut case, "");
        let readers = case.connections("SELECT%");
        assert_eq!(readers.len(), 2);
        case.sql(&format!(
            "KILL {}; KILL {}; DELETE FROM t WHERE id % 1000 = 0",
            readers[0], readers[1]
        ));
        gate.open();
        running
            .end()
            .succeeds()
            .logs("again on another connection")
            .logs(&format!("Retrieved {ROWS} records"));
        assert!(case.lines() == padded_lines(ROWS));
    }
}

#[test]
fn with_no_connection_left_the_job_starts_again() {
    let mut case = Case::new(&padded_table(ROWS)).with_account("SELECT, LOCK TABLES");
    let (running, gate) = halfway(&mut case, "");
    let kills: String = case.connections("%").iter().map(|id| format!("KILL {id};")).collect();
    case.sql(&format!("{kills} DELETE FROM t WHERE id > 10"));
    gate.open();
    running.end().succeeds().logs("Starting again with a new snapshot");
    assert_eq!(case.lines(), padded_lines(10));
}

#[test]
fn a_connection_that_is_always_cut_publishes_nothing() {
    let mut case = Case::new(&padded_table(20_000));
    case.port = Proxy::to(case.port, |_, _, before| before < 1 << 20).port;
    case.import("--table t -m 1")
        .fails_with(&["the connection to MySQL was lost", "Retrieved 0 records"]);
    assert!(case.beside_target().is_empty());
}

#[test]
fn a_failed_block_write_is_repeated_within_the_snapshot() {
    let hdfs = Hdfs::start().unwrap();
    let mut case = Case::new(&padded_table(ROWS));
    case.hdfs = Some(&hdfs);
    let (running, gate) = halfway(&mut case, "");
    hdfs.kill_datanode();
    case.sql("DELETE FROM t WHERE id % 1000 = 0");
    gate.open();
    hdfs.start_datanode().unwrap();
    running.end().succeeds().logs("Writing a part again");
    assert!(case.lines() == padded_lines(ROWS));
}

#[test]
fn a_signal_stops_the_servers_queries_and_cleans_up() {
    for (signal, server, on_hdfs) in
        [(Signal::INT, &*MYSQL, false), (Signal::TERM, &*MARIADB, true)]
    {
        let mut case = Case::on(server, &padded_table(2)).with_account("SELECT, LOCK TABLES");
        case.hdfs = on_hdfs.then(|| &*HDFS);
        case.imported("--table t");
        // Unlike SLEEP, this does not notice that its client has gone.
        let endless = "SELECT id, BENCHMARK(100000000000, MD5(id)) AS b FROM t WHERE $CONDITIONS";
        let running = case.import(&format!("--query '{endless}' --delete-target-dir")).launch();
        let is_running = || case.connections("%BENCHMARK%").len();
        wait_until("both ranges run", || is_running() == 2).unwrap();
        running.signal(signal);
        running.end().fails_with(&["the job was interrupted"]);
        wait_until("the queries have stopped", || is_running() == 0).unwrap();
        assert_eq!((case.lines(), case.beside_target()), (padded_lines(2), vec!["out".to_owned()]));
    }
}

#[test]
fn yesterdays_data_survives_kill_9_and_a_rerun_leaves_no_litter() {
    for on_hdfs in [false, true] {
        let mut case = Case::new(&padded_table(30_000));
        case.hdfs = on_hdfs.then(|| &*HDFS);
        case.imported("--table t --limit 3");
        let (running, gate) = halfway(&mut case, "--delete-target-dir");
        running.signal(Signal::KILL);
        running.end();
        gate.open();
        assert_eq!(case.lines(), padded_lines(3));
        assert!(case.imported("--table t") == padded_lines(30_000));
        assert_eq!(case.beside_target(), ["out"]);
    }
}

#[test]
fn of_two_appends_at_once_one_fails_visibly() {
    for on_hdfs in [false, true] {
        let mut case = Case::new(&padded_table(30_000));
        case.hdfs = on_hdfs.then(|| &*HDFS);
        let (first, gate) = halfway(&mut case, "--append");
        case.import("--table t --append").fails_with(&["another job is writing there"]);
        gate.open();
        first.end().succeeds();
        assert!(case.lines() == padded_lines(30_000));
    }
}
