//! Adds each row. One whose key exists is an error.

use sqooner_sdk::export_strategy::{ExportStrategy, Merge, Operation, Plan, Target};
use sqooner_sdk::{Plugin, Result, Settings};

pub struct Insert;

sqooner_sdk::export_strategy!(Insert);

impl Plugin for Insert {
    const NAME: &str = "insert";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl ExportStrategy for Insert {
    fn open(_: &Settings, target: &Target) -> Result<(Self, Plan)> {
        Ok((Self, target.action(Operation::Insert, Merge::Replace).into()))
    }
}
