//! Joins the key's columns with `/`.

use sqooner_sdk::row_key::{Promises, RowKey};
use sqooner_sdk::{
    Batch, Column, ColumnBuilder, DataType, Field, Plugin, Result, RowError, Settings,
};

struct Path(Vec<DataType>);

sqooner_sdk::export_row_key!(Path);

impl Plugin for Path {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl RowKey for Path {
    fn open(_: &Settings, fields: &[Field]) -> Result<(Self, Promises)> {
        let types = fields.iter().map(|field| field.data_type).collect();
        Ok((Self(types), Promises { distinct: false, readable: true }))
    }

    fn keys(&mut self, batch: &Batch) -> Result<Column> {
        let (views, mut keys) = (batch.views(&self.0), ColumnBuilder::new(DataType::Binary, 0));
        for row in 0..batch.rows as usize {
            let mut key = String::new();
            for (column, view) in views.iter().enumerate() {
                let text =
                    view.text(row).ok_or_else(|| RowError::new("it is NULL").at(row, column))?;
                key = key + "/" + &text;
            }
            keys.push_bytes(key.as_bytes());
        }
        Ok(keys.finish())
    }
}

#[test]
fn each_part_follows_a_slash() {
    let types = [DataType::Int32, DataType::Text];
    let keys = Path(types.into()).keys(&Batch::of(&types, &[vec![1.into(), "a".into()]]));
    assert_eq!(keys.unwrap().values, b"/1/a");
}
