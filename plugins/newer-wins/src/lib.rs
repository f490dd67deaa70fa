//! Adds each row, or changes the one that has its key if the new row's version is higher.

use sqooner_sdk::export_strategy::{
    Action, Comparison, Condition, ExportStrategy, Merge, Operation, Plan, Target,
};
use sqooner_sdk::{Plugin, Result, Settings};

pub struct NewerWins;

sqooner_sdk::export_strategy!(NewerWins);

impl Plugin for NewerWins {
    const NAME: &str = "newer-wins";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("version", "the column that rises with each change")];
}

impl ExportStrategy for NewerWins {
    fn open(settings: &Settings, target: &Target) -> Result<(Self, Plan)> {
        let newer = Condition {
            column: target.column(settings, "version")?,
            comparison: Comparison::Greater,
        };
        let upsert = target.action(Operation::Upsert, Merge::Replace);
        Ok((Self, Action { condition: Some(newer), ..upsert }.into()))
    }
}
