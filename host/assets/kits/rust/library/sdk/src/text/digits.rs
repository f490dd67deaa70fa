//! Decimal digits, eight at a time: these run once or more for every cell of an import.

const ASCII_ZEROS: u64 = 0x3030_3030_3030_3030;
const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number below 10^8, one a byte, the first in the lowest.
#[inline(always)]
fn spread(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let high_pairs = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    split_pairs(high_pairs | (fours - 100 * high_pairs) << 16)
}

#[inline(always)]
fn split_pairs(pairs: u64) -> u64 {
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// Four numbers below 100 as eight ASCII digits, the first in the lowest byte.
#[inline(always)]
pub fn pairs([a, b, c, d]: [u32; 4]) -> u64 {
    split_pairs(u64::from(a | b << 16) | u64::from(c | d << 16) << 32) | ASCII_ZEROS
}

/// Writes all of `word` at `at`. Callers write over the bytes that they do not need.
#[inline(always)]
pub fn put(out: &mut [u8], at: usize, word: u64) {
    out[at..at + 8].copy_from_slice(&word.to_le_bytes());
}

/// Writes a minus sign if needed. Like the other writers, returns the position after its text.
#[inline(always)]
pub fn sign(out: &mut [u8], negative: bool) -> usize {
    out[0] = b'-';
    negative.into()
}

#[inline(always)]
pub fn unsigned(out: &mut [u8], at: usize, number: u64) -> usize {
    if number >= EIGHT_DIGITS {
        return long_unsigned(out, at, number);
    }
    let digits = spread(number as u32);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    put(out, at, (digits | ASCII_ZEROS) >> (8 * leading_zeros));
    at + 8 - leading_zeros as usize
}

#[inline(never)]
fn long_unsigned(out: &mut [u8], at: usize, number: u64) -> usize {
    let at = unsigned(out, at, number / EIGHT_DIGITS);
    put(out, at, spread((number % EIGHT_DIGITS) as u32) | ASCII_ZEROS);
    at + 8
}

/// Writes a number below 10^16 with its leading zeros.
#[inline(always)]
pub fn sixteen(out: &mut [u8], at: usize, number: u64) {
    put(out, at, spread((number / EIGHT_DIGITS) as u32) | ASCII_ZEROS);
    put(out, at + 8, spread((number % EIGHT_DIGITS) as u32) | ASCII_ZEROS);
}

/// Copies `count` bytes in whole words.
#[inline(always)]
pub fn copy(out: &mut [u8], at: usize, from: &[u8], count: usize) -> usize {
    for (done, word) in (0..count).step_by(8).zip(from.as_chunks().0) {
        put(out, at + done, u64::from_le_bytes(*word));
    }
    at + count
}

/// Writes a point and `count` digits, at most eight.
#[inline(always)]
pub fn fraction(out: &mut [u8], at: usize, number: u32, count: usize) -> usize {
    out[at] = b'.';
    put(out, at + 1, (spread(number) | ASCII_ZEROS) >> (8 * (8 - count)));
    at + 1 + count
}

/// Writes a point and six digits, less their trailing zeros but never less than one.
#[inline(always)]
pub fn millionths(out: &mut [u8], at: usize, number: u32) -> usize {
    let digits = spread(number) >> 16;
    out[at] = b'.';
    put(out, at + 1, digits | ASCII_ZEROS);
    at + 9 - (digits | 1).leading_zeros() as usize / 8
}
