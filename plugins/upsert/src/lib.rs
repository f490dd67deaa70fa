//! Adds each row, or changes the one that has its key.

use sqooner_sdk::export_strategy::{ExportStrategy, Merge, Operation, Plan, Target};
use sqooner_sdk::{Plugin, Result, Settings};

pub struct Upsert;

sqooner_sdk::export_strategy!(Upsert);

impl Plugin for Upsert {
    const NAME: &str = "upsert";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl ExportStrategy for Upsert {
    fn open(_: &Settings, target: &Target) -> Result<(Self, Plan)> {
        Ok((Self, target.action(Operation::Upsert, Merge::Replace).into()))
    }
}
