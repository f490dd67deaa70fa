//! Adds a CRC to every page of a column chunk, which the parquet crate does not write.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{
    SerializedFileWriter, SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite,
};
use parquet::schema::types::{ColumnDescPtr, Type, TypePtr};

use crate::files::read::columnar::parquet::pages::list_pages;

/// The pages of one column of a row group.
pub struct EncodedChunk {
    pub bytes: Bytes,
    /// The offset of `bytes` in the file that the offsets of `summary` refer to.
    pub offset: u64,
    pub summary: ColumnCloseResult,
}

impl EncodedChunk {
    /// Encodes the values that `write_values` passes to a writer of `column`.
    pub fn encode(
        column: ColumnDescPtr,
        properties: WriterPropertiesPtr,
        write_values: impl FnOnce(&mut ColumnWriter) -> Result<()>,
    ) -> Result<Self> {
        let mut buffer = TrackedWrite::new(Vec::new());
        let page_writer = Box::new(SerializedPageWriter::new(&mut buffer));
        let mut writer = get_column_writer(column, properties, page_writer);
        write_values(&mut writer)?;
        let summary = writer.close()?;
        Ok(Self { bytes: buffer.into_inner()?.into(), offset: 0, summary })
    }

    /// Serializes a leaf of `file_schema` as a file of its own, since `chunk` does not expose its pages.
    pub fn from_arrow(chunk: ArrowColumnChunk, file_schema: &TypePtr) -> Result<Self> {
        const FOOTER_CAPACITY: usize = 4 << 10;
        let mut summary = chunk.close().clone();
        let schema = prune_schema(file_schema, summary.metadata.column_path().parts())?;
        let buffer = Vec::with_capacity(summary.bytes_written as usize + FOOTER_CAPACITY);
        let mut file = SerializedFileWriter::new(buffer, schema, Default::default())?;
        let mut group = file.next_row_group()?;
        chunk.append_to_row_group(&mut group)?;
        summary.metadata = group.close()?.column(0).clone();
        Ok(Self { bytes: file.into_inner()?.into(), offset: 0, summary })
    }

    /// Writes the chunk as the next column of `group`. A CRC that a page already has is verified.
    pub fn append_with_checksums<W: Write + Send>(
        self,
        group: &mut SerializedRowGroupWriter<W>,
    ) -> Result<()> {
        let Self { bytes, offset: base_offset, mut summary } = self;
        let read_at = |offset: u64, length: usize| {
            let start = (offset - base_offset) as usize;
            Ok(bytes.slice(start..start + length))
        };
        let mut locations =
            summary.offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
        let mut segments = Segments::default();
        let mut data_page_offset = None;
        let mut has_dictionary = false;
        let mut total_length = 0;
        for page in list_pages(&summary.metadata, read_at)? {
            let data = read_at(page.get_data_offset(), page.compressed_length)?;
            let header = page.build_checksummed_header(&data)?;
            let page_length = (header.len() + data.len()) as i64;
            has_dictionary |= page.is_dictionary;
            if !page.is_dictionary {
                data_page_offset.get_or_insert(total_length);
                if let Some(location) = locations.next() {
                    location.offset = total_length;
                    location.compressed_page_size = page_length.try_into()?;
                }
            }
            segments.0.extend([header, data].into_iter().filter(|bytes| !bytes.is_empty()));
            total_length += page_length;
        }
        let added_length = total_length - summary.metadata.compressed_size();
        let uncompressed_length = summary.metadata.uncompressed_size() + added_length;
        summary.bytes_written = total_length as u64;
        summary.metadata = (summary.metadata.into_builder())
            .set_total_compressed_size(total_length)
            .set_total_uncompressed_size(uncompressed_length)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data_page_offset.context("a column chunk has no data page")?)
            .build()?;
        Ok(group.append_column(&segments, summary)?)
    }
}

/// Returns `parent` with only the leaf at `path` and that leaf's ancestors.
fn prune_schema(parent: &TypePtr, path: &[String]) -> Result<TypePtr> {
    let Some((name, rest)) = path.split_first() else { return Ok(parent.clone()) };
    let child = parent.get_fields().iter().find(|field| field.name() == name);
    let child = child.with_context(|| format!("the Parquet schema has no field `{name}`"))?;
    let fields = vec![prune_schema(child, rest)?];
    Ok(Arc::new(Type::GroupType { basic_info: parent.get_basic_info().clone(), fields }))
}

/// Non-empty buffers that are read as one, which saves a copy of the pages.
#[derive(Clone, Default)]
struct Segments(VecDeque<Bytes>);

impl Read for Segments {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let length = self.0.front_mut().map_or(Ok(0), |segment| segment.reader().read(output))?;
        self.0.pop_front_if(|segment| segment.is_empty());
        Ok(length)
    }
}

impl Length for Segments {
    fn len(&self) -> u64 {
        self.0.iter().map(|segment| segment.len() as u64).sum()
    }
}

impl ChunkReader for Segments {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self, ParquetError> {
        let mut reader = self.clone();
        io::copy(&mut (&mut reader).take(start), &mut io::sink())?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
