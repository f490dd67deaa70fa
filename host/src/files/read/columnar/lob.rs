//! Reads the BLOBs that Sqoop moved to side files because they exceeded `--inline-lob-limit`.
//!
//! The data file then holds the text `externalLob(lf,_lob/NAME,OFFSET,LENGTH)` as the value.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use arrow_array::BinaryArray;
use arrow_array::cast::AsArray;
use bytes::Bytes;
use regex::bytes::Regex;

use super::varint::read_byte;
use super::{DecodedBatch, DecodedColumn};
use crate::fs::Location;
use crate::problem::OrHint;

const REFERENCE_PREFIX: &[u8] = b"externalLob(lf,";
/// The magic and the format version, which precede the marker that starts each record.
const FILE_SIGNATURE: &[u8] = b"LOB\0";
const MARKER_LENGTH: usize = 16;
/// The marker, then the record's number and length, of up to 9 bytes each.
const MAX_RECORD_HEADER_LENGTH: usize = MARKER_LENGTH + 18;
/// The largest `max_allowed_packet` of MySQL.
const MAX_LOB_LENGTH: usize = 1 << 30;

/// Returns `batch` in slices, with each reference replaced by its bytes. A row with a reference is
/// a slice of its own, so that only one row's BLOBs are loaded at a time.
pub fn resolve_references<'a>(
    batch: &'a DecodedBatch,
    data_file: &'a Location,
) -> impl Iterator<Item = Result<DecodedBatch>> + 'a {
    let mut next_row = 0;
    std::iter::from_fn(move || {
        let start = next_row;
        let has_reference =
            |&row: &usize| batch.columns.iter().any(|column| get_reference(column, row).is_some());
        let inline_count = (start..batch.row_count).take_while(|row| !has_reference(row)).count();
        let row_count = inline_count.max(1);
        next_row += row_count;
        (start < batch.row_count).then(|| {
            let columns = batch.columns.iter().map(|column| {
                let array = match get_reference(column, start) {
                    Some(reference) => {
                        let value = read_lob(reference, data_file)?;
                        Arc::new(BinaryArray::from_vec(vec![&value[..]]))
                    }
                    None => column.array.slice(start, row_count),
                };
                Ok(DecodedColumn { array, ..column.clone() })
            });
            Ok(DecodedBatch { row_count, columns: columns.collect::<Result<_>>()? })
        })
    })
}

fn get_reference(column: &DecodedColumn, row: usize) -> Option<&[u8]> {
    if !column.quirks.is_from_sqoop || column.array.is_null(row) {
        return None;
    }
    let value = column.array.as_binary_opt::<i32>()?.value(row);
    value.starts_with(REFERENCE_PREFIX).then_some(value)
}

fn read_lob(reference: &[u8], data_file: &Location) -> Result<Bytes> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^externalLob\(lf,(_lob/[^/]+),([0-9]+),([0-9]+)\)$").unwrap()
    });
    let read = || {
        let captures = REFERENCE.captures(reference).context("the path is not in _lob/")?;
        let get_text = |group: usize| String::from_utf8_lossy(&captures[group]);
        let lob_file = data_file.join(&format!("../{}", get_text(1)));
        read_record(&lob_file, get_text(2).parse()?, get_text(3).parse()?)
    };
    read()
        .with_context(|| {
            format!("cannot load the BLOB {:.200}", String::from_utf8_lossy(reference))
        })
        .hint("keep the _lob directory beside Sqoop's data files, or import the table again")
}

fn read_record(lob_file: &Location, offset: u64, length: usize) -> Result<Bytes> {
    ensure!(length <= MAX_LOB_LENGTH, "the length exceeds {MAX_LOB_LENGTH} bytes");
    let input = lob_file.open()?;
    let file_header = input.read_exactly(0, FILE_SIGNATURE.len() + MARKER_LENGTH)?;
    let marker = file_header
        .strip_prefix(FILE_SIGNATURE)
        .with_context(|| format!("{lob_file} is not a LOB file of version 0"))?;
    let record_header = input.read_up_to(offset, MAX_RECORD_HEADER_LENGTH)?;
    let mut remaining = record_header
        .strip_prefix(marker)
        .with_context(|| format!("{lob_file} has no record at offset {offset}"))?;
    let _record_number = read_hadoop_varint(&mut remaining)?;
    let declared_length = read_hadoop_varint(&mut remaining)?;
    ensure!(declared_length == length as u64, "the record declares {declared_length} bytes");
    let data_offset = offset + (record_header.len() - remaining.len()) as u64;
    // The next record, or the file's index, starts with the marker too.
    let data = input.read_exactly(data_offset, length + MARKER_LENGTH)?;
    ensure!(data.ends_with(marker), "the record in {lob_file} does not end after {length} bytes");
    Ok(data.slice(..length))
}

/// Reads a non-negative `VLong`: one byte up to 127, or else a byte count and big-endian bytes.
fn read_hadoop_varint(input: &mut &[u8]) -> Result<u64> {
    let first = read_byte(input)? as i8;
    if first >= 0 {
        return Ok(first as u64);
    }
    ensure!((-120..-112).contains(&first), "the record header holds a negative number");
    (first..-112).try_fold(0, |value, _| Ok(value << 8 | u64::from(read_byte(input)?)))
}
