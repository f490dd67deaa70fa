//! Stores a watermark of any size, although MySQL limits the size of a statement and of a row.
//!
//! A large value is split over rows of `sqooner_chunks`, and its own column holds a reference.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::Statement;
use super::{Store, WATERMARK_VERSION, unpack};

/// Below the smallest default of `max_allowed_packet`, 4 MiB.
const MAX_CHUNK_BYTES: usize = 1 << 20;
/// `REPLACE`, since a transaction is repeated if its acknowledgement is lost.
const INSERT_CHUNK: &str =
    "REPLACE INTO sqooner_chunks (job, value_id, number, content) VALUES (?, ?, ?, ?)";
const DELETE_UNREFERENCED_CHUNKS: &str = "DELETE FROM sqooner_chunks WHERE job = ? AND NOT EXISTS \
    (SELECT 1 FROM sqooner_jobs WHERE name = job AND (INSTR(mark, value_id) > 0 OR INSTR(pending, value_id) > 0))";

#[derive(Serialize, Deserialize)]
struct ChunkReference {
    value_id: String,
}

/// Calls `write` with the text for the value's own column, and the statements that must follow the
/// column's update in the same transaction.
pub fn write_chunked<T>(
    job: &str,
    json: Option<&str>,
    write: impl FnOnce(Option<&str>, &[Statement]) -> Result<T>,
) -> Result<T> {
    let reference = ChunkReference { value_id: format!("{:032x}", fastrand::u128(..)) };
    let mut remainder = json.filter(|json| json.len() > MAX_CHUNK_BYTES).unwrap_or_default();
    let mut chunks = Vec::new();
    while !remainder.is_empty() {
        let (chunk, rest) = remainder.split_at(remainder.floor_char_boundary(MAX_CHUNK_BYTES));
        chunks.push((chunks.len().to_string(), chunk));
        remainder = rest;
    }
    let rows: Vec<_> = chunks
        .iter()
        .map(|(number, chunk)| {
            [job, reference.value_id.as_str(), number.as_str(), *chunk].map(Some)
        })
        .collect();
    let job_parameter = [Some(job)];
    let mut statements: Vec<Statement> = rows.iter().map(|row| (INSERT_CHUNK, &row[..])).collect();
    statements.push((DELETE_UNREFERENCED_CHUNKS, &job_parameter));
    let reference_json = serde_json::to_string(&reference)?;
    write(if chunks.is_empty() { json } else { Some(&reference_json) }, &statements)
}

impl Store {
    /// Parses the `mark` or `pending` column of `job`.
    pub(super) fn read_chunked<T: DeserializeOwned>(
        &mut self,
        job: &str,
        column: Option<String>,
    ) -> Result<Option<T>> {
        let Some(mut json) = column else { return Ok(None) };
        if let Ok(ChunkReference { value_id }) = serde_json::from_str(&json) {
            let sql =
                "SELECT content FROM sqooner_chunks WHERE job = ? AND value_id = ? ORDER BY number";
            let rows = self.0.rows(sql, &[Some(job), Some(&value_id)])?;
            json = rows.into_iter().filter_map(|[content]| content).collect();
        }
        unpack(&json, WATERMARK_VERSION)
            .with_context(|| format!("cannot read the watermark of the job `{job}`"))
    }
}
