//! The two views of a transform's input: by column, and by row.

use std::borrow::Cow;

use super::{Col, Columns, RowResult, Transformed};
use crate::{Batch, ColumnBuilder, ColumnView, RowError, Value};

pub struct Inputs<'a> {
    pub rows: usize,
    views: Vec<ColumnView<'a>>,
    columns: &'a Columns,
}

pub struct Row<'a> {
    inputs: &'a Inputs<'a>,
    index: usize,
    /// For each computed column.
    values: Vec<Option<Value<'a>>>,
    is_dropped: bool,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(columns: &'a Columns, batch: &'a Batch) -> Self {
        let views =
            batch.columns.iter().zip(columns.input_types()).map(|(column, of)| column.view(of));
        Self { rows: batch.rows as usize, views: views.collect(), columns }
    }

    /// The values that came in.
    ///
    /// # Panics
    /// For a column that the transform added.
    pub fn view(&self, column: Col) -> &ColumnView<'a> {
        &self.views[column.input.expect("an added column has nothing to read")]
    }

    pub(super) fn each_row(&self, mut change: impl FnMut(&mut Row) -> RowResult) -> Transformed {
        let computed = &self.columns.computed;
        let mut builders: Vec<_> =
            computed.iter().map(|&(of, _)| ColumnBuilder::new(of, self.rows)).collect();
        let mut row =
            Row { inputs: self, index: 0, values: vec![None; computed.len()], is_dropped: false };
        let (mut dropped, mut rejected) = (Vec::new(), Vec::new());
        for index in 0..self.rows {
            (row.index, row.is_dropped) = (index, false);
            let mut outcome = change(&mut row);
            for ((value, builder), &(data_type, input)) in
                row.values.iter_mut().zip(&mut builders).zip(computed)
            {
                match (value.take(), input) {
                    (Some(value), _) if value.fits(data_type) => builder.push(&value),
                    (Some(value), _) => {
                        outcome = outcome.and(Err(RowError::new(format!(
                            "{:.80} does not fit {data_type}",
                            format!("{value:?}")
                        ))));
                        builder.push_null();
                    }
                    (None, Some(input)) => builder.push(&self.views[input].value(index)),
                    (None, None) => builder.push_null(),
                }
            }
            match outcome {
                Err(error) => rejected.push(RowError { row: index as u32, ..error }),
                Ok(()) => dropped.extend(row.is_dropped.then_some(index as u32)),
            }
        }
        Transformed {
            columns: builders.into_iter().map(ColumnBuilder::finish).collect(),
            dropped,
            rejected,
        }
    }
}

impl<'a> Row<'a> {
    /// The value that came in.
    pub fn get(&self, column: Col) -> Value<'a> {
        self.inputs.view(column).value(self.index)
    }

    /// The same as text, whatever its type. `None` is NULL.
    pub fn text(&self, column: Col) -> Option<Cow<'a, str>> {
        self.inputs.view(column).text(self.index)
    }

    /// A value that does not fit the column's type rejects the row.
    ///
    /// # Panics
    /// For a column that the transform only reads.
    pub fn set(&mut self, column: Col, value: impl Into<Value<'a>>) {
        self.values[column.computed.expect("`open` must ask to change the column")] =
            Some(value.into());
    }

    /// Leaves the row out. The report counts it.
    pub fn discard(&mut self) {
        self.is_dropped = true;
    }
}

impl Col {
    /// An error that names this column.
    pub fn error(self, message: impl Into<String>) -> RowError {
        RowError { column: self.input.map(|input| input as u32), ..RowError::new(message) }
    }
}
