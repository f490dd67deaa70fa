//! The built-in source codec: Sqoop's types, without its losses.

mod charset;
mod convert;
mod types;

use sqooner_sdk::source_codec::{Conversion, SourceCodec, SourceColumn};
use sqooner_sdk::{Batch, Plugin, Result, Settings};

use crate::convert::Converter;

pub struct Mysql {
    converters: Vec<Converter>,
}

sqooner_sdk::export_source_codec!(Mysql);

impl Plugin for Mysql {
    const NAME: &str = "mysql";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("tinyint1-is-boolean", "whether TINYINT(1) is true or false; default true"),
        ("zero-dates", "what 0000-00-00 becomes: null (default), round, error or text"),
        ("utf8-in-latin1", "a latin1 column that really holds UTF-8; may be repeated"),
        ("java-type", "COLUMN=TYPE, as in --map-column-java; may be repeated"),
        ("lossless-column", "a column whose distinct values must stay distinct; may be repeated"),
    ];
}

impl SourceCodec for Mysql {
    fn open(settings: &Settings, columns: &[SourceColumn]) -> Result<(Self, Vec<Conversion>)> {
        let converters = types::choose(settings, columns)?;
        let conversions = converters.iter().map(|converter| match converter {
            Some(converter) => Conversion::ConvertTo(converter.output),
            None => Conversion::Plain,
        });
        let conversions = conversions.collect();
        Ok((Self { converters: converters.into_iter().flatten().collect() }, conversions))
    }

    fn convert(&mut self, batch: &Batch) -> Result<Batch> {
        let columns = self.converters.iter().zip(&batch.columns).enumerate();
        let columns = columns.map(|(index, (converter, column))| {
            converter.apply(column, index, batch.rows as usize)
        });
        Ok(Batch { rows: batch.rows, columns: columns.collect::<Result<_>>()? })
    }
}
