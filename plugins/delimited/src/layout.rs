//! Lays a batch out as records. These loops run for every cell of an import.
//!
//! Each row gets a slot that is wide enough, and the slots are filled a column at a time, by a loop
//! that knows its type and whose rounds do not wait for each other. The gaps are then closed.

use sqooner_sdk::text::{self, Window};
use sqooner_sdk::{ColumnView, DataType};

use crate::dialect::Mark;

/// Short copies go in steps of this size, as a copy of any other size is a call to the host. No
/// write goes further past its text.
pub const STEP: usize = 32;
/// The slots of this many rows stay in the processor's cache.
const TILE_ROWS: usize = 64;

pub struct Source<'a> {
    column: ColumnView<'a>,
    /// The null token, padded to at least one step.
    null: Vec<u8>,
    null_length: usize,
    /// Empty for the first column.
    delimiter: Mark,
}

impl<'a> Source<'a> {
    /// `column` is text, or of a fixed width.
    pub fn new(column: ColumnView<'a>, null: &str, delimiter: Mark) -> Self {
        let null = if column.validity.is_empty() { "" } else { null };
        let padded = [null.as_bytes(), &[0; STEP]].concat();
        Self { column, null: padded, null_length: null.len(), delimiter }
    }

    fn is_text(&self) -> bool {
        matches!(self.column.data_type, DataType::Text)
    }

    /// The most that a cell takes, besides the bytes of a text.
    fn room(&self) -> usize {
        let value = if self.is_text() { 0 } else { text::max_length(self.column.data_type) };
        value.max(self.null_length) + self.delimiter.length
    }

    /// Adds a cell to each slot, from the row `first` on.
    fn fill(&self, out: &mut [u8], first: usize, ends: &mut [usize]) {
        macro_rules! by_type {
            ($($known:ident)*) => {
                match self.column.data_type {
                    DataType::Text => self.fill_with(out, first, ends, |out, column, row| {
                        let range = column.range(row);
                        copy(out, &column.values[range.start..], range.len())
                    }),
                    $(DataType::$known => self.fill_with(out, first, ends, |out, column, row| {
                        write(out, &ColumnView { data_type: DataType::$known, ..*column }, row)
                    }),)*
                    _ => self.fill_with(out, first, ends, write),
                }
            };
        }
        by_type!(Boolean Int8 Int16 Int32 Int64 Float64 Date Datetime)
    }

    #[inline(never)]
    fn fill_with(
        &self,
        out: &mut [u8],
        first: usize,
        ends: &mut [usize],
        write: impl Fn(&mut [u8], &ColumnView, usize) -> usize,
    ) {
        let Self { column, delimiter, null_length, .. } = *self;
        for (row, end) in (first..).zip(ends) {
            // It goes first, so that no address waits for the value's length.
            out[*end..*end + 4].copy_from_slice(&delimiter.padded);
            let out = &mut out[*end + delimiter.length..];
            let length = match column.is_null(row) {
                true => copy(out, &self.null, null_length),
                false => write(out, &column, row),
            };
            *end += length + delimiter.length;
        }
    }
}

pub fn lay_out(sources: &[Source], line_end: Mark, rows: usize) -> Vec<u8> {
    let texts: Vec<_> = sources.iter().filter(|source| source.is_text()).collect();
    let room = sources.iter().map(Source::room).sum::<usize>() + line_end.length + STEP;
    let text_bytes: usize = texts.iter().map(|source| source.column.values.len()).sum();
    let mut buffer = Vec::with_capacity(text_bytes + rows * room + size_of::<Window>());
    let mut at = 0;
    for first in (0..rows).step_by(TILE_ROWS) {
        let count = TILE_ROWS.min(rows - first);
        let mut starts = [room; TILE_ROWS];
        for source in &texts {
            for (row, width) in (first..).zip(&mut starts[..count]) {
                *width += source.column.range(row).len();
            }
        }
        let end = starts[..count]
            .iter_mut()
            .fold(at, |start, width| start + std::mem::replace(width, start));
        buffer.resize(buffer.len().max(end + size_of::<Window>()), 0);
        let mut ends = starts;
        for source in sources {
            source.fill(&mut buffer, first, &mut ends[..count]);
        }
        for (&start, &end) in starts[..count].iter().zip(&ends) {
            move_back(&mut buffer[at..], start - at, end - start);
            at += end - start;
            buffer[at..at + 4].copy_from_slice(&line_end.padded);
            at += line_end.length;
        }
    }
    buffer.truncate(at);
    buffer
}

#[inline(always)]
fn write(out: &mut [u8], column: &ColumnView, row: usize) -> usize {
    text::write(out.first_chunk_mut().expect("room was reserved"), column, row)
}

/// Copies `length` bytes, and perhaps some more, which the next write covers.
#[inline(always)]
pub fn copy(out: &mut [u8], from: &[u8], length: usize) -> usize {
    match from.first_chunk::<STEP>() {
        Some(step) if length <= STEP => out[..STEP].copy_from_slice(step),
        _ => out[..length].copy_from_slice(&from[..length]),
    }
    length
}

/// Moves a record to the start of `bytes`.
#[inline(always)]
fn move_back(bytes: &mut [u8], from: usize, length: usize) {
    if length > 8 * STEP {
        return bytes.copy_within(from..from + length, 0);
    }
    let mut done = 0;
    while done < length {
        let step: [u8; STEP] = *bytes[from + done..].first_chunk().expect("a slot has a step more");
        bytes[done..done + STEP].copy_from_slice(&step);
        done += STEP;
    }
}
