//! Reads values in exactly the form that we write, which is nearly all of an export's cells.

use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{ColumnBuilder, DataType};

/// Adds the value, unless it needs the full reader.
#[inline(always)]
pub fn push_usual(column: &mut ColumnBuilder, text: &[u8]) -> Option<()> {
    match column.data_type() {
        DataType::Int8 => column.push_fixed(&i8::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Int16 => column.push_fixed(&i16::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Int32 => column.push_fixed(&i32::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Int64 => column.push_fixed(&integer(text)?.to_le_bytes()),
        DataType::Uint8 => column.push_fixed(&u8::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Uint16 => column.push_fixed(&u16::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Uint32 => column.push_fixed(&u32::try_from(integer(text)?).ok()?.to_le_bytes()),
        DataType::Uint64 => column.push_fixed(&digits(text)?.to_le_bytes()),
        DataType::Float64 => {
            let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
            column.push_fixed(&value.is_finite().then_some(value)?.to_le_bytes());
        }
        DataType::Decimal(of) if of.precision <= 38 => {
            let unscaled = decimal(text, of.precision.into(), of.scale.into())?;
            column.push_fixed(&i128::from(unscaled).to_le_bytes());
        }
        DataType::Date => column.push_fixed(&date(text)?.to_le_bytes()),
        DataType::Datetime => column.push_fixed(&date_time(text)?.to_le_bytes()),
        DataType::Text => column.push_bytes(str::from_utf8(text).ok()?.as_bytes()),
        DataType::Boolean => column.push_boolean(truth(text)? == 1),
        _ => return None,
    }
    Some(())
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<i64> {
    (1..=18).contains(&text.len()).then_some(())?;
    text.iter().try_fold(0, |number, &byte| {
        byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0'))
    })
}

#[inline(always)]
fn truth(text: &[u8]) -> Option<i64> {
    match text {
        b"true" => Some(1),
        b"false" => Some(0),
        _ => None,
    }
}

#[inline(always)]
fn integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'-', size @ ..] => digits(size).map(|size| -size),
        _ => digits(text).or_else(|| truth(text)),
    }
}

#[inline(always)]
fn decimal(text: &[u8], precision: usize, scale: usize) -> Option<i64> {
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, fraction) = size.split_at(size.len().checked_sub(scale + 1)?);
    (fraction[0] == b'.' && whole.len() + scale <= precision.min(18)).then_some(())?;
    let unscaled = digits(whole)? * 10i64.pow(scale as u32) + digits(&fraction[1..])?;
    Some(if size.len() < text.len() { -unscaled } else { unscaled })
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| u32::from((tens - b'0') * 10 + ones - b'0'))
}

#[inline(always)]
fn date(text: &[u8]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else { return None };
    Date { year: pair(y1, y2)? * 100 + pair(y3, y4)?, month: pair(m1, m2)?, day: pair(d1, d2)? }
        .days()
}

#[inline(always)]
fn date_time(text: &[u8]) -> Option<i64> {
    let (day, time) = text.split_at_checked(10)?;
    let &[b' ', h1, h2, b':', m1 @ ..=b'5', m2, b':', s1 @ ..=b'5', s2, ref fraction @ ..] = time
    else {
        return None;
    };
    let micros = match fraction {
        [] => 0,
        [b'.', fraction @ ..] => {
            digits(fraction)? * 10i64.pow(6u32.checked_sub(fraction.len() as u32)?)
        }
        _ => return None,
    };
    let seconds =
        pair(h1, h2).filter(|&hour| hour < 24)? * 3600 + pair(m1, m2)? * 60 + pair(s1, s2)?;
    Some(i64::from(date(day)?) * MICROS_PER_DAY + i64::from(seconds) * MICROS_PER_SECOND + micros)
}
