//! The built-in format for delimited text: Sqoop's bytes, wherever they can be read back.

mod decode;
mod dialect;
mod encode;
mod finder;
mod layout;
mod quote;
mod record;

use sqooner_sdk::format::{Decoded, Format, Layout, Preamble};
use sqooner_sdk::{Batch, DataType, Field, Plugin, Result, Settings};

use crate::dialect::Dialect;

pub struct Delimited {
    dialect: Dialect,
    fields: Vec<Field>,
    types: Vec<DataType>,
    /// For each field, whether `decode` is to read its values.
    wanted: Vec<bool>,
}

sqooner_sdk::export_format!(Delimited);

impl Plugin for Delimited {
    const NAME: &str = "delimited";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("fields", "the character between fields; default a comma"),
        ("lines", "the character after each record; default a line feed"),
        ("enclose", "the character around every field"),
        ("optionally-enclose", "the character around the fields that need it"),
        ("escape", "the character that makes the next one literal"),
        ("null-string", "NULL in text columns; default null"),
        ("null-non-string", "NULL in other columns; default null"),
        ("header", "true if the first line holds the columns' names"),
        ("csv", "true makes these the defaults: a header, doubled quotes, and empty for NULL"),
        ("empty-rows", "keep or skip the records whose fields are all empty"),
        ("skip-spaces", "true drops the spaces at the start of each field that is read"),
        ("bare-nulls", "true reads an escaped or enclosed null token as text"),
        (
            "only",
            "the numbers, from 0, of the fields to read; the others are passed over as empty text",
        ),
        ("hive", r"true for a Hive table's text: \N for NULL, Base64, and records may be short"),
        ("escape-breaks", "true writes LF and CR as n and r after the escape, as Hive can"),
        (
            "short-records",
            "true reads the missing last fields of a record as NULL, as Hive does; default true with hive",
        ),
        ("hive-delims", "what replaces LF, CR and 0x01 in text; empty drops them"),
        ("allow-ambiguous", "true writes values that cannot be read back, as Sqoop does"),
    ];
}

impl Format for Delimited {
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Layout)> {
        let dialect = Dialect::new(settings)?;
        let layout = Layout {
            extension: dialect.extension().to_owned(),
            header: if dialect.header == Some(true) {
                encode::header(&dialect, fields)?
            } else {
                Vec::new()
            },
            footer: Vec::new(),
            dialect: dialect.settings_for_readers(),
        };
        let only: Option<Vec<_>> = settings.get("only").map(|list| list.split(' ').collect());
        let is_wanted = |(index, field): (usize, &Field)| {
            field.data_type != DataType::Text
                || only.as_ref().is_none_or(|only| only.contains(&&*index.to_string()))
        };
        Ok((
            Self {
                wanted: fields.iter().enumerate().map(is_wanted).collect(),
                dialect,
                fields: fields.to_vec(),
                types: fields.iter().map(|field| field.data_type).collect(),
            },
            layout,
        ))
    }

    fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        encode::encode(&self.dialect, &self.types, batch)
    }

    fn read_preamble(&mut self, bytes: &[u8]) -> Result<Preamble> {
        decode::read_preamble(&self.dialect, &self.fields, bytes)
    }

    fn find_record(&mut self, bytes: &[u8]) -> Option<usize> {
        record::find_record(&self.dialect, bytes)
    }

    fn decode(&mut self, bytes: &[u8], last: bool) -> Result<Decoded> {
        Ok(decode::decode(&self.dialect, &self.types, &self.wanted, bytes, last))
    }
}

#[cfg(test)]
mod tests;
