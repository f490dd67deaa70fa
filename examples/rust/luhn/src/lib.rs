//! A transform that checks card numbers by their Luhn digit, and strips their spaces and hyphens.
//!
//! `--transform luhn.wasm:column=card,bad=drop`

use sqooner_sdk::transform::{Col, Columns, Row, RowResult, Transform};
use sqooner_sdk::{DataType, Error, Plugin, Result, Settings};

pub struct Luhn {
    card: Col,
    drops: bool,
}

sqooner_sdk::export_transform!(Luhn);

impl Plugin for Luhn {
    const NAME: &str = "luhn";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] =
        &[("column", "the card numbers"), ("bad", "reject (default) or drop the rows that fail")];
}

impl Transform for Luhn {
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self> {
        let drops = match settings.get("bad") {
            None | Some("reject") => false,
            Some("drop") => true,
            Some(_) => return Err(Error::option("bad", "it is reject or drop")),
        };
        Ok(Self { card: columns.change_to(settings.require("column")?, DataType::Text)?, drops })
    }

    fn row(&mut self, row: &mut Row) -> RowResult {
        let Some(text) = row.text(self.card) else { return Ok(()) };
        match text.replace([' ', '-'], "") {
            number if is_valid(&number) => row.set(self.card, number),
            _ if self.drops => row.discard(),
            _ => {
                return Err(self
                    .card
                    .error("it is no card number")
                    .hint("leave such rows out with bad=drop"));
            }
        }
        Ok(())
    }
}

fn is_valid(number: &str) -> bool {
    let terms = number.chars().rev().zip([1, 2].into_iter().cycle()).map(|(digit, factor)| {
        digit.to_digit(10).map(|digit| digit * factor / 10 + digit * factor % 10)
    });
    number.len() >= 8 && terms.sum::<Option<u32>>().is_some_and(|sum| sum % 10 == 0)
}
