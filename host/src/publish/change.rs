//! What a commit does to one directory, and how that is rolled back.
//!
//! Every step is one rename, so the file system itself shows how far a killed run came. A rollback
//! only moves entries, and may be killed and repeated.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::control::{Control, HIDDEN_SUFFIX, OLD_SUFFIX, WORK_PREFIX, is_internal};
use super::exchange::Exchange;
use super::tree::{FileIndex, index_files, move_over_empty, remove_if_empty};
use super::{Mode, Move, is_data, marker};
use crate::fs::{Entry, Location};
use crate::problem::problem;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    /// The staged directory becomes the target.
    Create,
    /// The same, where the target is a file.
    ReplaceFile,
    /// The staged entries move into the target.
    Append,
    /// The retired entries leave the target and the staged ones enter it, out of its readers' view.
    Swap,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    kind: Kind,
    target: String,
    staged: String,
    /// The names of the staged entries that enter the target.
    pub(super) added: BTreeSet<String>,
    /// The files at and below `added`. Their status tells them from later files of the same name.
    pub(super) added_files: FileIndex,
    /// The names of the entries that leave the target.
    pub(super) retired: BTreeSet<String>,
    /// Present if the file system may be able to make a swap in one step.
    exchange: Option<Exchange>,
}

/// The locations that a [`Change`] works with.
pub struct Paths {
    pub target: Location,
    pub staged: Location,
    /// The target's location while it is out of view.
    hidden: Location,
    /// The name of the directory, inside the target, that receives the retired entries.
    old_name: String,
}

impl Paths {
    /// Returns the location of the staged directory while the target is at `directory`.
    fn get_staged(&self, directory: &Location) -> Location {
        let relative_path = self.staged.strip_prefix(&self.target);
        relative_path.map_or_else(|| self.staged.clone(), |path| directory.join(path))
    }

    /// Moves the target out of view, and returns its location. The directory keeps its attributes.
    ///
    /// It stays where it is if the rename is refused, as HDFS does for a directory that has
    /// snapshots, or that belongs to another user and has a parent with the sticky bit.
    fn hide(&self) -> Result<&Location> {
        let is_hidden = self.target.rename(&self.hidden).is_ok() || self.hidden.status()?.is_some();
        Ok(if is_hidden { &self.hidden } else { &self.target })
    }

    /// Moves the target back from `directory`, if it was hidden there.
    pub fn unhide(&self, directory: &Location) -> Result<()> {
        if *directory == self.target { Ok(()) } else { move_over_empty(directory, &self.target) }
    }
}

impl Change {
    /// `is_kept` selects the entries that survive [`Mode::Replace`].
    pub fn plan(
        control: &Control,
        Move { staged, target, retired }: &Move,
        mode: Mode,
        is_kept: fn(&Entry) -> bool,
    ) -> Result<Self> {
        ensure!(
            staged.status()?.is_some(),
            "another program has removed the staged files in {staged}"
        );
        let kind = match target.status()? {
            None if retired.is_empty() => Kind::Create,
            Some(status) if !status.is_dir && mode == Mode::Replace => Kind::ReplaceFile,
            _ if mode == Mode::Replace || !retired.is_empty() => Kind::Swap,
            _ => Kind::Append,
        };
        let mut existing = match kind {
            Kind::Append | Kind::Swap => target.list()?,
            Kind::Create | Kind::ReplaceFile => Vec::new(),
        };
        existing.retain(|entry| !is_internal(&entry.name));
        let retired: BTreeSet<_> = retired.iter().map(String::as_str).collect();
        let (retired, kept): (Vec<_>, Vec<_>) = existing.into_iter().partition(|entry| {
            // Hadoop keeps a local file's checksums beside it.
            let data_name = entry.name.strip_circumfix('.', ".crc").unwrap_or(&entry.name);
            if mode == Mode::Replace { !is_kept(entry) } else { retired.contains(data_name) }
        });

        let is_duplicate = |entry: &Entry| {
            let is_dialect = marker::is_dialect(&entry.name);
            !is_data(entry)
                && kept.iter().any(|old| {
                    old.name == entry.name || (is_dialect && marker::is_dialect(&old.name))
                })
        };
        let (duplicates, added): (Vec<_>, Vec<_>) =
            staged.list()?.into_iter().partition(is_duplicate);
        let added: BTreeSet<_> = added.into_iter().map(|entry| entry.name).collect();
        let exchange = match kind {
            Kind::Swap => Exchange::prepare(staged, target, &kept, &duplicates)?,
            _ => None,
        };
        Ok(Self {
            kind,
            target: control.relativize(target),
            staged: control.relativize(staged),
            added_files: index_files(staged, &|name| added.contains(name))?,
            added,
            retired: retired.into_iter().map(|entry| entry.name).collect(),
            exchange,
        })
    }

    /// `index` is the change's position in the record of the run `run_id`.
    pub fn get_paths(&self, control: &Control, run_id: &str, index: usize) -> Paths {
        let target = control.resolve_path(&self.target);
        Paths {
            staged: control.resolve_path(&self.staged),
            hidden: target.join(&format!("../{WORK_PREFIX}{run_id}.{index}{HIDDEN_SUFFIX}")),
            old_name: format!("{WORK_PREFIX}{run_id}{OLD_SUFFIX}"),
            target,
        }
    }

    /// Returns true if the change leaves old entries to [`Self::remove_old_entries`].
    pub fn retires_entries(&self) -> bool {
        self.kind == Kind::ReplaceFile || !self.retired.is_empty()
    }

    /// The first phase. Returns the location at which [`Self::apply`] finds the target.
    pub fn begin<'a>(&self, paths: &'a Paths) -> Result<&'a Location> {
        match self.kind {
            Kind::Swap if self.exchange.is_none() => paths.hide(),
            _ => Ok(&paths.target),
        }
    }

    /// The second phase. [`Paths::unhide`] is the third.
    pub fn apply(&self, paths: &Paths, directory: &Location) -> Result<()> {
        match (self.kind, &self.exchange) {
            (Kind::Create, _) => paths.target.join("..").make_dirs()?,
            (Kind::ReplaceFile, _) => paths.target.rename(&paths.hidden)?,
            (_, Some(exchange)) if exchange.try_apply(self, paths)? => return Ok(()),
            (_, Some(_)) => {
                let directory = paths.hide()?;
                return self.move_entries(paths, directory).and_then(|()| paths.unhide(directory));
            }
            (_, None) => return self.move_entries(paths, directory),
        }
        move_over_empty(&paths.staged, &paths.target)
    }

    /// Old entries leave before new ones enter, so no reader of a visible directory finds a row twice.
    fn move_entries(&self, paths: &Paths, directory: &Location) -> Result<()> {
        let old_directory = directory.join(&paths.old_name);
        if !self.retired.is_empty() {
            old_directory.make_dirs()?;
        }
        for name in &self.retired {
            directory.join(name).rename(&old_directory.join(name))?;
        }
        // `_SUCCESS` enters last.
        let staged = paths.get_staged(directory);
        let (success, others): (Vec<_>, Vec<_>) =
            self.added.iter().partition(|name| *name == marker::SUCCESS);
        others
            .into_iter()
            .chain(success)
            .try_for_each(|name| staged.join(name).rename(&directory.join(name)))
    }

    /// Restores the target from any state of the three phases, and keeps what others have added.
    pub fn roll_back(&self, paths: &Paths) -> Result<()> {
        if let Some(exchange) = &self.exchange {
            exchange.roll_back(self, paths)?;
        }
        let hidden_status = paths.hidden.status()?;
        let is_hidden = hidden_status.is_some_and(|status| status.is_dir);
        let directory = if is_hidden { &paths.hidden } else { &paths.target };
        if directory.status()?.is_some_and(|status| status.is_dir) {
            self.restore_entries(paths, directory)?;
        }
        if hidden_status.is_some() && !is_hidden {
            move_over_empty(&paths.hidden, &paths.target)?;
        }
        Ok(())
    }

    fn restore_entries<'a>(&self, paths: &'a Paths, mut directory: &'a Location) -> Result<()> {
        let is_added = |name: &str| self.added.contains(name);
        let still_staged = index_files(&paths.get_staged(directory), &is_added)?;
        let current_files = index_files(directory, &is_added)?;
        let moved_files =
            self.added_files.iter().filter(|(path, _)| !still_staged.contains_key(*path));
        let (published, lost): (Vec<_>, Vec<_>) =
            moved_files.partition(|(path, status)| current_files.get(*path) == Some(status));

        let old_entries = directory.join(&paths.old_name).list()?;
        if !old_entries.is_empty() {
            let current_entries = directory.list()?;
            let names: BTreeSet<_> =
                old_entries.iter().chain(&current_entries).map(|entry| &entry.name).collect();
            if !lost.is_empty() || !self.retired.iter().all(|name| names.contains(name)) {
                return Err(describe_conflict(&paths.target, &directory.join(&paths.old_name)));
            }
        }
        let is_modified = !published.is_empty() || !old_entries.is_empty();
        if is_modified && self.kind != Kind::Append && *directory == paths.target {
            directory = paths.hide()?;
        }

        let staged = paths.get_staged(directory);
        for (path, _) in published {
            staged.join(path).join("..").make_dirs()?;
            directory.join(path).rename(&staged.join(path))?;
        }
        for name in self.added.difference(&self.retired) {
            if !self.added_files.contains_key(name) {
                remove_if_empty(&directory.join(name))?;
            }
        }
        let old_directory = directory.join(&paths.old_name);
        for Entry { name, .. } in &old_entries {
            move_over_empty(&old_directory.join(name), &directory.join(name))?;
        }
        remove_if_empty(&old_directory)?;
        if self.kind == Kind::Create && remove_if_empty(directory)? {
            return Ok(());
        }
        paths.unhide(directory)
    }

    /// Deletes what the committed change retired, or moves it to the trash.
    pub fn remove_old_entries(&self, paths: &Paths, uses_trash: bool) -> Result<()> {
        let old_entries = match self.kind {
            Kind::ReplaceFile => paths.hidden.clone(),
            _ if self.retired.is_empty() => return Ok(()),
            // After an exchange they are at the staged directory's path, and are removed with it.
            _ => paths.target.join(&paths.old_name),
        };
        if uses_trash { old_entries.move_to_trash(&paths.target) } else { old_entries.remove() }
    }
}

/// The error for a rollback that would mix old files with another program's result.
pub fn describe_conflict(target: &Location, old_directory: &Location) -> anyhow::Error {
    problem(
        format!(
            "another program has removed or replaced files of {target} since the commit was interrupted"
        ),
        format!(
            "the old files are in {old_directory}; move those that you need into {target}, delete the others, and run the job again"
        ),
    )
}
