//! The lock on one control directory. A crashed run's lock expires without manual cleanup.
//!
//! Each run holds a lock file of its own, and proceeds only on a listing that shows that file and
//! no other. Of two runs that start together, at least one sees the other.

use std::sync::LazyLock;

use anyhow::Result;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use sha2::{Digest, Sha256};

use crate::fs::{Entry, Location};

const SUFFIX: &str = ".lock";

/// Equal in two processes only if a process id means the same to both.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    match boot.zip(std::fs::read_link("/proc/self/ns/pid").ok()) {
        Some((boot, namespace)) => hex::encode(
            &Sha256::digest([&boot, namespace.as_os_str().as_encoded_bytes()].concat())[..8],
        ),
        None => format!("{:016x}", fastrand::u64(..)),
    }
});

/// The error for a control directory that a running job has locked.
#[derive(Debug, thiserror::Error)]
#[error("another job is writing there, and holds {0}")]
pub struct Busy(pub String);

pub fn is_lock(name: &str) -> bool {
    name.ends_with(SUFFIX)
}

pub struct Lock {
    /// `MACHINE-PID-RANDOM`
    pub run_id: String,
    file: Location,
    _guard: Box<dyn Send + Sync>,
}

impl Lock {
    /// Makes one attempt to lock `directory`, and removes expired locks. Fails with [`Busy`].
    pub fn try_acquire(directory: &Location) -> Result<Self> {
        let run_id = format!("{}-{}-{:08x}", *MACHINE, std::process::id(), fastrand::u32(..));
        let file = directory.join(&format!("{run_id}{SUFFIX}"));
        directory.make_dirs()?;
        let lock = match file.fs.hold(&file.path) {
            Ok(guard) => Self { run_id, file, _guard: guard },
            // A run that was just ending removed the directory.
            Err(_) if directory.status()?.is_none() => {
                return Err(Busy(directory.to_string()).into());
            }
            Err(error) => return Err(error),
        };
        loop {
            let mut locks = directory.list()?;
            locks.retain(|entry| is_lock(&entry.name));
            match locks.iter().find(|entry| entry.name != lock.file.name()) {
                None if !locks.is_empty() => return Ok(lock),
                Some(other) if !is_active(directory, other)? => {
                    directory.join(&other.name).remove()?
                }
                _ => return Err(Busy(directory.to_string()).into()),
            }
        }
    }

    /// Returns false if another run has removed the lock file, as it may once a lease has expired.
    pub fn is_valid(&self) -> Result<bool> {
        Ok(self.file.status()?.is_some())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A lock file that stays behind expires. The directory stays if it has other entries.
        if self.is_valid().is_ok_and(|is_valid| is_valid) && self.file.remove().is_ok() {
            let _ = self.file.fs.remove_empty_dir(&self.file.join("..").path);
        }
    }
}

/// Returns true if `entry` of `directory` is the lock of a running job.
pub fn is_active(directory: &Location, entry: &Entry) -> Result<bool> {
    Ok(is_lock(&entry.name)
        && !is_local_owner_dead(&entry.name)
        && directory.fs.is_held(&directory.join(&entry.name).path)?)
}

/// Lets a rerun on the same machine proceed before the HDFS lease has expired.
fn is_local_owner_dead(lock_name: &str) -> bool {
    let mut parts = lock_name.split('-');
    let is_local = parts.next() == Some(MACHINE.as_str());
    let process = parts.next().and_then(|id| Pid::from_raw(id.parse().ok()?));
    is_local && process.is_some_and(|process| test_kill_process(process) == Err(Errno::SRCH))
}
