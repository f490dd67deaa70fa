//! Runs an import for a person or a script, with the lines that scripts grep for.

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::{Result, bail};
use log::{error, info};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::flags::{CreateHiveTable, Shared};
use super::reporting::{log_counters, reported, transferred};
use super::{AlreadyShown, Session, dry_run, import_job, progress};
use crate::import::{self, Plan, Purpose, Sink};
use crate::incremental;
use crate::job::ImportJob;
use crate::plugin::Chain;
use crate::problem::problem;
use crate::report::{IncrementReport, Report};
use crate::runtime::Cancel;
use crate::saved::Run;

const JOB: &str = "mapreduce::ImportJobBase";
const TOOL: &str = "tool::ImportTool";

/// Returns the rows that were imported.
pub fn run(
    flags: &Shared,
    as_sqoop: bool,
    saved: Option<&Run>,
    job: impl FnOnce(&Session) -> Result<ImportJob>,
) -> Result<u64> {
    let report =
        reported(&flags.common, flags.reported.report.as_deref(), as_sqoop, |session, report| {
            let job = job(session)?;
            Plan::retry_after_ddl(report, &session.cancel, |report| {
                plan_and_run(job.clone(), flags.dry_run, session, report, saved)
            })
        })?;
    for table in &report.tables {
        log_counters(&table.name, &table.counters);
        if !table.files.is_empty() {
            info!("Published {} file(s) in {}", table.files.len(), table.destination);
        }
        if table.replaced > 0 {
            info!("The merge replaced {} row(s)", table.replaced);
        }
        info!(target: JOB, "{}", transferred(table.bytes, report.seconds));
        info!(target: JOB, "Retrieved {} records.", table.rows);
    }
    if report.tables.is_empty() && report.consistency.is_some() {
        info!(target: JOB, "Retrieved 0 records.");
    }
    if let Some(error) = &report.error {
        error!(target: TOOL, "Import failed: {error}");
        bail!(AlreadyShown(error.clone()));
    }
    let rows = report.tables.iter().map(|table| table.rows).sum();
    report.incremental.iter().for_each(|increment| log_increment(increment, rows, saved));
    Ok(rows)
}

fn log_increment(increment: &IncrementReport, rows: u64, saved: Option<&Run>) {
    let IncrementReport { mode, check_column, last_value } = increment;
    if rows == 0 {
        info!(target: TOOL, "No new rows detected since last import.");
    }
    match (saved, last_value) {
        (Some(run), _) => info!(target: TOOL, "Updated data for job: {}", run.name),
        (None, Some(value)) if rows > 0 || *mode == incremental::Mode::LastModified => {
            info!(target: TOOL, "Incremental import complete! To go on from here, save it with `job --create`, or pass:");
            info!(target: TOOL, " --incremental {}", mode.name());
            info!(target: TOOL, "  --check-column {check_column}");
            info!(target: TOOL, "  --last-value {value}");
        }
        _ => {}
    }
}

fn plan_and_run(
    job: ImportJob,
    is_dry: bool,
    session: &Session,
    report: &mut Report,
    saved: Option<&Run>,
) -> Result<()> {
    let purpose = if is_dry { Purpose::Show } else { Purpose::Run };
    let plan = Plan::new(job, purpose, &session.file_systems, &session.cancel)?;
    report.plugins = plan.plugins.clone();
    check_rules_match(&plan, &session.cancel)?;
    for name in &plan.skipped {
        writeln!(io::stdout(), "Skipping table: {name}")?;
    }
    if is_dry {
        return dry_run::show_import(&plan);
    }
    for table in &plan.tables {
        info!(target: JOB, "Beginning import of {} to {}", table.scan.name, table.sink);
    }
    // Each table holds a lock file open until the commit.
    let open_files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        rustix::process::Rlimit { current: open_files.maximum, ..open_files },
    );

    progress::showing(|progress| {
        import::run(
            &plan,
            &session.file_systems,
            progress,
            report,
            saved,
            &session.cancel,
            super::before_commit,
        )
    })
}

/// Fails if a transform's rule or an entry of `--map-column-hive` applies to none of the tables.
fn check_rules_match(plan: &Plan, cancel: &Cancel) -> Result<()> {
    let tables = plan.tables.iter().map(|table| &table.scan.decoded[..]);
    Chain::check_rules_match(&plan.pipeline.transforms, tables, cancel)?;
    let source_columns = plan.tables.iter().flat_map(|table| &table.scan.fields);
    let hive_columns = (plan.tables.iter())
        .filter_map(|table| table.sink.hive_table())
        .flat_map(|table| table.storage.columns.iter().chain(&table.partition_keys));
    let names: HashSet<_> = (source_columns.map(|field| &field.name))
        .chain(hive_columns.map(|column| &column.name))
        .map(|name| name.to_lowercase())
        .collect();
    let mut mappings = plan.job.hive.iter().flat_map(|hive| &hive.types);
    match mappings.find(|(name, _)| !names.is_empty() && !names.contains(&name.to_lowercase())) {
        Some((name, _)) => Err(problem(
            format!("--map-column-hive names `{name}`, which is a column of no table"),
            "if the column was renamed, give its new name; otherwise remove it",
        )),
        None => Ok(()),
    }
}

pub fn create_hive_table(flags: &CreateHiveTable, session: &Session) -> Result<()> {
    let purpose = if flags.dry_run { Purpose::Show } else { Purpose::Run };
    let plan = Plan::new(
        import_job::definition(flags, session)?,
        purpose,
        &session.file_systems,
        &session.cancel,
    )?;
    check_rules_match(&plan, &session.cancel)?;
    plan.tables.iter().try_for_each(|table| match &table.sink {
        sink if flags.dry_run => sink
            .hive_table()
            .iter()
            .try_for_each(|table| Ok(writeln!(io::stdout(), "{};", table.ddl()?)?)),
        Sink::Hive(sink) => sink.create_table(&session.file_systems),
        Sink::HBase(sink) => sink.mapping.iter().try_for_each(|mapping| mapping.create()),
        Sink::Directory(_) => unreachable!("the job has a Hive table"),
    })
}
