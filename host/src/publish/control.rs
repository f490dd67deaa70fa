//! The hidden entries that the commit protocol keeps beside and inside a target.

use anyhow::Result;

use crate::fs::{Entry, Location};
use crate::problem::problem;

const CONTROL_SUFFIX: &str = ".sqooner";
const MAX_NAME_BYTES: usize = 255;
/// The prefix of a run's entries outside the control directory. The run's id follows it.
pub const WORK_PREFIX: &str = ".sqooner-";
/// The suffix of a directory that holds a target's old entries during a commit.
pub const OLD_SUFFIX: &str = ".old";
/// The suffix of a target while a commit has moved it out of its readers' view.
pub const HIDDEN_SUFFIX: &str = ".hidden";

/// The control directory `D/.T.sqooner` of the target `D/T`. It holds the locks and the commit record.
#[derive(Clone)]
pub struct Control {
    pub target: Location,
    pub directory: Location,
}

impl Control {
    pub fn new(target: &Location) -> Result<Self> {
        match target.name() {
            "" => Err(problem(format!("{target} is a root"), "name a directory below it")),
            name => Ok(Self {
                target: target.clone(),
                directory: target.join(&format!("../.{name}{CONTROL_SUFFIX}")),
            }),
        }
    }

    /// Returns `None` for a path that no job of this process's user can have had as its target.
    pub fn find(target: &Location) -> Option<Self> {
        Self::new(target).ok().filter(|Self { directory, .. }| {
            directory.name().len() <= MAX_NAME_BYTES && directory.fs.is_granted(&directory.path)
        })
    }

    /// Returns the control directories of all ancestors of `target`, the outermost first.
    pub fn list_ancestors(target: &Location) -> Vec<Self> {
        let separators = target.path.match_indices('/').skip(1);
        let ancestors =
            separators.map(|(index, _)| Location::new(target.fs.clone(), &target.path[..index]));
        ancestors.filter_map(|ancestor| Self::find(&ancestor)).collect()
    }

    /// Returns the existing control directories of targets up to `max_depth` levels below `target`.
    pub fn list_descendants(target: &Location, max_depth: usize) -> Result<Vec<Self>> {
        let mut controls = Vec::new();
        if max_depth == 0 {
            return Ok(controls);
        }
        for entry in list_directory(target)?.iter().filter(|entry| entry.status.is_dir) {
            if let Some(name) = get_target_name(&entry.name) {
                controls.extend(Self::find(&target.join(name)));
            } else if !entry.is_hidden() {
                controls.extend(Self::list_descendants(&target.join(&entry.name), max_depth - 1)?);
            }
        }
        Ok(controls)
    }

    /// Resolves a stored path. Stored paths are relative to the target's parent.
    pub fn resolve_path(&self, relative_path: &str) -> Location {
        self.target.join(&format!("../{relative_path}"))
    }

    /// The inverse of [`Self::resolve_path`].
    pub fn relativize(&self, location: &Location) -> String {
        let parent = self.target.join("..");
        let base = parent.path.split_terminator('/');
        let path = location.path.split_terminator('/');
        let shared_count = base.clone().zip(path.clone()).take_while(|(a, b)| a == b).count();
        let parts = base.skip(shared_count).map(|_| "..").chain(path.skip(shared_count));
        parts.collect::<Vec<_>>().join("/")
    }
}

/// Returns `T` for the name of the control directory `.T.sqooner`.
pub fn get_target_name(control_name: &str) -> Option<&str> {
    control_name
        .strip_circumfix('.', CONTROL_SUFFIX)
        .filter(|name| !matches!(*name, "" | "." | ".."))
}

/// Returns true for the name of a control directory or of a run's work directory.
pub fn is_internal(name: &str) -> bool {
    name.starts_with(WORK_PREFIX) || get_target_name(name).is_some()
}

/// Lists `location`. A file, like a missing path, has no entries.
pub fn list_directory(location: &Location) -> Result<Vec<Entry>> {
    match location.status()? {
        Some(status) if status.is_dir => location.list(),
        _ => Ok(Vec::new()),
    }
}

/// Returns a staged file's path relative to its target.
pub fn staged_name(file: &Location) -> &str {
    let path = &file.path;
    let work_directory = path.rfind(&format!("/{WORK_PREFIX}")).map(|index| index + 1);
    let run_directory = path.rfind(&format!("{CONTROL_SUFFIX}/"));
    let run_directory = run_directory.map(|index| index + CONTROL_SUFFIX.len() + 1);
    let relative_path =
        work_directory.max(run_directory).and_then(|start| path[start..].split_once('/'));
    relative_path.map_or(file.name(), |(_, name)| name)
}
