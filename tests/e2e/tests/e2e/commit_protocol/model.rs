//! The rows that a dataset must have, from the history of its commits.

use std::collections::{BTreeMap, BTreeSet};

/// Each row's partition, by the row's id. An unpartitioned directory is the partition `""`.
pub type Rows = BTreeMap<u32, String>;

#[derive(Clone, Debug, Default)]
pub struct Effect {
    pub clears_table: bool,
    pub cleared_partitions: BTreeSet<String>,
    pub removed_rows: BTreeSet<u32>,
    pub added_rows: Rows,
}

impl Effect {
    pub fn clears_partition(&self, partition: &str) -> bool {
        self.clears_table || self.cleared_partitions.contains(partition)
    }
}

#[derive(Debug)]
pub struct Commit {
    pub effect: Effect,
    /// `None` while it runs.
    pub has_committed: Option<bool>,
}

/// What a reader found.
#[derive(Debug)]
pub struct Observation {
    pub rows: Rows,
    /// The commits that had begun when the reader ended.
    pub commit_count: usize,
    /// The indexes of those that had not ended when the reader began.
    pub concurrent_commits: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct History {
    /// In the order in which they began, which for overlapping commits is their serial order.
    pub commits: Vec<Commit>,
    pub observations: Vec<Observation>,
    /// Rows that another program wrote, with their partitions and the commits that had ended before.
    pub foreign_rows: BTreeMap<u32, (String, Vec<usize>)>,
    pub externally_deleted_rows: BTreeSet<u32>,
}

impl History {
    /// Returns the rows after the successful commits whose indexes `is_included` accepts.
    pub fn replay_commits(&self, is_included: impl Fn(usize) -> bool) -> Rows {
        let mut rows = Rows::new();
        for (index, Commit { effect, has_committed }) in self.commits.iter().enumerate() {
            if *has_committed == Some(true) && is_included(index) {
                rows.retain(|id, partition| {
                    !effect.clears_partition(partition) && !effect.removed_rows.contains(id)
                });
                rows.extend(effect.added_rows.clone());
            }
        }
        self.filter_own_rows(rows)
    }

    fn filter_own_rows(&self, mut rows: Rows) -> Rows {
        rows.retain(|id, _| {
            !self.foreign_rows.contains_key(id) && !self.externally_deleted_rows.contains(id)
        });
        rows
    }

    /// Returns true if the reader saw all or nothing of each concurrent commit, all of each earlier
    /// one, and nothing of a failed one.
    pub fn allows_observation(&self, observation: &Observation) -> bool {
        let Observation { rows, commit_count, concurrent_commits } = observation;
        let actual = self.filter_own_rows(rows.clone());
        (0..1u32 << concurrent_commits.len()).any(|excluded| {
            let is_excluded = |index| {
                let position =
                    concurrent_commits.iter().position(|&concurrent| concurrent == index);
                position.is_some_and(|position| excluded >> position & 1 == 1)
            };
            self.replay_commits(|index| index < *commit_count && !is_excluded(index)) == actual
        })
    }

    /// Returns the rows of other programs that no successful overwrite may have replaced.
    pub fn list_surviving_foreign_rows(&self) -> Vec<u32> {
        let survives = |partition: &str, earlier_commits: &[usize]| {
            self.commits.iter().enumerate().all(|(index, commit)| {
                earlier_commits.contains(&index)
                    || commit.has_committed != Some(true)
                    || !commit.effect.clears_partition(partition)
            })
        };
        let rows = self.foreign_rows.iter().filter(|(id, (partition, earlier_commits))| {
            !self.externally_deleted_rows.contains(id) && survives(partition, earlier_commits)
        });
        rows.map(|(id, _)| *id).collect()
    }
}
