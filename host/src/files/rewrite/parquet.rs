//! Parquet is copied by column, below Arrow, so that INT96 and other writers' types stay as they are.

use std::sync::Arc;

use anyhow::{Result, ensure};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::SerializedFileWriter;

use super::{Output, Source, rows_among};
use crate::files::read::columnar::parquet::footer::{insert_footer_checksum, read_footer};
use crate::files::read::columnar::parquet::pages::VerifiedInput;
use crate::files::write::parquet::{EncodedChunk, properties};
use crate::fs::Input;

const BATCH_ROWS: usize = 1024;

pub fn copy(Source { file, left_out }: Source, out: &mut Output) -> Result<()> {
    let input = file.location.open()?;
    let footer = read_footer(&input)?;
    let about = footer.file_metadata();
    let groups = footer.row_groups();
    let codec = groups.first().map(|group| group.column(0).compression());
    // Readers go by the notes and the writer's name to interpret times.
    let properties = properties(codec.unwrap_or(parquet::basic::Compression::UNCOMPRESSED))
        .set_key_value_metadata(about.key_value_metadata().cloned())
        .set_created_by(about.created_by().unwrap_or_default().to_owned());
    let types = about.schema_descr().root_schema_ptr();
    let properties = Arc::new(properties.build());
    let mut writer = SerializedFileWriter::new(out.spool.clone(), types, properties.clone())?;

    let (mut left_out, mut first) = (left_out.peekable(), 0);
    for group in groups {
        let rows = group.num_rows() as usize;
        let gone = rows_among(&mut left_out, first, rows)?;
        first += rows as u64;
        if gone.len() == rows {
            continue;
        }
        let mut group_writer = writer.next_row_group()?;
        for chunk in group.columns() {
            let encoded = match gone.is_empty() {
                true => read_whole_chunk(&input, chunk, rows)?,
                false => filter_chunk(&input, chunk, rows, &gone, properties.clone())?,
            };
            encoded.append_with_checksums(&mut group_writer)?;
            out.drain()?;
        }
        group_writer.close()?;
    }
    writer.close()?;
    let mut file_end = out.spool.take();
    insert_footer_checksum(&mut file_end)?;
    out.write(file_end)
}

fn read_whole_chunk(
    input: &Input,
    chunk: &ColumnChunkMetaData,
    row_count: usize,
) -> Result<EncodedChunk> {
    let (offset, length) = chunk.byte_range();
    let summary = ColumnCloseResult {
        bytes_written: length,
        rows_written: row_count as u64,
        metadata: chunk.clone(),
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok(EncodedChunk { bytes: input.read_exactly(offset, length as usize)?, offset, summary })
}

/// Encodes `chunk` again without the ascending `excluded_rows`.
fn filter_chunk(
    input: &Input,
    chunk: &ColumnChunkMetaData,
    row_count: usize,
    excluded_rows: &[usize],
    properties: WriterPropertiesPtr,
) -> Result<EncodedChunk> {
    let verified = Arc::new(VerifiedInput::new(input, &[chunk])?);
    let pages = SerializedPageReader::new(verified, chunk, row_count, None)?;
    let reader = get_column_reader(chunk.column_descr_ptr(), Box::new(pages));
    EncodedChunk::encode(chunk.column_descr_ptr(), properties, |writer| {
        copy_column(reader, writer, row_count, excluded_rows)
    })
}

fn copy_column(
    from: ColumnReader,
    to: &mut ColumnWriter,
    rows: usize,
    gone: &[usize],
) -> Result<()> {
    match from {
        ColumnReader::BoolColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::Int32ColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::Int64ColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::Int96ColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::FloatColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::DoubleColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::ByteArrayColumnReader(from) => copy_values(from, to, rows, gone),
        ColumnReader::FixedLenByteArrayColumnReader(from) => copy_values(from, to, rows, gone),
    }
}

fn copy_values<T: DataType>(
    mut from: ColumnReaderImpl<T>,
    to: &mut ColumnWriter,
    rows: usize,
    gone: &[usize],
) -> Result<()> {
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (mut gone, mut at) = (gone.iter().copied().peekable(), 0);
    while at < rows {
        let end = rows.min(at + BATCH_ROWS);
        while at < end {
            let is_gone = gone.next_if_eq(&at).is_some();
            let count =
                if is_gone { 1 } else { gone.peek().map_or(end, |&next| next.min(end)) - at };
            let before = (definitions.len(), repetitions.len(), values.len());
            let (read, ..) = from.read_records(
                count,
                Some(&mut definitions),
                Some(&mut repetitions),
                &mut values,
            )?;
            ensure!(read == count, "a column ends before the {rows} rows that the footer declares");
            if is_gone {
                definitions.truncate(before.0);
                repetitions.truncate(before.1);
                values.truncate(before.2);
            }
            at += count;
        }
        // A column that cannot be NULL, or cannot repeat, has no such levels.
        let levels = [&definitions[..], &repetitions]
            .map(|levels| Some(levels).filter(|all| !all.is_empty()));
        if !values.is_empty() || !definitions.is_empty() {
            get_typed_column_writer_mut::<T>(to).write_batch(&values, levels[0], levels[1])?;
        }
        definitions.clear();
        repetitions.clear();
        values.clear();
    }
    let (surplus_count, ..) =
        from.read_records(1, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
    ensure!(surplus_count == 0, "a column exceeds the {rows} rows that the footer declares");
    Ok(())
}
