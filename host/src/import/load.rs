//! What a run asks of a destination, and what it offers in return.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use arrow_array::ArrayRef;
use log::warn;
use serde::{Deserialize, Serialize};

use super::{Plan, TablePlan};
use crate::fs::{Location, Transient};
use crate::incremental::{Observed, Sieve};
use crate::mysql::{Lost, Pool, Throttle};
use crate::parallel;
use crate::plugin::Count;
use crate::problem::summarise;
use crate::progress::Progress;
use crate::publish::Stage;
use crate::runtime::{self, Cancel};

/// Threads beyond the readers close files and commit, which is mostly waiting.
pub const THREADS_PER_READER: usize = 4;
/// With the pauses between them, enough for a DataNode to restart.
const WRITE_ATTEMPTS: u32 = 7;

/// One table on its way to its destination.
pub trait Load: Send + Sync {
    /// `None` if each write shows at once.
    fn stage(&self) -> Option<&Stage>;

    /// The one directory that all ranges are staged in, and the first file's number.
    fn place(&self) -> Option<(&Location, u64)> {
        None
    }

    /// Runs in each snapshot before any range. After a lost one, all ranges come again.
    fn begin(&self, _: &Reading) -> Result<()> {
        Ok(())
    }

    /// May be called again for a range after it failed.
    fn write(&self, range: usize, reading: &Reading) -> Result<Tally>;

    /// Stages what had to wait until all rows were read.
    fn finish(&mut self, _: &Workers) -> Result<Vec<Tally>> {
        Ok(Vec::new())
    }

    fn commit(self: Box<Self>) -> Result<()>;
}

#[derive(Default)]
pub struct Tally {
    pub rows: u64,
    pub bytes: u64,
    pub files: Vec<Location>,
    pub counts: Vec<Count>,
    pub observed: Observed,
    /// The old rows that a merge took out.
    pub replaced: u64,
}

/// A range's tally, for another process.
#[derive(Serialize, Deserialize)]
pub struct Done {
    rows: u64,
    pub bytes: u64,
    pub files: Vec<String>,
    counts: Vec<Count>,
    observed: Observed,
}

impl Done {
    pub fn of(tally: &Tally) -> Self {
        Self {
            rows: tally.rows,
            bytes: tally.bytes,
            files: tally.files.iter().map(|file| file.name().to_owned()).collect(),
            counts: tally.counts.clone(),
            observed: tally.observed.clone(),
        }
    }

    pub fn into_tally(self, directory: &Location) -> Tally {
        let Self { rows, bytes, files, counts, observed } = self;
        let files = files.iter().map(|name| directory.join(name)).collect();
        Tally { rows, bytes, files, counts, observed, replaced: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    pub plan: &'a Plan,
    pub progress: &'a Progress,
    pub throttle: &'a Throttle,
    pub retries: &'a AtomicU32,
    pub cancel: &'a Cancel,
}

/// The workers within one snapshot.
pub struct Reading<'a> {
    pub workers: Workers<'a>,
    pub pool: Pool,
    pub readers: usize,
}

impl Workers<'_> {
    /// Tries again after a failed write, or a lost connection if `pool` has another.
    pub fn retrying<T>(
        &self,
        pool: Option<&Pool>,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut failed_writes = 0;
        loop {
            match attempt() {
                Err(error) if error.is::<Lost>() && pool.is_some_and(Pool::has_connections) => {
                    self.pause("Reading a part again on another connection", &error, 0)?;
                }
                Err(error) if error.is::<Transient>() && failed_writes + 1 < WRITE_ATTEMPTS => {
                    failed_writes += 1;
                    self.pause("Writing a part again", &error, failed_writes)?;
                }
                result => return result,
            }
        }
    }

    pub fn pause(&self, what_next: &str, error: &anyhow::Error, failures: u32) -> Result<()> {
        runtime::check(self.cancel)?;
        warn!("{what_next}: {}", summarise(error));
        self.retries.fetch_add(1, Ordering::Relaxed);
        runtime::back_off(self.cancel, failures)
    }
}

impl Reading<'_> {
    pub fn read(
        &self,
        table: &TablePlan,
        range: usize,
        take: impl FnMut(&[ArrayRef]) -> Result<()>,
    ) -> Result<(Vec<Count>, Observed)> {
        let (Workers { plan, throttle, cancel, .. }, scan) = (self.workers, &table.scan);
        let increment = table.increment.as_ref().zip(plan.job.incremental.as_ref());
        let mut sieve =
            increment.and_then(|(increment, options)| increment.sieve(options, &scan.columns));
        let admit = |delivered: Vec<ArrayRef>, bytes| {
            throttle.admit(delivered[0].len(), bytes, self.readers, cancel)?;
            match &mut sieve {
                Some(sieve) => sieve.pass(delivered),
                None => Ok(delivered),
            }
        };
        let mut counts = self.pool.read_tables(&scan.tables, |connection| {
            throttle.extend_timeouts(connection)?;
            scan.read(range, connection, cancel, admit, take)
        })?;
        let (observed, dropped) = sieve.map(Sieve::finish).unwrap_or_default();
        counts.extend(dropped);
        Ok((counts, observed))
    }

    /// Runs the tasks in parallel, each as often as it takes.
    pub fn each<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        parallel::map(tasks, self.readers * THREADS_PER_READER, self.workers.cancel, |task| {
            self.workers.retrying(Some(&self.pool), || work(task))
        })
    }
}

/// Shows rows as progress, and takes them back unless they are kept.
pub struct Counted<'a> {
    progress: &'a Progress,
    pub rows: u64,
    pub bytes: u64,
}

impl<'a> Counted<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { progress, rows: 0, bytes: 0 }
    }

    pub fn add(&mut self, rows: usize, bytes: usize) {
        self.rows += rows as u64;
        self.bytes += bytes as u64;
        self.progress.add(rows as u64, bytes as u64);
    }

    pub fn keep(&mut self) -> Tally {
        Tally {
            rows: std::mem::take(&mut self.rows),
            bytes: std::mem::take(&mut self.bytes),
            ..Tally::default()
        }
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.progress.take_back(self.rows, self.bytes);
    }
}
