//! What import, export and verify share: a report that is written whatever happens.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use log::{info, warn};

use super::flags::Common;
use super::{Session, report_file};
use crate::plugin::Count;
use crate::problem::explain;
use crate::report::{self, Report};

pub fn reported(
    common: &Common,
    path: Option<&Path>,
    as_sqoop: bool,
    work: impl FnOnce(&Session, &mut Report) -> Result<()>,
) -> Result<Report> {
    path.map_or(Ok(()), report_file::begin)?;
    let mut report = Report { version: report::VERSION, ..Report::default() };
    let began = Instant::now();
    let outcome = Session::start(common, as_sqoop).and_then(|session| {
        report.source = Some(session.login.endpoint.to_string());
        super::blame_signal(work(&session, &mut report), &session.cancel)
    });
    report.seconds = began.elapsed().as_secs_f64();
    report.succeeded = outcome.is_ok();
    report.error = outcome.as_ref().err().map(explain);
    report_file::set_content(&report);
    Ok(report)
}

pub fn log_counters(table: &str, counters: &[Count]) {
    for Count { column, what, count } in counters {
        match column {
            Some(column) => warn!("Column `{column}` of `{table}`: {count} {what}"),
            None => info!("`{table}`: {count} {what}"),
        }
    }
}

/// Sqoop's line: `Transferred 1.5 KB in 2.5 seconds (614.4 bytes/sec)`.
pub fn transferred(bytes: u64, seconds: f64) -> String {
    let rounded = |number: f64| (number * 1e4).round() / 1e4;
    let size = |bytes: f64| {
        let units =
            [(30, "GB"), (20, "MB"), (10, "KB")].map(|(bits, name)| (f64::from(1 << bits), name));
        let (unit, name) =
            units.into_iter().find(|&(unit, _)| bytes > unit).unwrap_or((1.0, "bytes"));
        format!("{} {name}", rounded(bytes / unit))
    };
    format!(
        "Transferred {} in {} seconds ({}/sec)",
        size(bytes as f64),
        rounded(seconds),
        size(bytes as f64 / seconds)
    )
}
