//! Checks a contender's output against the server.

use std::borrow::Cow;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sqooner_testbed::{Hdfs, Python};

use crate::bench::Bench;

/// The server's own rendering of a row of `items` in Sqoop's text.
pub const ITEM_AS_TEXT: &str = "CONCAT_WS(',', id, user_id, kind, quantity, price, \
    IFNULL(IF(weight = FLOOR(weight), CONCAT(weight, '.0'), weight), 'null'), IF(active, 'true', 'false'), \
    name, IFNULL(note, 'null'), sold_on, CONCAT(created, '.0'))";

/// The number of lines, and a sum of their hashes that ignores their order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub lines: u64,
    sum: u64,
}

/// The part of a line that counts, if any does.
pub type Essence = fn(&[u8]) -> Option<Cow<[u8]>>;

pub const WHOLE_LINE: Essence = |line| Some(line.into());

/// The id that starts a row in mydumper's INSERTs.
pub const DUMPED_ID: Essence = |line| {
    let id = line.strip_prefix(b"(")?.split(|&byte| byte == b',' || byte == b')').next()?;
    Some(id.strip_prefix(b"\"").and_then(|id| id.strip_suffix(b"\"")).unwrap_or(id).into())
};

/// The id that starts a row of MySQL's client, or of Sqoop.
pub const FIRST_FIELD: Essence =
    |line| line.split(|&byte| byte == b'\t' || byte == b',').next().map(Cow::from);

impl Digest {
    pub fn of_items(bench: &Bench, table: &str) -> Result<Self> {
        Self::of_query(bench, &format!("SELECT {ITEM_AS_TEXT} FROM {table}"))
    }

    pub fn of_query(bench: &Bench, sql: &str) -> Result<Self> {
        Self::of_program(bench.mysql.client().args(["--quick", "--raw", "--execute", sql]))
    }

    pub fn of_items_on(hdfs: &Hdfs) -> Result<Self> {
        Self::of_program(hdfs.tool("fs.FsShell").args(["-cat", "/items/*"]))
    }

    /// `job` is the reader in `peers.py` that prints the output.
    pub fn of_parquet(bench: &Bench, python: &Python, job: &str) -> Result<Self> {
        Self::of_program(&mut bench.python_job(python.command(), job, "", &bench.output()))
    }

    pub fn of_program(command: &mut Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let digest =
            Self::default().with(child.stdout.take().context("there is no output")?, WHOLE_LINE)?;
        ensure!(child.wait()?.success(), "{:?} failed", command.get_program());
        Ok(digest)
    }

    /// Of all visible files below `directory`.
    pub fn of_files(directory: &Path, essence: Essence) -> Result<Self> {
        Self::default().with_files(directory, essence)
    }

    fn with_files(mut self, directory: &Path, essence: Essence) -> Result<Self> {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            if entry.path().is_dir() {
                self = self.with_files(&entry.path(), essence)?;
            } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                self = self.with(File::open(entry.path())?, essence)?;
            }
        }
        Ok(self)
    }

    fn with(mut self, text: impl Read, essence: Essence) -> Result<Self> {
        for line in BufReader::new(text).split(b'\n') {
            if let Some(essence) = essence(&line?) {
                self.lines += 1;
                self.sum = self
                    .sum
                    .wrapping_add(BuildHasherDefault::<DefaultHasher>::new().hash_one(&*essence));
            }
        }
        Ok(self)
    }

    pub fn must_be(self, expected: Self) -> Result<()> {
        ensure!(self == expected, "found {self:?}, expected {expected:?}");
        Ok(())
    }
}
