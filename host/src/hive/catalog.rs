//! The metastore as the commit protocol's catalog. Definitions are Thrift structs in Base64.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use log::info;

use super::thrift::Struct;
use super::{Client, Metastore, Partition, Table, TableName};
use crate::fs::{FileSystems, Location};
use crate::grant;
use crate::problem::problem;
use crate::publish::{Access, Catalog, Registration, TableAction, TableBackup, TableState};
use crate::runtime::Cancel;

/// The table property that holds the id of the commit that created the table.
const COMMIT_PROPERTY: &str = "sqooner.commit";
/// The field of `Table` that Hive 4 assigns, and rejects in `create_table`.
const TABLE_ID_FIELD: i16 = 25;

pub struct HiveCatalog<'a> {
    metastore: &'a Metastore,
    file_systems: &'a FileSystems,
    client: Mutex<Option<Client>>,
}

impl<'a> HiveCatalog<'a> {
    /// Connects at the first call.
    pub fn new(metastore: &'a Metastore, file_systems: &'a FileSystems) -> Self {
        Self { metastore, file_systems, client: Mutex::default() }
    }

    /// Runs `calls`, which a signal does not interrupt, since they can be part of a commit.
    pub fn with_client<T>(&self, calls: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut cached = self.client.lock().unwrap();
        let mut client =
            cached.take().map_or_else(|| self.metastore.connect(&Cancel::new()), Ok)?;
        calls(&mut client).inspect(|_| *cached = Some(client))
    }

    /// Returns `access`, able to roll back commits to this metastore up to `max_depth` levels down.
    pub fn extend_access(&'a self, access: Access<'a>, max_depth: usize) -> Access<'a> {
        Access { catalog: Some(self), max_depth, ..access }
    }

    /// Returns the table as its last finished commit left it.
    pub fn get_committed_table(
        &self,
        client: &mut Client,
        name: &TableName,
    ) -> Result<Option<Table>> {
        let table = client.table(name)?;
        // A commit that replaces a table also locks the default directory, to be found while it is dropped.
        let location = match &table {
            Some(table) => table.storage.location.clone(),
            None => client.get_default_location(name)?,
        };
        // A job that needs a path on an unsupported file system fails later, with its own message.
        let directories = Vec::from_iter(self.file_systems.resolve(&location).ok());
        match self.extend_access(Access::READER, 0).resolve_pending(&directories)? {
            true => client.table(name),
            false => Ok(table),
        }
    }

    /// Returns the directories that must be locked to replace `table`, wherever its successor is.
    pub fn list_replaced_directories(&self, table: &Table) -> Result<Vec<Location>> {
        let default_location =
            self.with_client(|client| client.get_default_location(&table.name))?;
        let locations = [&table.storage.location, &default_location];
        Ok(locations
            .iter()
            .filter_map(|location| self.file_systems.resolve(location).ok())
            .collect())
    }

    pub fn plan_registration(
        &self,
        table: &Table,
        action: TableAction,
        partitions: Vec<String>,
    ) -> Result<Registration> {
        Ok(Registration {
            catalog_id: self
                .with_client(|client| client.database_location(&table.name.database))?,
            table: table.name.to_string(),
            definition: encode(table.to_thrift())?,
            action,
            partitions,
        })
    }

    pub fn back_up_table(&self, table: &Table) -> Result<TableBackup> {
        let partitions = match table.partition_keys.is_empty() {
            true => Vec::new(),
            false => self.with_client(|client| {
                let names = client.partition_names(&table.name)?;
                client.partitions(&table.name, &names)
            })?,
        };
        let partitions =
            partitions.iter().map(|partition| encode(partition.to_thrift(&table.name)));
        Ok(TableBackup {
            definition: encode(table.to_thrift())?,
            partitions: partitions.collect::<Result<_>>()?,
        })
    }

    fn find_table(&self, name: &TableName) -> Result<Option<Table>> {
        self.with_client(|client| client.table(name))
    }
}

impl Catalog for HiveCatalog<'_> {
    /// A tenant can write a commit record, so the record gets no more authority than the tenant's grant.
    fn check_registration(&self, registration: &Registration) -> Result<()> {
        let name = TableName::parse(None, &registration.table)?;
        grant::check("the Hive database", &name.database, |grant| &grant.hive_databases)?;
        if let TableAction::Replace(backup) = &registration.action {
            let table = decode_table(&backup.definition)?;
            ensure!(table.name == name, "the record's backup is of {}, not of {name}", table.name);
            if grant::current().is_some() {
                let partitions = decode_partitions(backup)?;
                for storage in
                    partitions.iter().map(|partition| &partition.storage).chain([&table.storage])
                {
                    self.file_systems.resolve(&storage.location)?;
                }
            }
        }
        let location = self.with_client(|client| client.database_location(&name.database))?;
        if location != registration.catalog_id {
            return Err(problem(
                format!(
                    "the commit is for a Hive database at {}, but `{}` is at {location}",
                    registration.catalog_id, name.database
                ),
                "first run the killed job again, with its own hive.metastore.uris",
            ));
        }
        Ok(())
    }

    fn get_table(&self, table: &str) -> Result<Option<TableState>> {
        let table = self.find_table(&TableName::parse(None, table)?)?;
        Ok(table
            .map(|mut table| TableState { commit_id: table.properties.remove(COMMIT_PROPERTY) }))
    }

    fn create_table(&self, definition: &str, commit_id: Option<&str>) -> Result<()> {
        let mut table = decode_table(definition)?;
        table.properties.extend(commit_id.map(|id| (COMMIT_PROPERTY.to_owned(), id.to_owned())));
        self.with_client(|client| client.create_table(&table))?;
        info!(
            "{} the Hive table {}",
            if commit_id.is_some() { "Created" } else { "Restored" },
            table.name
        );
        Ok(())
    }

    fn check_table(&self, definition: &str, commit_id: &str) -> Result<()> {
        let expected = decode_table(definition)?;
        let actual = self.find_table(&expected.name)?;
        let actual =
            actual.with_context(|| format!("the new table {} was dropped", expected.name))?;
        if actual.properties.get(COMMIT_PROPERTY).is_some_and(|id| id == commit_id) {
            return check_created_table(&actual, &expected);
        }
        check_compatible_table(&actual, &expected)
    }

    fn drop_table(&self, table: &str) -> Result<()> {
        self.with_client(|client| client.forget_table(&TableName::parse(None, table)?))
    }

    fn add_partitions(&self, definition: &str, names: &[String]) -> Result<()> {
        let table = decode_table(definition)?;
        let partitions: Vec<_> = names.iter().map(|name| Partition::new(&table, name)).collect();
        self.with_client(|client| client.add_partitions(&table, &partitions))
    }

    fn drop_partitions(&self, table: &str, names: &[String]) -> Result<()> {
        let table = TableName::parse(None, table)?;
        self.with_client(|client| {
            names.iter().try_for_each(|name| client.drop_partition(&table, name))
        })
    }

    fn restore_partitions(&self, backup: &TableBackup) -> Result<()> {
        let table = decode_table(&backup.definition)?;
        if backup.partitions.is_empty()
            || !self.find_table(&table.name)?.is_some_and(|current| current.reads_like(&table))
        {
            return Ok(());
        }
        self.with_client(|client| {
            let existing: HashSet<_> = client.partition_names(&table.name)?.into_iter().collect();
            let mut missing = decode_partitions(backup)?;
            missing.retain(|partition| !existing.contains(&partition.name(&table.partition_keys)));
            if missing.is_empty() { Ok(()) } else { client.add_partitions(&table, &missing) }
        })
    }
}

/// Fails unless `actual`, which another job has created, reads files that were written for `expected`.
pub fn check_compatible_table(actual: &Table, expected: &Table) -> Result<()> {
    let get_keys = |table: &Table| {
        let keys = table.partition_keys.iter();
        keys.map(|key| (key.name.clone(), key.hive_type.clone())).collect::<Vec<_>>()
    };
    if check_created_table(actual, expected).is_ok()
        && actual.storage.reads_like(&expected.storage)
        && get_keys(actual) == get_keys(expected)
    {
        return Ok(());
    }
    Err(problem(
        format!("the Hive table {} changed during the import", expected.name),
        "run the job again",
    ))
}

/// A metastore may create another table than it was asked for.
fn check_created_table(actual: &Table, expected: &Table) -> Result<()> {
    actual.check_is_plain().context("the metastore changed the new table")?;
    let get_path = |table: &Table| {
        let path = table.storage.location.splitn(4, '/').last();
        path.map(|path| path.trim_end_matches('/').to_owned())
    };
    ensure!(
        !actual.storage.location.contains("://") || get_path(actual) == get_path(expected),
        "the metastore put the new table at {}; name that with --external-table-dir",
        actual.storage.location
    );
    let get_names = |table: &Table| {
        table.storage.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>()
    };
    ensure!(
        get_names(actual) == get_names(expected),
        "the metastore cannot store the columns' names; rename them with --naming"
    );
    Ok(())
}

fn encode(fields: Struct) -> Result<String> {
    Ok(BASE64_STANDARD.encode(fields.to_bytes()?))
}

fn decode(definition: &str) -> Result<Struct> {
    Struct::from_bytes(&BASE64_STANDARD.decode(definition)?)
}

fn decode_table(definition: &str) -> Result<Table> {
    let mut fields = decode(definition)?;
    fields.0.remove(&TABLE_ID_FIELD);
    Ok(Table::from_thrift(fields))
}

fn decode_partitions(backup: &TableBackup) -> Result<Vec<Partition>> {
    backup
        .partitions
        .iter()
        .map(|definition| decode(definition).map(Partition::from_thrift))
        .collect()
}
