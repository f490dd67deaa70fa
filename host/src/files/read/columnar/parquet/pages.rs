//! Validates the page headers of Parquet column chunks, and verifies and adds their CRCs.

use std::collections::HashMap;
use std::io::{Chain, Cursor, Read};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::delta::check_delta_pages;
use super::thrift::{I32, read_size, read_struct};
use crate::files::read::columnar::varint::{read_zigzag, write_zigzag};
use crate::fs::{Input, Stream};

/// A header is parsed from each of these prefixes in turn, since its statistics can be long.
const HEADER_READ_LENGTHS: [usize; 3] = [1 << 10, 64 << 10, 16 << 20];
/// A page up to this size is accepted even if its column chunk declares fewer bytes.
const TOLERATED_PAGE_LENGTH: usize = 16 << 20;

/// A page's location and the validated fields of its `PageHeader`.
#[derive(Default)]
pub struct Page {
    pub offset: u64,
    pub compressed_length: usize,
    pub is_dictionary: bool,
    header: Bytes,
    uncompressed_length: usize,
    checksum: Option<u32>,
    /// The offset in `header` after field 3, where field 4, the CRC, belongs.
    checksum_offset: usize,
}

impl Page {
    fn parse(offset: u64, bytes: &Bytes) -> Result<Self> {
        let mut page = Self { offset, ..Self::default() };
        let mut dictionary_size = 0;
        let mut remaining = &bytes[..];
        read_struct(&mut remaining, |field_id, input| {
            match field_id {
                2 => page.uncompressed_length = read_size(input)?,
                3 => {
                    page.compressed_length = read_size(input)?;
                    page.checksum_offset = bytes.len() - input.len();
                }
                4 => page.checksum = Some(read_zigzag(input)? as u32),
                7 => {
                    page.is_dictionary = true;
                    dictionary_size = read_dictionary_size(input)?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        ensure!(page.checksum_offset > 0, "the page size is missing");
        // Only a boolean takes less than a byte.
        ensure!(
            dictionary_size <= page.uncompressed_length.max(2),
            "a dictionary declares {dictionary_size} values in {} bytes",
            page.uncompressed_length
        );
        page.header = bytes.slice(..bytes.len() - remaining.len());
        Ok(page)
    }

    pub fn get_data_offset(&self) -> u64 {
        self.offset + self.header.len() as u64
    }

    /// Returns the header with the CRC of the page's `data`. An existing CRC is verified.
    pub fn build_checksummed_header(&self, data: &[u8]) -> Result<Bytes> {
        if let Some(checksum) = self.checksum {
            verify_checksum(data, checksum, self.get_data_offset())?;
            return Ok(self.header.clone());
        }
        let (before, after) = self.header.split_at(self.checksum_offset);
        let mut header = before.to_vec();
        // The upper four bits of a field's first byte are the increase of its ID, or 0.
        header.push(1 << 4 | I32);
        write_zigzag(&mut header, (crc32fast::hash(data) as i32).into());
        header.push(after[0].checked_sub(1 << 4).unwrap_or(after[0]));
        header.extend_from_slice(&after[1..]);
        Ok(header.into())
    }
}

fn read_dictionary_size(input: &mut &[u8]) -> Result<usize> {
    let mut size = 0;
    read_struct(input, |field_id, input| {
        if field_id == 1 {
            size = read_size(input)?;
        }
        Ok(field_id == 1)
    })?;
    Ok(size)
}

fn verify_checksum(data: &[u8], expected: u32, offset: u64) -> Result<()> {
    ensure!(crc32fast::hash(data) == expected, "CRC-32 mismatch in the page at offset {offset}");
    Ok(())
}

/// Lists the pages of `chunk`. `read_at` returns the bytes at an offset and length of the file.
pub fn list_pages(
    chunk: &ColumnChunkMetaData,
    read_at: impl Fn(u64, usize) -> Result<Bytes>,
) -> Result<Vec<Page>> {
    let (mut offset, length) = chunk.byte_range();
    let end = offset + length;
    let max_page_length = TOLERATED_PAGE_LENGTH.max(chunk.uncompressed_size().max(0) as usize);
    let mut pages = Vec::new();
    while offset < end {
        let read_page = || {
            let page = read_page_header(offset, (end - offset) as usize, &read_at)?;
            ensure!(
                page.get_data_offset() + page.compressed_length as u64 <= end
                    && page.uncompressed_length <= max_page_length,
                "the page's {} bytes, {} when decompressed, exceed the column chunk",
                page.compressed_length,
                page.uncompressed_length
            );
            Ok(page)
        };
        let page = read_page().with_context(|| {
            format!("invalid page header at offset {offset}, in column {}", chunk.column_path())
        })?;
        offset = page.get_data_offset() + page.compressed_length as u64;
        pages.push(page);
    }
    Ok(pages)
}

fn read_page_header(
    offset: u64,
    max_length: usize,
    read_at: impl Fn(u64, usize) -> Result<Bytes>,
) -> Result<Page> {
    let [shortest, longer @ ..] = HEADER_READ_LENGTHS;
    let mut page = Page::parse(offset, &read_at(offset, shortest.min(max_length))?);
    for length in longer {
        if page.is_err() {
            page = Page::parse(offset, &read_at(offset, length.min(max_length))?);
        }
    }
    page
}

/// Gives the parquet crate column chunks whose page headers are valid, and verifies each page's
/// CRC as the crate reads its data.
#[derive(Clone)]
pub struct VerifiedInput {
    input: Input,
    /// By the offset of the page, so that no header is read from the file twice.
    headers: HashMap<u64, Bytes>,
    /// By the offset of the page's data.
    checksums: HashMap<u64, u32>,
}

impl VerifiedInput {
    pub fn new(input: &Input, chunks: &[&ColumnChunkMetaData]) -> Result<Self> {
        let mut headers = HashMap::new();
        let mut checksums = HashMap::new();
        for chunk in chunks {
            for page in list_pages(chunk, |offset, length| input.read_exactly(offset, length))? {
                checksums.extend(page.checksum.map(|checksum| (page.get_data_offset(), checksum)));
                headers.insert(page.offset, Bytes::copy_from_slice(&page.header));
            }
        }
        let verified = Self { input: input.clone(), headers, checksums };
        chunks.iter().try_for_each(|chunk| check_delta_pages(&verified, chunk))?;
        Ok(verified)
    }
}

impl Length for VerifiedInput {
    fn len(&self) -> u64 {
        self.input.length()
    }
}

impl ChunkReader for VerifiedInput {
    type T = Chain<Cursor<Bytes>, Stream>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let header = self.headers.get(&start).cloned().unwrap_or_default();
        let rest = self.input.stream(start + header.len() as u64..u64::MAX);
        Ok(Cursor::new(header).chain(rest))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let read = || {
            let data = self.input.read_exactly(start, length)?;
            if let Some(&checksum) = self.checksums.get(&start) {
                verify_checksum(&data, checksum, start)?;
            }
            anyhow::Ok(data)
        };
        read().map_err(|error| ParquetError::External(error.into()))
    }
}
