//! Plugins that decide what a table and its columns are called in Hive.

use crate::bindings::manifest::{Description, Kind};
use crate::bindings::naming_world::exports::sqooner::plugin::naming::Guest;
pub use crate::bindings::naming_world::exports::sqooner::plugin::naming::{Names, Rules};
use crate::plugin::{Exported, describe, log_panics};
use crate::{Plugin, Result, Setting, Settings};

pub trait Naming: Plugin {
    /// Answers with a distinct name for each column, in order.
    fn rename(settings: &Settings, source: Names, rules: &Rules) -> Result<Names>;
}

/// Exports a type that implements [`Naming`].
#[macro_export]
macro_rules! export_naming {
    ($naming:ty) => {
        $crate::export_component!(naming_world::export_naming_world, $naming);
    };
}

impl<P: Naming> crate::bindings::naming_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::Naming)
    }
}

impl<P: Naming> Guest for Exported<P> {
    fn rename(settings: Vec<Setting>, source: Names, rules: Rules) -> Result<Names> {
        log_panics();
        P::rename(&Settings(settings), source, &rules)
    }
}
