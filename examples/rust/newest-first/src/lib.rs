//! A row key for time series: an owner, then the time counted down, so that a scan of one owner
//! starts at its newest row.
//!
//! `--hbase-row-key sensor,taken_at --row-key newest-first.wasm`

use sqooner_sdk::row_key::{Promises, RowKey};
use sqooner_sdk::{
    Batch, Column, ColumnBuilder, DataType, Error, Field, Plugin, Result, RowError, Settings, Value,
};

const MICROS_TO_YEAR_10000: i64 = 253_402_300_800_000_000;

pub struct NewestFirst([DataType; 2]);

sqooner_sdk::export_row_key!(NewestFirst);

impl Plugin for NewestFirst {
    const NAME: &str = "newest-first";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl RowKey for NewestFirst {
    fn open(_: &Settings, fields: &[Field]) -> Result<(Self, Promises)> {
        let [owner, Field { data_type: DataType::Datetime, .. }] = fields else {
            return Err(Error::Failure("the key must be an owner and a DATETIME".into()));
        };
        // The time has a fixed width, so keys cannot clash. But nobody can read it, so it gets a cell.
        Ok((
            Self([owner.data_type, DataType::Datetime]),
            Promises { distinct: true, readable: false },
        ))
    }

    fn keys(&mut self, batch: &Batch) -> Result<Column> {
        let (views, mut keys) = (batch.views(&self.0), ColumnBuilder::new(DataType::Binary, 0));
        for row in 0..batch.rows as usize {
            let (Some(owner), Value::DateTime(micros)) = (views[0].text(row), views[1].value(row))
            else {
                return Err(RowError::new("it is NULL")
                    .at(row, usize::from(views[1].is_null(row)))
                    .into());
            };
            keys.push_bytes(format!("{owner}#{:018}", MICROS_TO_YEAR_10000 - micros).as_bytes());
        }
        Ok(keys.finish())
    }
}
