//! Lists the data files of a path, and rejects input that a writer has not completed.

use anyhow::{Result, bail};

use super::{Container, partition};
use crate::files::Compression;
use crate::fs::{Entry, Location};
use crate::problem::problem;
use crate::publish::{Access, InputSnapshot, list_glob_scope, marker};

/// `hadoop fs -put` and `-cp` add this to a file's name until the copy is complete.
const COPYING_SUFFIX: &str = "._COPYING_";
/// DistCp copies to a hidden file with this prefix, and then renames it.
const DISTCP_PREFIX: &str = ".distcp.tmp.";
/// The output committer of MapReduce and Spark keeps uncommitted files in this directory.
const UNCOMMITTED_DIRECTORY: &str = "_temporary";
/// Tables of these formats keep obsolete data files, and only this log says which are current.
const TABLE_LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

pub const GLOB_HINT: &str = "name the directories with a glob, such as 'DIR/*'";

/// The data files of a path, in the order of their names.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<Location>,
    /// The first `key=value` directory that was found below a directory of the path.
    pub partition_directory: Option<Location>,
}

impl Listing {
    /// Lists a file, a directory or a glob, including the partitions below each directory, once no
    /// commit to it is pending.
    pub fn read(path: &Location) -> Result<(Self, InputSnapshot)> {
        let scope = list_glob_scope(path)?;
        InputSnapshot::take(
            &scope,
            Access::READER,
            || Self::read_now(path),
            |listing| listing.files.clone(),
        )
    }

    fn read_now(path: &Location) -> Result<Self> {
        let matches = path.glob()?;
        if matches.is_empty() {
            return Err(problem(
                format!("{path} does not exist"),
                "check the path; a local one starts with file://",
            ));
        }
        // A pattern such as `*.gz` does not match the files that are still being copied.
        if matches.iter().any(|(location, status)| !status.is_dir && location != path) {
            let copies = path.join(&format!("../{}{COPYING_SUFFIX}", path.name())).glob()?;
            copies.iter().try_for_each(|(copy, status)| check_file(copy, status.length))?;
        }
        let mut listing = Self::default();
        for (location, status) in matches {
            if status.is_dir {
                listing.add_directory(&location)?;
            } else {
                listing.add_file(location, status.length)?;
            }
        }
        Ok(listing)
    }

    fn add_directory(&mut self, directory: &Location) -> Result<()> {
        let entries = directory.list()?;
        check_committed(directory, &entries)?;
        for entry in sort_visible_entries(entries) {
            let location = directory.join(&entry.name);
            if !entry.status.is_dir {
                self.add_file(location, entry.status.length)?;
            } else if partition::parse_segment(&entry.name).is_some() {
                self.partition_directory.get_or_insert_with(|| location.clone());
                self.add_directory(&location)?;
            } else {
                return Err(problem(describe_subdirectory(&location), GLOB_HINT));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: Location, length: u64) -> Result<()> {
        check_file(&file, length)?;
        self.files.extend((length > 0).then_some(file));
        Ok(())
    }
}

/// Lists a file, a directory or a glob. Fails if a directory has subdirectories.
pub fn list_unpartitioned_files(path: &Location) -> Result<(Vec<Location>, InputSnapshot)> {
    let (listing, snapshot) = Listing::read(path)?;
    match listing.partition_directory {
        Some(directory) => Err(problem(describe_subdirectory(&directory), GLOB_HINT)),
        None => Ok((listing.files, snapshot)),
    }
}

/// Lists the non-empty data files of one directory, which may be missing.
pub fn data_files(directory: &Location) -> Result<Vec<Location>> {
    let mut listing = Listing::default();
    for entry in sort_visible_entries(directory.list()?) {
        let location = directory.join(&entry.name);
        if entry.status.is_dir {
            bail!(describe_subdirectory(&location));
        }
        listing.add_file(location, entry.status.length)?;
    }
    Ok(listing.files)
}

pub fn describe_subdirectory(subdirectory: &Location) -> String {
    format!("{} holds the directory {}", subdirectory.join(".."), subdirectory.name())
}

/// Drops the hidden entries, except those that [`check_file`] must reject.
fn sort_visible_entries(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| !entry.is_hidden() || is_partial_copy(&entry.name));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

fn is_partial_copy(file_name: &str) -> bool {
    file_name.starts_with(DISTCP_PREFIX)
        || file_name.strip_suffix(COPYING_SUFFIX).is_some_and(|name| !name.starts_with(['_', '.']))
}

/// Fails for a partial copy, and for an empty file whose extension implies a header. Hive and
/// MapReduce write empty files for buckets and tasks without rows, but with no such extension.
fn check_file(file: &Location, length: u64) -> Result<()> {
    let name = file.name();
    if is_partial_copy(name) {
        return Err(problem(
            format!("{file} is an incomplete copy"),
            "wait until the copy has finished; if it failed, delete this file and copy it again",
        ));
    }
    let needs_header = Container::from_extension(name).is_some()
        || !Compression::of_file(name).allows_empty_file();
    if length == 0 && needs_header {
        return Err(problem(
            format!("{file} has 0 bytes, but its format has a header even without rows"),
            "write or copy the file again, or delete it if it never had rows",
        ));
    }
    Ok(())
}

/// Fails if the visible files of `directory` may not be the committed ones.
fn check_committed(directory: &Location, entries: &[Entry]) -> Result<()> {
    let has_entry = |name: &str| entries.iter().any(|entry| entry.name == name);
    if let Some((log, format)) = TABLE_LOGS.iter().find(|(log, _)| has_entry(log)) {
        return Err(problem(
            format!("{directory} is a {format} table, and only {log} says which files are current"),
            "write its rows to a plain directory with Spark, and read that",
        ));
    }
    if !has_entry(UNCOMMITTED_DIRECTORY) || has_entry(marker::SUCCESS) {
        return Ok(());
    }
    let uncommitted = directory.join(UNCOMMITTED_DIRECTORY);
    for attempt in uncommitted.list()? {
        if attempt.status.is_dir && !uncommitted.join(&attempt.name).list()?.is_empty() {
            return Err(problem(
                format!(
                    "{directory} has uncommitted output in {UNCOMMITTED_DIRECTORY} and no _SUCCESS"
                ),
                format!(
                    "wait for the job that writes it or run that again; if the files are complete, delete {uncommitted}"
                ),
            ));
        }
    }
    Ok(())
}
