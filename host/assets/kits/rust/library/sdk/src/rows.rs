//! Gathers what a format decodes, a record at a time.

use std::ops::Range;

use crate::format::{Decoded, RejectedRecord, Span};
use crate::{Batch, ColumnBuilder, DataType, RowError, host, text};

pub struct DecodedRows {
    pub columns: Vec<ColumnBuilder>,
    spans: Vec<Span>,
    rejected: Vec<RejectedRecord>,
    /// The columns in which a fraction was rounded, with the row.
    rounded: Vec<(usize, usize)>,
}

impl DecodedRows {
    pub fn new(types: &[DataType]) -> Self {
        let columns = types.iter().map(|&data_type| ColumnBuilder::new(data_type, 2048)).collect();
        Self { columns, spans: Vec::new(), rejected: Vec::new(), rounded: Vec::new() }
    }

    /// Reads a value's text as its column's type, and adds it to the record in hand.
    #[inline(always)]
    pub fn push_text(&mut self, column: usize, text: &[u8]) -> Result<(), RowError> {
        match text::push_usual(&mut self.columns[column], text) {
            Some(()) => Ok(()),
            None => self.push_unusual(column, text),
        }
    }

    #[inline(never)]
    fn push_unusual(&mut self, column: usize, bytes: &[u8]) -> Result<(), RowError> {
        let data_type = self.columns[column].data_type();
        let shown: String =
            String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).chars().take(50).collect();
        let Ok(text) = str::from_utf8(bytes) else {
            let error =
                RowError::new(format!("`{shown}` is not UTF-8")).hint("save the file as UTF-8");
            return Err(error.at(0, column));
        };
        let Some((value, rounded)) = text::parse_rounding(data_type, text) else {
            return Err(RowError::new(format!(
                "`{shown}` is not {}",
                text::expected_form(data_type)
            ))
            .at(0, column));
        };
        self.rounded.extend(rounded.then_some((column, self.spans.len())));
        self.columns[column].push(&value);
        Ok(())
    }

    /// Takes back the values of the record in hand.
    pub fn restart_record(&mut self) {
        let rows = self.spans.len();
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
        self.rounded.truncate(self.rounded.partition_point(|&(_, row)| row < rows));
    }

    /// Ends the record in hand: it has a value in every column, or is set aside.
    #[inline]
    pub fn end_record(&mut self, written: Range<usize>, outcome: Result<(), RowError>) {
        let (span, rows) =
            (Span { start: written.start as u32, end: written.end as u32 }, self.spans.len());
        let Err(error) = outcome else { return self.spans.push(span) };
        self.restart_record();
        self.rejected.push(RejectedRecord { span, error: RowError { row: rows as u32, ..error } });
    }

    pub fn finish(self, consumed: usize) -> Decoded {
        for column in 0..self.columns.len() {
            let rounded = self.rounded.iter().filter(|&&(rounded, _)| rounded == column).count();
            host::count("values rounded to the column's scale", column, rounded as u64);
        }
        let columns = self.columns.into_iter().map(ColumnBuilder::finish).collect();
        let batch = Batch { rows: self.spans.len() as u32, columns };
        Decoded { batch, spans: self.spans, rejected: self.rejected, consumed: consumed as u32 }
    }
}
