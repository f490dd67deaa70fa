//! The built-in row key: the columns' text, joined as Sqoop joins it.

use md5::{Digest, Md5};
use sqooner_sdk::row_key::{Promises, RowKey};
use sqooner_sdk::{
    Batch, Column, ColumnBuilder, ColumnView, DataType, Error, Field, Plugin, Result, RowError,
    Settings, text,
};

const ESCAPE: u8 = b'\\';

pub struct Composite {
    parts: Vec<Part>,
    separator: u8,
    escapes: bool,
    prefix: Prefix,
}

struct Part {
    data_type: DataType,
    width: usize,
    is_reversed: bool,
}

/// Spreads neighbouring keys over the regions.
enum Prefix {
    None,
    Salt { buckets: u16 },
    Hash { digits: usize },
}

sqooner_sdk::export_row_key!(Composite);

impl Plugin for Composite {
    const NAME: &str = "composite";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("separator", "the ASCII character between the parts; default _"),
        ("escape", r"true puts \ before each separator and \ in a part, so that keys cannot clash"),
        ("pad", "the digits to which integers are filled with zeros, so that they sort"),
        ("reverse", "a column whose text is written backwards; may be repeated"),
        ("salt", "puts one of this many bucket numbers first"),
        ("hash", "puts this many hex digits of the key's MD5 first"),
    ];
}

impl RowKey for Composite {
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Promises)> {
        let separator = settings.parse::<char>("separator")?.unwrap_or('_');
        if !separator.is_ascii() || separator == char::from(ESCAPE) {
            return Err(Error::option("separator", "it must be ASCII, and no backslash"));
        }
        let is_named = |field: &Field, name: &str| field.name.to_lowercase() == name.to_lowercase();
        if let Some(name) =
            settings.all("reverse").find(|name| !fields.iter().any(|field| is_named(field, name)))
        {
            return Err(Error::option("reverse", format!("`{name}` is not a column of the key")));
        }
        let width = settings.parse::<u8>("pad")?.unwrap_or(0).into();
        let parts = fields.iter().map(|field| Part {
            data_type: field.data_type,
            width: if is_integer(field.data_type) { width } else { 0 },
            is_reversed: settings.all("reverse").any(|name| is_named(field, name)),
        });
        let prefix = match (settings.parse("salt")?, settings.parse("hash")?) {
            (None, None) => Prefix::None,
            (Some(buckets @ 1..), None) => Prefix::Salt { buckets },
            (None, Some(digits @ 1..=32)) => Prefix::Hash { digits },
            (Some(_), _) => {
                return Err(Error::option("salt", "it is 1 to 65535, and not for use with hash"));
            }
            (None, _) => return Err(Error::option("hash", "it is 1 to 32")),
        };
        let escapes = settings.flag("escape", false)?;
        // With one such part, the others can be read off from both ends.
        let may_hold_separator = fields.iter().filter(|field| {
            text::alphabet(field.data_type).is_none_or(|alphabet| alphabet.contains(separator))
        });
        let promises =
            Promises { distinct: escapes || may_hold_separator.count() <= 1, readable: true };
        Ok((Self { parts: parts.collect(), separator: separator as u8, escapes, prefix }, promises))
    }

    fn keys(&mut self, batch: &Batch) -> Result<Column> {
        let views: Vec<_> = batch
            .columns
            .iter()
            .zip(&self.parts)
            .map(|(column, part)| column.view(part.data_type))
            .collect();
        let mut keys = ColumnBuilder::new(DataType::Binary, batch.rows as usize);
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for row in 0..batch.rows as usize {
            key.clear();
            for (index, (view, part)) in views.iter().zip(&self.parts).enumerate() {
                if view.is_null(row) {
                    let error = RowError::new("it is NULL, and part of the row key");
                    return Err(error
                        .hint("choose another --hbase-row-key, or leave such rows out with --where")
                        .at(row, index)
                        .into());
                }
                key.extend((index > 0).then_some(self.separator));
                part.write(view, row, &mut value);
                for &byte in &value {
                    key.extend(
                        (self.escapes && [self.separator, ESCAPE].contains(&byte))
                            .then_some(ESCAPE),
                    );
                    key.push(byte);
                }
            }
            match self.prefix.of(&key) {
                Some(prefix) => {
                    keys.push_bytes(&[prefix.as_bytes(), &[self.separator], &key].concat())
                }
                None => keys.push_bytes(&key),
            }
        }
        Ok(keys.finish())
    }
}

impl Part {
    fn write(&self, view: &ColumnView, row: usize, out: &mut Vec<u8>) {
        out.clear();
        text::append(out, view, row);
        if self.width > 0 {
            let sign = usize::from(out[0] == b'-');
            let zeros = self.width.saturating_sub(out.len() - sign);
            out.splice(sign..sign, std::iter::repeat_n(b'0', zeros));
        }
        if self.is_reversed {
            *out = String::from_utf8_lossy(out).chars().rev().collect::<String>().into_bytes();
        }
    }
}

impl Prefix {
    fn of(&self, key: &[u8]) -> Option<String> {
        let hash = || u128::from_be_bytes(Md5::digest(key).into());
        match *self {
            Self::None => None,
            Self::Salt { buckets } => {
                let width = (buckets - 1).to_string().len();
                Some(format!("{:0width$}", (hash() >> 96) as u32 % u32::from(buckets)))
            }
            Self::Hash { digits } => Some(format!("{:032x}", hash())[..digits].to_owned()),
        }
    }
}

fn is_integer(data_type: DataType) -> bool {
    use DataType::*;
    matches!(data_type, Int8 | Int16 | Int32 | Int64 | Uint8 | Uint16 | Uint32 | Uint64)
}

#[cfg(test)]
mod tests;
