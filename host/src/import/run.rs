//! Carries a plan out. Whatever fails, no file is visible before the commit.

use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result};

use super::load::{Load, THREADS_PER_READER, Tally, Workers};
use super::plan::failure;
use super::{Plan, Sink, TablePlan, read};
use crate::fs::FileSystems;
use crate::incremental::Mark;
use crate::mysql::Throttle;
use crate::parallel;
use crate::plugin::Count;
use crate::problem::problem;
use crate::progress::Progress;
use crate::publish::{Extras, Mode, staged_name};
use crate::report::{IncrementReport, Report, TableReport};
use crate::runtime::{self, Cancel};
use crate::saved::Run;

/// Fills in `report` as it goes, so that a failed run has one too. `saved` keeps the mark.
pub fn run(
    plan: &Plan,
    file_systems: &FileSystems,
    progress: &Progress,
    report: &mut Report,
    saved: Option<&Run>,
    cancel: &Cancel,
    before_commit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Plan { job, tables, .. } = plan;
    if let [table] = &tables[..]
        && table.increment.as_ref().is_some_and(|increment| increment.is_empty)
    {
        return publish(plan, table, None, Vec::new(), report, saved);
    }
    let threads = job.readers.get() * THREADS_PER_READER;
    progress.expect(tables.iter().map(|table| table.scan.estimated_rows).sum());
    let extras = Extras {
        resumes: job.resumes,
        leaves_receipt: saved.is_some() && job.incremental.is_some(),
    };
    let mut loads = parallel::map(tables, threads, &cancel.child_token(), |table| {
        let load = match &table.sink {
            Sink::Directory(sink) => sink.open(table, job, extras, cancel),
            Sink::Hive(sink) => sink.open(table, extras, file_systems),
            Sink::HBase(sink) => Ok(sink.open(table)),
        };
        load.with_context(|| failure(&table.scan.name))
    })?;
    let (retries, throttle) = (AtomicU32::new(0), &Throttle::new(job.pace, &job.endpoint));
    let workers = Workers { plan, progress, throttle, retries: &retries, cancel };
    let tallies = read::stage(workers, &mut loads, file_systems, report);
    report.retries = retries.into_inner();
    let tallies = tallies?;

    // From here on a signal waits, so that it cannot leave some tables old and others new.
    runtime::check(cancel).and_then(|()| before_commit())?;
    for ((load, table), tallies) in loads.into_iter().zip(tables).zip(tallies) {
        publish(plan, table, Some(load), tallies, report, saved)
            .with_context(|| failure(&table.scan.name))?;
    }
    Ok(())
}

/// Commits a table, and with it moves the mark.
fn publish(
    plan: &Plan,
    table: &TablePlan,
    load: Option<Box<dyn Load + '_>>,
    tallies: Vec<Tally>,
    report: &mut Report,
    saved: Option<&Run>,
) -> Result<()> {
    let increment = table.increment.as_ref().zip(plan.job.incremental.as_ref());
    let is_needed = tallies.iter().any(|tally| tally.rows > 0)
        || increment.is_none_or(|(increment, _)| increment.is_first);
    let observed = tallies.iter().map(|tally| &tally.observed);
    let mut mark = increment.and_then(|(increment, options)| increment.mark(options, observed));

    if let Some(stage) = load.as_ref().and_then(|load| load.stage()).filter(|_| !is_needed) {
        stage.drop_notes()?;
    }
    let load = load.filter(|_| is_needed);
    let stage = load.as_ref().and_then(|load| load.stage());
    if let (Some(saved), Some(mark), Some(stage)) = (saved, &mut mark, stage) {
        if stage.mode == Mode::Replace {
            note_overwrite(mark, stage.target.to_string())?;
        }
        saved.expect(mark, stage)?;
    }
    let receipt = stage.map(|stage| stage.get_receipt());
    load.map_or(Ok(()), |load| load.commit())?;
    report.tables.push(table_report(table, tallies));
    report.incremental = increment.map(|(increment, options)| IncrementReport {
        mode: options.mode,
        check_column: options.column.clone(),
        last_value: increment.next_value.clone(),
    });
    saved.zip(mark).map_or(Ok(()), |(saved, mark)| saved.advance(&mark, receipt.as_ref()))
}

fn note_overwrite(mark: &mut Mark, partition: String) -> Result<()> {
    match mark.overwritten.replace(partition.clone()) {
        Some(earlier) if earlier == partition => Err(problem(
            format!("{partition} holds the last run's rows, which the new ones would overwrite"),
            "name another partition, or leave out --hive-overwrite",
        )),
        _ => Ok(()),
    }
}

fn table_report(TablePlan { scan, sink, .. }: &TablePlan, tallies: Vec<Tally>) -> TableReport {
    let mut files: Vec<_> = tallies
        .iter()
        .flat_map(|tally| &tally.files)
        .map(|file| staged_name(file).to_owned())
        .collect();
    files.sort();
    TableReport {
        name: scan.name.clone(),
        destination: sink.to_string(),
        split: scan.split_method.clone(),
        rows: tallies.iter().map(|tally| tally.rows).sum(),
        replaced: tallies.iter().map(|tally| tally.replaced).sum(),
        bytes: tallies.iter().map(|tally| tally.bytes).sum(),
        files,
        counters: Count::totals(tallies.iter().flat_map(|tally| &tally.counts)),
    }
}
