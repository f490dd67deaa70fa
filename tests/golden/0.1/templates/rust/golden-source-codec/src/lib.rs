//! Reads empty text as NULL. Dates arrive packed, so a codec must convert those too.

use sqooner_sdk::calendar::{Date, MICROS_PER_DAY};
use sqooner_sdk::source_codec::{Conversion, MysqlType, SourceCodec, SourceColumn};
use sqooner_sdk::{Batch, DataType, Plugin, Result, Settings, Value};

struct EmptyAsNull {
    from: Vec<DataType>,
    to: Vec<DataType>,
}

sqooner_sdk::export_source_codec!(EmptyAsNull);

impl Plugin for EmptyAsNull {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl SourceCodec for EmptyAsNull {
    fn open(_: &Settings, columns: &[SourceColumn]) -> Result<(Self, Vec<Conversion>)> {
        let (mut from, mut to) = (Vec::new(), Vec::new());
        let conversions = columns.iter().map(|column| {
            let data_type = match column.mysql_type {
                MysqlType::Text => DataType::Text,
                MysqlType::Date | MysqlType::Datetime | MysqlType::Timestamp => DataType::Datetime,
                _ => return Conversion::Plain,
            };
            from.push(column.delivered_as);
            to.push(data_type);
            Conversion::ConvertTo(data_type)
        });
        let conversions = conversions.collect();
        Ok((Self { from, to }, conversions))
    }

    fn convert(&mut self, batch: &Batch) -> Result<Batch> {
        let rows = batch.values(&self.from).map(|row| row.into_iter().map(convert).collect());
        Ok(Batch::of(&self.to, &rows.collect::<Vec<_>>()))
    }
}

/// A date that is no day, such as 0000-00-00, is NULL too.
fn convert(value: Value) -> Value {
    match value {
        Value::Text(text) if text.is_empty() => Value::Null,
        Value::UInt(packed) => {
            let (date, micros) = Date::unpack(packed);
            date.days()
                .map(|days| Value::DateTime(i64::from(days) * MICROS_PER_DAY + micros))
                .into()
        }
        other => other,
    }
}

#[test]
fn empty_text_is_null() {
    assert_eq!(["".into(), "a".into()].map(convert), [Value::Null, "a".into()]);
}
