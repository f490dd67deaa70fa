//! Turns a batch into text.

use sqooner_sdk::{Batch, ColumnBuilder, DataType, Field, Result};

use crate::dialect::{Dialect, Mark};
use crate::layout::{Source, lay_out};
use crate::quote;

pub fn encode(dialect: &Dialect, types: &[DataType], batch: &Batch) -> Result<Vec<u8>> {
    let rows = batch.rows as usize;
    let views = batch.views(types);
    let quoted = views.iter().enumerate().map(|(index, view)| {
        let needed = quote::is_needed(dialect, view, rows);
        needed.then(|| quote::quote(dialect, view, index, rows)).transpose()
    });
    let quoted = quoted.collect::<Result<Vec<_>>>()?;

    let sources = views.iter().zip(&quoted).enumerate().map(|(index, (view, quoted))| {
        Source::new(
            quoted.as_ref().map_or(*view, |quoted| quoted.view(DataType::Text)),
            &dialect.null_token(view.data_type).text,
            if index == 0 { Mark { length: 0, ..dialect.fields } } else { dialect.fields },
        )
    });
    Ok(lay_out(&sources.collect::<Vec<_>>(), dialect.lines, rows))
}

/// The columns' names, as a record.
pub fn header(dialect: &Dialect, fields: &[Field]) -> Result<Vec<u8>> {
    let columns = fields.iter().map(|field| {
        let mut column = ColumnBuilder::new(DataType::Text, 1);
        column.push_bytes(field.name.as_bytes());
        column.finish()
    });
    encode(
        dialect,
        &vec![DataType::Text; fields.len()],
        &Batch { rows: 1, columns: columns.collect() },
    )
}
