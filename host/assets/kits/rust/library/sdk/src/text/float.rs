//! Floats as Java prints them: the shortest digits that give the value back, at least one after
//! the point, and an exponent outside 0.001 to 10,000,000.

use std::io::Write;

use super::digits;

#[inline(always)]
pub fn double(out: &mut [u8], value: f64) -> usize {
    // Most stored values have few decimals. Up to 15 digits, a form that gives the value back is
    // the only one, so it is the shortest.
    let size = value.abs();
    let millionths = (size * 1e6).round_ties_even();
    if (1e-3..1e7).contains(&size) && millionths / 1e6 == size {
        let millionths = millionths as u64;
        let at = digits::sign(out, value < 0.0);
        let at = digits::unsigned(out, at, millionths / 1_000_000);
        return digits::millionths(out, at, (millionths % 1_000_000) as u32);
    }
    shortest(out, value, size)
}

#[inline(never)]
pub fn shortest(out: &mut [u8], value: impl zmij::Float, size: f64) -> usize {
    let mut buffer = zmij::Buffer::new();
    let text = match buffer.format(value) {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        text if size.is_finite() && size != 0.0 && !(1e-3..1e7).contains(&size) => {
            return scientific(out, text);
        }
        text => text,
    };
    out[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Rewrites `0.00015`, `15000000.0` or `1.5e20` with one digit before the point and an `E`.
fn scientific(mut out: &mut [u8], text: &str) -> usize {
    let (sign, text) = text.split_at(text.starts_with('-').into());
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [whole, fraction].concat();
    let significant = all_digits.trim_start_matches('0');
    let exponent = exponent.parse::<i32>().expect("zmij writes a number")
        + significant.len() as i32
        - fraction.len() as i32
        - 1;
    let (first, rest) = significant.trim_end_matches('0').split_at(1);
    let room = out.len();
    write!(out, "{sign}{first}.{rest:0<1}E{exponent}").expect("a float fits the window");
    room - out.len()
}
