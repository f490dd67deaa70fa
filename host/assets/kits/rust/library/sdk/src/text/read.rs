//! From text to values, in every spelling that has one meaning.

use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{DataType, I256, Value};

/// Reads the text form of a value. `None` means that the type cannot hold all of it.
pub fn parse(data_type: DataType, text: &str) -> Option<Value<'_>> {
    parse_rounding(data_type, text).and_then(|(value, rounded)| (!rounded).then_some(value))
}

/// As [`parse`], but a decimal's or a second's fraction may be rounded. Also says whether it was.
pub fn parse_rounding(data_type: DataType, written: &str) -> Option<(Value<'_>, bool)> {
    let (text, mut rounded) = (written.trim(), false);
    let value = match data_type {
        DataType::Boolean => Value::Boolean(boolean(text)?),
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            Value::Int(integer(text)?.try_into().ok()?)
        }
        DataType::Uint8 | DataType::Uint16 | DataType::Uint32 | DataType::Uint64 => {
            Value::UInt(integer(text)?.try_into().ok()?)
        }
        DataType::Float32 => Value::Float(text.parse().ok().filter(|v: &f32| v.is_finite())?),
        DataType::Float64 => Value::Double(text.parse().ok().filter(|v: &f64| v.is_finite())?),
        DataType::Decimal(of) => {
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let scale = i32::from(of.scale) + i32::from(exponent.parse::<i8>().ok()?);
            Value::Decimal { unscaled: scaled(mantissa, scale, &mut rounded)?, scale: of.scale }
        }
        DataType::Date => {
            let midnight =
                date_time(text, &mut rounded).filter(|micros| micros % MICROS_PER_DAY == 0)?;
            Value::Date((midnight / MICROS_PER_DAY) as i32)
        }
        DataType::Time => Value::Time(match text.strip_prefix('-') {
            Some(size) => -clock(size, &mut rounded)?,
            None => clock(text, &mut rounded)?,
        }),
        DataType::Datetime => Value::DateTime(date_time(text, &mut rounded)?),
        DataType::Text => Value::Text(written.into()),
        DataType::Binary => Value::Binary(hex(text)?.into()),
    };
    value.fits(data_type).then_some((value, rounded))
}

/// Ends the sentence "this value is not ...".
pub fn expected_form(data_type: DataType) -> String {
    let whole =
        |low: i128, high: u64| format!("a whole number from {low} to {high}, in plain digits");
    let bits = data_type.width().unwrap_or(1).min(8) * 8;
    match data_type {
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            whole(-(1 << (bits - 1)), u64::MAX >> (65 - bits))
        }
        DataType::Uint8 | DataType::Uint16 | DataType::Uint32 | DataType::Uint64 => {
            whole(0, u64::MAX >> (64 - bits))
        }
        DataType::Decimal(of) => {
            format!(
                "a number like -1234.5, with at most {} digits before the point",
                of.precision - of.scale
            )
        }
        DataType::Float32 | DataType::Float64 => "a finite number like -1234.5".into(),
        DataType::Boolean => "true or false".into(),
        DataType::Date => "a real day, written as YYYY-MM-DD".into(),
        DataType::Time => "a time, written as HH:MM:SS".into(),
        DataType::Datetime => {
            "a real day and time, written as YYYY-MM-DD HH:MM:SS with no zone".into()
        }
        DataType::Text => "text".into(),
        DataType::Binary => "bytes, written as 0a ff 00".into(),
    }
}

fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_one_of(["true", "t", "1", "on", "yes"]);
    (is_true || is_one_of(["false", "f", "0", "off", "no"])).then_some(is_true)
}

/// Takes `7.0` but no exponent: a spreadsheet that writes one has already dropped digits. Nor
/// `1.000`, which may be a thousand.
fn integer(text: &str) -> Option<I256> {
    let mut rounded = false;
    let number = scaled(text, 0, &mut rounded).filter(|_| !rounded && !text.ends_with(".000"));
    number.or_else(|| boolean(text).map(I256::from))
}

/// The number times 10^`scale`, rounded half away from zero as MySQL does.
fn scaled(text: &str, scale: i32, rounded: &mut bool) -> Option<I256> {
    let size = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    let digits = whole.chars().chain(fraction.chars()).map(|digit| digit.to_digit(10));
    let mut digits = digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty())?;
    let kept = whole.len() as i32 + scale;
    let dropped = digits.split_off(digits.len().min(kept.max(0) as usize));
    digits.resize(kept.max(0) as usize, 0);
    *rounded |= dropped.iter().any(|&digit| digit > 0);
    let up = kept >= 0 && dropped.first().is_some_and(|&digit| digit >= 5);
    let push =
        |number: I256, digit: u32| number.checked_mul(I256::new(10))?.checked_add(digit.into());
    let size = digits.into_iter().try_fold(I256::ZERO, push)?.checked_add(up.into())?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn date(text: &str) -> Option<i32> {
    let mut parts = text.splitn(3, ['-', '/', '.']);
    // Any shorter first part could be a day or a month.
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
    Date { year, month: parts.next()?.parse().ok()?, day: parts.next()?.parse().ok()? }.days()
}

fn clock(text: &str, rounded: &mut bool) -> Option<i64> {
    let mut parts = text.splitn(3, ':');
    let [hours, minutes] =
        [parts.next()?, parts.next()?].map(|part| part.parse::<u16>().ok().map(i64::from));
    let seconds = parts.next().unwrap_or("0");
    seconds.split('.').next()?.parse::<u8>().ok().filter(|&whole| whole < 60)?;
    let minutes = hours? * 60 + minutes.filter(|&minutes| minutes < 60)?;
    Some(minutes * 60 * MICROS_PER_SECOND + scaled(seconds, 6, rounded)?.as_i64())
}

fn date_time(text: &str, rounded: &mut bool) -> Option<i64> {
    const END_OF_9999: i64 = 2_932_897 * MICROS_PER_DAY;
    let (day, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let micros =
        clock(time, rounded).filter(|&micros| micros < MICROS_PER_DAY + i64::from(*rounded))?;
    Some(i64::from(date(day)?) * MICROS_PER_DAY + micros).filter(|&micros| micros < END_OF_9999)
}

fn hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let pairs = text.as_bytes().chunks(3).map(|pair| match *pair {
        [high, low] | [high, low, b' '] => Some(digit(high)? << 4 | digit(low)?),
        _ => None,
    });
    pairs.collect()
}
