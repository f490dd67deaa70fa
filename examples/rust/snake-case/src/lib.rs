//! A naming plugin that turns `orderID` into `order_id`, where Hive would make it `orderid`.
//!
//! `--naming snake-case.wasm`

use sqooner_sdk::naming::{Names, Naming, Rules};
use sqooner_sdk::{Plugin, Result, Settings};

pub struct SnakeCase;

sqooner_sdk::export_naming!(SnakeCase);

impl Plugin for SnakeCase {
    const NAME: &str = "snake-case";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl Naming for SnakeCase {
    fn rename(_: &Settings, source: Names, rules: &Rules) -> Result<Names> {
        let mut columns = Vec::new();
        for mut name in source.columns.iter().map(|name| snake_case(name)) {
            while columns.contains(&name) || rules.taken.contains(&name) {
                name.push('_');
            }
            columns.push(name);
        }
        Ok(Names { table: snake_case(&source.table), columns })
    }
}

fn snake_case(name: &str) -> String {
    let (mut out, mut previous) = (String::new(), '_');
    for character in name.chars() {
        if character.is_ascii_uppercase()
            && (previous.is_ascii_lowercase() || previous.is_ascii_digit())
        {
            out.push('_');
        }
        out.push(if character.is_ascii_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            '_'
        });
        previous = character;
    }
    out
}
