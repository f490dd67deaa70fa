//! Parquet files.

mod checksums;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_schema::{DataType as Arrow, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression as ParquetCodec, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

pub use self::checksums::EncodedChunk;
use super::portable::{portable, schema};
use super::{
    Encoder, Flavor, NullColumn, Spool, insert_null_arrays, insert_null_fields, is_null_column_type,
};
use crate::cells::Cells;
use crate::files::Compression;
use crate::files::read::columnar::parquet::footer::insert_footer_checksum;
use crate::plugin::wit::Field;
use crate::plugin::{Count, MICROS_PER_DAY};

/// Each reader holds one row group in memory, and for a moment a copy of it.
const ROW_GROUP_BYTES: usize = 24 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// A column with more distinct values than fit is quicker to write plain.
const DICTIONARY_BYTES: usize = 128 << 10;

/// Tells Hive 3 and later to leave dates and times as they are.
const NOTES_FOR_HIVE: [(&str, &str); 2] =
    [("writer.date.proleptic", "true"), ("writer.time.zone", "UTC")];

pub struct Parquet {
    file: SerializedFileWriter<Spool>,
    /// Of column writers without a dictionary, and with one.
    factories: [ArrowRowGroupWriterFactory; 2],
    /// The row group in hand.
    chunks: Vec<Chunk>,
    rows: usize,
    schema: SchemaRef,
    spool: Spool,
}

enum Chunk {
    Encoding(Box<ArrowColumnWriter>),
    /// The library cannot write Arrow's timestamps so, and they wait for the group's end.
    Int96(Vec<ArrayRef>),
}

impl Parquet {
    pub fn open(
        fields: &[Field],
        null_columns: &[NullColumn],
        compression: Compression,
        flavor: Flavor,
    ) -> Result<Self> {
        let codec = match compression {
            Compression::None => ParquetCodec::UNCOMPRESSED,
            Compression::Gzip | Compression::Deflate => ParquetCodec::GZIP(Default::default()),
            Compression::Snappy => ParquetCodec::SNAPPY,
            Compression::Lz4 => ParquetCodec::LZ4_RAW,
            Compression::Zstd => ParquetCodec::ZSTD(Default::default()),
            Compression::Bzip2 => bail!("Parquet has no bzip2; choose gzip, snappy, lz4 or zstd"),
        };
        let notes = NOTES_FOR_HIVE.map(|(key, value)| KeyValue::new(key.into(), value.to_owned()));
        let properties = properties(codec)
            .set_key_value_metadata((flavor == Flavor::Hive).then(|| notes.into()));
        let mut schema = schema(fields.iter().map(|field| field.name.clone()), fields);
        insert_null_fields(&mut schema, null_columns);
        let schema = Arc::new(schema);
        let (spool, types) = (Spool::default(), stored_types(&schema, flavor)?);
        let open = |spool: Spool, properties: WriterPropertiesBuilder| {
            SerializedFileWriter::new(spool, types.clone(), properties.build().into())
        };
        let plain = open(Spool::default(), properties.clone().set_dictionary_enabled(false))?;
        let file = open(spool.clone(), properties)?;
        let factories =
            [&plain, &file].map(|file| ArrowRowGroupWriterFactory::new(file, schema.clone()));
        Ok(Self { file, factories, chunks: Vec::new(), rows: 0, schema, spool })
    }

    fn begin_row_group(&mut self, first_rows: &[ArrayRef]) -> Result<()> {
        let number = self.file.flushed_row_groups().len();
        let [plain, coded] =
            self.factories.each_ref().map(|factory| factory.create_column_writers(number));
        let descriptor = self.file.schema_descr();
        let samples = (0..descriptor.num_columns())
            .map(|leaf| &first_rows[descriptor.get_column_root_idx(leaf)]);
        let columns = descriptor.columns().iter().zip(samples);
        let writers = plain?.into_iter().zip(coded?);
        let chunks = columns.zip(writers).map(|((column, sample), (plain, coded))| {
            match column.physical_type() {
                Physical::INT96 => Chunk::Int96(Vec::new()),
                _ => Chunk::Encoding(Box::new(if is_too_varied(sample) { plain } else { coded })),
            }
        });
        self.chunks = chunks.collect();
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<()> {
        // An empty first batch begins a row group that may get no row.
        if self.rows == 0 {
            return Ok(());
        }
        let columns = self.file.schema_descr().columns().to_vec();
        let file_schema = self.file.schema_descr().root_schema_ptr();
        let properties = self.file.properties().clone();
        let mut group = self.file.next_row_group()?;
        for (chunk, column) in self.chunks.drain(..).zip(columns) {
            let encoded = match chunk {
                Chunk::Encoding(writer) => EncodedChunk::from_arrow(writer.close()?, &file_schema)?,
                Chunk::Int96(arrays) => {
                    EncodedChunk::encode(column, properties.clone(), |writer| {
                        write_int96(&arrays, writer)
                    })?
                }
            };
            encoded.append_with_checksums(&mut group)?;
        }
        self.rows = 0;
        Ok(group.close().map(drop)?)
    }
}

/// Whether a sample repeats so few values that the column's would overflow a dictionary.
fn is_too_varied(sample: &ArrayRef) -> bool {
    if is_null_column_type(sample.data_type()) {
        return false;
    }
    let cells = Cells::of(sample);
    let values: Vec<_> = (0..sample.len()).filter_map(|row| cells.get(row)).collect();
    let seen = values.iter().collect::<HashSet<_>>().len();
    let average_bytes = cells.values.len() / sample.len().max(1);
    // Among n values of d distinct ones, about n² / 2d repeat.
    let distinct = seen.pow(2) / (2 * (values.len() - seen + 1));
    distinct * average_bytes > 2 * DICTIONARY_BYTES
}

pub fn properties(codec: ParquetCodec) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(codec)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_write_batch_size(4096)
        .set_statistics_enabled(EnabledStatistics::Chunk)
}

fn stored_types(schema: &Schema, flavor: Flavor) -> Result<TypePtr> {
    let usual = ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr();
    if flavor == Flavor::General {
        return Ok(usual);
    }
    let columns = schema.fields().iter().zip(usual.get_fields()).map(|(field, usual)| {
        let column = |physical| {
            Type::primitive_type_builder(field.name(), physical)
                .with_repetition(Repetition::OPTIONAL)
        };
        let column = match *field.data_type() {
            Arrow::Timestamp(..) => column(Physical::INT96),
            Arrow::Decimal128(precision, scale) => column(Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length((10u128.pow(precision.into()).ilog2() as i32 + 1) / 8 + 1)
                .with_logical_type(Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_precision(precision.into())
                .with_scale(scale.into()),
            _ => return Ok(usual.clone()),
        };
        Ok(Arc::new(column.build()?))
    });
    Ok(Type::group_type_builder(usual.name())
        .with_fields(columns.collect::<Result<_>>()?)
        .build()?
        .into())
}

fn write_int96(arrays: &[ArrayRef], column: &mut ColumnWriter) -> Result<()> {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    for array in arrays {
        let micros = array.as_primitive::<TimestampMicrosecondType>();
        let values = micros.iter().flatten().map(|micros| {
            let (mut value, nanos) = (Int96::new(), micros.rem_euclid(MICROS_PER_DAY) * 1000);
            let day = micros.div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_1970;
            value.set_data(nanos as u32, (nanos >> 32) as u32, day as u32);
            value
        });
        let levels: Vec<_> = micros.iter().map(|value| i16::from(value.is_some())).collect();
        get_typed_column_writer_mut::<Int96Type>(column).write_batch(
            &values.collect::<Vec<_>>(),
            Some(&levels),
            None,
        )?;
    }
    Ok(())
}

impl Encoder for Parquet {
    fn encode(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        let columns = &insert_null_arrays(&self.schema, columns);
        if self.chunks.is_empty() {
            self.begin_row_group(columns)?;
        }
        let batch = portable(&self.schema, columns)?;
        // A nested column has a chunk for each of its leaves.
        let mut chunks = self.chunks.iter_mut();
        for (field, array) in self.schema.fields().iter().zip(batch.columns()) {
            for (leaf, chunk) in compute_leaves(field, array)?.iter().zip(&mut chunks) {
                match chunk {
                    Chunk::Encoding(writer) => writer.write(leaf)?,
                    Chunk::Int96(arrays) => arrays.push(array.clone()),
                }
            }
        }
        self.rows += batch.num_rows();
        if self.rows >= ROW_GROUP_ROWS || self.pending_bytes() >= ROW_GROUP_BYTES {
            self.end_row_group()?;
        }
        Ok(self.spool.take())
    }

    fn pending_bytes(&self) -> usize {
        let sizes = self.chunks.iter().map(|chunk| match chunk {
            Chunk::Encoding(writer) => writer.get_estimated_total_bytes(),
            Chunk::Int96(_) => self.rows * size_of::<Int96>(),
        });
        sizes.sum()
    }

    fn finish(mut self: Box<Self>) -> Result<(Vec<u8>, Vec<Count>)> {
        if !self.chunks.is_empty() {
            self.end_row_group()?;
        }
        self.file.close()?;
        let mut file_end = self.spool.take();
        insert_footer_checksum(&mut file_end)?;
        Ok((file_end, Vec::new()))
    }
}
