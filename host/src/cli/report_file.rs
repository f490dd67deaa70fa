//! The file of `--report`. It holds a failure report from the start of the run, so that it is valid
//! and current however the process ends, and is replaced atomically at the end.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use log::warn;
use serde::Serialize;

use crate::report::{self, Report};

const UNFINISHED_ERROR: &str = "the job has not finished: it is still running, or was killed";
/// The limit of Linux.
const MAX_SYMLINK_COUNT: usize = 40;

static REPORT_FILE: Mutex<Option<ReportFile>> = Mutex::new(None);

struct ReportFile {
    destination: Destination,
    /// The tool's own report as JSON, once it has one.
    content: Option<String>,
}

enum Destination {
    File(PathBuf),
    /// A pipe, a device or an inherited descriptor, which gets only the final report.
    Stream(File),
}

fn lock_report_file() -> MutexGuard<'static, Option<ReportFile>> {
    REPORT_FILE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls [`begin`] with the first `--report` in `arguments`, which need not be valid.
pub fn begin_from_arguments(arguments: &[String]) -> Result<()> {
    let is_flag = |word: &str| ["--report", "-report"].contains(&word);
    let path = arguments.iter().enumerate().find_map(|(index, word)| match word.split_once('=') {
        Some((flag, path)) => is_flag(flag).then_some(path),
        None if is_flag(word) => {
            arguments.get(index + 1).map(String::as_str).filter(|path| !path.starts_with('-'))
        }
        None => None,
    });
    path.map_or(Ok(()), |path| begin(Path::new(path.strip_circumfix('"', '"').unwrap_or(path))))
}

/// Replaces any older report at `path` with a failure report. Does nothing if the run has a file already.
pub fn begin(path: &Path) -> Result<()> {
    let mut report_file = lock_report_file();
    if report_file.is_none() {
        let destination = Destination::open(path)
            .with_context(|| format!("cannot write the report to {}", path.display()))?;
        *report_file = Some(ReportFile { destination, content: None });
    }
    Ok(())
}

/// Sets the report that [`finish`] writes.
pub fn set_content(report: &impl Serialize) {
    if let Some(report_file) = lock_report_file().as_mut() {
        report_file.content = serde_json::to_string_pretty(report).ok();
    }
}

/// Writes the final report, once. With an `error` it is a failure report, whatever the tool reported.
pub fn finish(error: Option<&str>) {
    // The lock is held to the end, so that another thread that exits the process waits for the write.
    let mut report_file = lock_report_file();
    let Some(ReportFile { destination, content }) = report_file.take() else { return };
    let written = format_report(content, error).and_then(|json| match destination {
        Destination::File(path) => replace_file(&path, &json),
        Destination::Stream(mut stream) => stream.write_all(json.as_bytes()),
    });
    if let Err(error) = written {
        warn!("Cannot write the report: {error}");
    }
}

fn format_report(content: Option<String>, error: Option<&str>) -> io::Result<String> {
    let json = match (content, error) {
        (Some(content), None) => content,
        (Some(content), Some(error)) => {
            let mut report: serde_json::Map<_, _> = serde_json::from_str(&content)?;
            if report.get("error").is_some_and(serde_json::Value::is_string) {
                content
            } else {
                report.insert("succeeded".into(), false.into());
                report.insert("error".into(), error.into());
                serde_json::to_string_pretty(&report)?
            }
        }
        (None, _) => serde_json::to_string_pretty(&Report {
            version: report::VERSION,
            succeeded: error.is_none(),
            error: error.map(str::to_owned),
            ..Report::default()
        })?,
    };
    Ok(json + "\n")
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let mut target = std::path::absolute(path)?;
        for _ in 0..MAX_SYMLINK_COUNT {
            // `/dev/stdout` and `/dev/fd/N` link into `/proc`, and from there to a file that is open.
            let directory = fs::canonicalize(target.parent().unwrap_or(&target))?;
            let is_special = fs::metadata(&target).is_ok_and(|metadata| !metadata.is_file());
            if is_special || directory.starts_with("/proc") {
                return OpenOptions::new().append(true).open(path).map(Self::Stream);
            }
            match fs::read_link(&target) {
                Ok(link) => target = directory.join(link),
                Err(_) => break,
            }
        }
        replace_file(&target, &format_report(None, Some(UNFINISHED_ERROR))?)?;
        Ok(Self::File(target))
    }
}

/// Replaces the file atomically. If its directory is read-only or it is a mount point, overwrites it.
fn replace_file(path: &Path, content: &str) -> io::Result<()> {
    let replace_atomically = || -> io::Result<()> {
        let mut temporary = tempfile::Builder::new()
            .prefix(".sqooner-report")
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        if let Ok(existing) = fs::metadata(path) {
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        temporary.write_all(content.as_bytes())?;
        temporary.as_file().sync_data()?;
        Ok(temporary.persist(path).map(drop)?)
    };
    replace_atomically().or_else(|_| {
        // Truncating first would leave 0 bytes on a full disk.
        let mut file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
        file.write_all(content.as_bytes())?;
        file.set_len(content.len() as u64)
    })
}

#[test]
fn a_later_error_overrides_a_successful_report() {
    let content = r#"{"succeeded": true, "error": null, "retries": 2}"#;
    let json = format_report(Some(content.into()), Some("a panic")).unwrap();
    let expected = serde_json::json!({"succeeded": false, "error": "a panic", "retries": 2});
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), expected);
}
