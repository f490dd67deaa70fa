//! Calls a row-key plugin, with only the key's columns.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};

use super::sandbox::Sandbox;
use super::wit::{DataType, Field, Kind, Promises};
use super::{BadRow, Plugin, batch};
use crate::problem::with_hint;
use crate::runtime::Cancel;

const MAX_KEY_BYTES: usize = i16::MAX as usize;

pub struct RowKey<'a> {
    sandbox: Sandbox,
    key: &'a [usize],
    pub promises: Promises,
}

impl<'a> RowKey<'a> {
    /// `key` holds indexes of `fields`.
    pub fn open(
        plugin: &Plugin,
        fields: &[Field],
        key: &'a [usize],
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut sandbox = plugin.start(cancel)?;
        let fields: Vec<_> = key.iter().map(|&index| fields[index].clone()).collect();
        sandbox.columns = fields.iter().map(|field| field.name.clone()).collect();
        let promises = sandbox.call(Kind::RowKey, "open", (&plugin.settings[..], fields))?;
        Ok(Self { sandbox, key, promises })
    }

    /// A key that HBase can hold for each row of `columns`, which are those of all the fields.
    pub fn keys(&mut self, columns: &[ArrayRef]) -> Result<BinaryArray> {
        let (rows, inputs) = (columns[0].len(), self.key.iter().map(|&index| &columns[index]));
        let answer =
            batch::lend(rows, inputs, |lent| self.sandbox.call(Kind::RowKey, "keys", (lent,)));
        let keys = batch::accept_column(answer?, DataType::Binary, rows)
            .with_context(|| self.sandbox.blame("returned a malformed column"))?;
        let keys = keys.as_binary::<i32>();
        let length = |row| if keys.is_null(row) { 0 } else { keys.value(row).len() };
        match (0..rows).find(|&row| !(1..=MAX_KEY_BYTES).contains(&length(row))) {
            Some(row) => Err(with_hint(
                BadRow::new(
                    row,
                    None,
                    format!(
                        "its row key has {} bytes; HBase takes 1 to {MAX_KEY_BYTES}",
                        length(row)
                    ),
                ),
                "choose another --hbase-row-key, or leave such rows out with --where",
            )),
            None => Ok(keys.clone()),
        }
    }
}
