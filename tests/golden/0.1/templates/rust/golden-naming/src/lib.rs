//! Puts a prefix before the name of each Hive table and column.

use sqooner_sdk::naming::{Names, Naming, Rules};
use sqooner_sdk::{Plugin, Result, Settings};

struct Prefixed;

sqooner_sdk::export_naming!(Prefixed);

impl Plugin for Prefixed {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("prefix", "default raw_")];
}

impl Naming for Prefixed {
    fn rename(settings: &Settings, source: Names, _: &Rules) -> Result<Names> {
        let rename = |name: &String| prefixed(settings.get("prefix").unwrap_or("raw_"), name);
        Ok(Names {
            table: rename(&source.table),
            columns: source.columns.iter().map(rename).collect(),
        })
    }
}

fn prefixed(prefix: &str, name: &str) -> String {
    prefix.to_owned() + &name.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

#[test]
fn a_name_comes_out_plain() {
    assert_eq!(prefixed("raw_", "a.b"), "raw_a_b");
}
