//! Adds new rows, and in existing ones fills only the columns that are NULL.

use sqooner_sdk::export_strategy::{ExportStrategy, Merge, Operation, Plan, Target};
use sqooner_sdk::{Plugin, Result, Settings};

struct FillGaps;

sqooner_sdk::export_strategy!(FillGaps);

impl Plugin for FillGaps {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl ExportStrategy for FillGaps {
    fn open(_: &Settings, target: &Target) -> Result<(Self, Plan)> {
        Ok((Self, target.action(Operation::Upsert, Merge::FillNull).into()))
    }
}

#[test]
fn old_values_stay() {
    let columns =
        ["id", "note"].map(|name| sqooner_sdk::Field::new(name, sqooner_sdk::DataType::Text));
    let target = Target { columns: columns.into(), key: vec![0], extra: Vec::new() };
    let (_, plan) = FillGaps::open(&Settings::default(), &target).unwrap();
    assert_eq!(plan.actions[0].assignments[1].merge, Merge::FillNull);
}
