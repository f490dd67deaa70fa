//! Types for Parquet and Avro that hold every value exactly and that Spark can read.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::DurationMicrosecondType;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType as Arrow, Field as ArrowField, Schema, SchemaRef};

use crate::files::instants;
use crate::plugin::arrow_type;
use crate::plugin::wit::{DataType, Field};

/// No unsigned types, no decimals past 38 digits, and no times of day, which MySQL's TIME is not.
pub fn portable_type(data_type: DataType) -> Arrow {
    match data_type {
        DataType::Uint8 => Arrow::Int16,
        DataType::Uint16 => Arrow::Int32,
        DataType::Uint32 => Arrow::Int64,
        DataType::Uint64 => Arrow::Decimal128(20, 0),
        DataType::Decimal(decimal) if decimal.precision > 38 => Arrow::Utf8,
        DataType::Time => Arrow::Utf8,
        same => arrow_type(same),
    }
}

/// Microseconds as `-838:59:59` or `00:00:00.25`.
pub fn clock_texts(array: &dyn Array) -> ArrayRef {
    let texts = array.as_primitive::<DurationMicrosecondType>().iter().map(|micros| {
        let (sign, size) = (if micros? < 0 { "-" } else { "" }, micros?.unsigned_abs());
        let (seconds, fraction) = (size / 1_000_000, format!(".{:06}", size % 1_000_000));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        Some(format!(
            "{sign}{:02}:{:02}:{:02}{fraction}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ))
    });
    Arc::new(texts.collect::<StringArray>())
}

pub fn schema(names: impl Iterator<Item = String>, fields: &[Field]) -> Schema {
    let fields = names
        .zip(fields)
        .map(|(name, field)| ArrowField::new(name, portable_type(field.data_type), true));
    Schema::new(fields.collect::<Vec<_>>())
}

pub fn portable(schema: &SchemaRef, columns: &[ArrayRef]) -> Result<RecordBatch> {
    let columns =
        columns.iter().zip(schema.fields()).map(|(column, field)| match column.data_type() {
            Arrow::Duration(_) => Ok(clock_texts(column)),
            _ if matches!(field.data_type(), Arrow::Timestamp(_, Some(_))) => {
                Ok(arrow_cast::cast(&instants::to_sqoop(column)?, field.data_type())?)
            }
            _ => Ok(arrow_cast::cast(column, field.data_type())?),
        });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}
