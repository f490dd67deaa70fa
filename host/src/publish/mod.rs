//! The commit protocol: makes a job's files visible, or after a crash restores the old ones.
//!
//! `record` has the state machine. Its invariants are:
//!
//! 1. No only copy is deleted. Old entries are deleted only after the commit point, and a rollback
//!    only moves entries.
//! 2. No job reads or writes past a pending commit. It first rolls the commit back, or fails.
//! 3. Jobs whose targets overlap exclude each other.
//! 4. An existing directory on HDFS is never replaced, so it keeps its attributes.

mod access;
mod catalog;
mod change;
mod control;
mod exchange;
mod lock;
pub mod marker;
mod reader;
mod record;
mod stage;
mod staging;
mod tree;
mod version1;

pub use access::Access;
use anyhow::Result;
pub use catalog::{Catalog, Registration, TableAction, TableBackup, TableState};
use control::Control;
pub use control::staged_name;
pub use reader::{InputSnapshot, list_glob_scope};
use serde::{Deserialize, Serialize};
pub use stage::{Extras, Move, Stage, TableCommit};
pub use staging::kept_notes;
pub use tree::has_data;

use crate::fs::{Entry, Location};
use crate::problem::problem;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The target must not exist.
    Create,
    Replace,
    Append,
}

/// Returns true if `entry` is a data file.
pub fn is_data(entry: &Entry) -> bool {
    !entry.status.is_dir && !entry.is_hidden()
}

/// Returns the first part number that is free in `directory`.
pub fn first_part_number(directory: &Location) -> Result<u64> {
    let existing = directory.list()?;
    let numbers = existing.iter().filter(|entry| is_data(entry)).filter_map(|entry| {
        let digits = entry.name.rsplit('-').next()?;
        let end = digits.find(|character: char| !character.is_ascii_digit());
        digits[..end.unwrap_or(digits.len())].parse::<u32>().ok()
    });
    Ok(numbers.max().map_or(0, |highest| u64::from(highest) + 1))
}

/// Rejects a target that `mode` cannot publish to.
pub fn check_target(target: &Location, mode: Mode) -> Result<()> {
    Control::new(target)?;
    match (mode, target.status()?) {
        (Mode::Create, Some(_)) => Err(problem(
            format!("Output directory {target} already exists"),
            "replace it with --delete-target-dir, add to it with --append, merge into it with --merge-key, or name another",
        )),
        (Mode::Append, Some(status)) if !status.is_dir => {
            Err(problem(format!("{target} is a file"), "--append needs a directory"))
        }
        _ => Ok(()),
    }
}

/// Resolves a killed run's commit to `target`, so that its receipt exists if it has committed.
pub fn recover_commit(target: &Location, access: Access) -> Result<()> {
    let control = Control::new(target)?;
    let _lock = Access { max_depth: 0, ..access }.acquire_lock(&control)?;
    let resumable_directory = kept_notes(target)?.map(|notes| notes.join(".."));
    staging::remove_staged_files(&control, resumable_directory.as_ref()).map(drop)
}

/// Removes a receipt, and its control directory if no other run uses it.
pub fn discard(receipt: &Location) -> Result<()> {
    receipt.remove()?;
    let _ = receipt.fs.remove_empty_dir(&receipt.join("..").path);
    Ok(())
}
