//! From `export`'s flags to a job, and from its report to the lines that scripts grep for.

use anyhow::{Context, Result, bail};
use log::{error, info, warn};

use super::flags::{Export, UpdateMode, list};
use super::reporting::{log_counters, reported, transferred};
use super::{AlreadyShown, Session, dry_run, hive_job, progress};
use crate::export::{self, Plan};
use crate::job::{Destination, ExportJob, ExportSource, RejectsOptions};
use crate::plugin;
use crate::report::{ExportReport, RowCounts};

const JOB: &str = "mapreduce::ExportJobBase";

/// Returns the rows that were exported.
pub fn run(flags: &Export, as_sqoop: bool) -> Result<u64> {
    let name = flags.table.as_ref().or(flags.call.as_ref()).expect("clap requires one");
    let mut bytes = 0;
    let report = reported(
        &flags.common,
        flags.reported.report.as_deref(),
        as_sqoop,
        |session, report| {
            let mut plan_and_run = || {
                let plan =
                    Plan::new(job(flags, name, session)?, &session.file_systems, &session.cancel)?;
                let formats = plan.dataset.files.first().and_then(|file| file.text());
                let formats = formats.map(|(format, _)| format).into_iter();
                report.plugins =
                    plugin::identities(formats.chain(&plan.transforms).chain([&plan.strategy]));
                if flags.dry_run {
                    return dry_run::show_export(&plan);
                }
                info!(target: JOB, "Beginning export of {name} from {} file(s) in {}", plan.dataset.files.len(), plan.source);
                bytes = plan.dataset.files.iter().map(|file| file.length).sum();
                let export = report
                    .export
                    .insert(ExportReport { destination: name.clone(), ..Default::default() });
                progress::showing(|progress| {
                    export::run(&plan, progress, export, &mut report.retries, &session.cancel)
                })
            };
            plan_and_run().with_context(|| format!("cannot export to `{name}`"))
        },
    )?;

    if let Some(export) = &report.export {
        let RowCounts { inserted, updated, unchanged, deleted, unmatched } = export.rows;
        if report.succeeded {
            log_counters(name, &export.counters);
            info!(
                "{inserted} inserted, {updated} updated, {unchanged} unchanged, {deleted} deleted, {unmatched} unmatched, {} rejected",
                export.rejected
            );
            info!(target: JOB, "{}", transferred(bytes, report.seconds));
        }
        if unmatched > 0 {
            warn!("{unmatched} row(s) matched no row of the table, and are not in it");
        }
        if let Some(directory) = &export.rejects {
            warn!(
                "{} bad row(s) are set aside in {directory}, with the reasons in _ERRORS",
                export.rejected
            );
        }
        info!(target: JOB, "Exported {} records.", export.rows.total());
    }
    if let Some(error) = &report.error {
        error!(target: "tool::ExportTool", "Export job failed! {error}");
        bail!(AlreadyShown(error.clone()));
    }
    Ok(report.export.map_or(0, |export| export.rows.total()))
}

fn job(flags: &Export, name: &str, session: &Session) -> Result<ExportJob> {
    let update_key = list(flags.update_key.as_deref());
    let strategy = match (&flags.strategy, flags.update_mode) {
        (Some(chosen), _) => chosen.clone(),
        _ if update_key.is_empty() => "insert".parse()?,
        (None, UpdateMode::Updateonly) => "update".parse()?,
        (None, UpdateMode::Allowinsert) => "upsert".parse()?,
    };
    let destination = match &flags.staging_table {
        Some(staging) => Destination::Staged {
            table: name.to_owned(),
            staging: staging.clone(),
            clear: flags.clear_staging_table,
        },
        None if flags.call.is_some() => Destination::Procedure(name.to_owned()),
        None => Destination::Table(name.to_owned()),
    };
    Ok(ExportJob {
        endpoint: session.login.endpoint.clone(),
        source: match &flags.export_dir {
            Some(path) => ExportSource::Path(path.clone()),
            None => ExportSource::Hive(hive_job::choice(&flags.hive)?),
        },
        text: flags.input.options(),
        destination,
        columns: list(flags.columns.as_deref()),
        update_key,
        strategy,
        transforms: flags.plugins.transform.clone(),
        writers: flags.workers.count(),
        pace: flags.pace.limits(),
        commit_every: flags.commit_every,
        rejects: flags
            .rejects
            .clone()
            .zip(flags.max_errors)
            .map(|(directory, max_rows)| RejectsOptions { directory, max_rows }),
        validate: flags.validate,
        plugin_limits: flags.plugins.sandbox.limits(),
    })
}
