//! An export survives a short outage of MySQL, and applies no row twice.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use sqooner_testbed::{Flavor, MySql};

use super::*;

const ROW_COUNT: u32 = 20_000;
const OUTAGE_DURATION: Duration = Duration::from_secs(7);

/// The table has no key, so a row that is applied twice shows.
fn create_case(server: &MySql) -> Case<'_> {
    let case = Case::on(server, "CREATE TABLE t (id INT, pad TEXT); CREATE TABLE staging LIKE t");
    case.write("in/part", &padded_lines(ROW_COUNT).join("\n"));
    case
}

#[track_caller]
fn assert_rows_applied_once(case: &Case) {
    let counts = case.sql("SELECT COUNT(*), COUNT(DISTINCT id) FROM t");
    assert_eq!(counts, format!("{ROW_COUNT}\t{ROW_COUNT}\n"));
    assert_eq!(case.counts()[0], u64::from(ROW_COUNT));
    assert_eq!(case.rows("staging"), "");
}

/// Closes the first connection on which `should_cut` returns true.
fn cut_connection_once(
    case: &mut Case,
    should_cut: impl Fn(Direction, &[u8], usize) -> bool + Send + Sync + 'static,
) {
    let is_cut = AtomicBool::new(false);
    case.port = Proxy::to(case.server.port, move |direction, bytes, offset| {
        !should_cut(direction, bytes, offset) || is_cut.swap(true, SeqCst)
    })
    .port;
}

fn contains_text(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn export_survives_server_restart() {
    let server = MySql::start(Flavor::MySql, &["--innodb-flush-log-at-trx-commit=1"]).unwrap();
    let (blocked_sender, blocked) = mpsc::channel();
    let exports =
        ["-m 2", "-m 2 --staging-table staging", "-m 1 --commit-every 1000"].map(|flags| {
            let mut case = create_case(&server);
            // Holds the export in the middle of a transaction until the server has stopped.
            let (release_sender, release) = mpsc::channel::<()>();
            let hold = Mutex::new(Some((blocked_sender.clone(), release)));
            cut_connection_once(&mut case, move |direction, bytes, offset| {
                let is_due =
                    direction == Direction::ToServer && offset > 1 << 20 && bytes.len() > 1000;
                let held = hold.lock().unwrap().take_if(|_| is_due);
                held.is_some_and(|(blocked, release)| {
                    blocked.send(()).is_ok() && release.recv().is_err()
                })
            });
            let running = case.export(flags).launch();
            (case, running, release_sender)
        });
    for _ in &exports {
        blocked.recv_timeout(Duration::from_secs(120)).unwrap();
    }
    server.stop().unwrap();
    let exports = exports.map(|(case, running, _release_sender)| (case, running));
    std::thread::sleep(OUTAGE_DURATION);
    server.resume().unwrap();
    for (case, running) in exports {
        running.end().succeeds();
        assert_rows_applied_once(&case);
    }

    // The staging table shows whether a COMMIT that was not acknowledged took effect.
    for lost_direction in [Direction::ToServer, Direction::ToClient] {
        let mut case = create_case(&server);
        let (is_migrating, is_committing) = (AtomicBool::new(false), AtomicBool::new(false));
        cut_connection_once(&mut case, move |direction, bytes, _| {
            is_migrating.fetch_or(contains_text(bytes, "DELETE FROM"), SeqCst);
            is_committing.fetch_or(is_migrating.load(SeqCst) && bytes.ends_with(b"COMMIT"), SeqCst);
            is_committing.load(SeqCst) && direction == lost_direction
        });
        case.export("--staging-table staging").succeeds().logs("Moving the staged rows again");
        assert_rows_applied_once(&case);
    }

    // Without a staging table nothing shows it, so the rows are not sent again.
    let mut case = create_case(&server);
    let is_committing = AtomicBool::new(false);
    cut_connection_once(&mut case, move |direction, bytes, _| {
        is_committing.fetch_or(bytes.ends_with(b"COMMIT"), SeqCst)
            && direction == Direction::ToClient
    });
    case.export("-m 1 --commit-every 1000")
        .fails_with(&["the 1000 up to", "all written or all not"]);
    assert_eq!(case.sql("SELECT COUNT(*) FROM t"), "1000\n");
}

#[test]
fn commit_every_does_not_resume_if_commits_may_be_lost() {
    // The shared server does not flush its log at each commit.
    let mut case = create_case(&MYSQL);
    cut_connection_once(&mut case, |direction, bytes, offset| {
        direction == Direction::ToServer && offset > 1 << 20 && bytes.len() > 1000
    });
    case.export("-m 1 --commit-every 1000").fails_with(&["holds a part of the rows"]);
    let committed_count = case.counts()[0];
    assert_eq!(case.sql("SELECT COUNT(*) FROM t"), format!("{committed_count}\n"));
}
