//! Finds the dialect's marks in text, eight bytes in each step.

use crate::dialect::Dialect;

#[derive(Clone, Copy)]
pub struct Finder {
    /// The first byte of each mark, eight times over. Spare places repeat one.
    marks: [u64; 5],
}

impl Finder {
    pub fn new(dialect: &Dialect) -> Self {
        let mut marks = [dialect.fields; 5];
        marks.iter_mut().zip(dialect.marks()).for_each(|(place, mark)| *place = mark);
        Self { marks: marks.map(|mark| u64::from_ne_bytes([mark.padded[0]; 8])) }
    }

    /// The next byte that may start a mark, or the end.
    #[inline(always)]
    pub fn next(&self, bytes: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::from_ne_bytes([1; 8]);
        while let Some(&word) = bytes[at..].first_chunk() {
            let differences = self.marks.map(|mark| u64::from_le_bytes(word) ^ mark);
            let zeros = differences
                .iter()
                .fold(0, |zeros, bytes| zeros | (bytes.wrapping_sub(ONES) & !bytes));
            if zeros & (ONES << 7) != 0 {
                return at + (zeros & (ONES << 7)).trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        let is_mark = |&byte: &u8| self.marks.iter().any(|&mark| mark as u8 == byte);
        at + bytes[at..].iter().position(is_mark).unwrap_or(bytes.len() - at)
    }
}
