//! The built-in transform that hides values. NULL stays NULL.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sqooner_sdk::transform::{Col, Columns, Inputs, Transform, Transformed};
use sqooner_sdk::{
    Column, ColumnBuilder, ColumnView, DataType, Error, Plugin, Result, Settings, host, text,
};

/// A shorter key can be guessed, and then so can the values.
const MIN_KEY_BYTES: usize = 16;

pub struct Mask(Vec<(Col, Rule)>);

#[derive(Clone)]
enum Rule {
    Hash(Hmac<Sha256>),
    Redact,
    KeepLast(usize),
}

sqooner_sdk::export_transform!(Mask);

impl Plugin for Mask {
    const NAME: &str = "mask";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("hash", "a column that becomes the HMAC-SHA256 of its text, in hex; may be repeated"),
        ("key", "env:VARIABLE or file:PATH, with at least 16 bytes for hash"),
        ("redact", "a column that becomes ***, or NULL if it is not text; may be repeated"),
        ("last", "a column that shows only its last digits; may be repeated"),
        ("digits", "how many those are; default 4"),
        ("optional", "true skips a column that some tables lack, but not all"),
    ];
    const SECRETS: &[&str] = &["key"];
}

impl Transform for Mask {
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self> {
        let mut rules = vec![
            ("redact", Rule::Redact),
            ("last", Rule::KeepLast(settings.parse("digits")?.unwrap_or(4))),
        ];
        if settings.get("hash").is_some() {
            let key = Some(settings.require("key")?).filter(|key| key.len() >= MIN_KEY_BYTES);
            let hmac = key.and_then(|key| Hmac::new_from_slice(key.as_bytes()).ok());
            let weak = || {
                Error::option("key", "it has under 16 bytes; make one with `openssl rand -hex 32`")
            };
            rules.push(("hash", Rule::Hash(hmac.ok_or_else(weak)?)));
        }
        if rules.iter().all(|(key, _)| settings.get(key).is_none()) {
            return Err(Error::option("hash", "name a column with hash, redact or last"));
        }
        let (is_optional, mut masked) = (settings.flag("optional", false)?, Vec::new());
        for (key, rule) in rules {
            for name in settings.all(key) {
                let column = match rule {
                    _ if is_optional && columns.field(name).is_err() => {
                        host::report_skipped_rule(key, name);
                        continue;
                    }
                    Rule::Redact => columns.change(name)?,
                    _ => columns.change_to(name, DataType::Text)?,
                };
                masked.push((column, rule.clone()));
            }
        }
        Ok(Self(masked))
    }

    fn batch(&mut self, inputs: &Inputs) -> Result<Transformed> {
        let columns =
            self.0.iter().map(|(column, rule)| rule.apply(inputs.view(*column), inputs.rows));
        Ok(columns.collect::<Vec<_>>().into())
    }
}

impl Rule {
    fn apply(&self, view: &ColumnView, rows: usize) -> Column {
        let data_type = if matches!(self, Self::Redact) { view.data_type } else { DataType::Text };
        let (mut out, mut value) = (ColumnBuilder::new(data_type, rows), Vec::new());
        for row in 0..rows {
            if view.is_null(row) || data_type != DataType::Text {
                out.push_null();
                continue;
            }
            value.clear();
            text::append(&mut value, view, row);
            match self {
                Self::Redact => out.push_bytes(b"***"),
                Self::KeepLast(digits) => out.push_bytes(keep_last(&mut value, *digits)),
                Self::Hash(hmac) => {
                    let mut digits = [0; 64];
                    let hash = hmac.clone().chain_update(&value).finalize().into_bytes();
                    hex::encode_to_slice(hash, &mut digits).expect("32 bytes have 64 digits");
                    out.push_bytes(&digits);
                }
            }
        }
        out.finish()
    }
}

/// Every other character becomes `*`. So do all, if that would leave no digit hidden.
fn keep_last(value: &mut [u8], digits: usize) -> &[u8] {
    let hides_some = value.iter().filter(|byte| byte.is_ascii_digit()).count() > digits;
    let (mut left, mut start) = (if hides_some { digits } else { 0 }, value.len());
    for index in (0..value.len()).rev() {
        let byte = value[index];
        let (is_kept, starts_character) = (left > 0 && byte.is_ascii_digit(), byte as i8 >= -0x40);
        left -= usize::from(is_kept);
        value[start - 1] = if is_kept { byte } else { b'*' };
        start -= usize::from(starts_character);
    }
    &value[start..]
}

#[cfg(test)]
mod tests;
