//! One view of HDFS and the local disk. Paths are absolute, with `/` between their parts.

mod confined;
mod glob;
mod hdfs;
mod hdfs_calls;
mod input;
mod local;
mod location;

use anyhow::{Result, bail};
use bytes::Bytes;
pub use input::{Input, Stream};
pub use location::{FileSystems, Location, path_segment};
use serde::{Deserialize, Serialize};

use crate::runtime::Cancel;

/// The name of HDFS's trash, in a user's home directory or at the root of an encryption zone.
pub const TRASH: &str = ".Trash";
const FULL_HINT: &str = "free some space or raise the quota; old data stays until the new is \
                         complete, so both must fit";

/// Marks a failure that the file system's permissions cause, and is its hint.
#[derive(Debug, thiserror::Error)]
#[error(
    "hint: check the permissions; a job keeps its lock beside its target, so the target's parent must be writable too"
)]
pub struct PermissionDenied;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub is_dir: bool,
    pub length: u64,
    /// Milliseconds since 1970. A rename keeps it.
    pub modified: u64,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub status: Status,
}

impl Entry {
    /// By Hadoop's rule.
    pub fn is_hidden(&self) -> bool {
        self.name.starts_with(['_', '.'])
    }
}

/// Marks a failure that may not happen when the operation is repeated.
#[derive(Debug, thiserror::Error)]
#[error("HDFS is unavailable")]
pub struct Transient;

pub trait FileSystem: Send + Sync {
    /// The scheme and authority, such as `hdfs://namenode:8020`.
    fn root_uri(&self) -> &str;

    /// A file of tokens with which another machine can act for us, if it needs one.
    fn delegate(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Returns false for a path that this process's grant does not cover.
    fn is_granted(&self, _path: &str) -> bool {
        true
    }

    /// Returns true if a file gets policies, such as erasure coding, from the directory in which it
    /// is created, and if a directory has attributes that cannot be copied.
    fn has_directory_policies(&self) -> bool;

    fn status(&self, path: &str) -> Result<Option<Status>>;

    /// A missing directory has no entries.
    fn list(&self, directory: &str) -> Result<Vec<Entry>>;

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>>;

    /// Replaces any file of that name. Its directory must exist.
    fn create(&self, path: &str, cancel: &Cancel) -> Result<Box<dyn FileWriter>>;

    fn make_dirs(&self, path: &str) -> Result<()>;

    /// Atomic. Fails if `to` exists.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Returns the id that follows a directory through [`Self::exchange`]. Returns `None` if the path
    /// is missing, or if the file system has no exchanges.
    fn get_inode(&self, _path: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Makes two directories trade paths, atomically.
    fn exchange(&self, _first: &str, _second: &str) -> Result<()> {
        bail!("the file system cannot exchange directories")
    }

    /// Creates the hard link `to`.
    fn link(&self, _from: &str, _to: &str) -> Result<()> {
        bail!("the file system has no hard links")
    }

    /// Gives the directory `to`, which is to replace `from`, its permissions and if possible its group.
    /// The owner keeps full access. A file system with directory policies never needs this.
    fn copy_access(&self, _from: &str, _to: &str) -> Result<()> {
        Ok(())
    }

    /// Moves `path`, if it exists, to where the trash keeps `original_path`. Without a trash, removes it.
    fn move_to_trash(&self, path: &str, _original_path: &str) -> Result<()> {
        self.remove(path)
    }

    /// Removes a file or a whole tree, if it is there.
    fn remove(&self, path: &str) -> Result<()>;

    fn removes_trees_atomically(&self) -> bool;

    /// Fails if the directory has entries.
    fn remove_empty_dir(&self, path: &str) -> Result<()>;

    /// Creates an empty file that counts as held until the guard is dropped or this process dies.
    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>>;

    /// HDFS learns of a holder's death up to a minute late.
    fn is_held(&self, path: &str) -> Result<bool>;
}

/// A file that is dropped before `close` stays behind, incomplete.
pub trait FileWriter: Send {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()>;

    fn close(self: Box<Self>) -> Result<()>;
}

pub trait FileReader: Send + Sync {
    fn length(&self) -> u64;

    /// The range must lie within the file.
    fn read_at(&self, offset: u64, length: usize) -> Result<Bytes>;
}
