//! What a saved job knows of the rows that it has published. This is a stored format.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::gaps::IdSet;
use super::{Binding, Mode};
use crate::cells::Cells;

/// Values are text, so that they outlast a change of the column's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub mode: Mode,
    pub column: String,
    /// The highest value that was asked for.
    pub last: Option<String>,
    /// Rows above it are asked for again. `None` is below all.
    pub(super) floor: Option<String>,
    /// A value, and the server's time by which all up to it had been handed out.
    pub(super) checkpoint: Option<(String, i64)>,
    /// Ids below the floor that no row had.
    pub(super) gaps: IdSet,
    /// The [`fingerprint`] of each row above the floor, ascending.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    pub(super) seen: Vec<u64>,
    /// Whether `seen` also holds all rows that have no value to compare.
    pub(super) has_seen_unvalued: bool,
    /// The partition that the last rows overwrote.
    pub overwritten: Option<String>,
    /// Empty in version 1, so such a watermark is bound by its next run.
    #[serde(default)]
    pub binding: Binding,
}

/// NULLs leave no trace, so that a column can be added at the end.
pub fn fingerprint(columns: &[(u64, Cells)], row: usize) -> u64 {
    columns.iter().fold(0, |hash, (salt, cells)| {
        cells.get(row).map_or(hash, |bytes| xxh3_64_with_seed(bytes, hash ^ salt))
    })
}

pub fn salt(column: &str) -> u64 {
    xxh3_64_with_seed(column.to_lowercase().as_bytes(), 0)
}

fn pack<S: Serializer>(hashes: &[u64], out: S) -> Result<S::Ok, S::Error> {
    let bytes: Vec<_> = hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect();
    out.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn unpack<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<u64>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(stored)?);
    let bytes = bytes.map_err(serde::de::Error::custom)?;
    Ok(bytes.as_chunks().0.iter().map(|&hash| u64::from_le_bytes(hash)).collect())
}
