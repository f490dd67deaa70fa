//! From `verify`'s flags to a job, and its verdict on standard output.

use std::io::{self, Write};

use anyhow::{Result, bail};
use log::error;

use super::flags::Verify;
use super::reporting::reported;
use super::{AlreadyShown, progress};
use crate::job::VerifyJob;
use crate::report::VerifyReport;
use crate::{mysql, verify};

pub fn run(flags: &Verify, as_sqoop: bool) -> Result<()> {
    let report =
        reported(&flags.common, flags.reported.report.as_deref(), as_sqoop, |session, report| {
            let mut codec = flags.source_codec.clone();
            // As a number it reads `true` and `2` alike.
            codec
                .set("tinyint1-is-boolean", (codec.origin.to_string() == "mysql").then_some(false));
            codec.set("zero-dates", session.login.zero_dates);
            let job = VerifyJob {
                endpoint: session.login.endpoint.clone(),
                selection: flags.source.selection(),
                path: flags.target_dir.clone(),
                text: flags.input.options(),
                readers: flags.workers.count(),
                codec,
                transforms: flags.plugins.transform.clone(),
                plugin_limits: flags.plugins.sandbox.limits(),
            };
            progress::showing(|progress| {
                mysql::retry(&session.cancel, || {
                    progress.reset();
                    verify::run(
                        job.clone(),
                        &session.file_systems,
                        progress,
                        report,
                        &session.cancel,
                    )
                })
            })?;
            let verdict = report.verify.as_ref().expect("it ran");
            print(verdict)?;
            anyhow::ensure!(verdict.equal, "the table and the files differ");
            Ok(())
        })?;
    if let Some(error) = &report.error {
        error!("Verification failed: {error}");
        bail!(AlreadyShown(error.clone()));
    }
    Ok(())
}

fn print(verdict: &VerifyReport) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if verdict.equal {
        return writeln!(out, "Equal: {} rows", verdict.table_rows);
    }
    writeln!(
        out,
        "Different: {} rows in the table, {} in the files",
        verdict.table_rows, verdict.file_rows
    )?;
    if verdict.unreadable_records > 0 {
        writeln!(out, "Unreadable records: {}", verdict.unreadable_records)?;
    }
    if !verdict.differing_columns.is_empty() {
        writeln!(out, "Differing columns: {}", verdict.differing_columns.join(", "))?;
    }
    verdict.examples.iter().try_for_each(|example| writeln!(out, "  {example}"))
}
