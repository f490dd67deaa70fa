//! Conversions between types that never round or truncate a value.

use std::borrow::Cow;

use crate::{DataType, DecimalType, Value, text};

/// Every 64-bit integer has at most this many digits.
const MAX_INTEGER_DIGITS: usize = 20;

/// Converts `value`, whose text form is `written`, to `target`. Returns `None` if `target` cannot
/// hold all of it.
///
/// A float holds a number that equals its binary value, or the shortest digits that identify it.
/// So `0.1` fits a `float32`. A whole number must equal the binary value: `16777217` does not fit.
pub fn cast_exactly(value: &Value, written: &str, target: DataType) -> Option<Value<'static>> {
    let is_string = matches!(value, Value::Text(_) | Value::Binary(_));
    let converted = match (value, target) {
        (_, DataType::Text) => written.into(),
        (_, DataType::Binary) => written.as_bytes().into(),
        (&Value::Double(double), DataType::Float32) if f64::from(double as f32) == double => {
            Value::Float(double as f32)
        }
        (_, DataType::Float32 | DataType::Float64) => {
            return parse_float(&format_number(value, written), target);
        }
        (_, DataType::Date | DataType::Time | DataType::Datetime) => text::parse(target, written)?,
        _ if is_string => text::parse(target, written)?,
        (_, DataType::Decimal(_)) => {
            return text::parse(target, &format_number(value, written)).map(Value::into_owned);
        }
        _ => return parse_integer(&format_number(value, written), target),
    };
    Some(converted.into_owned())
}

/// Returns the digits that stand for `value`. The shortest digits of a large whole float differ
/// from its binary value, so it gets all of its digits.
fn format_number<'a>(value: &Value, written: &'a str) -> Cow<'a, str> {
    let float = match *value {
        Value::Boolean(is_true) => return if is_true { "1" } else { "0" }.into(),
        Value::Float(float) => f64::from(float),
        Value::Double(double) => double,
        _ => return written.into(),
    };
    if float.fract() == 0.0 && float.abs() < 10f64.powi(MAX_INTEGER_DIGITS as i32) {
        format!("{float:.0}").into()
    } else {
        written.into()
    }
}

/// Parses the text of a number, in which `5.000` is unambiguous, as an integer or a boolean.
fn parse_integer(number: &str, target: DataType) -> Option<Value<'static>> {
    let integer_type = DataType::Decimal(DecimalType { precision: 38, scale: 0 });
    match text::parse(target, number) {
        Some(value) => Some(value.into_owned()),
        None => match text::parse(integer_type, number)? {
            Value::Decimal { unscaled, .. } => {
                text::parse(target, &unscaled.to_string()).map(Value::into_owned)
            }
            _ => None,
        },
    }
}

fn parse_float(number: &str, target: DataType) -> Option<Value<'static>> {
    let expected = Digits::parse(number.trim())?;
    let value = text::parse(target, number)?.into_owned();
    let (float, shortest) = match value {
        Value::Float(float) => (f64::from(float), format!("{float:e}")),
        Value::Double(double) => (double, format!("{double:e}")),
        _ => return None,
    };
    let is_expected = |digits: &str| Digits::parse(digits).as_ref() == Some(&expected);
    let is_integer = expected.exponent >= 0
        && (!number.contains(['e', 'E'])
            || expected.significand.len() as i64 + expected.exponent <= MAX_INTEGER_DIGITS as i64);
    let is_exact = if is_integer {
        is_expected(&format!("{float:.0}"))
    } else {
        // No double has more decimal places than this.
        is_expected(&shortest) || is_expected(&format!("{float:.1074}"))
    };
    is_exact.then_some(value)
}

/// The magnitude `significand` × 10^`exponent`, without leading or trailing zeros.
#[derive(PartialEq)]
struct Digits {
    significand: String,
    exponent: i64,
}

impl Digits {
    fn parse(number: &str) -> Option<Self> {
        let magnitude = number.trim_start_matches(['-', '+']);
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [integer, fraction].concat();
        let trimmed = digits.trim_end_matches('0');
        let exponent = match trimmed {
            "" => 0,
            _ => {
                i64::from(exponent.parse::<i32>().ok()?)
                    + trimmed.len().abs_diff(digits.len()) as i64
                    - fraction.len() as i64
            }
        };
        Some(Self { significand: trimmed.trim_start_matches('0').to_owned(), exponent })
    }
}

#[cfg(test)]
mod tests;
