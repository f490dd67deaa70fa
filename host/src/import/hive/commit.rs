//! Decides where staged files go, moves them there, and then tells the metastore. So a new table or
//! partition appears with all its rows.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use log::info;

use super::HiveSink;
use crate::fs::{FileSystems, Location};
use crate::hive::{
    Client, Creation, HiveCatalog, Partition, Table, check_compatible_table, forget_statistics,
};
use crate::parallel;
use crate::problem::problem;
use crate::publish::{Access, Extras, Mode, Move, Stage, TableAction, TableCommit, has_data};
use crate::runtime::Cancel;

const LISTERS: usize = 8;

/// A directory that gets files.
pub struct Destination {
    /// The partition's, or empty.
    pub name: String,
    pub directories: Move,
    pub first_number: u64,
}

impl HiveSink {
    fn get_catalog<'a>(&'a self, file_systems: &'a FileSystems) -> HiveCatalog<'a> {
        HiveCatalog::new(&self.place().metastore, file_systems)
    }

    /// Returns true if the job locks only its static partition, so that others can run beside it.
    fn is_shared(&self) -> bool {
        self.layout.fixed_partition().is_some() && self.place().creation != Creation::Afresh
    }

    /// Returns true if the commit replaces all entries of the table's directory.
    fn replaces_table_directory(&self) -> bool {
        self.place().creation == Creation::Afresh && self.mode == Mode::Replace
    }

    pub(super) fn stage(&self, extras: Extras, file_systems: &FileSystems) -> Result<Stage> {
        let place = self.place();
        let catalog = self.get_catalog(file_systems);
        let replaced = place.found.as_ref().filter(|_| place.creation == Creation::Afresh);
        let key_counts =
            replaced.into_iter().chain([&self.table]).map(|table| table.partition_keys.len());
        let max_depth = if self.is_shared() { 0 } else { key_counts.max().unwrap_or_default() };
        let access = catalog.extend_access(Access::WRITER, max_depth);
        let stage = Stage::open_with_access(&place.directory, self.mode, extras, access)?;
        let other_directories = match (replaced, self.layout.fixed_partition()) {
            (Some(table), _) => catalog.list_replaced_directories(table)?,
            // Jobs for the whole table look here for a partition that has another location.
            (None, Some(name)) if self.is_shared() => {
                vec![file_systems.resolve(&self.table.storage.location)?.join(&name)]
            }
            (None, _) => Vec::new(),
        };
        for directory in &other_directories {
            stage.lock_directory_if_writable(directory, access)?;
        }
        // The rollback of a job for one partition leaves the table that it created, without rows.
        let is_left_over = stage.is_after_rollback && !has_data(&place.directory)?;
        if place.creation == Creation::Always && place.found.is_some() && !is_left_over {
            let message = format!("the Hive table {} already exists", self.table.name);
            return Err(problem(message, "drop it, or leave out the flag that asks to create it"));
        }
        Ok(stage)
    }

    /// Creates the table without rows, unless it is there.
    pub fn create_table(&self, file_systems: &FileSystems) -> Result<()> {
        let stage = self.stage(Extras::default(), file_systems)?;
        if self.followed().is_some() {
            info!("The Hive table {} exists, and fits the source", self.table.name);
        } else if has_data(&file_systems.resolve(&self.table.storage.location)?)? {
            let message = format!("{} already holds files", self.table.storage.location);
            return Err(problem(
                message,
                "move them away; or if they are in the table's format, run the statement that --dry-run prints",
            ));
        }
        self.commit(stage, Vec::new(), file_systems)
    }

    /// One for each of `partitions`, or else one for the table.
    pub(super) fn destinations(
        &self,
        stage: &Stage,
        partitions: Option<Vec<String>>,
        file_systems: &FileSystems,
    ) -> Result<Vec<Destination>> {
        let names = partitions.unwrap_or(vec![String::new()]);
        let catalog = self.get_catalog(file_systems);
        let known =
            catalog.with_client(|client| find_partitions(client, self.followed(), &names))?;
        let mut targets = Vec::new();
        for name in &names {
            let target = self.locate_partition(name, &known, file_systems)?;
            ensure!(
                target.fs.root_uri() == stage.target.fs.root_uri(),
                "the partition {name} is on another file system, at {target}"
            );
            targets.push((name.as_str(), target));
        }
        let moves = if self.replaces_table_directory() {
            let to_move = |(name, target)| Move {
                staged: stage.get_staged_path(name),
                target,
                retired: Vec::new(),
            };
            targets.into_iter().map(to_move).collect()
        } else {
            stage.add_partitions(&targets, catalog.extend_access(Access::WRITER, 0))?
        };
        let named_moves: Vec<_> = names.into_iter().zip(moves).collect();
        parallel::map(&named_moves, LISTERS, &Cancel::new(), |(name, directories)| {
            let target = &directories.target;
            let is_registered =
                known.contains_key(name) || (name.is_empty() && self.followed().is_some());
            if !is_registered && self.mode == Mode::Append && has_data(target)? {
                return Err(problem(
                    format!(
                        "{target} holds files that belong to no table or partition, and would add to the rows"
                    ),
                    "replace them with --hive-overwrite, or move them away",
                ));
            }
            Ok(Destination {
                name: name.clone(),
                first_number: stage.first_part_number(target)?,
                directories: directories.clone(),
            })
        })
    }

    /// Returns the directory of the partition `name`, or the table's for an empty name.
    fn locate_partition(
        &self,
        name: &str,
        known: &HashMap<String, Partition>,
        file_systems: &FileSystems,
    ) -> Result<Location> {
        match known.get(name) {
            Some(partition) => file_systems.resolve(&partition.storage.location),
            None => Ok(file_systems.resolve(&self.table.storage.location)?.join(name)),
        }
    }

    /// The existing partitions that may hold older versions of the rows.
    pub(super) fn fillable_partitions(&self) -> Result<Vec<String>> {
        let Some(table) = self.followed() else { return Ok(Vec::new()) };
        let mut names =
            self.place().metastore.connect(&Cancel::new())?.partition_names(&table.name)?;
        names.retain(|name| self.layout.may_fill(name));
        Ok(names)
    }

    pub(super) fn commit(
        &self,
        stage: Stage,
        destinations: Vec<Destination>,
        file_systems: &FileSystems,
    ) -> Result<()> {
        let (mut names, mut moves): (Vec<_>, Vec<_>) =
            destinations.into_iter().map(|to| (to.name, to.directories)).unzip();
        let catalog = self.get_catalog(file_systems);
        let current = catalog.with_client(|client| client.table(&self.table.name))?;
        self.check_unchanged(current.as_ref())?;
        let skips_trash = current.as_ref().is_some_and(Table::skips_trash);
        let mut existing_partitions = HashMap::new();
        let action = match current {
            None if self.is_shared() => TableAction::CreateShared,
            None => TableAction::Create,
            Some(current) if self.place().creation == Creation::Afresh => {
                TableAction::Replace(catalog.back_up_table(&current)?)
            }
            Some(current) => {
                existing_partitions =
                    catalog.with_client(|client| self.prepare_table(client, current, &names))?;
                TableAction::Keep
            }
        };
        for (name, Move { target, .. }) in names.iter().zip(&moves) {
            if self.locate_partition(name, &existing_partitions, file_systems)? != *target {
                let message = format!("the partition {name} is no longer at {target}");
                return Err(problem(message, "run the job again"));
            }
        }
        if self.replaces_table_directory() {
            moves = vec![stage.get_full_move()];
        }
        names.retain(|name| !name.is_empty() && !existing_partitions.contains_key(name));
        let added_count = names.len();
        let registration = match action {
            TableAction::Keep if names.is_empty() => None,
            _ => Some(catalog.plan_registration(&self.table, action, names)?),
        };
        let table_directory = &file_systems.resolve(&self.table.storage.location)?;
        stage.commit_table(
            &moves,
            TableCommit { catalog: &catalog, registration, table_directory, skips_trash },
        )?;
        if added_count > 0 {
            info!("Added {added_count} partition(s) to {}", self.table.name);
        }
        Ok(())
    }

    /// Fails unless the `current` table is as the plan found it, or as this job would create it.
    fn check_unchanged(&self, current: Option<&Table>) -> Result<()> {
        match (current, &self.place().found) {
            (None, None) => Ok(()),
            (Some(current), Some(found)) if current.reads_like(found) => Ok(()),
            (Some(current), None) if self.is_shared() => {
                check_compatible_table(current, &self.table)
            }
            _ => Err(problem(
                format!("the Hive table {} changed during the import", self.table.name),
                "run the job again",
            )),
        }
    }

    /// Makes the changes that are right with the old files and the new: added columns, and no
    /// statistics. Returns the partitions among `names` that exist.
    fn prepare_table(
        &self,
        client: &mut Client,
        mut current: Table,
        names: &[String],
    ) -> Result<HashMap<String, Partition>> {
        let existing = find_partitions(client, Some(&current), names)?;
        let has_new_columns =
            self.followed().is_some_and(|found| current.adopt_new_columns(found, &self.table));
        if (!names.is_empty() && forget_statistics(&mut current.properties)) || has_new_columns {
            client.alter_table(&current)?;
        }
        let columns = &current.storage.columns;
        let mut changed: Vec<_> = existing.values().cloned().collect();
        changed.retain_mut(|partition| {
            let before = std::mem::replace(&mut partition.storage.columns, columns.clone());
            forget_statistics(&mut partition.properties) || before.len() < columns.len()
        });
        client.alter_partitions(&current.name, &changed)?;
        Ok(existing)
    }
}

/// Returns the existing partitions among `names`. Fails if one of them would misread the new files.
fn find_partitions(
    client: &mut Client,
    table: Option<&Table>,
    names: &[String],
) -> Result<HashMap<String, Partition>> {
    let Some(table) = table.filter(|table| !table.partition_keys.is_empty()) else {
        return Ok(HashMap::new());
    };
    let partitions = client.partitions(&table.name, names)?.into_iter().map(|partition| {
        let name = partition.name(&table.partition_keys);
        if !partition.storage.reads_like(&table.storage) {
            return Err(problem(
                format!("the partition {name} has another format or other columns than its table"),
                "drop the partition, or bring it in line with ALTER TABLE … PARTITION",
            ));
        }
        Ok((name, partition))
    });
    partitions.collect()
}
