//! Breakpoints in a job's MySQL traffic, and a timeout against hangs.

use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use sqooner_testbed::{Flavor, MySql, wait_until};

use crate::support::*;

const HANG_TIMEOUT: Duration = Duration::from_secs(120);
pub const READER_PRIVILEGES: &str = "SELECT, LOCK TABLES, SHOW VIEW";

pub static MARIADB_WITH_BINLOG: LazyLock<MySql> =
    LazyLock::new(|| MySql::start(Flavor::MariaDb, &["--log-bin=log"]).unwrap());

/// Returns a case for each way in which metadata locks are released: MySQL's savepoints, MariaDB's
/// savepoints under `sql_log_bin = 0`, and closing a connection of an unprivileged MariaDB account.
pub fn create_cases(setup: &str) -> [Case<'static>; 3] {
    let privileged = Case::on(&MARIADB_WITH_BINLOG, setup).with_account(READER_PRIVILEGES);
    privileged.sql(&format!("GRANT BINLOG ADMIN ON *.* TO {}", privileged.user));
    [
        Case::new(setup).with_account(READER_PRIVILEGES),
        privileged,
        Case::on(&MARIADB_WITH_BINLOG, setup).with_account(READER_PRIVILEGES),
    ]
}

/// Waits for the job, and kills it if it hangs, so that the caller's check of the exit code fails.
pub fn wait_for_exit(running: Running) -> Outcome {
    let (sender, receiver) = mpsc::channel::<()>();
    let pid = running.pid();
    thread::spawn(move || {
        if receiver.recv_timeout(HANG_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            let _ = kill_process(pid, Signal::KILL);
        }
    });
    let outcome = running.end();
    drop(sender);
    outcome
}

/// Starts `ddl`, and returns its client once the statement waits for a metadata lock.
pub fn start_blocked_ddl(case: &Case, ddl: &str) -> Child {
    let sql = format!("SET lock_wait_timeout = 100; {ddl}");
    let client = case.server.client().args([&case.database, "-e", &sql]).spawn().unwrap();
    let waiting = format!(
        "SELECT 1 FROM information_schema.processlist \
         WHERE db = DATABASE() AND info = '{ddl}' AND state LIKE '%metadata lock'"
    );
    wait_until("the DDL waits for its lock", || !case.sql(&waiting).is_empty()).unwrap();
    client
}

/// A proxy that holds back matching client packets until [`Self::resume`].
pub struct Breakpoint {
    is_reached: Arc<AtomicBool>,
    is_resumed: Arc<AtomicBool>,
}

impl Breakpoint {
    /// Routes `case` through a breakpoint at the packets that contain `pattern`.
    pub fn set_at(case: &mut Case, pattern: &'static str) -> Self {
        Self::set_when(case, move |packet| packet.contains(pattern))
    }

    /// Stops the job once it has its snapshot, and before it has locked any table for a read.
    pub fn set_before_first_read(case: &mut Case) -> Self {
        Self::set_in_snapshot(case, &["reprepare", "FROM `", "FROM ("])
    }

    /// Stops at the packets that follow `START TRANSACTION` and contain one of `patterns`.
    pub fn set_in_snapshot(case: &mut Case, patterns: &'static [&str]) -> Self {
        let has_snapshot = AtomicBool::new(false);
        Self::set_when(case, move |packet| {
            has_snapshot.fetch_or(packet.contains("START TRANSACTION"), SeqCst)
                && patterns.iter().any(|pattern| packet.contains(pattern))
        })
    }

    fn set_when(case: &mut Case, matches: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let breakpoint = Self { is_reached: Arc::default(), is_resumed: Arc::default() };
        let is_reached = breakpoint.is_reached.clone();
        let is_resumed = breakpoint.is_resumed.clone();
        let proxy = Proxy::to(case.port, move |direction, packet, _| {
            if direction == Direction::ToClient || !matches(&String::from_utf8_lossy(packet)) {
                return true;
            }
            is_reached.store(true, SeqCst);
            wait_until("the breakpoint is resumed", || is_resumed.load(SeqCst)).is_ok()
        });
        case.port = proxy.port;
        breakpoint
    }

    pub fn wait_until_reached(&self) {
        wait_until("the job reaches the breakpoint", || self.is_reached.load(SeqCst)).unwrap();
    }

    pub fn resume(&self) {
        self.is_resumed.store(true, SeqCst);
    }

    /// Runs `sql` while the job is stopped at the breakpoint, and returns the job's outcome.
    pub fn run_with_sql(&self, case: &Case, running: Running, sql: &str) -> Outcome {
        self.wait_until_reached();
        case.sql(&format!("SET lock_wait_timeout = 60; {sql}"));
        self.resume();
        wait_for_exit(running)
    }
}

/// Routes `case` through a new [`Gate`].
pub fn add_gate(case: &mut Case) -> Gate {
    let gate = Gate::before(case.port);
    case.port = gate.port;
    gate
}
