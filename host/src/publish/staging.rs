//! Where a run's staged files are, and how they are removed.
//!
//! HDFS gives a file its directory's erasure coding, storage policy, encryption and default ACL when
//! the file is created. So files for an existing directory are staged inside it, in `.sqooner-RUN`.
//! All others are staged in the control directory, in `RUN`.

use anyhow::Result;

use super::control::{Control, HIDDEN_SUFFIX, OLD_SUFFIX, WORK_PREFIX, list_directory};
use super::lock::is_lock;
use super::record::{COMMITTED, PENDING, RECEIPT_SUFFIX};
use crate::fs::Location;

/// The directory, among the staged files, that lets a later run resume.
pub const NOTES: &str = "_resume";
/// The suffix of a file that lists the partition directories in which a run stages files.
const JOURNAL_SUFFIX: &str = ".directories";

/// Returns the directory inside `target` in which the run `run_id` stages files, if it needs one.
pub fn get_work_directory(target: &Location, run_id: &str) -> Result<Option<Location>> {
    let is_needed =
        target.fs.has_directory_policies() && target.status()?.is_some_and(|status| status.is_dir);
    Ok(is_needed.then(|| target.join(&format!("{WORK_PREFIX}{run_id}"))))
}

/// Records `work_directories` before they are created, so that they can be removed after a crash.
pub fn write_journal(control: &Control, work_directories: &[&Location]) -> Result<()> {
    let paths: Vec<_> =
        work_directories.iter().map(|directory| control.relativize(directory)).collect();
    let name = format!("{:016x}{JOURNAL_SUFFIX}", fastrand::u64(..));
    control.directory.join(&name).write(serde_json::to_vec(&paths)?)
}

/// Old entries and hidden targets are not staged files: only a commit record may delete them.
fn is_staging_name(name: &str) -> bool {
    name.starts_with(WORK_PREFIX) && !name.ends_with(OLD_SUFFIX) && !name.ends_with(HIDDEN_SUFFIX)
}

fn list_work_directories(target: &Location) -> Result<Vec<Location>> {
    if !target.fs.has_directory_policies() {
        return Ok(Vec::new());
    }
    let entries = list_directory(target)?.into_iter().filter(|entry| is_staging_name(&entry.name));
    Ok(entries.map(|entry| target.join(&entry.name)).collect())
}

/// Returns the notes among the files that an earlier run staged for `target`.
pub fn kept_notes(target: &Location) -> Result<Option<Location>> {
    let control_directory = Control::new(target)?.directory;
    let entries = control_directory.list()?.into_iter().filter(|entry| entry.status.is_dir);
    let run_directories = entries.map(|entry| control_directory.join(&entry.name));
    for directory in run_directories.chain(list_work_directories(target)?) {
        let notes = directory.join(NOTES);
        if notes.status()?.is_some() {
            return Ok(Some(notes));
        }
    }
    Ok(None)
}

/// Removes the staged files outside the control directory, except the directory `kept`.
pub fn remove_work_directories(control: &Control, kept: Option<&Location>) -> Result<()> {
    let mut directories = list_work_directories(&control.target)?;
    for entry in
        control.directory.list()?.iter().filter(|entry| entry.name.ends_with(JOURNAL_SUFFIX))
    {
        // A journal that a crash has cut short lists nothing that exists.
        let json = control.directory.join(&entry.name).read(usize::MAX)?;
        let paths: Vec<String> = serde_json::from_slice(&json).unwrap_or_default();
        directories.extend(paths.iter().map(|path| control.resolve_path(path)));
    }
    directories.retain(|directory| is_staging_name(directory.name()) && Some(directory) != kept);
    directories.iter().try_for_each(Location::remove)
}

/// Removes all staged files except the directory `kept`. The caller holds the lock of `control`.
///
/// Returns false, and removes nothing, if there is a commit record: the files may then be the only
/// copy of the target's old data.
pub fn remove_staged_files(control: &Control, kept: Option<&Location>) -> Result<bool> {
    let entries = control.directory.list()?;
    if entries.iter().any(|entry| [PENDING, COMMITTED].contains(&&*entry.name)) {
        return Ok(false);
    }
    remove_work_directories(control, kept)?;
    for entry in entries {
        let location = control.directory.join(&entry.name);
        if !is_lock(&entry.name) && !entry.name.ends_with(RECEIPT_SUFFIX) && Some(&location) != kept
        {
            location.remove()?;
        }
    }
    Ok(true)
}
