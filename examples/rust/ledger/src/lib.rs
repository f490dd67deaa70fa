//! An export strategy that adds to a counter, keeps an old value where the new is NULL, and
//! deletes the rows that a column of the files flags.
//!
//! `--columns id,hits,note,gone --strategy ledger.wasm:add=hits,delete-if=gone`

use sqooner_sdk::export_strategy::{ExportStrategy, Merge, Operation, Plan, Target};
use sqooner_sdk::{Batch, DataType, Plugin, Result, Settings, Value};

pub struct Ledger {
    flag_type: DataType,
}

sqooner_sdk::export_strategy!(Ledger);

impl Plugin for Ledger {
    const NAME: &str = "ledger";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("add", "the column to add to"),
        ("delete-if", "the column that is `yes` or 1 to delete the row"),
    ];
}

impl ExportStrategy for Ledger {
    fn open(settings: &Settings, target: &Target) -> Result<(Self, Plan)> {
        let (counter, flag) =
            (target.column(settings, "add")?, target.column(settings, "delete-if")?);
        let mut upsert = target.action(Operation::Upsert, Merge::ReplaceUnlessNull);
        for assignment in
            upsert.assignments.iter_mut().filter(|assignment| assignment.column == counter)
        {
            assignment.merge = Merge::Add;
        }
        let plan = Plan {
            actions: vec![upsert, target.action(Operation::Delete, Merge::Replace)],
            inputs: vec![flag],
        };
        Ok((Self { flag_type: target.columns[flag as usize].data_type }, plan))
    }

    fn choose(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        let flags = batch.columns[0].view(self.flag_type);
        let set = [Value::Text("yes".into()), Value::Int(1)];
        Ok((0..batch.rows as usize).map(|row| set.contains(&flags.value(row)).into()).collect())
    }
}
