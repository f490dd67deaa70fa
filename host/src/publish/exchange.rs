//! Swaps a directory's entries in one step, on a file system that can exchange two directories.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::change::{Change, Paths, describe_conflict};
use super::tree::{FileIndex, index_files, move_over_empty};
use crate::fs::{Entry, Location};

#[derive(Serialize, Deserialize)]
pub struct Exchange {
    /// Another inode at the staged directory's path shows that the exchange has happened.
    staged_inode: u64,
    /// The files that the target keeps. The staged directory has a hard link to each.
    linked_files: FileIndex,
}

impl Exchange {
    /// Makes `staged` a complete replacement for `target`, with links to the `kept` files in place of
    /// the staged `duplicates`. Returns `None` if the file system lacks exchanges or hard links.
    pub fn prepare(
        staged: &Location,
        target: &Location,
        kept: &[Entry],
        duplicates: &[Entry],
    ) -> Result<Option<Self>> {
        let Some(staged_inode) = staged.fs.get_inode(&staged.path)? else {
            return Ok(None);
        };
        duplicates.iter().try_for_each(|entry| staged.join(&entry.name).remove())?;
        let mut linked_files = FileIndex::new();
        for Entry { name, status } in kept.iter().filter(|entry| !entry.status.is_dir) {
            if staged.fs.link(&target.join(name).path, &staged.join(name).path).is_err() {
                return Ok(None);
            }
            linked_files.insert(name.clone(), *status);
        }
        target.copy_access(staged)?;
        Ok(Some(Self { staged_inode, linked_files }))
    }

    /// Returns false if the exchange is refused, as it is on NFS.
    pub fn try_apply(&self, change: &Change, paths: &Paths) -> Result<bool> {
        if let Err(error) = paths.staged.exchange(&paths.target) {
            return if self.is_applied(paths)? { Err(error) } else { Ok(false) };
        }
        self.move_other_entries(paths, |name| change.retired.contains(name)).map(|()| true)
    }

    fn is_applied(&self, Paths { staged, .. }: &Paths) -> Result<bool> {
        Ok(staged.fs.get_inode(&staged.path)?.is_some_and(|inode| inode != self.staged_inode))
    }

    pub fn roll_back(&self, change: &Change, paths: &Paths) -> Result<()> {
        let Paths { target, staged, .. } = paths;
        if self.is_applied(paths)? {
            let is_known =
                |name: &str| change.added.contains(name) || self.linked_files.contains_key(name);
            let mut expected = change.added_files.clone();
            expected.extend(self.linked_files.clone());
            if target.status()?.is_some() && index_files(target, &is_known)? == expected {
                staged.exchange(target)?;
            } else if staged.list()?.iter().any(|entry| change.retired.contains(&entry.name)) {
                return Err(describe_conflict(target, staged));
            }
        }
        self.move_other_entries(paths, |name| change.added.contains(name))
    }

    /// Returns to the target what an exchange took along: subdirectories, which cannot be linked,
    /// and files that other programs have added since the links were made.
    fn move_other_entries(&self, paths: &Paths, is_expected: impl Fn(&str) -> bool) -> Result<()> {
        for Entry { name, status } in paths.staged.list()? {
            let destination = paths.target.join(&name);
            let is_link = match self.linked_files.get(&name) {
                Some(linked) => *linked == status || destination.status()? == Some(status),
                None => false,
            };
            if !is_link && !is_expected(&name) {
                paths.target.make_dirs()?;
                move_over_empty(&paths.staged.join(&name), &destination)?;
            }
        }
        Ok(())
    }
}
