//! A batch as rows of values, for plugins that favour ease over speed and for their tests.

use crate::{Batch, ColumnBuilder, ColumnView, DataType, Field, Value};

impl Field {
    pub fn new(name: &str, data_type: DataType) -> Self {
        Self { name: name.to_owned(), data_type }
    }
}

impl Batch {
    /// # Panics
    /// If a value does not fit its column's type.
    pub fn of(types: &[DataType], rows: &[Vec<Value>]) -> Self {
        let columns = types.iter().enumerate().map(|(index, &data_type)| {
            let mut column = ColumnBuilder::new(data_type, rows.len());
            rows.iter().for_each(|row| column.push(&row[index]));
            column.finish()
        });
        Self { rows: rows.len() as u32, columns: columns.collect() }
    }

    pub fn views(&self, types: &[DataType]) -> Vec<ColumnView<'_>> {
        self.columns.iter().zip(types).map(|(column, &data_type)| column.view(data_type)).collect()
    }

    /// Each row's values.
    pub fn values(&self, types: &[DataType]) -> impl Iterator<Item = Vec<Value<'_>>> + use<'_> {
        let views = self.views(types);
        (0..self.rows as usize).map(move |row| views.iter().map(|view| view.value(row)).collect())
    }
}
