//! Plugins that decide how rows reach a table.

use crate::bindings::manifest::{Description, Kind};
use crate::bindings::strategy_world::exports::sqooner::plugin::export_strategy::Guest;
pub use crate::bindings::strategy_world::exports::sqooner::plugin::export_strategy::{
    Action, Assignment, Comparison, Condition, Merge, Operation, Plan, Target,
};
use crate::plugin::{Exported, describe, open_instance, with_instance};
use crate::{Batch, Error, Plugin, Result, Setting, Settings};

pub trait ExportStrategy: Plugin {
    fn open(settings: &Settings, target: &Target) -> Result<(Self, Plan)>;

    /// The index of each row's action, from the plan's `inputs`. Only needed with several actions.
    fn choose(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        Ok(vec![0; batch.rows as usize])
    }
}

impl Target {
    /// The index of the column that the option `key` names.
    pub fn column(&self, settings: &Settings, key: &str) -> Result<u32> {
        let name = settings.get(key).ok_or_else(|| Error::option(key, "it must name a column"))?;
        let index =
            self.columns.iter().position(|field| field.name.to_lowercase() == name.to_lowercase());
        let missing = || Error::option(key, format!("`{name}` is not among the exported columns"));
        index.map(|index| index as u32).ok_or_else(missing)
    }

    /// An action that merges every column outside the key in the same way. An upsert also replaces
    /// the key, as the row may have been found by another unique key.
    pub fn action(&self, operation: Operation, merge: Merge) -> Action {
        let in_table = (0..self.columns.len() as u32).filter(|column| !self.extra.contains(column));
        let assignments =
            in_table.filter_map(|column| match (operation, self.key.contains(&column)) {
                (Operation::Update | Operation::Upsert, false) => {
                    Some(Assignment { column, merge })
                }
                (Operation::Upsert, true) => Some(Assignment { column, merge: Merge::Replace }),
                _ => None,
            });
        let assignments = assignments.collect();
        Action { operation, assignments, condition: None }
    }
}

impl From<Action> for Plan {
    /// The same action for every row.
    fn from(action: Action) -> Self {
        Self { actions: vec![action], inputs: Vec::new() }
    }
}

/// Exports a type that implements [`ExportStrategy`].
#[macro_export]
macro_rules! export_strategy {
    ($strategy:ty) => {
        $crate::export_component!(strategy_world::export_strategy_world, $strategy);
    };
}

impl<P: ExportStrategy> crate::bindings::strategy_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::ExportStrategy)
    }
}

impl<P: ExportStrategy> Guest for Exported<P> {
    fn open(settings: Vec<Setting>, target: Target) -> Result<Plan> {
        open_instance(|| P::open(&Settings(settings), &target))
    }

    fn choose(batch: Batch) -> Result<Vec<u8>> {
        with_instance(|strategy: &mut P| strategy.choose(&batch))
    }
}
