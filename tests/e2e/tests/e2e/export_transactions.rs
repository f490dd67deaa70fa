//! An export is all or nothing, and says what is in the table when it cannot be.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::process::{Signal, kill_process};
use sqooner_testbed::wait_until;

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";

fn lines(ids: impl Iterator<Item = u32>, value: impl Fn(u32) -> String) -> String {
    ids.map(|id| format!("{id},{}\n", value(id))).collect()
}

fn summary(case: &Case) -> String {
    case.sql("SELECT COUNT(*), SUM(v) FROM t")
}

#[test]
fn a_bad_line_near_the_end_leaves_the_table_untouched() {
    let case = Case::new(&format!("{TABLE} SELECT n + 50000 AS id, 1 AS v FROM {}", numbers(5)));
    case.write(
        "in/a",
        &lines(1..=50_000, |id| if id == 45_000 { "abc".into() } else { "2".into() }),
    );
    case.export("-m 4").fails_with(&[
        "column `v` in line 45000 of file:///",
        "in/a",
        "`abc` is not a whole number",
    ]);
    assert_eq!(summary(&case), "5\t5\n");
    case.sql(&format!("INSERT INTO t SELECT n, 1 FROM {}", numbers(50_000)));
    case.export("-m 4 --update-key id").fails_with(&["column `v` in line 45000 of"]);
    assert_eq!(summary(&case), "50005\t50005\n");
}

#[test]
fn files_with_the_same_keys_in_opposite_order_give_the_last_ones_values() {
    for server in both_servers() {
        for (columns, writers) in [
            ("id INT PRIMARY KEY, u INT UNIQUE, v INT", 1),
            ("id INT PRIMARY KEY, u INT, v INT", 2),
        ] {
            let case = Case::on(server, &format!("CREATE TABLE t ({columns})"));
            case.write("in/a", &lines(1..=20_000, |id| format!("{id},1")));
            case.write("in/b", &lines((1..=20_000).rev(), |id| format!("{id},2")));
            case.export("-m 2 --update-key id --update-mode allowinsert").succeeds();
            assert_eq!(
                (summary(&case).as_str(), case.counts()),
                ("20000\t40000\n", [20_000, 20_000, 0, 0, 0, 0])
            );
            assert_eq!(
                (&case.report()["export"]["writers"], &case.report()["retries"]),
                (&writers.into(), &0.into())
            );
        }
    }
}

#[test]
fn what_can_tie_rows_together_means_one_writer() {
    for (setup, flags, reason) in [
        ("CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @a = 1", "", "trigger"),
        ("ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t (id)", "", "ties the table's rows"),
        (
            "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))",
            "--update-key id",
            "points at the table",
        ),
        ("DO 0", "--update-key v", "another unique key"),
        ("ALTER TABLE t DROP PRIMARY KEY", "--update-key id", "no index"),
    ] {
        let case = Case::new(&format!("{TABLE}; {setup}"));
        case.write("in/a", "1,1\n");
        case.export(flags).succeeds().logs("Writing with one connection").logs(reason);
    }
}

#[test]
fn writers_that_wait_for_each_other_give_way_to_one() {
    // The collation makes keys equal that our routing tells apart.
    let case =
        Case::new("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT)");
    case.write("in/a", &(0..200).map(|n| format!("e{n},1\né{n},2\n")).collect::<String>());
    case.export("--strategy upsert").succeeds().logs("runs again, with one connection");
    assert_eq!(summary(&case), "200\t400\n");
    case.sql("UPDATE t SET v = 0");
    case.export("--update-key id").succeeds().logs("runs again, with one connection");
    assert_eq!(summary(&case), "200\t400\n");
}

#[test]
fn a_deadlock_with_another_client_is_replayed() {
    for flags in ["", "--commit-every 100"] {
        let case = Case::new(&format!("{TABLE} SELECT n AS id, 0 AS v FROM {}", numbers(100)))
            .with_account("ALL");
        case.write("in/a", "1,7\n2,7\n");
        // The other client has changed more rows, so the server picks us as the victim.
        let mut other =
            case.server.client().arg(&case.database).stdin(Stdio::piped()).spawn().unwrap();
        let mut say = |sql: &str| writeln!(other.stdin.as_mut().unwrap(), "{sql};").unwrap();
        say(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; UPDATE t SET v = 1 WHERE id > 1; DO GET_LOCK(DATABASE(), 0)",
        );
        wait_until("the rows are locked", || case.sql("SELECT IS_FREE_LOCK(DATABASE())") == "0\n")
            .unwrap();
        let running = case.export(&format!("--update-key id -m 1 {flags}")).launch();
        let waiting = "SELECT COUNT(*) FROM performance_schema.data_locks WHERE lock_status = 'WAITING' AND object_schema = DATABASE()";
        wait_until("the export waits", || case.sql(waiting) == "1\n").unwrap();
        say("UPDATE t SET v = 1 WHERE id = 1; COMMIT");
        assert!(other.wait().unwrap().success());
        running.end().succeeds();
        assert_eq!((summary(&case).as_str(), case.counts()), ("100\t112\n", [0, 2, 0, 0, 0, 0]));
    }
}

#[test]
fn a_kill_at_any_time_before_the_commit_leaves_the_table_as_it_was() {
    let mut case = Case::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 1)")).with_account("ALL");
    case.write("in/a", &lines(1..=20_000, |_| "2".into()));
    let mut random = fastrand::Rng::with_seed(4);
    // Some 200 pieces go to the server in all. The last moment is that of the first COMMIT.
    for (moment, signal) in (0..8)
        .map(|_| (random.usize(1..200), Signal::KILL))
        .chain([(usize::MAX, Signal::KILL), (100, Signal::TERM)])
    {
        let (victim, seen) = (Arc::new(OnceLock::new()), AtomicUsize::new(0));
        let process = victim.clone();
        let proxy = Proxy::to(case.server.port, move |direction, bytes, _| {
            let piece = if direction == Direction::ToServer {
                seen.fetch_add(1, Ordering::SeqCst)
            } else {
                return true;
            };
            let is_commit = bytes.ends_with(b"COMMIT");
            if piece == moment || is_commit {
                let _ = kill_process(*process.wait(), signal);
            }
            !is_commit
        });
        case.port = proxy.port;
        let running = case.export("--strategy upsert").launch();
        victim.set(running.pid()).unwrap();
        assert_ne!(running.end().code, Some(0));
        wait_until("the server has rolled back", || case.connections("%").is_empty()).unwrap();
        assert_eq!(summary(&case), "1\t1\n", "moment {moment}");
    }
}

#[test]
fn a_connection_lost_before_the_commit_means_another_attempt() {
    let mut case = Case::new(TABLE);
    case.write("in/a", &lines(1..=20_000, |_| "1".into()));
    let pings = AtomicUsize::new(0);
    case.port = Proxy::to(case.port, move |_, bytes, _| {
        !bytes.ends_with(b"DO 0") || pings.fetch_add(1, Ordering::SeqCst) != 2
    })
    .port;
    case.export("").succeeds().logs("runs again");
    assert_eq!(summary(&case), "20000\t20000\n");
}

#[test]
fn a_failed_commit_says_which_rows_are_in_the_table() {
    let mut case = Case::new(TABLE);
    case.write("in/a", &lines(0..8192, |_| "1".into()));
    let commits = AtomicUsize::new(0);
    case.port = Proxy::to(case.port, move |_, bytes, _| {
        !bytes.ends_with(b"COMMIT") || commits.fetch_add(1, Ordering::SeqCst) == 0
    })
    .port;
    let outcome = case.export("-m 2").fails_with(&[
        "holds a part of the rows",
        "all written or all not",
        "Exported 4096 records.",
    ]);
    let share = case.sql("SELECT DISTINCT (id >> 12) % 2 FROM t");
    outcome.logs(&format!("the rows with (id >> 12) % 2 = {}, the 4096 up to line", share.trim()));
}

#[test]
fn without_all_or_nothing_the_error_says_where_it_stopped() {
    let text = lines((1..=250).chain([7]), |_| "1".into());
    let case = Case::new(TABLE);
    case.write("in/a", &text);
    case.export("-m 1 --commit-every 100").fails_with(&[
        "line 251 of",
        "the 200 up to line 200 of",
        "Exported 200 records.",
    ]);
    assert_eq!(summary(&case), "200\t200\n");

    let case = Case::new(&format!("{TABLE} ENGINE MyISAM"));
    case.write("in/a", &format!("{text}x,1\n"));
    case.export("").fails_with(&["line 252 of"]);
    assert_eq!(summary(&case), "0\tNULL\n");
    case.write("in/a", &text);
    case.export("").fails_with(&["line 251 of", "the 250 up to line 250 of"]);
    assert_eq!(summary(&case), "250\t250\n");
}

#[test]
fn a_key_repeated_in_another_writers_file_is_named() {
    let case = Case::new(TABLE);
    case.write("in/a", &lines(1..=5000, |_| "1".into()));
    case.write("in/b", &lines((5001..=9999).chain([1]), |_| "1".into()));
    case.export("-m 2").fails_with(&[
        "line 5000 of",
        "in/b",
        "Duplicate entry '1'",
        "no row was written",
    ]);
    assert_eq!(summary(&case), "0\tNULL\n");
}
