//! What a commit does to a table catalog, such as Hive's metastore, and how that is rolled back.

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The catalog operations of a commit. Definitions are opaque to the protocol.
pub trait Catalog: Sync {
    /// Fails unless this is the catalog that `registration` was made for, and the job may change it.
    fn check_registration(&self, registration: &Registration) -> Result<()>;

    fn get_table(&self, table: &str) -> Result<Option<TableState>>;

    /// Fails if the table exists. `commit_id` is stored with the table.
    fn create_table(&self, definition: &str, commit_id: Option<&str>) -> Result<()>;

    /// Fails unless the table, whether the commit `commit_id` or another job created it, reads its
    /// files as `definition` does.
    fn check_table(&self, definition: &str, commit_id: &str) -> Result<()>;

    /// Drops the table and its partitions, and leaves their files.
    fn drop_table(&self, table: &str) -> Result<()>;

    /// Adds the partitions `names` at their default locations.
    fn add_partitions(&self, definition: &str, names: &[String]) -> Result<()>;

    /// Drops those of the partitions `names` that exist, and leaves their files.
    fn drop_partitions(&self, table: &str, names: &[String]) -> Result<()>;

    /// Adds the missing partitions of `backup`, if the existing table has its definition.
    fn restore_partitions(&self, backup: &TableBackup) -> Result<()>;
}

pub struct TableState {
    /// The id of the commit that created the table, if one did.
    pub commit_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TableBackup {
    pub definition: String,
    pub partitions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TableAction {
    Keep,
    /// The job's lock covers the whole table.
    Create,
    /// The job's lock covers one partition. Jobs for other partitions may create or fill the table
    /// at the same time, so a rollback leaves it.
    CreateShared,
    /// Drops the existing table, and creates the new one.
    Replace(TableBackup),
}

/// The catalog changes that follow a commit's renames.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    /// Tells this catalog from another that has a table of the same name.
    pub catalog_id: String,
    pub table: String,
    pub definition: String,
    pub action: TableAction,
    /// The names of the new partitions, which are their paths below the table's directory.
    pub partitions: Vec<String>,
}

impl Registration {
    pub(super) fn apply(&self, catalog: &dyn Catalog, commit_id: &str) -> Result<()> {
        if let TableAction::Replace(_) = self.action {
            catalog.drop_table(&self.table)?;
        }
        if !matches!(self.action, TableAction::Keep) {
            self.create_table(catalog, commit_id)?;
        }
        if self.partitions.is_empty() {
            return Ok(());
        }
        catalog.add_partitions(&self.definition, &self.partitions)
    }

    fn create_table(&self, catalog: &dyn Catalog, commit_id: &str) -> Result<()> {
        let is_shared = matches!(self.action, TableAction::CreateShared);
        if let Err(error) = catalog.create_table(&self.definition, Some(commit_id))
            && !(is_shared && catalog.get_table(&self.table)?.is_some())
        {
            return Err(error);
        }
        let checked = catalog.check_table(&self.definition, commit_id);
        // No other job can use such a table either.
        if checked.is_err()
            && is_shared
            && is_created_by(catalog.get_table(&self.table)?.as_ref(), commit_id)
        {
            catalog.drop_table(&self.table)?;
        }
        checked
    }

    /// Runs after the files are rolled back. A new table or partition stays if another program has
    /// put data in it, which `has_foreign_data` tells for a path relative to the table's directory.
    pub(super) fn roll_back(
        &self,
        catalog: &dyn Catalog,
        commit_id: &str,
        has_foreign_data: impl Fn(&str) -> Result<bool>,
    ) -> Result<()> {
        let state = catalog.get_table(&self.table)?;
        let is_created = is_created_by(state.as_ref(), commit_id);
        match &self.action {
            TableAction::Replace(backup) => {
                if is_created {
                    catalog.drop_table(&self.table)?;
                }
                if is_created || state.is_none() {
                    catalog.create_table(&backup.definition, None)?;
                }
                catalog.restore_partitions(backup)
            }
            TableAction::Create if !is_created => Ok(()),
            TableAction::Create if !has_foreign_data("")? => catalog.drop_table(&self.table),
            _ if state.is_none() => Ok(()),
            _ => {
                let mut empty_partitions = Vec::new();
                for name in &self.partitions {
                    if !has_foreign_data(name)? {
                        empty_partitions.push(name.clone());
                    }
                }
                catalog.drop_partitions(&self.table, &empty_partitions)
            }
        }
    }
}

fn is_created_by(state: Option<&TableState>, commit_id: &str) -> bool {
    state.is_some_and(|state| state.commit_id.as_deref() == Some(commit_id))
}
