//! Parquet, Avro and ORC files.

pub mod avro;
mod codec;
mod conventions;
mod java_zone;
mod lob;
mod orc;
mod panic_guard;
pub mod parquet;
mod varint;

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::SchemaRef;
pub use panic_guard::catch_panic;

use self::avro::AvroFile;
use self::orc::OrcFile;
use self::parquet::ParquetFile;
use super::conform::{Habits, conform};
use super::{Batch, Chunk, Container, Record};
use crate::fs::{Input, Location};
use crate::plugin::Count;
use crate::plugin::wit::Field;

const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 1 << 20;
/// Bounds the recursion of every decoder over a file's schema.
const MAX_NESTING_DEPTH: usize = 64;

pub struct ColumnarFile {
    pub names: Vec<String>,
    pub schema: SchemaRef,
    /// Each chunk's range, and the number of rows before it.
    pub parts: Vec<(Range<u64>, u64)>,
    /// The row count that the footer declares for each row group or stripe. Avro has no footer.
    row_counts: Vec<u64>,
    location: Location,
    format: Format,
}

enum Format {
    Parquet(ParquetFile),
    Avro(AvroFile),
    Orc(OrcFile),
}

/// Rows as a format's decoder returns them, before they are cast to the requested types.
struct DecodedBatch {
    row_count: usize,
    /// In the order of the requested column indexes.
    columns: Vec<DecodedColumn>,
}

#[derive(Clone)]
struct DecodedColumn {
    array: ArrayRef,
    quirks: Habits,
    /// The number of timestamps whose nanoseconds the decoder rounded to microseconds.
    rounded_count: u64,
}

type DecodedBatches<'a> = Box<dyn Iterator<Item = Result<DecodedBatch>> + 'a>;

impl ColumnarFile {
    /// Reads and validates the file's header or footer.
    pub fn open(container: Container, location: &Location, input: &Input) -> Result<Self> {
        catch_panic(|| {
            let format = match container {
                Container::Parquet => Format::Parquet(ParquetFile::open(input)?),
                Container::Avro => Format::Avro(AvroFile::open(input)?),
                _ => Format::Orc(OrcFile::open(input)?),
            };
            let (schema, row_counts) = match &format {
                Format::Parquet(file) => (file.get_schema(), file.get_row_counts()),
                Format::Avro(file) => (file.build_arrow_schema()?, Vec::new()),
                Format::Orc(file) => (file.get_schema(), file.get_row_counts()),
            };
            let mut names: Vec<_> =
                schema.fields().iter().map(|field| field.name().clone()).collect();
            let mut parts = Vec::new();
            let mut first_row = 0u64;
            for (index, &row_count) in (0..).zip(&row_counts) {
                parts.push((index..index + 1, first_row));
                first_row = first_row.checked_add(row_count).context("the row count overflows")?;
            }
            if let Format::Avro(file) = &format {
                names = file.get_column_names();
                parts.push((0..input.length(), 0));
            }
            Ok(Self { names, schema, parts, row_counts, location: location.clone(), format })
        })
    }

    /// Resolves an Avro file against the reader schema of its Hive table. Other formats ignore it.
    pub fn apply_avro_schema(&mut self, table_schema: &serde_json::Value) -> Result<()> {
        if let Format::Avro(file) = &mut self.format {
            file.apply_table_schema(table_schema)?;
            self.names = file.get_column_names();
            self.schema = catch_panic(|| file.build_arrow_schema())?;
        }
        Ok(())
    }

    /// Decodes the columns at `indexes` of one chunk, and passes them to `consume` as `fields`.
    pub fn read(
        &self,
        input: &Input,
        chunk: &Chunk,
        fields: &[Field],
        indexes: &[usize],
        consume: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Vec<Count>> {
        self.reject_nested_columns(fields, indexes)?;
        let part_index = chunk.range.start as usize;
        let mut batches = catch_panic(|| match &self.format {
            Format::Parquet(file) => file.read_row_group(input, part_index, indexes),
            Format::Avro(file) => file.read_records(input, indexes),
            Format::Orc(file) => file.read_stripe(input, part_index, indexes),
        })?;
        let mut next_row = chunk.first_row;
        let mut counts = Vec::new();
        while let Some(decoded) = catch_panic(|| batches.next().transpose())? {
            for (field, column) in fields.iter().zip(&decoded.columns) {
                counts.extend(Count::rounded(&field.name, column.rounded_count));
            }
            for resolved in lob::resolve_references(&decoded, &self.location) {
                let resolved = resolved?;
                let positions = next_row..next_row + resolved.row_count as u64;
                next_row = positions.end;
                consume(catch_panic(|| {
                    cast_batch(resolved.columns, fields, chunk.file, positions, &mut counts)
                })?)?;
            }
        }
        if let Some(&expected) = self.row_counts.get(part_index) {
            let actual = next_row - chunk.first_row;
            ensure!(
                actual == expected,
                "the footer declares {expected} rows in row group or stripe {part_index}, but {actual} were read"
            );
        }
        Ok(counts)
    }

    /// Fails before a decoder allocates for the list lengths of a column that cannot be cast.
    fn reject_nested_columns(&self, fields: &[Field], indexes: &[usize]) -> Result<()> {
        for (field, &index) in fields.iter().zip(indexes) {
            let stored_type = self.schema.field(index).data_type();
            if stored_type.is_nested() {
                conform(&new_empty_array(stored_type), field.data_type, Habits::default())
                    .with_context(|| format!("column `{}`", field.name))?;
            }
        }
        Ok(())
    }
}

/// Casts `columns` to the types of `fields`, and rejects each row with a value that does not fit.
fn cast_batch(
    columns: Vec<DecodedColumn>,
    fields: &[Field],
    file_index: usize,
    positions: Range<u64>,
    counts: &mut Vec<Count>,
) -> Result<Batch> {
    let mut batch = Batch {
        file: file_index,
        columns: Vec::new(),
        positions: positions.collect(),
        text: None,
        as_read: None,
        rejected: Vec::new(),
    };
    let mut cast_errors = Vec::new();
    for (index, (field, column)) in fields.iter().zip(columns).enumerate() {
        let conformed = conform(&column.array, field.data_type, column.quirks)
            .with_context(|| format!("column `{}`", field.name))?;
        batch.columns.push(conformed.array);
        cast_errors.extend(conformed.misfits.into_iter().map(|error| (index, error)));
        counts.extend(Count::rounded(&field.name, conformed.rounded));
    }
    // The sort is stable, so a rejection names the first invalid column of its row.
    cast_errors.sort_by_key(|(_, error)| error.row);
    let mut rejections = Vec::new();
    for row_errors in cast_errors.chunk_by(|a, b| a.1.row == b.1.row) {
        let (index, first) = &row_errors[0];
        let mut rejection =
            batch.rejection(first.row, Some(&fields[*index].name), first.error())?;
        if let Record::Values(values) = &mut rejection.record {
            row_errors.iter().for_each(|(index, error)| values[*index] = error.as_array());
        }
        rejections.push((first.row, rejection));
    }
    batch.set_aside(rejections)?;
    Ok(batch)
}

/// Returns the position of column `index` in a projection of `indexes`, which is in file order.
fn find_projected_position(indexes: &[usize], index: usize) -> usize {
    indexes.iter().filter(|&&other| other < index).count()
}
