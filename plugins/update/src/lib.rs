//! Changes the rows that have each key, and adds none.

use sqooner_sdk::export_strategy::{ExportStrategy, Merge, Operation, Plan, Target};
use sqooner_sdk::{Plugin, Result, Settings};

pub struct Update;

sqooner_sdk::export_strategy!(Update);

impl Plugin for Update {
    const NAME: &str = "update";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl ExportStrategy for Update {
    fn open(_: &Settings, target: &Target) -> Result<(Self, Plan)> {
        Ok((Self, target.action(Operation::Update, Merge::Replace).into()))
    }
}
