//! Whatever happens to a run, the next one leaves no row lost or repeated.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sqooner_testbed::{Hdfs, USER};

use crate::jobs::shared_store;
use crate::killed_commits::{CHANGES, Killer};
use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, pad TEXT, \
    at DATETIME NOT NULL DEFAULT NOW() ON UPDATE NOW(), KEY (at))";
const APPEND: &str = "--table t --columns id,pad --incremental append --check-column id";
const MERGE: &str = "--table t --incremental lastmodified --check-column at --merge-key id";
/// Of the job store: before and after each change.
const STORE_STEPS: [&str; 2] = ["START TRANSACTION", "COMMIT"];

/// A job on HDFS with its mark in MySQL, each behind a relay that can kill it.
struct Nightly<'a> {
    case: &'a Case<'a>,
    name: &'static str,
    flags: &'static str,
    store: String,
    killers: [Killer; 2],
}

impl<'a> Nightly<'a> {
    fn new(case: &'a Case, name: &'static str, flags: &'static str, is_shared: bool) -> Self {
        let hdfs = case.hdfs.unwrap();
        let killers =
            [Killer::before(hdfs.port, &CHANGES), Killer::before(case.port, &STORE_STEPS)];
        let store =
            shared_store(case).replace(&case.port.to_string(), &killers[1].port.to_string());
        let job = Self {
            case,
            name,
            flags,
            store: if is_shared { store } else { String::new() },
            killers,
        };
        let import = case.saved_import(&format!(
            "-fs {} {flags} --target-dir {}",
            job.killers[0].uri,
            job.target()
        ));
        case.job(&format!("{} --create {name} {import}", job.store)).succeeds();
        job
    }

    fn target(&self) -> String {
        format!("/{}/{}/out", self.case.database, self.name)
    }

    fn exec(&self) -> Command {
        self.case.job(&format!("{} --exec {}", self.store, self.name))
    }

    #[track_caller]
    fn recover(&self, when: &str) {
        self.exec().succeeds();
        let source = self.flags.split(" --incremental").next().unwrap();
        let verdict = self
            .case
            .command("verify", &format!("{source} -m 1 --target-dir {}", self.target()))
            .launch()
            .end();
        assert_eq!(
            verdict.code,
            Some(0),
            "{} {when}: {}{}",
            self.name,
            verdict.stdout,
            verdict.stderr
        );
    }
}

fn add_rows(count: u32) -> String {
    format!("INSERT INTO t (v, pad) SELECT n, REPEAT('x', 100) FROM {}", numbers(count))
}

#[test]
fn a_kill_at_each_step_of_the_commit_and_of_the_mark() {
    for (name, flags) in [("append", APPEND), ("merge", MERGE)] {
        let case = Case::new(&format!("{TABLE}; {}", add_rows(8))).with_hdfs();
        let job = Nightly::new(&case, name, flags, true);
        for (killer, fewest) in job.killers.iter().zip([12, 9]) {
            let steps = (0..).take_while(|&step| {
                case.sql(&format!(
                    "UPDATE t SET v = v + 1 WHERE id = 1 + {step} % 2; {}",
                    add_rows(1)
                ));
                let was_killed = killer.kill(&mut job.exec(), step);
                // The run that recovers can be killed too.
                killer.kill(&mut job.exec(), step % 5);
                job.recover(&format!("step {step}"));
                was_killed
            });
            assert!(steps.count() >= fewest);
        }
        assert_eq!(hdfs_names(&HDFS, &format!("/{}/{name}", case.database)), ["out"]);
    }
}

#[test]
fn a_reader_that_takes_the_files_away_does_not_bring_them_back() {
    let case = Case::new(TABLE).with_hdfs();
    let job = Nightly::new(&case, "append", APPEND, true);
    case.sql(&add_rows(3));
    // The fifth step begins the change that moves the mark.
    assert!(job.killers[1].kill(&mut job.exec(), 4));
    HDFS.fs(&["-rm", "-r", &job.target()]).unwrap();
    job.exec()
        .succeeds()
        .logs("published its rows before it was cut off")
        .logs("Retrieved 0 records.");
}

/// `SQOONER_FAULT_ROUNDS` and `SQOONER_FAULT_SEED` make a longer run, or another.
#[test]
fn random_faults() {
    let setting =
        |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("SQOONER_FAULT_SEED", 1));
    let hdfs = Hdfs::start().unwrap();
    let mut case =
        Case::new(&format!("{TABLE}; {}", add_rows(2000))).with_account("SELECT, LOCK TABLES");
    case.hdfs = Some(&hdfs);
    assert_ne!(case.user, USER);
    let jobs = [
        Nightly::new(&case, "append", APPEND, false),
        Nightly::new(&case, "merge", MERGE, true),
        Nightly::new(
            &case,
            "parquet",
            "--table t --incremental lastmodified --check-column at --merge-key id --as-parquetfile --resume",
            false,
        ),
    ];
    let (mut late, mut usual_time) = (None::<OpenTransaction>, Duration::from_millis(300));
    let mut cut_off = [0; 5];
    for round in 0..setting("SQOONER_FAULT_ROUNDS", 12) {
        // A transaction stays open over one round, and so commits below the marks.
        late.take().into_iter().for_each(OpenTransaction::commit);
        let changed = format!("UPDATE t SET v = v + 1 WHERE id % 97 = {}", random.u32(..97));
        case.sql(&changed);
        late = Some(case.begin(&format!(
            "UPDATE t SET v = -v WHERE id = {}; {}",
            random.u32(1..2000),
            add_rows(2)
        )));
        case.sql(&add_rows(random.u32(1..50)));

        let job = &jobs[random.usize(..jobs.len())];
        let fault = if round % 50 == 5 { 4 } else { random.usize(..4) };
        let was_cut_off = match fault {
            0 => job.killers[0].kill(&mut job.exec(), random.usize(..22)),
            1 => jobs[1].killers[1].kill(&mut jobs[1].exec(), random.usize(..10)),
            _ => {
                let running = job.exec().launch();
                std::thread::sleep(
                    usual_time.mul_f64(random.f64() * if fault == 4 { 0.3 } else { 1.0 }),
                );
                match fault {
                    2 => running.signal(Signal::KILL),
                    // One may have ended since it was listed.
                    3 => case
                        .connections("%")
                        .iter()
                        .for_each(|id| drop(case.server.sql(&format!("KILL {id}")))),
                    _ => {
                        hdfs.kill_datanode();
                        hdfs.start_datanode().unwrap();
                    }
                }
                let outcome = running.end();
                outcome.code != Some(0) || outcome.stderr.contains("again")
            }
        };
        cut_off[fault] += u32::from(was_cut_off);
        for job in &jobs {
            let began = Instant::now();
            job.recover(&format!("round {round}, fault {fault}"));
            usual_time = began.elapsed() / 2;
        }
    }
    eprintln!(
        "Runs hit by a kill at a NameNode step, a store step or any time, by KILL, and by a restart: {cut_off:?}"
    );
    assert!(cut_off.iter().sum::<u32>() > 0);
    late.into_iter().for_each(OpenTransaction::commit);
}
