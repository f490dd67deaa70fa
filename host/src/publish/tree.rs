//! Directory operations that never delete a data file.

use std::collections::BTreeMap;

use anyhow::Result;

use super::control::is_internal;
use super::lock::is_lock;
use crate::fs::{Location, Status};
use crate::problem::problem;

/// The status of files, by relative path.
pub type FileIndex = BTreeMap<String, Status>;

/// Returns the files at and below those entries of `directory` whose names `is_included` accepts.
pub fn index_files(directory: &Location, is_included: &dyn Fn(&str) -> bool) -> Result<FileIndex> {
    let mut files = FileIndex::new();
    for entry in directory.list()?.into_iter().filter(|entry| is_included(&entry.name)) {
        if entry.status.is_dir {
            let nested = index_files(&directory.join(&entry.name), &|name| !is_internal(name))?;
            files.extend(
                nested.into_iter().map(|(path, status)| (format!("{}/{path}", entry.name), status)),
            );
        } else {
            files.insert(entry.name, entry.status);
        }
    }
    Ok(files)
}

/// Returns true if there is a visible file at any depth below `directory`.
pub fn has_data(directory: &Location) -> Result<bool> {
    for entry in directory.list()?.iter().filter(|entry| !entry.is_hidden()) {
        if !entry.status.is_dir || has_data(&directory.join(&entry.name))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes `directory` unless its tree holds a file. Returns true if the path is then free.
///
/// Lock files do not count: their owners find the caller's lock and give up.
pub fn remove_if_empty(directory: &Location) -> Result<bool> {
    let Some(status) = directory.status()? else { return Ok(true) };
    if !status.is_dir {
        return Ok(false);
    }
    for entry in directory.list()? {
        let child = directory.join(&entry.name);
        if is_internal(directory.name()) && is_lock(&entry.name) {
            child.remove()?;
        } else if !remove_if_empty(&child)? {
            return Ok(false);
        }
    }
    directory.fs.remove_empty_dir(&directory.path).map(|()| true)
}

/// Renames `from` to `to`. An empty directory at `to`, as `mkdir -p` or a metastore makes, is replaced.
pub fn move_over_empty(from: &Location, to: &Location) -> Result<()> {
    if remove_if_empty(to)? {
        return from.rename(to);
    }
    Err(problem(
        format!("another program has written to {to}, where {from} belongs"),
        format!("move {to} to another path, and run the job again; nothing was deleted"),
    ))
}
