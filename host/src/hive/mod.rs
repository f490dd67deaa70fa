//! Hive's tables, as its metastore and its readers see them.

mod avro_schema;
mod bind;
mod catalog;
mod connection;
mod conversion;
mod ddl;
mod hbase_table;
mod layout;
mod login;
mod metastore;
mod partition;
mod storage;
mod table;
mod thrift;
mod types;

use std::path::PathBuf;

use anyhow::Result;
pub use bind::{Binding, Source, match_names, rules};
pub use catalog::{HiveCatalog, check_compatible_table};
pub use layout::Layout;
pub use metastore::{Client, Metastore};
pub use partition::{DefaultPartition, Partition};
use serde::{Deserialize, Serialize};
pub use storage::Storage;
pub use table::{Table, TableName, forget_statistics};

use crate::grant;
use crate::plugin::PluginRef;

/// A table as the user named it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableChoice {
    pub database: Option<String>,
    /// It may start with the database. `None` leaves the name to the naming plugin.
    pub table: Option<String>,
    /// Keys, with a value where it is the same for all rows.
    pub partition: Vec<(String, Option<String>)>,
    pub naming: PluginRef,
    /// Where `conf/hive-site.xml` is.
    pub home: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub choice: TableChoice,
    pub creation: Creation,
    /// Whether the table is only created, without rows.
    pub defines_only: bool,
    pub overwrite: bool,
    pub add_columns: bool,
    pub external_directory: Option<String>,
    /// Columns, and the Hive types that the user wants for them.
    pub types: Vec<(String, String)>,
    /// For a new table.
    pub properties: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Creation {
    Never,
    IfMissing,
    /// The table must not exist.
    Always,
    /// It takes the place of any table of its name.
    Afresh,
}

impl TableChoice {
    /// `unnamed` gives the name if the user did not.
    pub fn name(&self, unnamed: impl FnOnce() -> Result<String>) -> Result<TableName> {
        let name = TableName::parse(
            self.database.as_deref(),
            &self.table.clone().map_or_else(unnamed, Ok)?,
        )?;
        grant::check("the Hive database", &name.database, |grant| &grant.hive_databases)
            .map(|()| name)
    }
}
