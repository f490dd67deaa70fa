//! Hides the part of an address before its `@`.

use sqooner_sdk::transform::{Col, Columns, Row, RowResult, Transform};
use sqooner_sdk::{Plugin, Result, Settings};

struct HideAddress(Col);

sqooner_sdk::export_transform!(HideAddress);

impl Plugin for HideAddress {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("column", "the column to mask; default email")];
}

impl Transform for HideAddress {
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self> {
        Ok(Self(columns.change(settings.get("column").unwrap_or("email"))?))
    }

    fn row(&mut self, row: &mut Row) -> RowResult {
        if let Some(text) = row.text(self.0) {
            row.set(self.0, ["***", &text[text.rfind('@').unwrap_or(text.len())..]].concat());
        }
        Ok(())
    }
}

#[test]
fn only_the_domain_shows() {
    let fields = [("email", sqooner_sdk::DataType::Text)];
    let (_, rows) =
        sqooner_sdk::transform::run::<HideAddress>(&[], &fields, &[vec!["a@example.com".into()]])
            .unwrap();
    assert_eq!(rows, [["***@example.com".into()]]);
}
