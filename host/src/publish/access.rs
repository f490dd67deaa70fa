//! Lets a job use a directory only once no other job's lock or pending commit overlaps it.
//!
//! Two targets overlap if one is the other or its ancestor. A writer creates its own lock before it
//! looks for the others, so of two overlapping writers at least one sees the other.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::catalog::Catalog;
use super::control::Control;
use super::lock::{self, Busy, Lock};
use super::record::{self, COMMITTED, PENDING, Resolution};
use super::staging;
use crate::fs::Location;
use crate::problem::OrHint;
use crate::runtime::{self, SHUTDOWN};

/// In the control directory of a partition outside its table's directory: the path of the table's
/// directory, beside which the commit record is.
pub const LINK: &str = "commit.link";
/// Bounds the search of a tree whose symbolic links form a cycle.
const MAX_DEPTH: usize = 16;

/// How a job looks for the jobs that overlap a directory, and what it resolves their commits with.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// Without it, a pending commit that changes a catalog is an error.
    pub catalog: Option<&'a dyn Catalog>,
    /// How many levels below the directory other jobs' targets can be.
    pub max_depth: usize,
    /// How long to wait for a running job.
    pub timeout: Duration,
}

impl Access<'_> {
    /// A writer waits only for a job that is starting, and may give up, at the same time.
    pub const WRITER: Self =
        Self { catalog: None, max_depth: MAX_DEPTH, timeout: Duration::from_millis(500) };
    /// A reader waits for a running commit, or for a killed run's lease to expire.
    pub const READER: Self = Self { timeout: Duration::from_secs(90), ..Self::WRITER };

    /// Repeats `attempt` until it no longer fails with [`Busy`], or `timeout` has passed.
    pub(super) fn retry_while_busy<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        loop {
            match attempt() {
                Err(error) if error.is::<Busy>() && Instant::now() >= deadline => {
                    return Err(error).hint("wait for it; if it was killed on another machine, its lock expires within a minute");
                }
                Err(error) if error.is::<Busy>() => {
                    runtime::sleep(&SHUTDOWN, Duration::from_millis(fastrand::u64(5..100)))?
                }
                result => return result,
            }
        }
    }

    /// Locks the target of `control` against all overlapping writers, and resolves the commits that
    /// overlap it. Also returns what became of the target's own pending commit.
    pub(super) fn acquire_lock(&self, control: &Control) -> Result<(Lock, Option<Resolution>)> {
        let ancestors = Control::list_ancestors(&control.target);
        let mut resolution = None;
        let lock = self.retry_while_busy(|| {
            // Creating the lock would create an ancestor that a commit has hidden.
            ancestors.iter().try_for_each(|ancestor| self.check_unlocked(ancestor))?;
            let lock = Lock::try_acquire(&control.directory)?;
            ancestors.iter().try_for_each(|ancestor| self.check_unlocked(ancestor))?;
            resolution = record::recover_record(control, self.catalog)?.or(resolution);
            self.resolve_linked_commit(control)?;
            for descendant in Control::list_descendants(&control.target, self.max_depth)? {
                self.check_unlocked(&descendant)?;
            }
            // An ancestor's commit that has just ended may have removed the lock with its directory.
            if lock.is_valid()? {
                Ok(lock)
            } else {
                Err(Busy(control.directory.to_string()).into())
            }
        })?;
        Ok((lock, resolution))
    }

    /// Fails with [`Busy`] if a running job holds `control`, and else resolves its commit.
    fn check_unlocked(&self, control: &Control) -> Result<()> {
        let entries = control.directory.list()?;
        for entry in &entries {
            if lock::is_active(&control.directory, entry)? {
                return Err(Busy(control.directory.to_string()).into());
            }
        }
        if !entries.is_empty() {
            // The owner may have written a record between the listing and its death.
            self.resolve_commit(control, &[PENDING, COMMITTED])?;
            self.resolve_linked_commit(control)?;
        }
        Ok(())
    }

    /// Resolves the pending commits that overlap `directories`, without a lock of its own. Fails with
    /// [`Busy`] if one of them is still running. Returns true if there was any.
    pub(super) fn resolve_overlapping(&self, directories: &[Location]) -> Result<bool> {
        let mut visited = std::collections::HashSet::new();
        let mut found = false;
        let mut resolve = |control: Control| -> Result<()> {
            if visited.insert(control.target.to_string()) && control.directory.status()?.is_some() {
                found |= self.resolve_commit(&control, &[PENDING])?;
                found |= self.resolve_linked_commit(&control)?;
            }
            Ok(())
        };
        for directory in directories {
            Control::list_ancestors(directory)
                .into_iter()
                .chain(Control::find(directory))
                .try_for_each(&mut resolve)?;
            Control::list_descendants(directory, self.max_depth)?
                .into_iter()
                .try_for_each(&mut resolve)?;
        }
        Ok(found)
    }

    /// Waits for or rolls back the pending commits that overlap `directories`. Returns true if there
    /// was any, in which case the caller's view of the catalog is out of date.
    pub fn resolve_pending(&self, directories: &[Location]) -> Result<bool> {
        let mut attempt_count = 0;
        let found = self.retry_while_busy(|| {
            attempt_count += 1;
            self.resolve_overlapping(directories)
        })?;
        Ok(found || attempt_count > 1)
    }

    /// Recovers `control` if it has a record with one of `file_names`. Returns true if it has.
    ///
    /// Its own lock suffices: no overlapping job starts while the record or that lock exists.
    fn resolve_commit(&self, control: &Control, file_names: &[&str]) -> Result<bool> {
        if !control.directory.list()?.iter().any(|entry| file_names.contains(&&*entry.name)) {
            return Ok(false);
        }
        let _lock =
            Lock::try_acquire(&control.directory).or_else(|error| match error.is::<Busy>() {
                true => Err(error),
                false => Err(error.context(format!("{} has an unfinished commit", control.target)))
                    .hint("run any job on that directory as a user who may write to it"),
            })?;
        if record::recover_record(control, self.catalog)?.is_some() {
            staging::remove_staged_files(control, None)?;
        }
        Ok(true)
    }

    fn resolve_linked_commit(&self, control: &Control) -> Result<bool> {
        let link = control.directory.join(LINK);
        if link.status()?.is_none_or(|status| status.length == 0) {
            return Ok(false);
        }
        let owner = control.resolve_path(&String::from_utf8(link.read(usize::MAX)?)?);
        self.resolve_commit(&Control::new(&owner)?, &[PENDING])
    }
}
