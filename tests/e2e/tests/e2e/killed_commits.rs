//! A kill at each step of a commit, and then a rerun, loses and repeats nothing.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use sqooner_testbed::{Run, wait_until};

use crate::support::*;

const OLD: &str = "--table t --where id<=2 -m 2";
const NEW: &str = "--table t --where id>2 -m 2";
pub const CHANGES: [&str; 5] = ["mkdirs", "create", "complete", "rename2", "delete"];

/// A relay in front of the NameNode.
pub struct Killer {
    pub uri: String,
    pub port: u16,
    /// The process to kill, and the changes that it may make before.
    victim: Arc<Mutex<Option<(Pid, usize)>>>,
}

impl Killer {
    pub fn new() -> Self {
        Self::before(HDFS.port, &CHANGES)
    }

    /// Any request to that server that holds one of `changes` is a step.
    pub fn before(port: u16, changes: &'static [&str]) -> Self {
        let victim = Arc::new(Mutex::new(None::<(Pid, usize)>));
        let watched = victim.clone();
        let proxy = Proxy::to(port, move |direction, bytes, _| {
            let text = String::from_utf8_lossy(bytes);
            let is_change =
                direction == Direction::ToServer && changes.iter().any(|call| text.contains(call));
            match watched.lock().unwrap().as_mut().filter(|_| is_change) {
                Some((process, 0)) => return kill_process(*process, Signal::KILL).is_err(),
                Some((_, left)) => *left -= 1,
                None => {}
            }
            true
        });
        Self { uri: format!("hdfs://127.0.0.1:{}", proxy.port), port: proxy.port, victim }
    }

    /// Runs the import, with `kill -9` in place of its `step`th change to the NameNode.
    /// Returns false if it has fewer.
    pub fn kill_at(&self, case: &Case, step: usize, flags: &str) -> bool {
        self.kill(&mut case.command("import", &format!("-fs {} {flags}", self.uri)), step)
    }

    pub fn kill(&self, command: &mut Command, step: usize) -> bool {
        let mut victim = self.victim.lock().unwrap();
        let running = command.launch();
        *victim = Some((running.pid(), step));
        drop(victim);
        let outcome = running.end();
        *self.victim.lock().unwrap() = None;
        outcome.code.is_none() || outcome.succeeds().code.is_none()
    }
}

/// Kills a run at every step, each in a directory of its own, and runs it again. The checks get
/// Hadoop's copy of each directory's parent.
fn check_every_step(has_old: bool, mode: &str, after_kill: fn(&Path), expected: &[u32]) {
    let case = Case::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY) SELECT n AS id FROM {}",
        numbers(6)
    ))
    .with_hdfs();
    let target = |step: usize| format!("--target-dir /{}/{step}/out", case.database);
    let download = |name: &str| {
        HDFS.fs(&["-get", &format!("/{}", case.database), case.path(name).to_str().unwrap()])
            .unwrap();
        case.path(name)
    };
    let steps = (0..).take_while(|&step| {
        if has_old {
            case.command("import", &format!("{OLD} {}", target(step))).succeeds();
        }
        Killer::new().kill_at(&case, step, &format!("{NEW} {mode} {}", target(step)))
    });
    let steps = steps.count();
    assert!(steps > 12, "only {steps} steps were seen");

    let killed = download("killed");
    for step in 0..steps {
        after_kill(&killed.join(step.to_string()));
        case.command("import", &format!("{NEW} {mode} {}", target(step))).succeeds();
    }
    let rerun = download("rerun");
    for parent in (0..=steps).map(|step| rerun.join(step.to_string())) {
        assert_eq!(lines_in(&parent.join("out")), sorted(expected), "{parent:?}");
        assert_eq!(names_in(&parent), ["out"]);
    }
}

#[test]
fn a_replace_on_hdfs() {
    let old_or_new = |parent: &Path| {
        // The directory is absent while its files are swapped, and never holds only some of them.
        let target = parent.join("out");
        if !target.exists() {
            return;
        }
        assert!([sorted(1..=2), sorted(3..=6)].contains(&lines_in(&target)));
    };
    check_every_step(true, "--delete-target-dir", old_or_new, &[3, 4, 5, 6]);
}

#[test]
fn an_append_on_hdfs() {
    let old_is_there = |parent: &Path| assert_eq!(lines_in(&parent.join("out"))[..2], ["1", "2"]);
    check_every_step(true, "--append", old_is_there, &[1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_first_append_on_hdfs() {
    let all_or_nothing = |parent: &Path| {
        assert!(!parent.join("out").exists() || lines_in(&parent.join("out")).len() == 4)
    };
    check_every_step(false, "--append", all_or_nothing, &[3, 4, 5, 6]);
}

/// Scripts often run `mkdir -p` on the target before each import.
#[test]
fn append_after_killed_replace_and_mkdir_keeps_the_old_or_the_new_rows() {
    let setup = format!("CREATE TABLE t (id INT PRIMARY KEY) SELECT n AS id FROM {}", numbers(6));
    let case = Case::new(&setup).with_hdfs();
    let get_target = |step: usize| format!("/{}/{step}/out", case.database);
    let killer = Killer::before(HDFS.port, &["rename2"]);
    let steps = (0..).take_while(|&step| {
        case.command("import", &format!("{OLD} --target-dir {}", get_target(step))).succeeds();
        killer.kill_at(
            &case,
            step,
            &format!("{NEW} --delete-target-dir --target-dir {}", get_target(step)),
        )
    });
    let targets: Vec<_> = (0..=steps.count()).map(get_target).collect();
    assert!(targets.len() > 8, "only {} steps were seen", targets.len());
    HDFS.tool("fs.FsShell").args(["-mkdir", "-p"]).args(&targets).run().unwrap();
    for target in &targets {
        case.command(
            "import",
            &format!("--table t --where id=1 -m 1 --append --target-dir {target}"),
        )
        .succeeds();
    }
    HDFS.fs(&["-get", &format!("/{}", case.database), case.path("copy").to_str().unwrap()])
        .unwrap();
    for step in 0..targets.len() {
        let actual = lines_in(&case.path(&format!("copy/{step}/out")));
        assert!(
            [sorted([1, 1, 2]), sorted([1, 3, 4, 5, 6])].contains(&actual),
            "step {step}: {actual:?}"
        );
    }
}

#[test]
fn readers_after_a_killed_commit_find_the_old_rows() {
    let setup = format!(
        "CREATE TABLE t (id INT PRIMARY KEY) SELECT n AS id FROM {}; CREATE TABLE copy LIKE t",
        numbers(6)
    );
    let case = Case::new(&setup).with_hdfs();
    let killer = Killer::before(HDFS.port, &["rename2"]);
    let target = case.target();
    let merged = format!("/{}/merged", case.database);
    case.import(OLD).succeeds();
    case.command("import", &format!("--table t --where id=1 --target-dir {merged}_new")).succeeds();
    for (mode, step) in [("--append", 2), ("--delete-target-dir", 4)] {
        let kill =
            || assert!(killer.kill_at(&case, step, &format!("{NEW} {mode} --target-dir {target}")));
        for path in [target.clone(), format!("/{}/o*/part*", case.database)] {
            kill();
            case.sql("TRUNCATE copy");
            case.command("export", &format!("--table copy --export-dir {path}")).succeeds();
            assert_eq!(case.rows("copy"), "1\n2\n", "{mode} {path}");
        }
        kill();
        case.verify("--table copy");
        kill();
        let flags = format!(
            "--new-data {merged}_new --onto {target} --target-dir {merged}{step} --merge-key id --columns id"
        );
        case.program("sqooner").arg("merge").args(words(&flags)).succeeds();
        assert_eq!(
            sorted(HDFS.fs(&["-cat", &format!("{merged}{step}/*")]).unwrap().lines()),
            ["1", "2"]
        );
    }
}

#[test]
fn export_fails_if_its_files_are_replaced_while_it_runs() {
    let setup = format!("{}; CREATE TABLE copy LIKE t", padded_table(4));
    let case = Case::new(&setup);
    case.imported("--table t -m 2");
    let blocker = case.begin("INSERT INTO copy VALUES (1, 'uncommitted'); DELETE FROM copy");
    let running = case
        .command("export", &format!("--table copy -m 1 --export-dir {}", case.target()))
        .launch();
    wait_until("the export waits for the row lock", || !case.connections("INSERT%").is_empty())
        .unwrap();
    case.imported("--table t -m 2 --where id>1");
    blocker.commit();
    running.end().fails_with(&["was replaced or removed while this job read it"]);
    assert_eq!(case.rows("copy"), "");
}
