//! A transform that does what its option `vice` says to the text column `v`.

use std::hint::black_box;

use sqooner_sdk::host::{self, Level};
use sqooner_sdk::transform::{Col, Columns, Inputs, Transform, Transformed};
use sqooner_sdk::{Column, DataType, Plugin, Result, RowError, Settings};

pub struct Unruly {
    vice: String,
    secret: String,
    column: Col,
}

sqooner_sdk::export_transform!(Unruly);

impl Plugin for Unruly {
    const NAME: &str = "unruly";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("vice", "what to do"), ("secret", "what to tell")];
    const SECRETS: &[&str] = &["secret"];
}

impl Transform for Unruly {
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self> {
        let (vice, secret) =
            (settings.require("vice")?.into(), settings.get("secret").unwrap_or_default().into());
        let unruly = Self { vice, secret, column: columns.change("v")? };
        match unruly.vice.as_str() {
            "twin" => drop(columns.add("ID", DataType::Text)),
            "sql" => columns.rename("v", "v`) VALUES (1); DROP TABLE t; --")?,
            "nothing" => ["id", "v"].into_iter().try_for_each(|name| columns.remove(name))?,
            _ => {}
        }
        Ok(unruly)
    }

    fn batch(&mut self, inputs: &Inputs) -> Result<Transformed> {
        let view = inputs.view(self.column);
        let mut column = Column {
            validity: view.validity.into(),
            offsets: view.offsets.concat(),
            values: view.values.into(),
        };
        let (mut dropped, mut rejected) = (Vec::new(), Vec::new());
        match self.vice.as_str() {
            "loop" => while black_box(true) {},
            "hoard" => std::iter::repeat_with(|| vec![1u8; 1 << 20])
                .for_each(|block| std::mem::forget(black_box(block))),
            "recurse" => drop(recurse(0)),
            "trap" => std::process::abort(),
            "panic" => panic!("on purpose"),
            "flood" => loop {
                host::log(Level::Info, &"x".repeat(1000))
            },
            "tell" => {
                host::log(Level::Warn, &format!("the secret is {}", self.secret));
                rejected.push(RowError::new(&self.secret));
            }
            "short" => column.values.clear(),
            "bytes" => column.values.fill(0xff),
            "stray" => dropped.push(inputs.rows as u32),
            _ => {}
        }
        Ok(Transformed { columns: vec![column], dropped, rejected })
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
