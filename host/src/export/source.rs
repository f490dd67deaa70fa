//! Finds an export's files and the names of their columns, at a path or through Hive's metastore.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use log::warn;

use super::rejects::read_column_list;
use crate::files::{Container, Dataset, Described, TextOptions, data_files};
use crate::fs::{FileSystems, Location};
use crate::hive::{self, HiveCatalog, Metastore, Storage, Table, TableChoice};
use crate::job::{ExportJob, ExportSource};
use crate::mysql::column_position;
use crate::plugin::wit::{Field, Names};
use crate::plugin::{Kind, Plugin, naming};
use crate::problem::problem;
use crate::publish::{Access, InputSnapshot};
use crate::runtime::Cancel;

pub struct Opened {
    pub source: String,
    pub dataset: Dataset,
    /// The columns to export, unless neither the job nor the files name them.
    pub names: Option<Vec<String>>,
}

/// `all` are the columns of the MySQL table.
pub fn open(
    job: &ExportJob,
    all: &[Field],
    file_systems: &FileSystems,
    cancel: &Cancel,
) -> Result<Opened> {
    let path = match &job.source {
        ExportSource::Path(path) => file_systems.resolve(path)?,
        ExportSource::Hive(choice) => {
            let name = choice.name(|| unreachable!("an export names its table"))?;
            let open = || {
                let metastore =
                    Metastore::configured(&file_systems.config, choice.home.as_deref())?;
                let catalog = HiveCatalog::new(&metastore, file_systems);
                let table = catalog.get_committed_table(&mut metastore.connect(cancel)?, &name)?;
                let table = table.context("it does not exist")?;
                table.check_is_plain()?;
                HiveSource { job, choice, metastore, table, file_systems, cancel }.open(all)
            };
            return open().with_context(|| format!("cannot read the Hive table {name}"));
        }
    };
    let mut dataset = Dataset::open(&path, &job.text, job.plugin_limits, all, cancel)?;
    dataset.apply_default_partition(&file_systems.config)?;
    let names = match &job.columns[..] {
        [] => match dataset.names(all)? {
            None => read_column_list(&dataset)?,
            names => names,
        },
        listed => Some(listed.to_vec()),
    };
    Ok(Opened { source: path.to_string(), dataset, names })
}

/// Returns true if a property makes Hive bind the columns of Parquet or ORC by position.
fn binds_by_position(table: &Table, storage: &Storage, container: Container) -> bool {
    let key = match container {
        Container::Parquet => "parquet.column.index.access",
        Container::Orc => "orc.force.positional.evolution",
        Container::Text | Container::Avro => return false,
    };
    let value = table.properties.get(key).or(storage.parameters.get(key));
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

struct HiveSource<'a> {
    job: &'a ExportJob,
    choice: &'a TableChoice,
    metastore: Metastore,
    table: Table,
    file_systems: &'a FileSystems,
    cancel: &'a Cancel,
}

/// The directory of a table or of one partition.
struct Directory {
    storage: Storage,
    /// The values of the partition keys.
    values: Vec<Option<String>>,
    files: Vec<Location>,
}

impl HiveSource<'_> {
    fn open(&self, all: &[Field]) -> Result<Opened> {
        let Self { job, table, file_systems, cancel, .. } = self;
        let columns = table
            .storage
            .schema_columns(&table.properties, file_systems)?
            .unwrap_or(table.storage.columns.clone());
        let in_hive: Vec<_> =
            columns.iter().chain(&table.partition_keys).map(|column| column.name.clone()).collect();
        let in_mysql = self.names_in_mysql(&in_hive, all)?;
        let (column_names, key_names) = in_mysql.split_at(columns.len());
        let avro_schema =
            table.storage.get_avro_reader_schema(&table.properties, file_systems)?.map(Arc::new);

        let (directories, snapshot) = self.list_committed_files(key_names)?;
        // Files in one dialect are opened together.
        let mut groups = Vec::<(_, Vec<_>, Vec<_>)>::new();
        for Directory { storage, values, files: directory_files } in directories {
            let stored = storage.stored(&table.properties)?;
            let dialect = (stored.container == Container::Text).then_some(stored.dialect);
            let described = Arc::new(Described {
                container: stored.container,
                binds_by_position: binds_by_position(table, &storage, stored.container),
                columns: in_hive.iter().cloned().zip(column_names.iter().cloned()).collect(),
                avro_schema: avro_schema.clone(),
                constants: key_names.iter().cloned().zip(values).collect(),
            });
            if groups.last().is_none_or(|(last, ..)| *last != dialect) {
                groups.push((dialect, Vec::new(), Vec::new()));
            }
            let (_, files, descriptions) = groups.last_mut().expect("one was added");
            files.extend(directory_files);
            descriptions.resize(files.len(), described);
        }
        let mut dataset = Dataset { files: Vec::new(), snapshot };
        for (mut dialect, files, descriptions) in groups {
            // The user's flags come first, and so win.
            if let Some(dialect) = &mut dialect {
                dialect.settings.splice(0..0, job.text.settings.clone());
            }
            let text = TextOptions { format: dialect, settings: Vec::new(), is_complete: true };
            let mut more = Dataset::of_files(&files, &text, job.plugin_limits, all, cancel)?;
            more.describe(descriptions)?;
            dataset.files.append(&mut more.files);
        }
        Ok(Opened {
            source: format!("Hive table {}", table.name),
            dataset,
            names: Some(self.exported(in_mysql, all)?),
        })
    }

    /// Lists the files of the chosen directories, once no commit to the table is pending.
    fn list_committed_files(
        &self,
        key_names: &[String],
    ) -> Result<(Vec<Directory>, InputSnapshot)> {
        let Self { table, file_systems, .. } = self;
        let catalog = HiveCatalog::new(&self.metastore, file_systems);
        let access = catalog.extend_access(Access::READER, table.partition_keys.len());
        let mut scope = Vec::from_iter(file_systems.resolve(&table.storage.location).ok());
        for (storage, _) in self.directories(key_names)? {
            let directory = file_systems.resolve(&storage.location)?;
            if !scope.first().is_some_and(|root| directory.is_within(root)) {
                scope.push(directory);
            }
        }
        let list = || {
            let directories = self.directories(key_names)?.into_iter().map(|(storage, values)| {
                let files = data_files(&file_systems.resolve(&storage.location)?)?;
                Ok(Directory { storage, values, files })
            });
            directories.collect::<Result<Vec<_>>>()
        };
        InputSnapshot::take(&scope, access, list, |directories| {
            directories.iter().flat_map(|directory| directory.files.clone()).collect()
        })
    }

    fn names_in_mysql(&self, in_hive: &[String], all: &[Field]) -> Result<Vec<String>> {
        let plugin = Plugin::load(&self.choice.naming, Kind::Naming, self.job.plugin_limits)?;
        let source = Names {
            table: self.table.name.table.clone(),
            columns: all.iter().map(|field| field.name.clone()).collect(),
        };
        let rules = hive::rules(self.table.storage.container().unwrap_or(Container::Text));
        let renamed = naming::rename(&plugin, &source, &rules, self.cancel)?.columns;
        let found = hive::match_names(&self.table, in_hive, all, &renamed);
        Ok(in_hive
            .iter()
            .zip(found)
            .map(|(name, index)| index.map_or(name, |index| &all[index].name).clone())
            .collect())
    }

    fn exported(&self, mut available: Vec<String>, all: &[Field]) -> Result<Vec<String>> {
        if !self.job.columns.is_empty() {
            let find = |name: &String| {
                Ok(available[column_position(available.iter().map(String::as_str), name)?].clone())
            };
            return self.job.columns.iter().map(find).collect();
        }
        available.retain(|name| {
            // A transform may need it.
            let is_known =
                !self.job.transforms.is_empty() || all.iter().any(|field| field.name == *name);
            if !is_known {
                warn!("Hive's column `{name}` is not in the MySQL table, and is left out");
            }
            is_known
        });
        ensure!(!available.is_empty(), "it shares no column with the MySQL table");
        Ok(available)
    }

    /// The table's own, or those of the chosen partitions with their values.
    fn directories(&self, key_names: &[String]) -> Result<Vec<(Storage, Vec<Option<String>>)>> {
        let keys = &self.table.partition_keys;
        let wanted = self.choice.partition.iter().map(|(key, value)| {
            let is_named = |name: &String| name.eq_ignore_ascii_case(key);
            let index = keys
                .iter()
                .zip(key_names)
                .position(|(key, name)| is_named(&key.name) || is_named(name));
            Ok((index.with_context(|| format!("it is not partitioned by `{key}`"))?, value))
        });
        let wanted = wanted.collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            return Ok(vec![(self.table.storage.clone(), Vec::new())]);
        }
        let mut client = self.metastore.connect(self.cancel)?;
        let mut names = client.partition_names(&self.table.name)?;
        names.retain(|name| {
            wanted.iter().all(|&(index, value)| {
                value.is_none()
                    || self.table.default_partition.parse_values(name).nth(index).as_ref()
                        == Some(value)
            })
        });
        if names.is_empty() && !wanted.is_empty() {
            return Err(problem("it has no such partition", "SHOW PARTITIONS in Hive lists them"));
        }
        let mut partitions = client.partitions(&self.table.name, &names)?;
        partitions.sort_by_cached_key(|partition| partition.name(keys));
        Ok(partitions
            .into_iter()
            .map(|found| {
                let values = self.table.default_partition.parse_values(&found.name(keys)).collect();
                (found.storage, values)
            })
            .collect())
    }
}
