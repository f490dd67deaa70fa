//! Plugins that make each row's HBase key.

use crate::bindings::manifest::{Description, Kind};
use crate::bindings::row_key_world::exports::sqooner::plugin::row_key::Guest;
pub use crate::bindings::row_key_world::exports::sqooner::plugin::row_key::Promises;
use crate::plugin::{Exported, describe, open_instance, with_instance};
use crate::{Batch, Column, Field, Plugin, Result, Setting, Settings};

pub trait RowKey: Plugin {
    /// `fields` are the key columns.
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Promises)>;

    /// A binary column with 1 to 32,767 bytes for each row.
    fn keys(&mut self, batch: &Batch) -> Result<Column>;
}

/// Exports a type that implements [`RowKey`].
#[macro_export]
macro_rules! export_row_key {
    ($row_key:ty) => {
        $crate::export_component!(row_key_world::export_row_key_world, $row_key);
    };
}

impl<P: RowKey> crate::bindings::row_key_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::RowKey)
    }
}

impl<P: RowKey> Guest for Exported<P> {
    fn open(settings: Vec<Setting>, fields: Vec<Field>) -> Result<Promises> {
        open_instance(|| P::open(&Settings(settings), &fields))
    }

    fn keys(batch: Batch) -> Result<Column> {
        with_instance(|row_key: &mut P| row_key.keys(&batch))
    }
}
