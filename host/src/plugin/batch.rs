//! Carries Arrow arrays into a plugin, and checks those that come back.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Decimal256Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType as Arrow, TimeUnit};
use wasmtime::component::{ComponentType, Lower};

use super::wit::{self, DataType, DecimalType};
use crate::cells::Cells;

/// The years 0 to 9999.
pub const DAYS: RangeInclusive<i64> = -719_528..=2_932_896;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn arrow_type(data_type: DataType) -> Arrow {
    match data_type {
        DataType::Boolean => Arrow::Boolean,
        DataType::Int8 => Arrow::Int8,
        DataType::Int16 => Arrow::Int16,
        DataType::Int32 => Arrow::Int32,
        DataType::Int64 => Arrow::Int64,
        DataType::Uint8 => Arrow::UInt8,
        DataType::Uint16 => Arrow::UInt16,
        DataType::Uint32 => Arrow::UInt32,
        DataType::Uint64 => Arrow::UInt64,
        DataType::Float32 => Arrow::Float32,
        DataType::Float64 => Arrow::Float64,
        DataType::Decimal(of) if of.precision <= 38 => {
            Arrow::Decimal128(of.precision, of.scale as i8)
        }
        DataType::Decimal(of) => Arrow::Decimal256(of.precision, of.scale as i8),
        DataType::Date => Arrow::Date32,
        DataType::Time => Arrow::Duration(TimeUnit::Microsecond),
        DataType::Datetime => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::Text => Arrow::Utf8,
        DataType::Binary => Arrow::Binary,
    }
}

/// The name that `wit/` gives the type.
pub fn type_name(data_type: DataType) -> String {
    match data_type {
        DataType::Decimal(DecimalType { precision, scale }) => {
            format!("decimal({precision},{scale})")
        }
        plain => format!("{plain:?}").trim_start_matches("DataType::").to_lowercase(),
    }
}

pub fn check_type(data_type: DataType) -> Result<()> {
    if let DataType::Decimal(DecimalType { precision, scale }) = data_type {
        ensure!(
            (1..=76).contains(&precision) && scale <= precision,
            "there is no {}",
            type_name(data_type)
        );
    }
    Ok(())
}

/// A `wit::Batch` that borrows, so that each buffer is copied only once.
#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Lent<'a> {
    rows: u32,
    columns: Vec<LentColumn<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct LentColumn<'a> {
    validity: &'a [u8],
    offsets: &'a [u8],
    values: &'a [u8],
}

pub fn lend<'a, T>(
    rows: usize,
    arrays: impl Iterator<Item = &'a ArrayRef>,
    call: impl FnOnce(Lent) -> T,
) -> T {
    let cells: Vec<_> = arrays.map(|array| Cells::of(array)).collect();
    let columns = cells.iter().map(|Cells { validity, offsets, values, .. }| LentColumn {
        validity,
        offsets,
        values,
    });
    call(Lent { rows: rows as u32, columns: columns.collect() })
}

/// Trusts nothing: lengths, offsets, UTF-8 and ranges are all checked.
pub fn accept(batch: wit::Batch, types: &[DataType]) -> Result<Vec<ArrayRef>> {
    let (found, expected) = (batch.columns.len(), types.len());
    ensure!(found == expected, "it has {found} columns, not {expected}");
    let columns = batch.columns.into_iter().zip(types);
    columns
        .map(|(column, &data_type)| accept_column(column, data_type, batch.rows as usize))
        .collect()
}

pub fn accept_column(column: wit::Column, data_type: DataType, rows: usize) -> Result<ArrayRef> {
    let has_validity = !column.validity.is_empty();
    ensure!(
        !has_validity || column.validity.len() >= rows.div_ceil(8),
        "a validity bitmap is too short"
    );
    let offsets = matches!(data_type, DataType::Text | DataType::Binary).then_some(column.offsets);
    ensure!(
        offsets.as_ref().is_none_or(|bytes| bytes.len() == 4 * (rows + 1)),
        "offsets do not match the rows"
    );
    let data = ArrayData::builder(arrow_type(data_type))
        .len(rows)
        .null_bit_buffer(has_validity.then(|| column.validity.into()))
        .buffers(offsets.into_iter().chain([column.values]).map(Buffer::from).collect())
        .align_buffers(true);
    let array = make_array(data.build()?);
    match *array.data_type() {
        Arrow::Date32 => check_days::<Date32Type>(&array, i64::from)?,
        Arrow::Timestamp(..) => {
            check_days::<TimestampMicrosecondType>(&array, |micros| {
                micros.div_euclid(MICROS_PER_DAY)
            })?;
        }
        Arrow::Decimal128(digits, _) => {
            array.as_primitive::<Decimal128Type>().validate_decimal_precision(digits)?
        }
        Arrow::Decimal256(digits, _) => {
            array.as_primitive::<Decimal256Type>().validate_decimal_precision(digits)?
        }
        _ => {}
    }
    Ok(array)
}

fn check_days<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    days: impl Fn(T::Native) -> i64,
) -> Result<()> {
    let mut values = array.as_primitive::<T>().values().iter().enumerate();
    let in_range = values.all(|(row, &value)| DAYS.contains(&days(value)) || array.is_null(row));
    ensure!(in_range, "a date lies outside the years 0 to 9999");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(data_type: DataType, validity: &[u8], offsets: &[i32], values: &[u8]) -> bool {
        let offsets = offsets.iter().flat_map(|offset| offset.to_le_bytes()).collect();
        let column = wit::Column { validity: validity.to_vec(), offsets, values: values.to_vec() };
        accept(wit::Batch { rows: 1, columns: vec![column] }, &[data_type]).is_ok()
    }

    #[test]
    fn malformed_columns_are_refused() {
        let one_digit = DataType::Decimal(DecimalType { precision: 1, scale: 0 });
        assert!(accepts(DataType::Text, &[], &[0, 2], b"ab"));
        assert!(accepts(DataType::Date, &[0], &[], &i32::MAX.to_le_bytes()));
        assert!(!accepts(DataType::Date, &[], &[], &i32::MAX.to_le_bytes()));
        assert!(!accepts(DataType::Text, &[], &[0, 3], b"ab"));
        assert!(!accepts(DataType::Text, &[], &[2, 1], b"ab"));
        assert!(!accepts(DataType::Text, &[], &[], b""));
        assert!(!accepts(DataType::Text, &[], &[0, 1], b"\xff"));
        assert!(!accepts(DataType::Int64, &[], &[], &[0; 7]));
        assert!(!accepts(DataType::Boolean, &[], &[], &[]));
        assert!(!accepts(one_digit, &[], &[], &10i128.to_le_bytes()));
    }
}
