//! One run's transaction on a target, from the lock to the commit.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use log::warn;

use super::access::{Access, LINK};
use super::catalog::{Catalog, Registration};
use super::change::Change;
use super::control::Control;
use super::lock::Lock;
use super::record::{self, Record, Resolution};
use super::staging::{self, NOTES};
use super::{Mode, check_target, first_part_number, marker};
use crate::fs::{Entry, Location, PermissionDenied, TRASH};
use crate::problem::summarise;

/// A staged directory and its target.
#[derive(Clone)]
pub struct Move {
    pub staged: Location,
    pub target: Location,
    /// The names of the target's files that the staged ones replace.
    pub retired: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// Staged files that have notes survive a failure, and the next such run takes them over.
    pub resumes: bool,
    /// The commit leaves a file that proves it, until it is [`super::discard`]ed.
    pub leaves_receipt: bool,
}

/// The part of a commit that is particular to a table.
pub struct TableCommit<'a> {
    pub catalog: &'a dyn Catalog,
    /// `None` if the catalog needs no change.
    pub registration: Option<Registration>,
    pub table_directory: &'a Location,
    /// If true, replaced files are deleted even if the file system has a trash.
    pub skips_trash: bool,
}

/// The exclusive right to publish to one target, and the staged files until then.
pub struct Stage {
    pub target: Location,
    pub mode: Mode,
    pub files: Location,
    /// True if a killed run's commit to the target was just rolled back.
    pub is_after_rollback: bool,
    extras: Extras,
    control: Control,
    /// The locks of directories outside the target.
    other_locks: Mutex<Vec<(Control, Lock)>>,
    lock: Lock,
}

impl Stage {
    pub fn open(target: &Location, mode: Mode) -> Result<Self> {
        Self::open_with(target, mode, Extras::default())
    }

    pub fn open_with(target: &Location, mode: Mode, extras: Extras) -> Result<Self> {
        Self::open_with_access(target, mode, extras, Access::WRITER)
    }

    /// Locks `target`, resolves the commits that overlap it, and creates the staging directory.
    pub fn open_with_access(
        target: &Location,
        mode: Mode,
        extras: Extras,
        access: Access,
    ) -> Result<Self> {
        let control = Control::new(target)?;
        let (lock, resolution) =
            access.acquire_lock(&control).with_context(|| format!("cannot write to {target}"))?;
        // Named for this run, so that one whose lease has expired cannot write into another's.
        let work_directory = staging::get_work_directory(target, &lock.run_id)?;
        let is_inside_target = work_directory.is_some();
        let stage = Self {
            target: target.clone(),
            mode,
            files: work_directory.unwrap_or_else(|| control.directory.join(&lock.run_id)),
            is_after_rollback: resolution == Some(Resolution::RolledBack),
            extras,
            control,
            other_locks: Mutex::default(),
            lock,
        };
        if extras.resumes
            && let Some(notes) = staging::kept_notes(target)?
        {
            notes.join("..").rename(&stage.files)?;
        }
        staging::remove_staged_files(&stage.control, Some(&stage.files))?;
        check_target(target, mode)?;
        stage.files.make_dirs()?;
        if !is_inside_target && target.status()?.is_some_and(|status| status.is_dir) {
            target.copy_access(&stage.files)?;
        }
        Ok(stage)
    }

    /// Extends the lock to `directory`, so that jobs which use it find this run and its commit record.
    pub fn lock_directory(&self, directory: &Location, access: Access) -> Result<()> {
        let mut other_locks = self.other_locks.lock().unwrap();
        let locked = other_locks.iter().map(|(control, _)| &control.target);
        if locked.chain([&self.target]).any(|locked| directory.is_within(locked)) {
            return Ok(());
        }
        let control = Control::new(directory)?;
        let (lock, _) = access
            .acquire_lock(&control)
            .with_context(|| format!("cannot write to {directory}"))?;
        let link = control.directory.join(LINK);
        let link_text = control.relativize(&self.target);
        other_locks.push((control, lock));
        link.write(link_text.into_bytes())
    }

    /// The same for a directory that the run does not write to, and may lack the permission for.
    pub fn lock_directory_if_writable(&self, directory: &Location, access: Access) -> Result<()> {
        if directory.fs.root_uri() != self.target.fs.root_uri() || self.target.is_within(directory)
        {
            return Ok(());
        }
        match self.lock_directory(directory, access) {
            Err(error) if error.is::<PermissionDenied>() => Ok(()),
            result => result,
        }
    }

    /// Locks the directories of `partitions`, which have names, and assigns each its staging directory.
    pub fn add_partitions(
        &self,
        partitions: &[(&str, Location)],
        access: Access,
    ) -> Result<Vec<Move>> {
        let mut work_directories = Vec::new();
        for (_, target) in partitions {
            self.lock_directory(target, access)?;
            work_directories.push(match *target == self.target {
                true => None,
                false => staging::get_work_directory(target, &self.lock.run_id)?,
            });
        }
        let journaled: Vec<_> = work_directories.iter().flatten().collect();
        if !journaled.is_empty() {
            staging::write_journal(&self.control, &journaled)?;
        }
        let moves =
            partitions.iter().zip(&work_directories).map(|((name, target), work_directory)| {
                let staged = match *target == self.target {
                    true => self.files.clone(),
                    false => work_directory.as_ref().unwrap_or(&self.files).join(name),
                };
                Move { staged, target: target.clone(), retired: Vec::new() }
            });
        Ok(moves.collect())
    }

    pub fn get_staged_path(&self, name: &str) -> Location {
        self.files.join(name)
    }

    /// Returns the directory for the state that a resumed run needs.
    pub fn get_notes_directory(&self) -> Location {
        self.get_staged_path(NOTES)
    }

    /// Returns a directory that is never published, and is removed with the staged files.
    pub fn get_scratch_directory(&self) -> Location {
        self.files.join(&format!("../{}.scratch", self.files.name()))
    }

    pub fn get_receipt(&self) -> Location {
        record::get_receipt(&self.control, &self.lock.run_id)
    }

    /// Removes the staged files, but not the markers.
    pub fn remove_data(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let staged = self.files.list()?;
        let mut visible = staged.iter().filter(|entry| !entry.is_hidden() && !is_kept(&entry.name));
        visible.try_for_each(|entry| self.get_staged_path(&entry.name).remove())
    }

    /// Returns the first part number for the files that go to `directory`.
    pub fn first_part_number(&self, directory: &Location) -> Result<u64> {
        if self.mode == Mode::Append { first_part_number(directory) } else { Ok(0) }
    }

    /// Returns the move of all staged files to the target.
    pub fn get_full_move(&self) -> Move {
        Move { staged: self.files.clone(), target: self.target.clone(), retired: Vec::new() }
    }

    pub fn drop_notes(&self) -> Result<()> {
        if self.extras.resumes { self.get_notes_directory().remove() } else { Ok(()) }
    }

    /// Publishes the staged files. After an error the target is as it was.
    pub fn commit(self) -> Result<()> {
        let full_move = self.get_full_move();
        self.commit_move(full_move)
    }

    /// The same, once a merge has worked on [`Self::get_full_move`].
    pub fn commit_move(self, full_move: Move) -> Result<()> {
        let is_new = self.mode == Mode::Create
            || (self.mode == Mode::Replace && self.target.status()?.is_none());
        if is_new && !self.extras.leaves_receipt {
            return self.create_target();
        }
        check_target(&self.target, self.mode)?;
        self.plan_record(&[full_move], |entry| entry.name == TRASH)?.commit(
            &self.control,
            &self.lock,
            None,
        )
    }

    /// One rename is atomic, and needs no record.
    fn create_target(&self) -> Result<()> {
        self.drop_notes()?;
        ensure!(
            self.files.status()?.is_some(),
            "another program has removed the staged files in {}",
            self.files
        );
        self.files.rename(&self.target).or_else(|error| {
            // The rename may have taken effect although its response was lost.
            let is_renamed = self.files.status()?.is_none() && self.target.status()?.is_some();
            if is_renamed && self.lock.is_valid()? { Ok(()) } else { Err(error) }
        })
    }

    /// Publishes a table's directories, and then registers them. Other programs' hidden files, such
    /// as a schema, survive an overwrite.
    pub fn commit_table(self, moves: &[Move], table: TableCommit) -> Result<()> {
        let mut record = self.plan_record(moves, |entry| {
            entry.is_hidden() && !marker::is_marker(&entry.name) && !entry.name.ends_with(".crc")
        })?;
        let table_directory = self.control.relativize(table.table_directory);
        record.registration =
            table.registration.map(|registration| (registration, table_directory));
        record.uses_trash &= !table.skips_trash;
        record.commit(&self.control, &self.lock, Some(table.catalog))
    }

    fn plan_record(&self, moves: &[Move], is_kept: fn(&Entry) -> bool) -> Result<Record> {
        self.drop_notes()?;
        let changes = moves.iter().map(|one| Change::plan(&self.control, one, self.mode, is_kept));
        Ok(Record {
            version: record::VERSION,
            run_id: self.lock.run_id.clone(),
            changes: changes.collect::<Result<_>>()?,
            registration: None,
            uses_trash: self.mode == Mode::Replace,
            leaves_receipt: self.extras.leaves_receipt,
        })
    }

    fn clean_up(&self) -> Result<()> {
        // Without the lock, the control directory may be another run's by now.
        let is_resolved = if self.lock.is_valid()? {
            let is_resumable =
                self.extras.resumes && self.get_notes_directory().status()?.is_some();
            staging::remove_staged_files(&self.control, is_resumable.then_some(&self.files))?
        } else {
            self.control.directory.join(record::PENDING).status()?.is_none()
        };
        for (control, lock) in self.other_locks.lock().unwrap().iter() {
            if is_resolved && lock.is_valid()? {
                control.directory.join(LINK).remove()?;
            }
        }
        Ok(())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Err(error) = self.clean_up() {
            warn!("The next run will clear {}: {}", self.control.directory, summarise(&error));
        }
    }
}
