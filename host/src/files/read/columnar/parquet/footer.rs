//! Reads a Parquet footer after validating the sizes that the parquet crate allocates unchecked.
//!
//! Parquet has no checksum for its footer. Sqooner stores one directly before the footer, where
//! other readers ignore it and other writers do not copy it.

use anyhow::{Context, Result, ensure};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::thrift::{read_list_header, read_size, read_struct};
use crate::files::read::columnar::MAX_NESTING_DEPTH;
use crate::files::read::columnar::varint::read_zigzag;
use crate::fs::Input;

/// The footer's length, then the magic.
const TAIL_LENGTH: usize = 8;
/// Follows the footer's CRC-32.
const CHECKSUM_MAGIC: &[u8; 8] = b"SQOONER1";
const CHECKSUM_LENGTH: usize = 4 + CHECKSUM_MAGIC.len();
const MAX_FIXED_LENGTH: usize = 256 << 20;

pub fn read_footer(input: &Input) -> Result<ParquetMetaData> {
    let read = || {
        let footer_length = get_footer_length(&input.tail(TAIL_LENGTH)?)?;
        ensure!(
            (footer_length + TAIL_LENGTH) as u64 <= input.length(),
            "the footer's length, {footer_length} bytes, exceeds the file's"
        );
        let bytes = input.tail(CHECKSUM_LENGTH + footer_length + TAIL_LENGTH)?;
        let (prefix, footer) = bytes.split_at(bytes.len() - footer_length - TAIL_LENGTH);
        let footer = &footer[..footer_length];
        if let Some(checksum) = prefix.strip_suffix(CHECKSUM_MAGIC) {
            ensure!(checksum == crc32fast::hash(footer).to_le_bytes(), "CRC-32 mismatch");
        }
        check_sizes(footer)?;
        let metadata = ParquetMetaDataReader::decode_metadata(footer)?;
        check_row_counts(&metadata)?;
        Ok(metadata)
    };
    read().context("invalid Parquet footer")
}

/// Inserts the checksum into `file_end`, the last bytes of a file, which include its whole footer.
pub fn insert_footer_checksum(file_end: &mut Vec<u8>) -> Result<()> {
    let footer_end = file_end.len() - TAIL_LENGTH;
    let footer_start = footer_end - get_footer_length(&file_end[footer_end..])?;
    let checksum = crc32fast::hash(&file_end[footer_start..footer_end]).to_le_bytes();
    file_end.splice(footer_start..footer_start, checksum.into_iter().chain(*CHECKSUM_MAGIC));
    Ok(())
}

fn get_footer_length(tail: &[u8]) -> Result<usize> {
    let length = tail.strip_suffix(b"PAR1").context("the file does not end with `PAR1`")?;
    Ok(u32::from_le_bytes(length.try_into()?) as usize)
}

/// Walks the `FileMetaData` struct, which fails if a list or string exceeds the footer.
fn check_sizes(mut footer: &[u8]) -> Result<()> {
    const SCHEMA_FIELD: i64 = 2;
    read_struct(&mut footer, |field_id, input| match field_id {
        SCHEMA_FIELD => check_schema(input).map(|()| true),
        _ => Ok(false),
    })
}

/// Validates the `SchemaElement` list, which is a tree in depth-first order.
fn check_schema(input: &mut &[u8]) -> Result<()> {
    const TYPE_LENGTH_FIELD: i64 = 2;
    const CHILD_COUNT_FIELD: i64 = 5;
    let (_, element_count) = read_list_header(input)?;
    // For each enclosing group, the number of its children that have not been read.
    let mut unread_counts = Vec::<usize>::new();
    for _ in 0..element_count {
        let mut child_count = 0;
        read_struct(input, |field_id, input| {
            match field_id {
                CHILD_COUNT_FIELD => child_count = read_size(input)?,
                TYPE_LENGTH_FIELD => {
                    let length = read_zigzag(input)?;
                    ensure!(length <= MAX_FIXED_LENGTH as i64, "a type declares {length} bytes");
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if let Some(sibling_count) = unread_counts.last_mut() {
            *sibling_count -= 1;
        }
        unread_counts.push(child_count);
        ensure!(
            unread_counts.len() <= MAX_NESTING_DEPTH,
            "the schema nests more than {MAX_NESTING_DEPTH} levels"
        );
        while unread_counts.pop_if(|count| *count == 0).is_some() {}
    }
    ensure!(unread_counts.is_empty(), "a group declares more columns than the schema has");
    Ok(())
}

fn check_row_counts(metadata: &ParquetMetaData) -> Result<()> {
    let mut row_counts = metadata.row_groups().iter().map(|group| group.num_rows());
    let total = row_counts
        .try_fold(0i64, |total, count| total.checked_add(count).filter(|_| count >= 0))
        .context("a row group has an invalid row count")?;
    let declared = metadata.file_metadata().num_rows();
    ensure!(
        declared == total,
        "the footer declares {declared} rows, but its row groups declare {total}"
    );
    Ok(())
}
