//! Reads all ranges into their loads, as often as it takes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use log::{info, warn};

use super::load::{Load, Reading, THREADS_PER_READER, Tally, Workers};
use super::plan::failure;
use super::{Plan, TablePlan, resume, spark, validate};
use crate::fs::FileSystems;
use crate::job::Executor;
use crate::mysql::{self, Consistency, Pool, SchemaChanged, Snapshot};
use crate::parallel;
use crate::plugin::Count;
use crate::report::Report;

type Loads<'a> = [Box<dyn Load + 'a>];

/// Each table's tallies.
pub fn stage(
    workers: Workers,
    loads: &mut Loads,
    file_systems: &FileSystems,
    report: &mut Report,
) -> Result<Vec<Vec<Tally>>> {
    let mut tallies = match workers.plan.job.executor {
        Executor::Local => read_here(workers, loads, report)?,
        Executor::Spark => spark::read(workers, loads, file_systems, report)?,
    };
    for ((load, table), tallies) in loads.iter_mut().zip(&workers.plan.tables).zip(&mut tallies) {
        let finished = load.finish(&Workers { cancel: &workers.cancel.child_token(), ..workers });
        tallies.extend(finished.with_context(|| failure(&table.scan.name))?);
    }
    Ok(tallies)
}

/// A snapshot dies with its last connection; all is then read again.
fn read_here(workers: Workers, loads: &Loads, report: &mut Report) -> Result<Vec<Vec<Tally>>> {
    let mut is_first = true;
    let log_prefix = "Starting again with a new snapshot";
    mysql::retry_if(workers.cancel, log_prefix, mysql::is_connection_failure, || {
        if !is_first {
            workers.retries.fetch_add(1, Ordering::Relaxed);
            workers.progress.reset();
        }
        let own = Workers { cancel: &workers.cancel.child_token(), ..workers };
        read(own, loads, std::mem::take(&mut is_first), report)
    })
}

fn read(
    workers: Workers,
    loads: &Loads,
    is_first: bool,
    report: &mut Report,
) -> Result<Vec<Vec<Tally>>> {
    let Plan { job, tables, to_lock, schema, .. } = workers.plan;
    let kept = tables.iter().zip(loads).map(|(table, load)| {
        keep(table, &**load, is_first).with_context(|| failure(&table.scan.name))
    });
    let kept = kept.collect::<Result<Vec<_>>>()?;
    let ranges = tables.iter().zip(&kept).enumerate().flat_map(|(table_index, (table, kept))| {
        let missing = (0..table.scan.statements.len()).filter(|range| !kept.contains_key(range));
        missing.map(move |range| (table_index, range))
    });
    let ranges: Vec<_> = ranges.collect();
    let readers = job.readers.get().min(ranges.len()).max(1);
    let mut snapshot =
        Snapshot::open(&job.endpoint, readers, to_lock, job.relaxed_isolation, workers.cancel)?;
    snapshot.verify_schema(schema)?;
    let readers = readers.min(snapshot.connections.len());
    info!("Reading with {readers} connection(s): {}", snapshot.consistency.describe());
    report.consistency = Some(snapshot.consistency);
    report.resumed_parts = kept.iter().map(BTreeMap::len).sum();
    if report.resumed_parts > 0 {
        report.consistency = Some(Consistency::Resumed);
        warn!("The result spans two moments or more: {}", Consistency::Resumed.describe());
        let tallies = kept.iter().flat_map(BTreeMap::values);
        tallies.for_each(|tally| workers.progress.add(tally.rows, tally.bytes));
    }

    let reading = Reading { workers, pool: Pool::new(snapshot.connections, readers), readers };
    for (table, load) in tables.iter().zip(loads) {
        load.begin(&reading).with_context(|| failure(&table.scan.name))?;
    }
    let table_readers: Vec<_> = tables
        .iter()
        .zip(loads)
        .map(|(table, load)| TableReader { table, load: &**load, state: Mutex::default() })
        .collect();
    let threads = readers * THREADS_PER_READER;
    let tallies = parallel::map(&ranges, threads, workers.cancel, |&(table_index, range)| {
        let tally = table_readers[table_index].read_range(range, &reading);
        tally.with_context(|| failure(&tables[table_index].scan.name))
    });
    drop(reading);
    table_readers.iter().try_for_each(TableReader::discard_stale_parts)?;
    let mut tallies = tallies?.into_iter();
    let by_table = tables.iter().zip(kept).map(|(table, kept)| {
        if job.validate {
            info!(target: "mapreduce::JobBase", "Data successfully validated");
        }
        let read_count = table.scan.statements.len() - kept.len();
        kept.into_values().chain(tallies.by_ref().take(read_count)).collect()
    });
    Ok(by_table.collect())
}

/// Reads one table's ranges within one snapshot.
struct TableReader<'a> {
    table: &'a TablePlan,
    load: &'a (dyn Load + 'a),
    state: Mutex<TableState>,
}

#[derive(Default)]
struct TableState {
    finished_range_count: usize,
    source_row_count: u64,
    is_changed_by_ddl: bool,
}

impl TableReader<'_> {
    fn read_range(&self, range: usize, reading: &Reading) -> Result<Tally> {
        let tally =
            reading.workers.retrying(Some(&reading.pool), || self.write_part(range, reading));
        let mut state = self.state.lock().unwrap();
        state.is_changed_by_ddl |= tally.as_ref().is_err_and(|error| error.is::<SchemaChanged>());
        let tally = tally?;
        state.finished_range_count += 1;
        state.source_row_count += count_source_rows(&tally);
        let is_last = state.finished_range_count == self.table.scan.statements.len();
        let row_count = state.source_row_count;
        drop(state);
        // The count follows at once, so that later DDL on a finished table cannot restart the job.
        if is_last && self.table.attempts.is_none() {
            let check =
                || check_count(reading, self.table, &self.table.scan.count_statement, row_count);
            reading.workers.retrying(Some(&reading.pool), check)?;
        }
        Ok(tally)
    }

    fn write_part(&self, range: usize, reading: &Reading) -> Result<Tally> {
        let tally = self.load.write(range, reading)?;
        if let Some(stage) = self.load.stage().filter(|_| self.table.attempts.is_some()) {
            check_part(reading, self.table, range, &tally)?;
            resume::note_done(stage, range, &tally)?;
        }
        Ok(tally)
    }

    /// Keeps `--resume` from joining parts of the table as it was before DDL with later ones.
    fn discard_stale_parts(&self) -> Result<()> {
        let is_stale =
            self.table.attempts.is_some() && self.state.lock().unwrap().is_changed_by_ddl;
        self.load.stage().filter(|_| is_stale).map_or(Ok(()), |stage| stage.drop_notes())
    }
}

/// For a part that will not be in the same snapshot as the others.
pub fn check_part(reading: &Reading, table: &TablePlan, range: usize, tally: &Tally) -> Result<()> {
    let count = format!("SELECT COUNT(*) FROM ({}\n) AS part", table.scan.statements[range]);
    check_count(reading, table, &count, count_source_rows(tally))
}

/// Returns the rows that were read for `tally`, including those that were then left out.
fn count_source_rows(tally: &Tally) -> u64 {
    tally.rows + Count::dropped_rows(&tally.counts)
}

fn check_count(
    reading: &Reading,
    table: &TablePlan,
    statement: &str,
    row_count: u64,
) -> Result<()> {
    if !reading.workers.plan.job.validate {
        return Ok(());
    }
    let scan = &table.scan;
    reading.pool.read_tables(&scan.tables, |connection| {
        validate::count(scan, statement, row_count, connection)
    })
}

/// The tallies of the ranges that need not be read again. The files of the others are removed.
fn keep(table: &TablePlan, load: &dyn Load, is_first: bool) -> Result<BTreeMap<usize, Tally>> {
    match (load.stage(), &table.attempts) {
        (Some(stage), Some(attempts)) => attempts.open(stage),
        (Some(stage), None) if !is_first => stage.remove_data(|_| false).map(|()| BTreeMap::new()),
        _ => Ok(BTreeMap::new()),
    }
}
