//! Recovery from a commit record of version 1, which is a plain list of renames.

use anyhow::Result;
use log::warn;
use serde::Deserialize;

use super::control::Control;
use super::record::Resolution;
use super::tree::{index_files, move_over_empty};
use crate::fs::{Location, Status};
use crate::problem::problem;

/// The prefix, in the control directory, of a target that was moved out of the way.
const OLD_PREFIX: &str = "old";

#[derive(Deserialize)]
struct Record {
    recovery: Direction,
    renames: Vec<Rename>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Finish,
    Undo,
}

#[derive(Deserialize)]
struct Rename {
    from: String,
    to: String,
    /// Tells the moved entry from a later one of the same name, if its status is stable.
    moved: Option<Status>,
}

impl Rename {
    /// Returns true if the entry that the rename moves is at `location`.
    fn is_at(&self, location: &Location) -> Result<bool> {
        Ok(location.status()?.is_some_and(|status| self.moved.is_none_or(|moved| moved == status)))
    }
}

pub fn recover_record(
    control: &Control,
    file: &Location,
    json: serde_json::Value,
) -> Result<Resolution> {
    let record: Record = serde_json::from_value(json)?;
    let resolution = if record.recovery == Direction::Finish && !record.adds_partitions() {
        warn!("Completing the commit of a run that was killed: {file}");
        record.finish(control).map(|()| Resolution::Completed)?
    } else {
        warn!("Rolling back the commit of a run that was killed: {file}");
        record.roll_back(control).map(|()| Resolution::RolledBack)?
    };
    file.remove().map(|()| resolution)
}

impl Record {
    /// Such a commit cannot be completed, since the record lacks what the metastore needs.
    fn adds_partitions(&self) -> bool {
        self.renames.iter().any(|rename| {
            let is_replacement = self.renames.iter().any(|other| {
                let is_nested = |path: &str, parent: &str| {
                    path.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'))
                };
                other.from == rename.to || is_nested(&rename.to, &other.from)
            });
            !rename.to.starts_with('.') && !is_replacement
        })
    }

    fn finish(&self, control: &Control) -> Result<()> {
        for rename in &self.renames {
            let from = control.resolve_path(&rename.from);
            let to = control.resolve_path(&rename.to);
            // A staged entry is recognised by its path. A target is moved out of the way only once.
            let is_pending = match from.strip_prefix(&control.directory) {
                Some(_) => from.status()?.is_some(),
                None => to.status()?.is_none() && rename.is_at(&from)?,
            };
            if is_pending {
                move_over_empty(&from, &to)?;
            }
        }
        Ok(())
    }

    fn roll_back(&self, control: &Control) -> Result<()> {
        for rename in self.renames.iter().rev() {
            let from = control.resolve_path(&rename.from);
            let to = control.resolve_path(&rename.to);
            let is_old_target = to
                .strip_prefix(&control.directory)
                .is_some_and(|path| path.starts_with(OLD_PREFIX) && !path.contains('/'));
            if is_old_target && to.status()?.is_some() {
                move_over_empty(&to, &from)?;
            } else if from.status()?.is_none() && rename.is_at(&to)? {
                to.rename(&from)?;
            }
        }
        // A merge's retired files stay here if another program has taken their names.
        let retired_files = index_files(&control.directory, &|name| name.starts_with("retired-"))?;
        match retired_files.keys().next() {
            Some(path) => Err(problem(
                format!("cannot move {} back into its directory", control.directory.join(path)),
                "move it there under another name, or delete it, and run the job again",
            )),
            None => Ok(()),
        }
    }
}
