//! Validates the value counts in delta-encoded strings, which the parquet crate allocates unchecked.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::VerifiedInput;
use crate::files::read::columnar::varint::{read_unsigned, skip_bytes};

/// Decompresses the pages of `chunk` in advance, but only if it uses one of these encodings.
pub fn check_delta_pages(input: &VerifiedInput, chunk: &ColumnChunkMetaData) -> Result<()> {
    if chunk.encodings().all(|encoding| count_length_lists(encoding) == 0) {
        return Ok(());
    }
    let column = chunk.column_descr();
    let level_list_count = column.max_rep_level().min(1) + column.max_def_level().min(1);
    for page in SerializedPageReader::new(Arc::new(input.clone()), chunk, 0, None)? {
        let page = page?;
        let check_page = || {
            let mut values = skip_levels(&page, level_list_count)?;
            let max_count = u64::from(page.num_values()).min(chunk.num_values() as u64);
            (0..count_length_lists(page.encoding()))
                .try_for_each(|_| skip_length_list(&mut values, max_count))
        };
        if count_length_lists(page.encoding()) > 0 {
            check_page().with_context(|| format!("invalid page in column {}", column.path()))?;
        }
    }
    Ok(())
}

fn count_length_lists(encoding: Encoding) -> usize {
    match encoding {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => 0,
    }
}

/// Returns the bytes of `page` after its repetition and definition levels.
fn skip_levels(page: &Page, level_list_count: i16) -> Result<&[u8]> {
    let mut bytes = &page.buffer()[..];
    if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = *page {
        skip_bytes(&mut bytes, u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len))?;
        return Ok(bytes);
    }
    for _ in 0..level_list_count {
        let length = u32::from_le_bytes(*bytes.first_chunk().context("the levels are missing")?);
        skip_bytes(&mut bytes, 4 + u64::from(length))?;
    }
    Ok(bytes)
}

/// Skips one list of `DELTA_BINARY_PACKED` integers.
fn skip_length_list(input: &mut &[u8], max_count: u64) -> Result<()> {
    // A page without values may omit the list.
    if input.is_empty() {
        return Ok(());
    }
    let block_size = read_unsigned(input)?;
    let miniblock_count = read_unsigned(input)?;
    let count = read_unsigned(input)?;
    let _first_value = read_unsigned(input)?;
    ensure!(count <= max_count, "the page declares {count} lengths for {max_count} values");
    let miniblock_size = block_size.checked_div(miniblock_count).filter(|&size| size > 0);
    let miniblock_size = miniblock_size.context("the delta block size is invalid")?;
    let mut remaining_count = count.saturating_sub(1);
    while remaining_count > 0 {
        let _min_delta = read_unsigned(input)?;
        let bit_widths = input.split_off(..miniblock_count as usize);
        for &bit_width in bit_widths.context("a block is truncated")? {
            if remaining_count > 0 {
                skip_bytes(input, miniblock_size.saturating_mul(bit_width.into()) / 8)?;
                remaining_count = remaining_count.saturating_sub(miniblock_size);
            }
        }
    }
    Ok(())
}
