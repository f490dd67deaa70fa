//! Keeps an append from mixing formats, dialects or columns in one directory.

mod columns;

use std::cmp::Reverse;
use std::io::Read;

use anyhow::Result;

use super::DirectorySink;
use crate::files::{Compression, Container};
use crate::fs::{Entry, Location};
use crate::plugin::{Format, Kind, Limits, Plugin};
use crate::problem::problem;
use crate::publish::is_data;
use crate::publish::marker::{self, ColumnRecord};
use crate::runtime::Cancel;

const SAMPLE_BYTES: u64 = 64 << 10;

/// Checks the destination, whose lock must be held. Returns true if it has a column record.
pub fn check_destination(sink: &DirectorySink, limits: Limits, cancel: &Cancel) -> Result<bool> {
    let entries = sink.destination.list()?;
    let files = list_newest_first(&sink.destination, &entries);
    let format = sink.files.writing.plugin.as_ref();
    if let Some(file) = files.first() {
        let existing = Container::of(&file.open()?)?;
        let new = sink.files.writing.container;
        if existing != new {
            return Err(problem(
                format!("{file} is {existing}, not {new}"),
                "append in that format, or to another directory",
            ));
        }
    }
    if let Some(format) = format {
        check_dialect(sink, limits, format, &entries, files.first(), cancel)?;
    }
    let records = ColumnRecord::parse_markers(&entries)?;
    match (format, files.first()) {
        (_, None) => remove_column_markers(&sink.destination, &entries)?,
        (None, Some(file)) => columns::check_schema(sink, file, limits, cancel)?,
        (Some(format), _) if records.is_empty() => {
            columns::check_text(sink, format, &files, cancel)?
        }
        (Some(_), _) => columns::check_records(sink, &records)?,
    }
    Ok(!files.is_empty() && !records.is_empty())
}

/// Returns the non-empty data files. A merge's `part-r-N` holds old rows, so those come last.
fn list_newest_first(directory: &Location, entries: &[Entry]) -> Vec<Location> {
    let mut files: Vec<_> =
        entries.iter().filter(|entry| is_data(entry) && entry.status.length > 0).collect();
    files.sort_by_key(|&entry| {
        (entry.name.starts_with("part-r-"), Reverse((entry.status.modified, &entry.name)))
    });
    files.iter().map(|entry| directory.join(&entry.name)).collect()
}

/// Removes the record of files that a consumer has since moved away.
fn remove_column_markers(directory: &Location, entries: &[Entry]) -> Result<()> {
    let mut markers = entries.iter().filter(|entry| entry.name.starts_with(marker::COLUMNS));
    markers.try_for_each(|entry| directory.join(&entry.name).remove())
}

/// Reads up to `SAMPLE_BYTES` of a text file, decompressed.
fn read_sample(file: &Location) -> Result<Vec<u8>> {
    let mut sample = Vec::new();
    let text = Compression::of_file(file.name()).reader(file.open()?.stream(0..u64::MAX))?;
    text.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    Ok(sample)
}

fn check_dialect(
    sink: &DirectorySink,
    limits: Limits,
    format: &Plugin,
    entries: &[Entry],
    sample: Option<&Location>,
    cancel: &Cancel,
) -> Result<()> {
    let ours = sink.files.naming.dialect_marker.as_deref();
    let theirs =
        entries.iter().map(|entry| entry.name.as_str()).find(|name| marker::is_dialect(name));
    let differs = match (theirs, sample) {
        _ if theirs == ours => false,
        (Some(_), _) => true,
        (None, None) => false,
        // Either the default dialect, or files from Sqoop, which marks none. The data must tell.
        (None, Some(sample)) => {
            let start = read_sample(sample)?;
            let reads = |plugin| {
                let decoded =
                    Format::open(plugin, &sink.files.fields, cancel)?.decode(&start, false)?;
                anyhow::Ok(!decoded.spans.is_empty() && decoded.rejected.is_empty())
            };
            let default = Plugin::load(&marker::DEFAULT_FORMAT.parse()?, Kind::Format, limits)?;
            format.identity.name != marker::DEFAULT_FORMAT || (reads(&default)? && !reads(format)?)
        }
    };
    if differs {
        let [theirs, ours] = [theirs, ours].map(|name| name.unwrap_or("the default"));
        return Err(problem(
            format!("the files in {} have another dialect: {theirs}, not {ours}", sink.destination),
            "append with the delimiter and null flags that wrote them, or to another directory",
        ));
    }
    Ok(())
}
