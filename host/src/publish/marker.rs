//! Empty files that say something about a directory. They must be empty, because
//! `hadoop fs -cat dir/*` reads hidden files too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_64;

use crate::fs::{Entry, Location};
use crate::plugin::wit::{DataType, Field, Setting};
use crate::problem::problem;

pub const SUCCESS: &str = "_SUCCESS";
/// The prefix of the markers that record the columns of text.
pub const COLUMNS: &str = "_COLUMNS.";

/// The format of a directory without a marker.
pub const DEFAULT_FORMAT: &str = "delimited";

const DIALECT: &str = "_DIALECT.";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

const COLUMNS_VERSION: &str = "v1.";
/// Spark reads a hidden file as data if its name contains `=`, so that is escaped too.
const ESCAPED_IN_COLUMN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
/// Leaves room in a 255-byte name for the prefix, and for suffixes that Hadoop adds to a copy.
const MAX_PART_BYTES: usize = 200;
const MAX_LISTED_CHANGES: usize = 5;

/// The marker that spells a format and its settings, such as `_DIALECT.v1.delimited.fields=%09`.
/// Sqoop's default text has none.
pub fn dialect(format: &str, settings: &[Setting]) -> Result<Option<String>> {
    let encode = |text| utf8_percent_encode(text, ESCAPED);
    let settings: String = settings
        .iter()
        .map(|Setting { key, value }| format!(".{}={}", encode(key), encode(value)))
        .collect();
    let name = format!("{DIALECT}v1.{}{settings}", utf8_percent_encode(format, ESCAPED));
    ensure!(name.len() <= 255, "the format's settings are too long to record in a file name");
    Ok((format != DEFAULT_FORMAT || !settings.is_empty()).then_some(name))
}

pub fn is_dialect(name: &str) -> bool {
    name.starts_with(DIALECT)
}

/// The format and settings that a dialect marker spells.
pub fn read_dialect(name: &str) -> Result<(String, Vec<(String, String)>)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let Some(spelled) = name.strip_prefix(DIALECT).and_then(|rest| rest.strip_prefix("v1.")) else {
        return Err(problem(format!("a newer Sqooner wrote {name}"), "run the job with that one"));
    };
    let (format, settings) = spelled.split_once('.').unwrap_or((spelled, ""));
    let settings = settings.split('.').filter_map(|setting| setting.split_once('='));
    Ok((decode(format), settings.map(|(key, value)| (decode(key), decode(value))).collect()))
}

/// Returns true for each marker that describes a directory's data, and must be removed with it.
pub fn is_marker(name: &str) -> bool {
    name == SUCCESS || is_dialect(name) || name.starts_with(COLUMNS)
}

/// The name and type family of each column of a text directory, in order.
///
/// The list `NAME-TYPE~NAME-TYPE…` is split over markers `_COLUMNS.v1.DIGEST-INDEX-PART`, so a table
/// of any width fits. The digest groups the parts of one list, and shows whether all are present.
pub struct ColumnRecord(Vec<(String, String)>);

impl ColumnRecord {
    pub fn new(fields: &[Field]) -> Self {
        let to_column =
            |field: &Field| (field.name.clone(), get_type_family(field.data_type).into());
        Self(fields.iter().map(to_column).collect())
    }

    pub fn to_marker_names(&self) -> Vec<String> {
        let columns = self.0.iter().map(|(name, type_family)| {
            format!("{}-{type_family}", utf8_percent_encode(name, ESCAPED_IN_COLUMN_NAMES))
        });
        let list = columns.collect::<Vec<_>>().join("~");
        let prefix = format!("{COLUMNS}{COLUMNS_VERSION}{}", compute_digest(&list));
        let parts = list.as_bytes().chunks(MAX_PART_BYTES).map(String::from_utf8_lossy);
        parts.enumerate().map(|(index, part)| format!("{prefix}-{index}-{part}")).collect()
    }

    /// Returns the complete records among `entries`. Copying directories together can leave several.
    pub fn parse_markers(entries: &[Entry]) -> Result<Vec<Self>> {
        let mut lists = BTreeMap::<&str, BTreeMap<usize, &str>>::new();
        for Entry { name, .. } in entries {
            let Some(versioned) = name.strip_prefix(COLUMNS) else { continue };
            let Some(content) = versioned.strip_prefix(COLUMNS_VERSION) else {
                let message = format!("a newer Sqooner wrote {name}");
                return Err(problem(message, "run the job with that version"));
            };
            if let [digest, index, part] = content.splitn(3, '-').collect::<Vec<_>>()[..]
                && let Ok(index) = index.parse()
            {
                lists.entry(digest).or_default().insert(index, part);
            }
        }
        let records = lists.into_iter().filter_map(|(digest, parts)| {
            let list: String = parts.into_values().collect();
            let columns = list.split('~').filter_map(|column| column.split_once('-'));
            let columns = columns.map(|(name, type_family)| {
                (percent_decode_str(name).decode_utf8_lossy().into_owned(), type_family.to_owned())
            });
            (compute_digest(&list) == digest).then(|| Self(columns.collect()))
        });
        Ok(records.collect())
    }

    fn get_names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Describes how `new` differs from this record, if it does.
    pub fn describe_changes(&self, new: &Self) -> Option<String> {
        describe_name_changes(&self.get_names(), &new.get_names()).or_else(|| {
            let changed = self.0.iter().zip(&new.0).filter(|(old, new)| old.1 != new.1);
            join_changes(changed.map(|((_, old_type), (name, new_type))| {
                format!("column `{name}` changed from {old_type} to {new_type}")
            }))
        })
    }
}

/// Returns the column markers for a directory that merges `files`. Fails if their records differ.
pub fn merge_column_records<'a>(files: impl Iterator<Item = &'a Location>) -> Result<Vec<String>> {
    let mut visited = BTreeSet::new();
    let mut records = Vec::new();
    for directory in files.map(|file| file.join("..")) {
        if visited.insert(directory.to_string()) {
            let found = ColumnRecord::parse_markers(&directory.list()?)?;
            records.extend(found.into_iter().map(|record| (directory.to_string(), record)));
        }
    }
    let Some(((first_directory, first), others)) = records.split_first() else {
        return Ok(Vec::new());
    };
    for (directory, record) in others {
        if let Some(changes) = first.describe_changes(record) {
            return Err(problem(
                format!("{directory} has other columns than {first_directory}: {changes}"),
                "import both with the same --columns",
            ));
        }
    }
    Ok(first.to_marker_names())
}

/// Describes the columns that were added, removed or moved. Names ignore case, as in MySQL.
pub fn describe_name_changes(old: &[&str], new: &[&str]) -> Option<String> {
    let [old_positions, new_positions] = [old, new].map(|names| {
        names.iter().map(|name| name.to_lowercase()).zip(1..).collect::<BTreeMap<_, usize>>()
    });
    let get_old_position = |name: &str| old_positions.get(&name.to_lowercase()).copied();
    let removed = old.iter().filter(|name| !new_positions.contains_key(&name.to_lowercase()));
    let removed = removed.map(|name| format!("column `{name}` was removed"));
    let added = new.iter().zip(1..).filter(|(name, _)| get_old_position(name).is_none());
    let added = added.map(|(name, position): (_, usize)| {
        format!("column `{name}` was added at position {position}")
    });
    join_changes(removed.chain(added)).or_else(|| {
        join_changes(new.iter().zip(1..).filter_map(|(name, position)| {
            let old_position = get_old_position(name).filter(|&old| old != position)?;
            Some(format!("column `{name}` moved from position {old_position} to {position}"))
        }))
    })
}

fn join_changes(mut changes: impl Iterator<Item = String>) -> Option<String> {
    let mut listed: Vec<_> = changes.by_ref().take(MAX_LISTED_CHANGES).collect();
    if let unlisted_count @ 1.. = changes.count() {
        listed.push(format!("and {unlisted_count} more"));
    }
    (!listed.is_empty()).then(|| listed.join(", "))
}

/// The types of one family share a text form, so widening a column is not a change.
fn get_type_family(data_type: DataType) -> &'static str {
    use DataType::*;
    match data_type {
        Boolean => "boolean",
        Int8 | Int16 | Int32 | Int64 | Uint8 | Uint16 | Uint32 | Uint64 => "number",
        Float32 | Float64 | Decimal(_) => "number",
        Date => "date",
        Time => "time",
        Datetime => "datetime",
        Text => "text",
        Binary => "binary",
    }
}

fn compute_digest(list: &str) -> String {
    format!("{:08x}", xxh3_64(list.as_bytes()) as u32)
}
