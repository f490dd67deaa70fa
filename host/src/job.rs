//! What the user asked for, free of any command line. A job holds no password when serialised.

use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{Compression, FileFormat, TextOptions};
use crate::fs::{FileSystems, Location, path_segment};
use crate::mysql::{Endpoint, Pace, Selection, SplitOptions};
use crate::plugin::{Limits, PluginRef};
use crate::publish::Mode;
use crate::{hbase, hive, incremental};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportJob {
    pub endpoint: Endpoint,
    pub source: Source,
    pub split: SplitOptions,
    /// The most connections that read at once.
    pub readers: NonZeroUsize,
    pub executor: Executor,
    /// Lets each reader see its own moment.
    pub relaxed_isolation: bool,
    /// The most rows from each table.
    pub limit: Option<NonZeroU64>,
    pub incremental: Option<incremental::Options>,
    /// Keeps finished parts after a failure, and goes on from those of an earlier run.
    pub resumes: bool,
    pub pace: Pace,
    /// Reads the files back, and has the server count the rows, before publishing.
    pub validate: bool,
    pub codec: PluginRef,
    pub transforms: Vec<PluginRef>,
    pub format: FileFormat,
    /// `None` is the format's own default.
    pub compression: Option<Compression>,
    pub plugin_limits: Limits,
    pub output: Output,
    /// Alone, it takes the files. With `hbase`, it is a table that maps the cells.
    pub hive: Option<hive::Options>,
    pub hbase: Option<hbase::Options>,
}

/// Where the ranges are read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Executor {
    Local,
    Spark,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    One(Selection),
    AllTables { except: Vec<String> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub directory: Directory,
    pub mode: Mode,
    /// The `part` of `part-m-00000`.
    pub base_name: String,
    pub mark_success: bool,
    pub max_file_bytes: Option<NonZeroU64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Directory {
    Exactly(String),
    /// Each table gets a directory of its name below this one.
    Below(String),
}

impl Directory {
    pub fn of_table(&self, name: &str, file_systems: &FileSystems) -> Result<Location> {
        match self {
            Self::Exactly(directory) => file_systems.resolve(directory),
            Self::Below(parent) => Ok(file_systems.resolve(parent)?.join(&path_segment(name))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportJob {
    pub endpoint: Endpoint,
    pub source: ExportSource,
    pub text: TextOptions,
    pub destination: Destination,
    /// The files' fields. Empty for those that the files name, else all of the table's.
    pub columns: Vec<String>,
    pub update_key: Vec<String>,
    pub transforms: Vec<PluginRef>,
    pub strategy: PluginRef,
    /// The most connections that write at once.
    pub writers: NonZeroUsize,
    pub pace: Pace,
    /// Gives up all-or-nothing: each writer commits after this many rows.
    pub commit_every: Option<NonZeroU64>,
    pub rejects: Option<RejectsOptions>,
    /// Fails before the commit unless every row of the files reached the table.
    pub validate: bool,
    pub plugin_limits: Limits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExportSource {
    /// A file, a directory or a glob.
    Path(String),
    Hive(hive::TableChoice),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Destination {
    Table(String),
    /// The rows go to `staging`, and from there to `table` in one transaction.
    Staged {
        table: String,
        staging: String,
        clear: bool,
    },
    Procedure(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RejectsOptions {
    pub directory: String,
    pub max_rows: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifyJob {
    pub endpoint: Endpoint,
    pub selection: Selection,
    pub path: String,
    pub text: TextOptions,
    pub readers: NonZeroUsize,
    pub codec: PluginRef,
    pub transforms: Vec<PluginRef>,
    pub plugin_limits: Limits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeJob {
    pub new_data: String,
    pub onto: String,
    pub target: String,
    pub key: Vec<String>,
    /// May be empty if the files name them.
    pub columns: Vec<String>,
    pub text: TextOptions,
    pub threads: NonZeroUsize,
    pub plugin_limits: Limits,
}
