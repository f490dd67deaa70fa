//! Which of our types go into which of Hive's, and where values must be checked.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType as Arrow;

use crate::cells::Cells;
use crate::files::{Container, Habits, conform};
use crate::plugin::arrow_type;
use crate::plugin::wit::{DataType, DecimalType};

#[derive(Clone, Copy, PartialEq)]
pub enum Conversion {
    Keep,
    /// The new type holds every value of the old.
    Widen,
    /// It holds some, so each is checked.
    Narrow,
    ToText,
    /// Sqoop's Parquet and Avro tables have dates and times as milliseconds.
    ToMillis,
}

pub fn conversion(from: DataType, to: DataType, container: Container) -> Option<Conversion> {
    use DataType::*;
    Some(match (from, to) {
        _ if from == to => Conversion::Keep,
        (_, Text) => Conversion::ToText,
        (Text, Binary) | (Date, Datetime) | (Float32, Float64) => Conversion::Widen,
        (Date | Datetime | Time, Int64) if container != Container::Text => Conversion::ToMillis,
        (Text, _) | (Datetime, Date) => Conversion::Narrow,
        _ if holds_all(to, from) => Conversion::Widen,
        _ if [from, to].iter().all(|&of| of == Boolean || is_number(of)) => Conversion::Narrow,
        _ => return None,
    })
}

/// Whether the types themselves say that something is dropped. A smaller range does not: such
/// tables work for as long as the values fit.
pub fn is_risky(from: DataType, to: DataType) -> bool {
    match (from, to, extent(from), extent(to)) {
        (DataType::Text | DataType::Datetime, ..) | (DataType::Float64, DataType::Float32, ..) => {
            true
        }
        (DataType::Float32 | DataType::Float64, _, _, Some(_)) => true,
        (.., Some(from), Some(to)) => from.scale > to.scale,
        _ => false,
    }
}

pub fn is_number(data_type: DataType) -> bool {
    arrow_type(data_type).is_numeric()
}

/// The values of an exact type lie below `limit`. Hive's are all signed.
struct Extent {
    limit: f64,
    scale: u8,
}

fn extent(data_type: DataType) -> Option<Extent> {
    if let DataType::Decimal(DecimalType { precision, scale }) = data_type {
        return Some(Extent { limit: 10f64.powi((precision - scale).into()), scale });
    }
    let of = arrow_type(data_type);
    let bits = 8 * of.primitive_width().filter(|_| of.is_integer())? as i32;
    Some(Extent { limit: 2f64.powi(bits - i32::from(of.is_signed_integer())), scale: 0 })
}

fn holds_all(to: DataType, from: DataType) -> bool {
    let Some(from) = extent(from) else { return false };
    match (to, extent(to)) {
        (_, Some(to)) => to.limit >= from.limit && to.scale >= from.scale,
        // So many digits always come back from a DOUBLE.
        (DataType::Float64, _) => from.limit * 10f64.powi(from.scale.into()) <= 1e15,
        _ => false,
    }
}

/// The converted values, and the first row whose value is no longer the same.
pub fn narrow(array: &ArrayRef, from: DataType, to: DataType) -> Result<(ArrayRef, Option<usize>)> {
    let convert = |array: &ArrayRef, to| conform(array, to, Habits::default());
    let (there, mut rows) = (convert(array, to)?, 0..array.len());
    let changed = match (there.misfits.first(), from) {
        (Some(misfit), _) => Some(misfit.row),
        (None, _) if is_number(to) && needs_digit_comparison(from, to) => {
            find_changed_number(array, &there.array)?
        }
        (None, DataType::Text) if there.rounded == 0 => None,
        (None, DataType::Text) => {
            rows.find(|&row| convert(&array.slice(row, 1), to).is_ok_and(|one| one.rounded > 0))
        }
        (None, _) => {
            let (before, after) =
                (Cells::of(array), Cells::of(&convert(&there.array, from)?.array));
            rows.find(|&row| before.get(row) != after.get(row))
        }
    };
    Ok((there.array, changed))
}

/// Whether converting back could hide a change: text has no single spelling to come back to, and a
/// float comes back as its shortest digits.
fn needs_digit_comparison(from: DataType, to: DataType) -> bool {
    let is_float = |data_type| arrow_type(data_type).is_floating();
    from == DataType::Text || (is_number(from) && is_float(from) != is_float(to))
}

/// Returns the first row in which two arrays of numbers, or of their text, have different values.
fn find_changed_number(original: &ArrayRef, converted: &ArrayRef) -> Result<Option<usize>> {
    let expected = format_numbers(original)?;
    let actual = format_numbers(converted)?;
    let normalize = |number: &Option<String>| number.as_deref().map(normalize_number);
    Ok(expected.iter().zip(&actual).position(|(a, b)| normalize(a) != normalize(b)))
}

/// A whole float of up to 20 digits gets its exact value, and any other its shortest digits.
fn format_numbers(array: &ArrayRef) -> Result<Vec<Option<String>>> {
    fn format_float(float: impl Into<f64> + std::fmt::LowerExp + Copy) -> String {
        let value: f64 = float.into();
        let is_integer = value.fract() == 0.0 && value.abs() < 1e20;
        if is_integer { format!("{value:.0}") } else { format!("{float:e}") }
    }
    Ok(match array.data_type() {
        Arrow::Float32 => array
            .as_primitive::<Float32Type>()
            .iter()
            .map(|float| float.map(format_float))
            .collect(),
        Arrow::Float64 => array
            .as_primitive::<Float64Type>()
            .iter()
            .map(|float| float.map(format_float))
            .collect(),
        _ => {
            let texts = cast(array, &Arrow::Utf8)?;
            texts.as_string::<i32>().iter().map(|text| text.map(str::to_owned)).collect()
        }
    })
}

/// Returns a number's significant digits, and the power of ten that they are multiplied by.
fn normalize_number(number: &str) -> (String, i64) {
    let magnitude = number.trim().trim_start_matches(['-', '+']);
    let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    let significand = digits.trim_end_matches('0');
    if significand.is_empty() {
        return (String::new(), 0);
    }
    let shift = significand.len() as i64 - integer.len() as i64;
    let exponent = exponent.parse().unwrap_or(i64::MAX).saturating_sub(shift);
    (significand.trim_start_matches('0').to_owned(), exponent)
}

#[test]
fn only_types_that_hold_every_value_go_unchecked() {
    use DataType::*;
    let decimal = |precision, scale| Decimal(DecimalType { precision, scale });
    let wide = [
        (Int8, Int16),
        (Uint8, Int16),
        (Uint64, decimal(20, 0)),
        (Int32, Float64),
        (decimal(15, 2), Float64),
        (decimal(10, 5), decimal(18, 6)),
        (decimal(9, 0), Int32),
        (decimal(38, 0), decimal(38, 0)),
    ];
    assert!(wide.into_iter().all(|(from, to)| holds_all(to, from)));
    let narrow = [
        (Uint8, Int8),
        (Uint64, Int64),
        (Int64, Float64),
        (Int64, decimal(18, 0)),
        (decimal(16, 2), Float64),
        (decimal(10, 5), decimal(10, 6)),
        (decimal(19, 0), Int64),
        (decimal(39, 0), decimal(38, 0)),
    ];
    assert!(!narrow.into_iter().any(|(from, to)| holds_all(to, from)));
}
