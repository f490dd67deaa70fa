//! Writers and readers that use the commit protocol as imports and exports do. A file is one row.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sqooner::fs::Location;
use sqooner::publish::{
    Access, Extras, InputSnapshot, Mode, Move, Registration, Stage, TableAction, TableCommit,
    is_data,
};

use super::memory::{Client, TABLE_DIRECTORY};
use super::model::{Effect, Rows};

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Directory,
    StaticPartition,
    DynamicPartitions,
    /// Drops the table, and creates it again.
    NewTable,
}

#[derive(Clone, Debug)]
pub struct JobSpec {
    pub target: Target,
    pub mode: Mode,
    /// With [`Mode::Append`]: whether it retires the first file of each directory.
    pub merges: bool,
    pub leaves_receipt: bool,
    pub rows: Rows,
}

pub struct Writer {
    pub client: Client,
    pub stage: Stage,
    pub effect: Effect,
    spec: JobSpec,
    moves: BTreeMap<String, Move>,
}

pub fn create_location(client: &Client, path: &str) -> Location {
    Location::new(Arc::new(client.clone()), path)
}

pub fn get_access(client: &Client) -> Access<'_> {
    Access { catalog: Some(client), timeout: Duration::ZERO, ..Access::WRITER }
}

pub fn parse_row(content: &[u8]) -> Option<u32> {
    str::from_utf8(content).ok()?.strip_prefix("row ")?.parse().ok()
}

pub fn format_row(id: u32) -> Vec<u8> {
    format!("row {id:04}").into_bytes()
}

/// Returns each partition's directory, by name.
fn list_partitions(client: &Client) -> Result<BTreeMap<String, String>> {
    client.run_call(|state| {
        Ok(state.table.as_ref().map(|table| table.partitions.clone()).unwrap_or_default())
    })
}

impl Writer {
    /// Locks the target and stages the rows.
    pub fn open(client: Client, spec: JobSpec) -> Result<Self> {
        let root = create_location(&client, TABLE_DIRECTORY);
        let mut names: Vec<_> = spec.rows.values().map(String::as_str).collect();
        names.sort();
        names.dedup();
        let find_targets = || {
            let known = list_partitions(&client)?;
            let find = |name: &str| {
                known.get(name).map_or(root.join(name), |path| create_location(&client, path))
            };
            anyhow::Ok(names.iter().map(|&name| (name, find(name))).collect::<Vec<_>>())
        };
        let target = match spec.target {
            Target::StaticPartition => find_targets()?.remove(0).1,
            _ => root.clone(),
        };
        let extras = Extras { leaves_receipt: spec.leaves_receipt, ..Extras::default() };
        let stage = Stage::open_with_access(&target, spec.mode, extras, get_access(&client))?;
        if spec.target == Target::StaticPartition {
            stage.lock_directory_if_writable(&root.join(names[0]), get_access(&client))?;
        }
        let moves = match spec.target {
            Target::Directory => vec![stage.get_full_move()],
            Target::NewTable => names
                .iter()
                .map(|name| Move { staged: stage.get_staged_path(name), ..stage.get_full_move() })
                .collect(),
            _ => stage.add_partitions(&find_targets()?, get_access(&client))?,
        };
        let mut moves: BTreeMap<_, _> =
            names.iter().map(|&name| name.to_owned()).zip(moves).collect();

        let mut effect = Effect {
            clears_table: spec.target == Target::NewTable,
            added_rows: spec.rows.clone(),
            ..Effect::default()
        };
        for (name, Move { staged, target, retired }) in &mut moves {
            staged.make_dirs()?;
            staged.join("_SUCCESS").write(Vec::new())?;
            let rows = spec.rows.iter().filter(|(_, partition)| *partition == name);
            for (number, (&id, _)) in (stage.first_part_number(target)?..).zip(rows) {
                staged.join(&format!("part-{number}")).write(format_row(id))?;
            }
            if spec.mode == Mode::Replace {
                effect.cleared_partitions.insert(name.clone());
            } else if spec.merges
                && let Some(entry) =
                    target.list()?.into_iter().find(|entry| entry.name.starts_with("part-"))
            {
                effect.removed_rows.extend(parse_row(&target.join(&entry.name).read(usize::MAX)?));
                retired.push(entry.name);
            }
        }
        Ok(Self { client, stage, effect, spec, moves })
    }

    pub fn leaves_receipt(&self) -> bool {
        self.spec.leaves_receipt
    }

    /// Returns the directories that the job writes to.
    pub fn list_targets(&self) -> Vec<Location> {
        self.moves
            .values()
            .map(|one| one.target.clone())
            .chain([self.stage.target.clone()])
            .collect()
    }

    pub fn commit(self) -> Result<()> {
        let Self { client, stage, spec, moves, .. } = self;
        let (mut partitions, mut moves): (Vec<_>, Vec<_>) = moves.into_iter().unzip();
        if spec.target == Target::Directory {
            return stage.commit_move(moves.remove(0));
        }
        if spec.target == Target::NewTable {
            moves = vec![stage.get_full_move()];
        }
        let action = match (client.run_call(|state| Ok(state.back_up_table()))?, spec.target) {
            (None, Target::StaticPartition) => TableAction::CreateShared,
            (None, _) => TableAction::Create,
            (Some(backup), Target::NewTable) => TableAction::Replace(backup),
            (Some(_), _) => {
                let known = list_partitions(&client)?;
                partitions.retain(|name| !known.contains_key(name));
                TableAction::Keep
            }
        };
        let is_needed = !matches!(action, TableAction::Keep) || !partitions.is_empty();
        let registration = is_needed.then(|| Registration {
            catalog_id: String::new(),
            table: "t".into(),
            definition: format!("the table of the rows {:?}", spec.rows.keys()),
            action,
            partitions,
        });
        let table_directory = &create_location(&client, TABLE_DIRECTORY);
        stage.commit_table(
            &moves,
            TableCommit { catalog: &client, registration, table_directory, skips_trash: false },
        )
    }
}

/// Reads the table's registered partitions, or else the directory.
pub fn read_rows(client: &Client, is_table: bool) -> Result<Rows> {
    let list_directories = || match is_table {
        true => list_partitions(client),
        false => Ok(BTreeMap::from([(String::new(), TABLE_DIRECTORY.to_owned())])),
    };
    let list_files = || {
        let mut files = Vec::new();
        for (name, directory) in list_directories()? {
            let directory = create_location(client, &directory);
            let entries = directory.list()?.into_iter().filter(is_data);
            files.extend(entries.map(|entry| (name.clone(), directory.join(&entry.name))));
        }
        Ok(files)
    };
    let root = create_location(client, TABLE_DIRECTORY);
    let access = get_access(client);
    access.resolve_pending(std::slice::from_ref(&root))?;
    let mut directories: Vec<_> =
        list_directories()?.values().map(|path| create_location(client, path)).collect();
    directories.retain(|directory| !directory.is_within(&root));
    directories.push(root);
    let get_files =
        |files: &Vec<(String, Location)>| files.iter().map(|(_, file)| file.clone()).collect();
    let (files, snapshot) = InputSnapshot::take(&directories, access, list_files, get_files)?;
    let rows = files.into_iter().map(|(partition, file)| {
        Ok((parse_row(&file.read(usize::MAX)?).context("the file is incomplete")?, partition))
    });
    let rows = rows.collect::<Result<_>>()?;
    snapshot.check_unchanged().map(|()| rows)
}
