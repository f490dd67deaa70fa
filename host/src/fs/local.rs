//! The local disk. Files and renames are synced, so that a power cut cannot swap good data for
//! data that never reached the disk.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{Entry, FileReader, FileSystem, FileWriter, Status};
use crate::problem::with_hint;
use crate::runtime::Cancel;

pub const ROOT: &str = "file://";

pub struct Local;

/// Follows symbolic links, so that staging happens on the disk where the data will be.
pub fn absolute(path: &str) -> Result<String> {
    let path = std::path::absolute(path)?;
    let resolved = path.ancestors().find_map(|existing| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    });
    resolved
        .and_then(|path| path.into_os_string().into_string().ok())
        .context("the path is not UTF-8")
}

impl FileSystem for Local {
    fn root_uri(&self) -> &str {
        ROOT
    }

    fn has_directory_policies(&self) -> bool {
        false
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        if_found(fs::metadata(path))?.as_ref().map(status).transpose()
    }

    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in if_found(fs::read_dir(directory))?.into_iter().flatten() {
            let entry = entry?;
            if let Some(metadata) = if_found(fs::metadata(entry.path()))? {
                entries.push(Entry {
                    name: entry.file_name().display().to_string(),
                    status: status(&metadata)?,
                });
            }
        }
        Ok(entries)
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        let file = File::open(path).map_err(advise)?;
        Ok(Box::new(Reader { length: file.metadata()?.len(), file }))
    }

    fn create(&self, path: &str, _: &Cancel) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Writer { file: File::create(path).map_err(advise)?, written: 0, flushed: 0 }))
    }

    fn make_dirs(&self, path: &str) -> Result<()> {
        fs::create_dir_all(path).map_err(advise)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        ensure!(if_found(fs::symlink_metadata(to))?.is_none(), "{to} exists");
        fs::rename(from, to).map_err(advise)?;
        sync_parent(to)
    }

    fn get_inode(&self, path: &str) -> Result<Option<u64>> {
        Ok(if_found(fs::symlink_metadata(path))?.map(|metadata| metadata.ino()))
    }

    fn exchange(&self, first: &str, second: &str) -> Result<()> {
        renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)
            .map_err(|error| advise(error.into()))?;
        sync_parent(second)
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        fs::hard_link(from, to).map_err(advise)
    }

    fn copy_access(&self, from: &str, to: &str) -> Result<()> {
        let model = fs::metadata(from).map_err(advise)?;
        let is_in_group = std::os::unix::fs::chown(to, None, Some(model.gid())).is_ok();
        let mode = get_inherited_mode(model.mode(), is_in_group);
        fs::set_permissions(to, fs::Permissions::from_mode(mode)).map_err(advise)
    }

    fn remove(&self, path: &str) -> Result<()> {
        let is_dir = if_found(fs::symlink_metadata(path))?.is_some_and(|found| found.is_dir());
        if_found(if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) }).map(drop)
    }

    fn removes_trees_atomically(&self) -> bool {
        false
    }

    fn remove_empty_dir(&self, path: &str) -> Result<()> {
        Ok(fs::remove_dir(path)?)
    }

    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>> {
        let file = File::create_new(path).map_err(advise)?;
        file.lock()?;
        Ok(Box::new(file))
    }

    fn is_held(&self, path: &str) -> Result<bool> {
        match if_found(File::open(path))?.map(|file| file.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => Ok(true),
            Some(Err(TryLockError::Error(error))) => Err(error.into()),
            Some(Ok(())) | None => Ok(false),
        }
    }
}

struct Reader {
    file: File,
    length: u64,
}

impl FileReader for Reader {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

struct Writer {
    file: File,
    written: u64,
    flushed: u64,
}

impl FileWriter for Writer {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        const FLUSH_EVERY: u64 = 4 << 20;
        self.file.write_all(&bytes).map_err(advise)?;
        self.written += bytes.len() as u64;
        if self.written - self.flushed >= FLUSH_EVERY {
            // This starts writing to the disk without waiting, so `close` has little left to do.
            #[cfg(target_os = "linux")]
            rustix::fs::fadvise(&self.file, self.flushed, None, rustix::fs::Advice::DontNeed)?;
            self.flushed = self.written;
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        if self.written > 0 {
            self.file.sync_data().map_err(advise)?;
        }
        Ok(())
    }
}

fn sync_parent(path: &str) -> Result<()> {
    Ok(File::open(Path::new(path).parent().unwrap_or(Path::new("/")))?.sync_all()?)
}

/// Another group must not gain the old group's permissions.
fn get_inherited_mode(mode: u32, has_same_group: bool) -> u32 {
    let group = if has_same_group { mode & 0o070 } else { (mode & 0o007) << 3 };
    mode & 0o3007 | 0o700 | group
}

fn status(metadata: &Metadata) -> Result<Status> {
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(Status {
        is_dir: metadata.is_dir(),
        length: metadata.len(),
        modified: modified.as_millis() as u64,
    })
}

fn if_found<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(advise),
    }
}

fn advise(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => with_hint(error, super::FULL_HINT),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            anyhow::Error::from(error).context(super::PermissionDenied)
        }
        _ => error.into(),
    }
}
