//! Decodes Parquet files.

mod delta;
pub mod footer;
pub mod pages;
mod thrift;

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{ArrayRef, TimestampMicrosecondArray};
use arrow_schema::{DataType as Arrow, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;

use self::pages::VerifiedInput;
use super::conventions::{Conventions, HIVE_ZONE, TimeEncoding, Writer};
use super::{
    BATCH_BYTES, BATCH_ROWS, DecodedBatch, DecodedBatches, DecodedColumn, find_projected_position,
};
use crate::files::read::instants::round_nanos;
use crate::fs::Input;

pub struct ParquetFile {
    /// Reads INT96 as microseconds, truncated.
    micros_metadata: ArrowReaderMetadata,
    /// Reads INT96 as nanoseconds, which wrap around outside the years 1677 to 2262.
    nanos_metadata: ArrowReaderMetadata,
    conventions: Conventions,
}

impl ParquetFile {
    pub(super) fn open(input: &Input) -> Result<Self> {
        let footer = Arc::new(footer::read_footer(input)?);
        let entries = footer.file_metadata().key_value_metadata().into_iter().flatten();
        let metadata =
            entries.map(|entry| (entry.key.clone(), entry.value.clone().unwrap_or_default()));
        let created_by = footer.file_metadata().created_by().unwrap_or_default();
        let is_from_java = created_by.starts_with("parquet-mr");
        let writer = if is_from_java { Writer::Java } else { Writer::Standard };
        let conventions = Conventions { metadata: metadata.collect(), writer };

        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let nanos_metadata = ArrowReaderMetadata::try_new(footer.clone(), options.clone())?;
        // Only Java's writers store an instant in INT96. Hive 3 and later record its zone.
        let is_instant = conventions.get_value(HIVE_ZONE).map_or(is_from_java, |id| id != "UTC");
        let int96_type =
            Arrow::Timestamp(TimeUnit::Microsecond, is_instant.then(|| "+00:00".into()));
        let fields = nanos_metadata.schema().fields().iter().enumerate().map(|(index, field)| {
            let field = field.as_ref().clone();
            match is_int96(&nanos_metadata, index) {
                true => field.with_data_type(int96_type.clone()),
                false => field,
            }
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let micros_metadata = ArrowReaderMetadata::try_new(footer, options.with_schema(schema))?;
        Ok(Self { micros_metadata, nanos_metadata, conventions })
    }

    pub(super) fn get_schema(&self) -> SchemaRef {
        let schema = self.micros_metadata.schema();
        self.conventions.label_zones(schema, |index| self.get_time_encoding(index))
    }

    pub(super) fn get_row_counts(&self) -> Vec<u64> {
        let groups = self.micros_metadata.metadata().row_groups();
        groups.iter().map(|group| group.num_rows() as u64).collect()
    }

    pub(super) fn read_row_group<'a>(
        &'a self,
        input: &Input,
        group_index: usize,
        indexes: &'a [usize],
    ) -> Result<DecodedBatches<'a>> {
        let quirks =
            indexes.iter().map(|&index| self.conventions.get_quirks(self.get_time_encoding(index)));
        let quirks = quirks.collect::<Result<Vec<_>>>()?;
        let mut int96_indexes = indexes.to_vec();
        int96_indexes.retain(|&index| is_int96(&self.micros_metadata, index));
        let reader = open_reader(input, &self.micros_metadata, group_index, indexes)?;
        let mut nanos_reader =
            open_reader(input, &self.nanos_metadata, group_index, &int96_indexes)?;
        Ok(Box::new(reader.map(move |batch| {
            let batch = batch?;
            let nanos_batch = match int96_indexes.is_empty() {
                true => None,
                false => Some(nanos_reader.next().context("an INT96 column ends early")??),
            };
            let columns = indexes.iter().zip(&quirks).map(|(&index, quirks)| {
                let mut array = batch.column(find_projected_position(indexes, index)).clone();
                let mut rounded_count = 0;
                if let Some(nanos) = nanos_batch.as_ref().filter(|_| int96_indexes.contains(&index))
                {
                    let nanos = nanos.column(find_projected_position(&int96_indexes, index));
                    array = round_int96(&array, nanos, &mut rounded_count);
                }
                DecodedColumn { array, quirks: quirks.clone(), rounded_count }
            });
            Ok(DecodedBatch { row_count: batch.num_rows(), columns: columns.collect() })
        })))
    }

    fn get_time_encoding(&self, index: usize) -> Option<TimeEncoding> {
        match self.micros_metadata.schema().field(index).data_type() {
            _ if is_int96(&self.micros_metadata, index) => Some(TimeEncoding::Int96),
            Arrow::Date32 => Some(TimeEncoding::ParquetDate),
            Arrow::Timestamp(_, Some(_)) => Some(TimeEncoding::ParquetInstant),
            _ => None,
        }
    }
}

fn is_int96(metadata: &ArrowReaderMetadata, index: usize) -> bool {
    let stored_type = &metadata.parquet_schema().root_schema().get_fields()[index];
    stored_type.is_primitive()
        && stored_type.get_physical_type() == PhysicalType::INT96
        && !metadata.schema().field(index).data_type().is_nested()
}

fn open_reader(
    input: &Input,
    metadata: &ArrowReaderMetadata,
    group_index: usize,
    indexes: &[usize],
) -> Result<ParquetRecordBatchReader> {
    let group = metadata.metadata().row_group(group_index);
    let mask = ProjectionMask::roots(metadata.parquet_schema(), indexes.iter().copied());
    let leaves = (0..group.num_columns()).filter(|&leaf| mask.leaf_included(leaf));
    let chunks: Vec<_> = leaves.map(|leaf| group.column(leaf)).collect();
    let verified = VerifiedInput::new(input, &chunks)?;
    // A fixed-length value takes its bytes even where it is NULL.
    let fixed_lengths = group.columns().iter().map(|chunk| chunk.column_descr().type_length());
    let fixed_row_bytes: i64 = fixed_lengths.map(|length| i64::from(length.max(0))).sum();
    let row_bytes = (group.total_byte_size() / group.num_rows().max(1)).max(fixed_row_bytes).max(1);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(verified, metadata.clone())
        .with_row_groups(vec![group_index])
        .with_projection(mask)
        .with_batch_size((BATCH_BYTES / row_bytes as usize).clamp(1, BATCH_ROWS));
    Ok(builder.build()?)
}

/// Rounds the truncated `micros` by the same values read as `nanos`.
fn round_int96(micros: &ArrayRef, nanos: &ArrayRef, rounded_count: &mut u64) -> ArrayRef {
    let micros = micros.as_primitive::<TimestampMicrosecondType>();
    let nanos = nanos.as_primitive::<TimestampNanosecondType>();
    let rounded = micros.iter().zip(nanos).map(|(micros, nanos)| {
        let remainder = nanos?.wrapping_sub(micros?.wrapping_mul(1000));
        Some(micros?.saturating_add(round_nanos(remainder, rounded_count)))
    });
    Arc::new(rounded.collect::<TimestampMicrosecondArray>().with_timezone_opt(micros.timezone()))
}
