//! A child's directory. All that the server knows of the child is in here, so it survives the server.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::progress::Snapshot;

#[derive(Clone)]
pub struct Workspace(pub PathBuf);

impl Workspace {
    /// The child's standard error. It is locked for as long as the child lives.
    pub const LOG: &str = "log";
    pub const OUTPUT: &str = "output";
    pub const REPORT: &str = "report.json";
    pub(super) const PID: &str = "pid";
    /// Empty files.
    pub(super) const CANCELLED: &str = "cancelled";
    pub(super) const PUBLISHING: &str = "publishing";
    pub(super) const SUCCEEDED: &str = "succeeded";
    pub(super) const FAILED: &str = "failed";
    const PROGRESS: &str = "progress";

    /// In the child, which runs there.
    pub fn own() -> Self {
        Self(".".into())
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.file(name).exists()
    }

    pub(super) fn mark(&self, name: &str) -> io::Result<()> {
        File::create(self.file(name))?;
        File::open(&self.0)?.sync_all()
    }

    /// From here on, running the job again might repeat its rows.
    pub fn note_publishing(&self) -> io::Result<()> {
        self.mark(Self::PUBLISHING)
    }

    pub fn note_end(&self, succeeded: bool) -> io::Result<()> {
        self.mark(if succeeded { Self::SUCCEEDED } else { Self::FAILED })
    }

    /// Always of one length, so that a reader never finds it empty.
    pub fn note_progress(&self, progress: Snapshot) -> io::Result<()> {
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(self.file(Self::PROGRESS))?;
        file.write_all_at(format!("{:128}", serde_json::to_string(&progress)?).as_bytes(), 0)
    }

    pub(super) fn progress(&self) -> Option<Snapshot> {
        serde_json::from_slice(&fs::read(self.file(Self::PROGRESS)).ok()?).ok()
    }

    pub(super) fn report(&self) -> Option<serde_json::Value> {
        serde_json::from_slice(&fs::read(self.file(Self::REPORT)).ok()?).ok()
    }

    pub(super) fn pid(&self) -> Option<Pid> {
        Pid::from_raw(fs::read_to_string(self.file(Self::PID)).ok()?.parse().ok()?)
    }

    pub(super) fn length(&self, name: &str) -> u64 {
        self.file(name).metadata().map_or(0, |file| file.len())
    }

    /// Up to a megabyte. A missing file is empty.
    pub(super) fn read(&self, name: &str, from: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if from < self.length(name) {
            let mut file = File::open(self.file(name))?;
            file.seek(SeekFrom::Start(from))?;
            file.take(1 << 20).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    pub(super) fn open_log(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        File::options().create(true).append(true).open(self.file(Self::LOG))
    }

    /// Adds the server's own words to the log.
    pub(super) fn tell(&self, message: &str) -> io::Result<()> {
        let time = jiff::ZonedDateTime::now().strftime("%y/%m/%d %H:%M:%S");
        io::Write::write_all(
            &mut self.open_log()?,
            format!("{time} ERROR sqooner.service: {message}\n").as_bytes(),
        )
    }
}
