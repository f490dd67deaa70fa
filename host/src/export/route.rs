//! Which writer gets which rows.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Plan;
use crate::files::{Batch, Chunk};
use crate::mysql::write::{Values, Verb};
use crate::plugin::wit::DataType;

/// Neighbouring integers stay together, as InnoDB is quickest with rows in key order.
const RUN_BITS: u32 = 12;

pub struct Rows {
    pub batch: Batch,
    pub values: Values,
    /// The index of each row's statement.
    pub actions: Vec<u8>,
}

/// Some of a batch's rows, for one writer.
pub type Share = (Arc<Rows>, Vec<usize>);

/// A stretch of the files for each writer, if the rows' order cannot matter and the files cut evenly.
/// Writers then fill pages far apart, which costs the server least.
pub fn stretches(plan: &Plan, writers: usize) -> Option<Vec<&[Chunk]>> {
    let total: u64 = plan.chunks.iter().map(|chunk| chunk.bytes).sum();
    let (mut stretches, mut rest, mut before) = (Vec::new(), &plan.chunks[..], 0);
    for end in (1..=writers as u64).map(|number| total * number / writers as u64) {
        let fits = |chunk: &&Chunk| {
            let fits = before + chunk.bytes / 2 <= end;
            before += if fits { chunk.bytes } else { 0 };
            fits
        };
        let count = rest.iter().take_while(fits).count();
        stretches.push(rest.split_off(..count)?);
    }
    let only_inserts = plan.statements.iter().all(|statement| statement.verb == Verb::Insert);
    let is_even = rest.is_empty() && stretches.iter().all(|chunks| !chunks.is_empty());
    (only_inserts && writers > 1 && is_even).then_some(stretches)
}

/// A list of rows for each writer, so that all rows with one key go to one, in order. Without a
/// key, batch number `turn` goes to one of them whole.
pub fn deal(rows: &Rows, key: &[usize], writers: usize, turn: usize) -> Vec<Vec<usize>> {
    let mut shares = vec![Vec::new(); writers];
    for row in 0..rows.batch.rows() {
        let number = match key {
            _ if writers == 1 => 0,
            [] => turn as u64,
            _ => key.iter().fold(0, |number, &column| {
                let (data_type, cells) = &rows.values.0[column];
                cells.get(row).map_or(number, |bytes| mix(number, *data_type, bytes))
            }),
        };
        shares[(number % writers as u64) as usize].push(row);
    }
    shares
}

fn mix(number: u64, data_type: DataType, bytes: &[u8]) -> u64 {
    match data_type {
        // Most collations ignore case and trailing spaces. Other equal keys meet in a lock wait.
        DataType::Text => xxh3_64_with_seed(&bytes.trim_ascii_end().to_ascii_lowercase(), number),
        _ if is_integer(data_type) => number.wrapping_add(
            bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)) >> RUN_BITS,
        ),
        _ => xxh3_64_with_seed(bytes, number),
    }
}

fn is_integer(data_type: DataType) -> bool {
    matches!(data_type, DataType::Int32 | DataType::Int64 | DataType::Uint32 | DataType::Uint64)
}

/// Which rows a writer had, for a user who must find them.
pub fn describe(plan: &Plan, writer: usize, writers: usize, first_row: &str) -> String {
    match plan.routing_key[..] {
        _ if writers == 1 => "the rows".to_owned(),
        _ if stretches(plan, writers).is_some() && first_row.is_empty() => {
            format!("stretch {} of the files", writer + 1)
        }
        _ if stretches(plan, writers).is_some() => format!("the rows from {first_row} on"),
        [only] if is_integer(plan.fields[only].data_type) => {
            format!(
                "the rows with ({} >> {RUN_BITS}) % {writers} = {writer}",
                plan.fields[only].name
            )
        }
        _ => format!("share {} of {writers} of the rows", writer + 1),
    }
}
