//! Walks Thrift's compact protocol without allocating, to validate Parquet's metadata.

use anyhow::{Result, bail, ensure};

use crate::files::read::columnar::MAX_NESTING_DEPTH;
use crate::files::read::columnar::varint::{read_byte, read_unsigned, read_zigzag, skip_bytes};

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// Reads a struct. `read_field` gets each field's ID and either consumes the value and returns
/// true, or returns false to have it skipped.
pub fn read_struct(
    input: &mut &[u8],
    mut read_field: impl FnMut(i64, &mut &[u8]) -> Result<bool>,
) -> Result<()> {
    read_fields(input, 0, &mut read_field)
}

/// Reads the header of a list, and returns the type and the number of its elements.
pub fn read_list_header(input: &mut &[u8]) -> Result<(u8, u64)> {
    let header = read_byte(input)?;
    let count = if header >> 4 == 15 { read_unsigned(input)? } else { u64::from(header >> 4) };
    ensure!(count <= input.len() as u64, "a list declares {count} items in {} bytes", input.len());
    Ok((header & 15, count))
}

/// Reads an `i32` that holds a size or a count.
pub fn read_size(input: &mut &[u8]) -> Result<usize> {
    let size = read_zigzag(input)?;
    ensure!((0..=i32::MAX.into()).contains(&size), "invalid size {size}");
    Ok(size as usize)
}

fn read_fields(
    input: &mut &[u8],
    depth: usize,
    read_field: &mut dyn FnMut(i64, &mut &[u8]) -> Result<bool>,
) -> Result<()> {
    let mut field_id = 0i64;
    loop {
        let header = read_byte(input)?;
        let value_type = header & 15;
        if value_type == 0 {
            return Ok(());
        }
        field_id = match header >> 4 {
            0 => read_zigzag(input)?,
            delta => field_id.saturating_add(delta.into()),
        };
        // A boolean field has its value in its type.
        if !read_field(field_id, input)? && !matches!(value_type, TRUE | FALSE) {
            skip_value(input, value_type, depth + 1)?;
        }
    }
}

fn skip_value(input: &mut &[u8], value_type: u8, depth: usize) -> Result<()> {
    ensure!(depth <= MAX_NESTING_DEPTH, "values nest more than {MAX_NESTING_DEPTH} levels");
    match value_type {
        TRUE | FALSE | BYTE => skip_bytes(input, 1),
        I16 | I32 | I64 => read_unsigned(input).map(drop),
        DOUBLE => skip_bytes(input, 8),
        BINARY => {
            let length = read_unsigned(input)?;
            skip_bytes(input, length)
        }
        LIST | SET => {
            let (element_type, count) = read_list_header(input)?;
            (0..count).try_for_each(|_| skip_value(input, element_type, depth + 1))
        }
        STRUCT => read_fields(input, depth, &mut |_, _| Ok(false)),
        _ => bail!("unexpected Thrift type {value_type}"),
    }
}
