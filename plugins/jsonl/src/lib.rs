//! The built-in format for JSON Lines: one object a line, with the columns' names as its keys.

mod decode;
mod encode;

use sqooner_sdk::format::{Decoded, Format, Layout};
use sqooner_sdk::{Batch, Field, Plugin, Result, Settings};

pub struct Jsonl {
    fields: Vec<Field>,
    ignores_unknown: bool,
}

sqooner_sdk::export_format!(Jsonl);

impl Plugin for Jsonl {
    const NAME: &str = "jsonl";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("ignore-unknown", "true skips keys that name no column")];
}

impl Format for Jsonl {
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Layout)> {
        let layout = Layout {
            extension: "jsonl".into(),
            header: Vec::new(),
            footer: Vec::new(),
            dialect: Vec::new(),
        };
        Ok((
            Self {
                fields: fields.to_vec(),
                ignores_unknown: settings.flag("ignore-unknown", false)?,
            },
            layout,
        ))
    }

    fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        Ok(encode::encode(&self.fields, batch))
    }

    /// JSON writes every line break within a value as an escape.
    fn find_record(&mut self, bytes: &[u8]) -> Option<usize> {
        memchr::memchr(b'\n', bytes).map(|at| at + 1)
    }

    fn decode(&mut self, bytes: &[u8], last: bool) -> Result<Decoded> {
        Ok(self.decode_lines(bytes, last))
    }
}
