//! One seeded schedule: jobs, readers and other programs, interleaved at any call, with faults.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use sqooner::fs::Location;
use sqooner::publish::{self, Mode};

use super::jobs::{
    JobSpec, Target, Writer, create_location, format_row, get_access, parse_row, read_rows,
};
use super::memory::{Client, Fault, Kind, State, TABLE_DIRECTORY};
use super::model::{Commit, Effect, History, Observation, Rows};

const PARTITIONS: [&str; 3] = ["k=0", "k=1", "k=2"];
/// The location of `k=1` in some schedules.
const EXTERNAL_DIRECTORY: &str = "/x/p";
const MAX_NESTING_DEPTH: usize = 2;

/// Counts that show that the schedules reach the states under test.
#[derive(Debug, Default)]
pub struct Coverage {
    pub commits: usize,
    pub crashes_with_pending_commit: usize,
    pub concurrent_reads: usize,
    pub conflicts: usize,
}

pub struct Schedule {
    seed: u64,
    kind: Kind,
    is_table: bool,
    state: Arc<Mutex<State>>,
    inner: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    random: Rng,
    row_count: u32,
    history: History,
    /// Jobs that have staged their rows, and have not begun their commits.
    writers: Vec<Writer>,
    running_commits: Vec<usize>,
    log: Vec<String>,
    coverage: Coverage,
}

impl Progress {
    fn allocate_row(&mut self) -> u32 {
        self.row_count += 1;
        self.row_count
    }
}

impl Schedule {
    /// Runs the schedule of `seed`, and panics if an invariant breaks.
    pub fn run(seed: u64) -> Coverage {
        fastrand::seed(seed);
        let mut random = Rng::with_seed(seed);
        let kinds = [
            Kind::Hdfs,
            Kind::Hdfs,
            Kind::HdfsWithoutDirectoryRenames,
            Kind::Local,
            Kind::LocalWithoutExchange,
        ];
        let schedule = Arc::new(Self {
            seed,
            kind: random.choice(kinds).unwrap(),
            is_table: random.bool(),
            state: Arc::default(),
            inner: Mutex::new(Progress { random, ..Progress::default() }),
        });
        let directories = schedule.create_initial_data();
        schedule.start_writer(0, false);
        for _ in 0..schedule.update(|progress| progress.random.usize(1..4)) {
            schedule.run_action(0);
        }
        while schedule.commit_writer(MAX_NESTING_DEPTH) {}
        schedule.check_invariants(&directories);
        schedule.update(|progress| std::mem::take(&mut progress.coverage))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(&mut self.inner.lock().unwrap())
    }

    fn log(&self, depth: usize, event: String) {
        self.update(|progress| progress.log.push(format!("{}{event}", "    ".repeat(depth))));
    }

    #[track_caller]
    fn check_condition(&self, condition: bool, describe: impl FnOnce() -> String) {
        if !condition {
            let log = self.update(|progress| progress.log.join("\n"));
            let state = self.state.lock().unwrap();
            let files = state
                .nodes
                .iter()
                .map(|(path, node)| format!("{path} {:?}", parse_row(&node.content)));
            let files = files.collect::<Vec<_>>().join("\n");
            panic!("seed {} on {:?}: {}\n{log}\n{files}", self.seed, self.kind, describe());
        }
    }

    /// Returns the directories that exist at the start. Each has its inode as its policy.
    fn create_initial_data(&self) -> Vec<(String, u64)> {
        let mut progress = self.inner.lock().unwrap();
        let mut state = self.state.lock().unwrap();
        if progress.random.u8(..5) == 0 {
            return Vec::new();
        }
        let mut directories = vec![(String::new(), TABLE_DIRECTORY.to_owned())];
        if self.is_table {
            state.create_table("the first table", None).unwrap();
            for (index, name) in PARTITIONS[..2].iter().enumerate() {
                let is_external = index == 1 && progress.random.u8(..3) == 0;
                let directory = if is_external {
                    EXTERNAL_DIRECTORY.to_owned()
                } else {
                    format!("{TABLE_DIRECTORY}/{name}")
                };
                state.add_partition(name, &directory).unwrap();
                directories.push((name.to_string(), directory));
            }
        }
        let mut effect = Effect::default();
        for (name, directory) in &directories {
            state.make_dirs(directory).unwrap();
            let node = state.nodes.get_mut(directory).unwrap();
            node.policy = Some(node.inode);
            for number in (0..2).filter(|_| !self.is_table || !name.is_empty()) {
                let id = progress.allocate_row();
                state.create_file(&format!("{directory}/part-{number}"), format_row(id)).unwrap();
                effect.added_rows.insert(id, name.clone());
            }
        }
        progress.history.commits.push(Commit { effect, has_committed: Some(true) });
        directories.into_iter().map(|(_, path)| (path.clone(), state.nodes[&path].inode)).collect()
    }

    fn run_action(self: &Arc<Self>, depth: usize) {
        match self.update(|progress| progress.random.u8(..10)) {
            0..=3 => self.start_writer(depth, false),
            4 => self.start_writer(depth, true),
            5 if self.commit_writer(depth) => {}
            5..=7 => drop(self.read(depth)),
            _ => self.change_externally(depth),
        }
    }

    /// Plans a fault and another action, each before one of the next `call_count` calls of `client`.
    fn plan_interruptions(
        self: &Arc<Self>,
        client: &Client,
        depth: usize,
        call_count: usize,
        fault_percent: u8,
    ) {
        let [fault_index, action_index] =
            [fault_percent, if depth < MAX_NESTING_DEPTH { 30 } else { 0 }].map(|percent| {
                self.update(|Progress { random, .. }| {
                    (random.u8(..100) < percent).then(|| random.usize(..call_count))
                })
            });
        let faults = [Fault::Crash, Fault::Crash, Fault::Crash, Fault::Error, Fault::LostResponse];
        let fault = self.update(|progress| progress.random.choice(faults));
        let schedule = Arc::downgrade(self);
        client.set_hook(Box::new(move |index| {
            let schedule = schedule.upgrade()?;
            if action_index == Some(index) {
                schedule.log(depth, format!("before call {index}:"));
                schedule.run_action(depth + 1);
            }
            fault
                .filter(|_| fault_index == Some(index))
                .inspect(|fault| schedule.log(depth, format!("{fault:?} at call {index}")))
        }));
    }

    fn create_spec(&self, progress: &mut Progress) -> JobSpec {
        let random = &mut progress.random;
        let target = match random.u8(..8) {
            _ if !self.is_table => Target::Directory,
            0 => Target::NewTable,
            1..=3 => Target::StaticPartition,
            _ => Target::DynamicPartitions,
        };
        let mode = match random.u8(..10) {
            _ if target == Target::NewTable => Mode::Replace,
            0 if !self.is_table => Mode::Create,
            0..=4 => Mode::Replace,
            _ => Mode::Append,
        };
        let partitions = match target {
            Target::Directory => ["", ""],
            Target::StaticPartition => [random.choice(PARTITIONS).unwrap(); 2],
            _ => [(); 2].map(|()| random.choice(PARTITIONS).unwrap()),
        };
        JobSpec {
            target,
            mode,
            merges: random.bool(),
            leaves_receipt: random.u8(..4) == 0,
            rows: partitions.map(|name| (progress.allocate_row(), name.to_owned())).into(),
        }
    }

    /// Stages a job's rows, and commits them unless `is_deferred`.
    fn start_writer(self: &Arc<Self>, depth: usize, is_deferred: bool) {
        let spec = self.update(|progress| self.create_spec(progress));
        self.log(depth, format!("open {spec:?}"));
        let client = Client::new(&self.state, self.kind);
        self.plan_interruptions(&client, depth, 90, 20);
        let writer = match Writer::open(client, spec) {
            Ok(writer) => writer,
            Err(error) => return self.log(depth, format!("cannot open: {error:#}")),
        };
        let targets = writer.list_targets();
        let overlaps = |other: &Location| {
            targets.iter().any(|target| target.is_within(other) || other.is_within(target))
        };
        let is_exclusive = self.update(|progress| {
            !progress.writers.iter().flat_map(Writer::list_targets).any(|other| overlaps(&other))
        });
        self.check_condition(is_exclusive, || {
            "two jobs with overlapping targets are running".into()
        });
        self.update(|progress| progress.writers.push(writer));
        if !is_deferred {
            self.commit_writer(depth);
        }
    }

    /// Commits the newest deferred job. Returns false if there is none.
    fn commit_writer(self: &Arc<Self>, depth: usize) -> bool {
        let Some(writer) = self.update(|progress| progress.writers.pop()) else { return false };
        let client = writer.client.clone();
        self.log(depth, format!("commit {:?}", writer.effect.added_rows));
        self.plan_interruptions(&client, depth, if self.is_table { 70 } else { 45 }, 75);
        let index = self.update(|progress| {
            let index = progress.history.commits.len();
            progress
                .history
                .commits
                .push(Commit { effect: writer.effect.clone(), has_committed: None });
            progress.running_commits.push(index);
            index
        });
        let receipt = writer.leaves_receipt().then(|| writer.stage.get_receipt());
        let result = writer.commit();
        self.log(
            depth,
            format!("result: {:?}", result.as_ref().map_err(|error| format!("{error:#}"))),
        );
        // Such a job also fails if it cannot write the receipt after the commit point.
        let has_committed =
            result.is_ok() || receipt.is_some_and(|receipt| self.is_receipt_due(&receipt));
        let is_pending =
            self.state.lock().unwrap().nodes.keys().any(|path| path.ends_with("commit.json"));
        self.update(|progress| {
            progress.running_commits.retain(|&running| running != index);
            progress.history.commits[index].has_committed = Some(has_committed);
            progress.coverage.commits += usize::from(has_committed);
            progress.coverage.crashes_with_pending_commit +=
                usize::from(client.has_crashed() && is_pending);
        });
        true
    }

    /// Returns true if `receipt` exists, or if the next job's recovery writes it.
    fn is_receipt_due(&self, receipt: &Location) -> bool {
        let state = self.state.lock().unwrap();
        let run_id = receipt.name().trim_end_matches(".receipt");
        let cleanup = state.nodes.get(&receipt.join("../cleanup.json").path);
        state.nodes.contains_key(&receipt.path)
            || cleanup.is_some_and(|node| String::from_utf8_lossy(&node.content).contains(run_id))
    }

    fn read(self: &Arc<Self>, depth: usize) -> anyhow::Result<()> {
        self.log(depth, "read".into());
        let client = Client::new(&self.state, self.kind);
        if depth < MAX_NESTING_DEPTH {
            self.plan_interruptions(&client, depth, 60, 30);
        }
        let (first_new_commit, mut concurrent_commits) = self
            .update(|progress| (progress.history.commits.len(), progress.running_commits.clone()));
        let result = read_rows(&client, self.is_table);
        self.log(
            depth,
            format!("rows: {:?}", result.as_ref().map_err(|error| format!("{error:#}"))),
        );
        let rows = result?;
        self.update(|Progress { history, coverage, .. }| {
            let commit_count = history.commits.len();
            concurrent_commits.extend(first_new_commit..commit_count);
            coverage.concurrent_reads += usize::from(!concurrent_commits.is_empty());
            history.observations.push(Observation { rows, commit_count, concurrent_commits });
        });
        Ok(())
    }

    /// Does what a script or Hive may do at any time: `mkdir -p`, add a file, or delete one.
    fn change_externally(&self, depth: usize) {
        let mut state = self.state.lock().unwrap();
        let event = self.update(|progress| {
            let name = if self.is_table { progress.random.choice(PARTITIONS).unwrap() } else { "" };
            let known = state.table.as_ref().and_then(|table| table.partitions.get(name).cloned());
            let directory = known
                .unwrap_or(format!("{TABLE_DIRECTORY}/{name}").trim_end_matches('/').to_owned());
            state.make_dirs(&directory).unwrap();
            match progress.random.u8(..4) {
                0 => {
                    let id = progress.allocate_row();
                    state
                        .create_file(&format!("{directory}/foreign{id}x"), format_row(id))
                        .unwrap();
                    let ended = (0..progress.history.commits.len())
                        .filter(|index| !progress.running_commits.contains(index));
                    progress.history.foreign_rows.insert(id, (name.to_owned(), ended.collect()));
                    format!("another program adds the row {id} to {directory}")
                }
                1 if let Some(node) = state.nodes.remove(&format!("{directory}/part-0")) => {
                    progress.history.externally_deleted_rows.extend(parse_row(&node.content));
                    format!("another program deletes {directory}/part-0")
                }
                _ => format!("mkdir -p {directory}"),
            }
        });
        self.log(depth, event);
    }

    fn check_invariants(self: &Arc<Self>, initial_directories: &[(String, u64)]) {
        let result = self.read(MAX_NESTING_DEPTH).and_then(|()| self.clean_up());
        let history = self.update(|progress| std::mem::take(&mut progress.history));
        for observation in &history.observations {
            self.check_condition(history.allows_observation(observation), || {
                format!("a reader saw {observation:?}")
            });
        }

        let state = self.state.lock().unwrap();
        let stored: BTreeSet<_> =
            state.nodes.values().filter_map(|node| parse_row(&node.content)).collect();
        let committed =
            || history.commits.iter().filter(|commit| commit.has_committed == Some(true));
        let mut required: Rows = history.replay_commits(|_| true);
        // On HDFS the overwritten rows must be in the trash.
        if self.kind.is_hdfs() {
            required.extend(committed().flat_map(|commit| commit.effect.added_rows.clone()));
            required.retain(|id, _| {
                !history.externally_deleted_rows.contains(id)
                    && !committed().any(|commit| commit.effect.removed_rows.contains(id))
            });
        }
        let mut required = required.into_keys().chain(history.list_surviving_foreign_rows());
        let lost_row = required.find(|id| !stored.contains(id));

        let is_table_replaced = committed().any(|commit| commit.effect.clears_table);
        let mut directories = initial_directories.iter().filter(|(path, _)| {
            self.kind.is_hdfs() && (!is_table_replaced || path == TABLE_DIRECTORY)
        });
        let changed_directory = directories.find(|(path, inode)| {
            let mut files = state.iterate_below(path).filter(|(name, _)| name.starts_with("part-"));
            state.nodes.get(path).is_none_or(|node| node.inode != *inode)
                || files.any(|(_, node)| node.policy != Some(*inode))
        });
        let leftover = state
            .nodes
            .keys()
            .find(|path| path.starts_with(TABLE_DIRECTORY) && path.contains(".sqooner-"))
            .cloned();
        let empty_partition = state
            .table
            .iter()
            .flat_map(|table| table.partitions.keys())
            .find(|name| {
                !committed().any(|commit| {
                    commit.effect.added_rows.values().any(|partition| partition == *name)
                })
            })
            .cloned();
        drop(state);

        self.check_condition(lost_row.is_none(), || {
            format!("the only copy of the row {lost_row:?} was deleted")
        });
        let is_changed_externally =
            !history.foreign_rows.is_empty() || !history.externally_deleted_rows.is_empty();
        if let Err(error) = result {
            let message = format!("{error:#}");
            self.check_condition(
                is_changed_externally && message.contains("another program has"),
                || format!("recovery failed: {message}"),
            );
            return self.update(|progress| progress.coverage.conflicts += 1);
        }
        self.check_condition(changed_directory.is_none(), || {
            format!("{changed_directory:?} lost its attributes")
        });
        self.check_condition(leftover.is_none(), || format!("{leftover:?} was left behind"));
        self.check_condition(is_changed_externally || empty_partition.is_none(), || {
            format!("{empty_partition:?} is registered")
        });
    }

    /// Does what the next job for each directory does first.
    fn clean_up(&self) -> anyhow::Result<()> {
        let client = Client::new(&self.state, self.kind);
        let state = self.state.lock().unwrap();
        let targets = state.nodes.keys().filter_map(|path| {
            let (parent, name) = path.strip_suffix(".sqooner")?.rsplit_once("/.")?;
            (!path.starts_with("/trash")).then(|| format!("{parent}/{name}"))
        });
        let directories = PARTITIONS.map(|name| format!("{TABLE_DIRECTORY}/{name}"));
        let directories = directories.into_iter().chain([TABLE_DIRECTORY.to_owned()]);
        let targets: BTreeSet<_> =
            targets.chain(directories.filter(|path| state.nodes.contains_key(path))).collect();
        drop(state);
        targets.iter().try_for_each(|path| {
            publish::recover_commit(&create_location(&client, path), get_access(&client))
        })
    }
}
