//! Checks that an append has the same columns as the files that its directory already holds.

use anyhow::Result;
use arrow_schema::DataType as Arrow;

use super::{SAMPLE_BYTES, read_sample};
use crate::files::{Dataset, TextOptions, portable_type};
use crate::fs::Location;
use crate::import::DirectorySink;
use crate::plugin::{BadRow, Format, Limits, Plugin};
use crate::problem::{problem, summarise};
use crate::publish::marker::{self, ColumnRecord, describe_name_changes};
use crate::runtime::Cancel;

const HINT: &str = "keep the directory's columns with --columns, import the whole table again with \
                    --delete-target-dir, or append to another directory";
/// The number of files that are tried until one has a record.
const MAX_SAMPLED_FILES: usize = 8;

fn create_error(sink: &DirectorySink, changes: &str, hint: &str) -> anyhow::Error {
    problem(format!("the columns differ from those in {}: {changes}", sink.destination), hint)
}

/// Checks text against the directory's column markers.
pub fn check_records(sink: &DirectorySink, records: &[ColumnRecord]) -> Result<()> {
    let new = ColumnRecord::new(&sink.files.fields);
    let Some(changes) = records.iter().find_map(|record| record.describe_changes(&new)) else {
        return Ok(());
    };
    let markers = marker::COLUMNS;
    let hint = format!(
        "{HINT}; if the old files fit the new columns, as after a rename, delete {markers}*"
    );
    Err(create_error(sink, &changes, &hint))
}

/// Checks Parquet or Avro against the schema in `file`.
pub fn check_schema(
    sink: &DirectorySink,
    file: &Location,
    limits: Limits,
    cancel: &Cancel,
) -> Result<()> {
    let fields = &sink.files.fields;
    let files = std::slice::from_ref(file);
    let dataset = Dataset::of_files(files, &TextOptions::default(), limits, fields, cancel)?;
    let columns = dataset.files[0].stored_columns();
    for &(name, old_type) in &columns {
        let field = fields.iter().find(|field| field.name.to_lowercase() == name.to_lowercase());
        let Some(new_type) = field.map(|field| portable_type(field.data_type)) else { continue };
        // Avro has no smaller integer.
        let is_widened =
            *old_type == Arrow::Int32 && matches!(new_type, Arrow::Int8 | Arrow::Int16);
        if new_type != *old_type && !is_widened {
            let change = format!(
                "column `{name}` is {old_type} in {}, but would be {new_type}",
                file.name()
            );
            return Err(create_error(sink, &change, HINT));
        }
    }
    check_names(sink, columns.iter().map(|&(name, _)| name))
}

fn check_names<'a>(sink: &DirectorySink, old: impl Iterator<Item = &'a str>) -> Result<()> {
    let new: Vec<_> = sink.files.fields.iter().map(|field| field.name.as_str()).collect();
    let changes = describe_name_changes(&old.collect::<Vec<_>>(), &new);
    changes.map_or(Ok(()), |changes| Err(create_error(sink, &changes, HINT)))
}

/// Checks text without column markers against the header or else the first records of one of `files`.
pub fn check_text(
    sink: &DirectorySink,
    plugin: &Plugin,
    files: &[Location],
    cancel: &Cancel,
) -> Result<()> {
    let is_ambiguous = plugin.options.iter().any(|(key, _)| key == "allow-ambiguous");
    for file in files.iter().take(MAX_SAMPLED_FILES) {
        let sample = read_sample(file)?;
        let mut format = Format::open(plugin, &sink.files.fields, cancel)?;
        let fail = |reason: String| {
            let change = format!("{} cannot be read with the new columns: {reason}", file.name());
            Err(create_error(sink, &change, HINT))
        };
        let preamble = match format.read_preamble(&sample) {
            Ok(preamble) => preamble,
            Err(error) if error.is::<BadRow>() => return fail(summarise(&error)),
            // A format need not be able to read.
            Err(_) => return Ok(()),
        };
        if let Some(names) = &preamble.names {
            return check_names(sink, names.iter().map(String::as_str));
        }
        let is_whole_file = (sample.len() as u64) < SAMPLE_BYTES;
        let Ok(decoded) = format.decode(&sample[preamble.length as usize..], is_whole_file) else {
            return Ok(());
        };
        // Sqoop writes delimiters within values unescaped, so some of its records may be malformed.
        if decoded.rejected.len() > decoded.spans.len() && !is_ambiguous {
            let (_, error) = &decoded.rejected[0];
            let column = error.downcast_ref::<BadRow>().and_then(|bad| bad.column.as_ref());
            let column = column.map(|name| format!("column `{name}`: ")).unwrap_or_default();
            return fail(format!("{column}{}", summarise(error)));
        }
        if !decoded.spans.is_empty() {
            break;
        }
    }
    Ok(())
}
