//! Gives a job that only reads a committed set of files, without a lock.

use std::collections::BTreeMap;

use anyhow::Result;

use super::access::Access;
use super::control::{get_target_name, list_directory};
use super::lock::Busy;
use crate::fs::{Location, Status};
use crate::problem::problem;

/// Returns the paths whose commits can change what the glob `pattern` matches. These include
/// directories that a commit has hidden.
pub fn list_glob_scope(pattern: &Location) -> Result<Vec<Location>> {
    if !pattern.is_pattern() || pattern.status()?.is_some() {
        return Ok(vec![pattern.clone()]);
    }
    let matcher = pattern.compile_name_pattern()?;
    let mut scope = Vec::new();
    for parent in list_glob_scope(&pattern.join(".."))? {
        // It stands for the parent's own commit, even if nothing matches.
        scope.push(parent.join(pattern.name()));
        for entry in list_directory(&parent)?.iter().filter(|entry| entry.status.is_dir) {
            let name = get_target_name(&entry.name).or((!entry.is_hidden()).then_some(&entry.name));
            scope.extend(name.filter(|name| matcher.is_match(name)).map(|name| parent.join(name)));
        }
    }
    Ok(scope)
}

/// Input files, with the status that they had while no commit was pending.
#[derive(Default, PartialEq)]
pub struct InputSnapshot {
    files: Vec<(Location, Option<Status>)>,
}

impl InputSnapshot {
    /// Resolves the commits that overlap `directories`, and calls `list` until it gives the same
    /// files before and after a search that finds no such commit. Returns the last listing.
    pub fn take<T>(
        directories: &[Location],
        access: Access,
        list: impl Fn() -> Result<T>,
        get_files: impl Fn(&T) -> Vec<Location>,
    ) -> Result<(T, Self)> {
        let observe =
            || list().and_then(|listing| Ok((Self::look_up(get_files(&listing))?, listing)));
        access.retry_while_busy(|| {
            access.resolve_overlapping(directories)?;
            let first = observe();
            if !access.resolve_overlapping(directories)? {
                match (first, observe()) {
                    (Ok((before, _)), Ok((after, listing))) if before == after => {
                        return Ok((listing, after));
                    }
                    (Err(_), Err(error)) => return Err(error),
                    _ => {}
                }
            }
            Err(Busy(directories.first().map(Location::to_string).unwrap_or_default()).into())
        })
    }

    /// Lists each directory once, which is fewer calls than one for each file.
    fn look_up(files: Vec<Location>) -> Result<Self> {
        let mut listings = BTreeMap::<String, BTreeMap<String, Status>>::new();
        let mut snapshot = Self::default();
        for file in files {
            let directory = file.join("..");
            let key = directory.to_string();
            if !listings.contains_key(&key) {
                let entries = directory.list()?.into_iter();
                listings
                    .insert(key.clone(), entries.map(|entry| (entry.name, entry.status)).collect());
            }
            let status = listings[&key].get(file.name()).copied();
            snapshot.files.push((file, status));
        }
        Ok(snapshot)
    }

    /// Fails if a file has been replaced or removed, since the rows read may then be of two versions.
    pub fn check_unchanged(&self) -> Result<()> {
        let current = Self::look_up(self.files.iter().map(|(file, _)| file.clone()).collect())?;
        match self.files.iter().zip(&current.files).find(|(before, after)| before != after) {
            Some(((file, _), _)) => Err(problem(
                format!("{file} was replaced or removed while this job read it"),
                "run the job again once the job that writes that directory has ended",
            )),
            None => Ok(()),
        }
    }
}
