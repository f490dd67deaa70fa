//! From a column's buffers to text.

use super::{digits, float};
use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{ColumnView, DataType, I256, bit};

/// Room for one value of a fixed-width type, and for the scratch bytes written after it.
pub type Window = [u8; 96];

/// The longest text of a fixed-width type.
pub fn max_length(data_type: DataType) -> usize {
    match data_type {
        DataType::Boolean | DataType::Int8 | DataType::Uint8 => 5,
        DataType::Int16 | DataType::Uint16 => 6,
        DataType::Int32 | DataType::Uint32 | DataType::Date => 11,
        DataType::Decimal(decimal) => usize::from(decimal.precision) + 3,
        _ => 26,
    }
}

/// Every character that a value of this type can be written with. Text has no such bound.
pub fn alphabet(data_type: DataType) -> Option<&'static str> {
    Some(match data_type {
        DataType::Text => return None,
        DataType::Boolean => "truefals",
        DataType::Binary => "0123456789abcdef ",
        DataType::Float32 | DataType::Float64 => "0123456789-.EInfityNa",
        DataType::Time | DataType::Datetime => "0123456789-.: ",
        _ => "0123456789-.",
    })
}

/// Writes a cell that is not NULL, and returns its length.
///
/// # Panics
/// On text and binary, which may not fit: use [`append`].
#[inline(always)]
pub fn write(out: &mut Window, column: &ColumnView, row: usize) -> usize {
    let integer = match column.data_type {
        DataType::Int8 => i8::from_le_bytes(column.fixed(row)).into(),
        DataType::Int16 => i16::from_le_bytes(column.fixed(row)).into(),
        DataType::Int32 => i32::from_le_bytes(column.fixed(row)).into(),
        DataType::Int64 => i64::from_le_bytes(column.fixed(row)),
        DataType::Uint8 => column.values[row].into(),
        DataType::Uint16 => u16::from_le_bytes(column.fixed(row)).into(),
        DataType::Uint32 => u32::from_le_bytes(column.fixed(row)).into(),
        DataType::Uint64 => return digits::unsigned(out, 0, u64::from_le_bytes(column.fixed(row))),
        DataType::Boolean => return boolean(out, bit(column.values, row)),
        DataType::Float32 => {
            let value = f32::from_le_bytes(column.fixed(row));
            return float::shortest(out, value, value.abs().into());
        }
        DataType::Float64 => return float::double(out, f64::from_le_bytes(column.fixed(row))),
        DataType::Decimal(of) => return decimal(out, column.unscaled(row), of.scale.into()),
        DataType::Date => return date(out, Date::from_days(i32::from_le_bytes(column.fixed(row)))),
        DataType::Time => return time(out, i64::from_le_bytes(column.fixed(row))),
        DataType::Datetime => {
            let micros = i64::from_le_bytes(column.fixed(row));
            let day = Date::from_days(micros.div_euclid(MICROS_PER_DAY) as i32);
            return date_time(out, day, micros.rem_euclid(MICROS_PER_DAY) as u64);
        }
        DataType::Text | DataType::Binary => panic!("text and binary have no fixed width"),
    };
    let at = digits::sign(out, integer < 0);
    digits::unsigned(out, at, integer.unsigned_abs())
}

/// Appends a cell of any type that is not NULL.
pub fn append(out: &mut Vec<u8>, column: &ColumnView, row: usize) {
    match column.data_type {
        DataType::Text => out.extend_from_slice(column.bytes(row)),
        DataType::Binary => append_hex(out, column.bytes(row)),
        _ => append_with(out, |window| write(window, column, row)),
    }
}

/// Appends a date that need not exist, with its microseconds since midnight if it has a time.
pub fn append_date_time(out: &mut Vec<u8>, day: Date, micros: Option<i64>) {
    append_with(out, |window| match micros {
        Some(micros) => date_time(window, day, micros as u64),
        None => date(window, day),
    });
}

#[inline(always)]
fn append_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Window) -> usize) {
    let mut window = [0; size_of::<Window>()];
    let length = write(&mut window);
    out.extend_from_slice(&window[..length]);
}

/// Lower-case pairs with spaces between them: `0a ff 00`.
fn append_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let start = out.len();
    out.resize(start + 3 * bytes.len(), b' ');
    for (pair, byte) in out[start..].as_chunks_mut::<3>().0.iter_mut().zip(bytes) {
        pair[0] = DIGITS[usize::from(byte >> 4)];
        pair[1] = DIGITS[usize::from(byte & 15)];
    }
    out.truncate(start + (3 * bytes.len()).saturating_sub(1));
}

#[inline(always)]
fn boolean(out: &mut Window, value: bool) -> usize {
    let word = if value { *b"true    " } else { *b"false   " };
    digits::put(out, 0, u64::from_le_bytes(word));
    5 - usize::from(value)
}

#[inline(always)]
fn decimal(out: &mut Window, unscaled: I256, scale: usize) -> usize {
    const POWERS: [u64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let (Ok(small), Some(&unit)) = (i64::try_from(unscaled), POWERS.get(scale)) else {
        return long_decimal(out, unscaled, scale);
    };
    let at = digits::sign(out, small < 0);
    let at = digits::unsigned(out, at, small.unsigned_abs() / unit);
    if scale == 0 {
        return at;
    }
    digits::fraction(out, at, (small.unsigned_abs() % unit) as u32, scale)
}

#[inline(never)]
fn long_decimal(out: &mut Window, unscaled: I256, scale: usize) -> usize {
    const GROUP: u64 = 10_000_000_000_000_000;
    const PLACES: usize = 80;
    // The zeros behind the digits let a copy take whole words.
    let mut text = [b'0'; PLACES + 8];
    let (mut rest, mut start) = (unscaled.unsigned_abs(), PLACES);
    while rest != 0 {
        let above = match rest.into_words() {
            (0, low) if low < u128::from(GROUP) => 0u8.into(),
            (0, low) => (low / u128::from(GROUP)).into(),
            _ => rest / u128::from(GROUP),
        };
        start -= 16;
        digits::sixteen(
            &mut text,
            start,
            rest.as_u64().wrapping_sub(above.as_u64().wrapping_mul(GROUP)),
        );
        rest = above;
    }
    let point = PLACES - scale;
    let first = (start..point).find(|&place| text[place] != b'0').unwrap_or(point - 1);
    let at = digits::sign(out, unscaled < 0);
    let at = digits::copy(out, at, &text[first..], point - first);
    if scale == 0 {
        return at;
    }
    out[at] = b'.';
    digits::copy(out, at + 1, &text[point..], scale)
}

#[inline(always)]
fn date(out: &mut Window, Date { year, month, day }: Date) -> usize {
    let text = digits::pairs([year / 100, year % 100, month, day]);
    let dashes = u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
    digits::put(out, 0, text & 0xffff_ffff | (text & 0xffff << 32) << 8 | dashes);
    digits::put(out, 8, text >> 48);
    10
}

#[inline(always)]
fn date_time(out: &mut Window, day: Date, micros_of_day: u64) -> usize {
    let at = date(out, day);
    out[at] = b' ';
    let at = clock(out, at + 1, (micros_of_day / MICROS_PER_SECOND as u64) as u32);
    digits::millionths(out, at, (micros_of_day % MICROS_PER_SECOND as u64) as u32)
}

/// `03:04:05`, with a sign, more hours and a fraction only where the value has them.
#[inline(never)]
fn time(out: &mut Window, micros: i64) -> usize {
    const HUNDRED_HOURS: u64 = 360_000;
    let seconds = micros.unsigned_abs() / MICROS_PER_SECOND as u64;
    let mut at = digits::sign(out, micros < 0);
    if seconds >= HUNDRED_HOURS {
        at = digits::unsigned(out, at, seconds / HUNDRED_HOURS);
    }
    at = clock(out, at, (seconds % HUNDRED_HOURS) as u32);
    match micros.unsigned_abs() % MICROS_PER_SECOND as u64 {
        0 => at,
        fraction => digits::millionths(out, at, fraction as u32),
    }
}

#[inline(always)]
fn clock(out: &mut Window, at: usize, seconds: u32) -> usize {
    let text = digits::pairs([seconds / 3600, seconds / 60 % 60, seconds % 60, 0]);
    let colons = u64::from_le_bytes(*b"\0\0:\0\0:\0\0");
    let spaced = text & 0xffff | (text & 0xffff << 16) << 8 | (text & 0xffff << 32) << 16;
    digits::put(out, at, spaced | colons);
    at + 8
}
