//! Rows that remember where they came from, so that a bad one can be named and set aside.

use std::ops::Range;

use anyhow::Result;
use arrow_array::{ArrayRef, BooleanArray, UInt32Array};
use bytes::Bytes;

use crate::plugin::BadRow;
use crate::plugin::wit::Span;

pub struct Batch {
    pub file: usize,
    pub columns: Vec<ArrayRef>,
    /// For each row, its byte in the plain text or its number in the file.
    pub positions: Vec<u64>,
    /// The text that the rows were read from, and where each lies in it.
    pub(super) text: Option<(Bytes, Vec<Span>)>,
    /// The columns before any transform, so that a rejected row can go through it again.
    pub(super) as_read: Option<Vec<ArrayRef>>,
    /// The records among these that are not rows.
    pub rejected: Vec<Rejection>,
}

pub struct Rejection {
    pub file: usize,
    pub position: u64,
    pub column: Option<String>,
    pub error: anyhow::Error,
    pub record: Record,
}

impl Rejection {
    pub fn heading(&self, place: &str) -> String {
        BadRow::heading(self.column.as_ref(), "in", place)
    }
}

pub enum Record {
    /// As it stands in the file.
    Text(Vec<u8>),
    /// One row of each column. A value that did not fit its type is text.
    Values(Vec<ArrayRef>),
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.positions.len()
    }

    /// A row's bytes in the plain text, or else its number.
    pub fn extent(&self, row: usize) -> Range<u64> {
        let length = self.text.as_ref().map_or(1, |(_, spans)| spans[row].end - spans[row].start);
        self.positions[row]..self.positions[row] + u64::from(length)
    }

    pub fn rejection(
        &self,
        row: usize,
        column: Option<&String>,
        error: anyhow::Error,
    ) -> Result<Rejection> {
        let record = match &self.text {
            Some((text, spans)) => {
                Record::Text(text[spans[row].start as usize..spans[row].end as usize].to_vec())
            }
            // Copied, since a slice would keep the whole batch alive.
            None => Record::Values(arrow_select::take::take_arrays(
                self.as_read.as_ref().unwrap_or(&self.columns),
                &UInt32Array::from(vec![row as u32]),
                None,
            )?),
        };
        Ok(Rejection {
            file: self.file,
            position: self.positions[row],
            column: column.cloned(),
            error,
            record,
        })
    }

    /// Fails with `error` unless it holds a [`BadRow`] of this batch.
    pub fn rejection_for(&self, error: anyhow::Error) -> Result<(usize, Rejection)> {
        match error.downcast_ref::<BadRow>().filter(|bad| bad.row < self.rows()) {
            Some(BadRow { row, column, .. }) => {
                let (row, column) = (*row, column.clone());
                Ok((row, self.rejection(row, column.as_ref(), error)?))
            }
            None => Err(error),
        }
    }

    /// Moves rows to `rejected`. Of several rejections of one row, the first is kept.
    pub fn set_aside(&mut self, bad: Vec<(usize, Rejection)>) -> Result<()> {
        if bad.is_empty() {
            return Ok(());
        }
        let mut keep = vec![true; self.rows()];
        let firsts = bad.into_iter().filter(|&(row, _)| std::mem::take(&mut keep[row]));
        self.rejected.extend(firsts.map(|(_, rejection)| rejection));
        self.keep(keep)
    }

    /// Takes the columns that a transform made of the ascending `rows`, and forgets the other rows.
    pub fn transform(&mut self, columns: Vec<ArrayRef>, rows: &[usize]) -> Result<()> {
        let mut keep = vec![false; self.rows()];
        rows.iter().for_each(|&row| keep[row] = true);
        self.keep(keep)?;
        self.as_read = Some(std::mem::replace(&mut self.columns, columns));
        Ok(())
    }

    fn keep(&mut self, keep: Vec<bool>) -> Result<()> {
        self.rejected.sort_by_key(|rejection| rejection.position);
        retain(&mut self.positions, &keep);
        if let Some((_, spans)) = &mut self.text {
            retain(spans, &keep);
        }
        let keep = BooleanArray::from(keep);
        for column in self.columns.iter_mut().chain(self.as_read.iter_mut().flatten()) {
            *column = arrow_select::filter::filter(column, &keep)?;
        }
        Ok(())
    }
}

fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}
