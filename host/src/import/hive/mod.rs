//! Imports into a Hive table.

mod commit;
mod load;
mod plan;

use std::fmt;

pub use plan::{HivePlanner, Mapping};

use super::part::Files;
use crate::fs::Location;
use crate::hive::{Creation, Layout, Metastore, Table};
use crate::plugin::{Plugin, TextForms};
use crate::publish::Mode;
use crate::runtime::Cancel;

pub struct HiveSink {
    /// As it is to be.
    pub table: Table,
    pub layout: Layout,
    pub files: Files,
    pub mode: Mode,
    text_forms: Plugin,
    /// `None` in a dry run.
    place: Option<Place>,
}

/// What the metastore said.
struct Place {
    metastore: Metastore,
    creation: Creation,
    /// The table of that name, when the plan was made.
    found: Option<Table>,
    /// The table's, or that of the one partition that all rows go to.
    directory: Location,
}

impl fmt::Display for HiveSink {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Hive table {}", self.table.name)?;
        self.place.iter().try_for_each(|place| write!(out, " at {}", place.directory))
    }
}

impl HiveSink {
    /// Where the rows go. `None` in a dry run.
    pub fn directory(&self) -> Option<&Location> {
        self.place.as_ref().map(|place| &place.directory)
    }

    pub fn fills_one_directory(&self) -> bool {
        let is_afresh = self.place.as_ref().is_some_and(|place| place.creation == Creation::Afresh);
        let is_in_a_new_table = is_afresh && self.layout.fixed_partition().is_some();
        !self.layout.has_dynamic_partitions() && !is_in_a_new_table
    }

    pub(super) fn text_forms<'a>(&'a self, cancel: &'a Cancel) -> TextForms<'a> {
        TextForms::new(&self.text_forms, cancel)
    }

    fn place(&self) -> &Place {
        self.place.as_ref().expect("a dry run is not carried out")
    }

    /// The table that the rows are added to, unless they go into a new one.
    fn followed(&self) -> Option<&Table> {
        self.place().found.as_ref().filter(|_| self.place().creation != Creation::Afresh)
    }
}
