//! The commit record, and the state machine that its file name expresses.
//!
//! | State | File | Next step, by the run itself or after a crash by any other |
//! |---|---|---|
//! | Staging | none | The run writes the record. After a crash, the staged files are deleted |
//! | Pending | `commit.json` | The run applies the changes. After a crash or an error, they are rolled back |
//! | Committed | `cleanup.json` | The retired entries are deleted |
//! | Done | none, or the receipt | |
//!
//! Leaving Pending forwards is the commit point. A commit that retires nothing skips Committed.

use anyhow::{Context, Result, ensure};
use log::warn;
use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Registration};
use super::change::{Change, Paths};
use super::control::Control;
use super::lock::Lock;
use super::{has_data, staging, version1};
use crate::fs::Location;
use crate::problem::{OrHint, problem, summarise};

pub const PENDING: &str = "commit.json";
pub const COMMITTED: &str = "cleanup.json";
pub const RECEIPT_SUFFIX: &str = ".receipt";
pub const VERSION: u32 = 2;
const DRAFT: &str = "commit.draft";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub run_id: String,
    pub changes: Vec<Change>,
    /// The catalog changes, and the table's directory.
    pub registration: Option<(Registration, String)>,
    pub uses_trash: bool,
    /// If true, the record ends as a receipt, which proves the commit until it is discarded.
    pub leaves_receipt: bool,
}

pub fn get_receipt(control: &Control, run_id: &str) -> Location {
    control.directory.join(&format!("{run_id}{RECEIPT_SUFFIX}"))
}

impl Record {
    /// Runs the commit. After an error it is rolled back, or stays pending if that fails too.
    pub fn commit(
        &self,
        control: &Control,
        lock: &Lock,
        catalog: Option<&dyn Catalog>,
    ) -> Result<()> {
        let pending = control.directory.join(PENDING);
        let draft = control.directory.join(DRAFT);
        draft.write(serde_json::to_vec_pretty(self)?)?;
        check_lock(lock, control)?;
        let applied = draft.rename(&pending).and_then(|()| self.apply(control, catalog));
        let hint = || format!("run the job again; it first resolves {pending}");
        // Without the lock, the record is another run's to resolve.
        check_lock(lock, control).hint(hint())?;
        let committed = applied.and_then(|()| {
            // The step may have taken effect although its response was lost.
            self.pass_commit_point(control)
                .or_else(|error| pending.status()?.map_or(Ok(()), |_| Err(error)))
        });
        if let Err(error) = committed {
            let roll_back = || match pending.status()? {
                Some(_) => self.roll_back(control, catalog),
                None => Ok(()),
            };
            return match roll_back() {
                Ok(()) => Err(error),
                Err(rollback_error) => {
                    warn!("Cannot roll the commit back: {}", summarise(&rollback_error));
                    Err(error).hint(hint())
                }
            };
        }
        if self.retires_entries()
            && let Err(error) = self.clean_up(control)
        {
            if self.leaves_receipt {
                return Err(error).context("the rows are published").hint(hint());
            }
            warn!("The next run will remove the old files: {}", summarise(&error));
        }
        Ok(())
    }

    fn list_steps(&self, control: &Control) -> Vec<(&Change, Paths)> {
        let changes = self.changes.iter().enumerate();
        changes
            .map(|(index, change)| (change, change.get_paths(control, &self.run_id, index)))
            .collect()
    }

    fn retires_entries(&self) -> bool {
        self.changes.iter().any(Change::retires_entries)
    }

    /// All directories are hidden before any is changed, because a merge can move a row between two.
    fn apply(&self, control: &Control, catalog: Option<&dyn Catalog>) -> Result<()> {
        let steps = self.list_steps(control);
        let directories = steps.iter().map(|(change, paths)| change.begin(paths));
        let directories = directories.collect::<Result<Vec<_>>>()?;
        for ((change, paths), directory) in steps.iter().zip(&directories) {
            change.apply(paths, directory)?;
        }
        for ((_, paths), directory) in steps.iter().zip(&directories) {
            paths.unhide(directory)?;
        }
        match self.registration.as_ref().zip(catalog) {
            Some(((registration, _), catalog)) => registration.apply(catalog, &self.run_id),
            None => Ok(()),
        }
    }

    fn pass_commit_point(&self, control: &Control) -> Result<()> {
        let directory = &control.directory;
        let pending = directory.join(PENDING);
        if self.retires_entries() {
            return pending.rename(&directory.join(COMMITTED));
        }
        // A kill after an append's commit point looks like a failure, and a rerun would repeat the
        // rows. So everything else is removed before it, or with it.
        if !self.leaves_receipt && directory.fs.removes_trees_atomically() {
            staging::remove_work_directories(control, None)?;
            if !directory.list()?.iter().any(|entry| entry.name.ends_with(RECEIPT_SUFFIX)) {
                return directory.remove();
            }
        }
        self.finish(control, &pending)
    }

    fn clean_up(&self, control: &Control) -> Result<()> {
        for (change, paths) in self.list_steps(control) {
            change.remove_old_entries(&paths, self.uses_trash)?;
        }
        self.finish(control, &control.directory.join(COMMITTED))
    }

    fn finish(&self, control: &Control, file: &Location) -> Result<()> {
        if self.leaves_receipt {
            file.rename(&get_receipt(control, &self.run_id))
        } else {
            file.remove()
        }
    }

    fn roll_back(&self, control: &Control, catalog: Option<&dyn Catalog>) -> Result<()> {
        // A conflict in one directory must not leave the others hidden.
        let steps = self.list_steps(control);
        let results: Vec<_> =
            steps.iter().rev().map(|(change, paths)| change.roll_back(paths)).collect();
        results.into_iter().collect::<Result<()>>()?;
        if let Some((registration, table_directory)) = &self.registration {
            let table = &registration.table;
            let catalog = catalog.ok_or_else(|| {
                problem(
                    format!("the commit changes the Hive table {table}, and this job does not use the metastore"),
                    format!("first run the import into {table} again, or an export with --hcatalog-table {table}"),
                )
            })?;
            catalog.check_registration(registration)?;
            // Files that an overwrite found in an unregistered directory must stay unregistered.
            let overwritten = steps.iter().filter(|(change, _)| change.retires_entries());
            let overwritten: Vec<_> = overwritten.map(|(_, paths)| &paths.target).collect();
            registration.roll_back(catalog, &self.run_id, |path| {
                let directory = control.resolve_path(table_directory).join(path);
                let is_restored = overwritten.iter().any(|target| target.is_within(&directory));
                Ok(!is_restored && has_data(&directory)?)
            })?;
        }
        control.directory.join(PENDING).remove()
    }
}

fn check_lock(lock: &Lock, control: &Control) -> Result<()> {
    ensure!(lock.is_valid()?, "this run has lost its lock in {}", control.directory);
    Ok(())
}

/// What [`recover_record`] did with a record.
#[derive(Clone, Copy, PartialEq)]
pub enum Resolution {
    RolledBack,
    Completed,
}

/// Takes a crashed run's record to the state Done. The caller holds the lock of `control`.
pub fn recover_record(
    control: &Control,
    catalog: Option<&dyn Catalog>,
) -> Result<Option<Resolution>> {
    let entries = control.directory.list()?;
    let Some(entry) = entries.iter().find(|entry| [PENDING, COMMITTED].contains(&&*entry.name))
    else {
        return Ok(None);
    };
    let file = control.directory.join(&entry.name);
    let resolve = || {
        let json: serde_json::Value = serde_json::from_slice(&file.read(usize::MAX)?)?;
        if json["version"] == 1 {
            return version1::recover_record(control, &file, json);
        }
        if json["version"] != VERSION {
            return Err(problem("a newer Sqooner wrote it", "run the job with that version"));
        }
        let record: Record = serde_json::from_value(json)?;
        if entry.name == COMMITTED {
            return record.clean_up(control).map(|()| Resolution::Completed);
        }
        warn!("Rolling back the commit of a run that was killed: {file}");
        record.roll_back(control, catalog).map(|()| Resolution::RolledBack)
    };
    resolve().map(Some).with_context(|| format!("cannot resolve the unfinished commit {file}"))
}
