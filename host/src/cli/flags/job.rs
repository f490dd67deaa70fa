//! The flags of the jobs that run every night: increments, merges and saved jobs.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use anyhow::Context;
use bytesize::ByteSize;
use clap::{ArgGroup, Args, ValueEnum};

use super::export::Input;
use super::{General, Hadoop, Sandbox, Workers};
use crate::mysql;

pub const JOB_EXAMPLES: &str = r"Examples:
  Save a job that keeps a directory up to date, and run it:
    sqooner job --create orders -- import --connect jdbc:mysql://db/shop --username etl \
      --password-file file:///etc/etl.password --table orders --target-dir /data/orders \
      --incremental lastmodified --check-column updated_at --merge-key id
    sqooner job --exec orders

  Run it once with another flag:
    sqooner job --exec orders -- --max-rows-per-second 10000";

pub const MERGE_EXAMPLE: &str = r"Example:
  sqooner merge --new-data /data/changes --onto /data/orders --target-dir /data/merged \
    --merge-key id --columns id,customer,total";

#[derive(Args)]
#[command(next_help_heading = "Only new rows")]
pub struct Incremental {
    /// Take the rows that were added, or those that were added or changed
    #[arg(
        long,
        value_name = "MODE",
        ignore_case = true,
        requires = "check_column",
        conflicts_with = "delete_target_dir"
    )]
    pub incremental: Option<IncrementalMode>,
    /// The number or time that tells new rows from old
    #[arg(long, value_name = "COLUMN", requires = "incremental")]
    pub check_column: Option<String>,
    /// Where the last run ended; a saved job remembers it
    #[arg(long, value_name = "VALUE", requires = "incremental")]
    pub last_value: Option<String>,
    /// With lastmodified, a new row replaces the old one that has this key
    #[arg(long, value_name = "A,B")]
    pub merge_key: Option<String>,
    /// How late a row may commit and still be found by a saved job
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    pub late_window: u32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum IncrementalMode {
    Append,
    Lastmodified,
}

#[derive(Args)]
#[command(next_help_heading = "Sparing the server")]
pub struct Pace {
    /// Move at most N rows a second, over all connections
    #[arg(long, value_name = "N")]
    max_rows_per_second: Option<NonZeroU64>,
    /// Move at most about this much a second, such as 20MiB
    #[arg(long, value_name = "SIZE", value_parser = some_bytes)]
    max_bytes_per_second: Option<NonZeroU64>,
    /// Slow down while others run more than N statements on the server
    #[arg(long, value_name = "N")]
    max_threads_running: Option<NonZeroU32>,
}

fn some_bytes(typed: &str) -> anyhow::Result<NonZeroU64> {
    let size: ByteSize = typed.parse().map_err(anyhow::Error::msg)?;
    NonZeroU64::new(size.as_u64()).context("it must be above 0")
}

impl Pace {
    pub fn limits(&self) -> mysql::Pace {
        mysql::Pace {
            rows_per_second: self.max_rows_per_second,
            bytes_per_second: self.max_bytes_per_second,
            threads_running: self.max_threads_running,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "What to merge")]
pub struct Merge {
    /// The newer rows
    #[arg(long, value_name = "PATH")]
    pub new_data: String,
    /// The older rows
    #[arg(long, value_name = "PATH")]
    pub onto: String,
    /// A new directory, or that of --onto to merge in place
    #[arg(long, value_name = "DIR")]
    pub target_dir: String,
    /// The columns that name a row
    #[arg(long, value_name = "A,B")]
    pub merge_key: String,
    /// All columns in order, for text without a header
    #[arg(long, value_name = "A,B")]
    pub columns: Option<String>,
    /// A jar that Sqoop made, to take the columns and delimiters from
    #[arg(long, value_name = "FILE", requires = "class_name")]
    pub jar_file: Option<PathBuf>,
    /// The record's class in that jar
    #[arg(long, value_name = "CLASS")]
    pub class_name: Option<String>,
    #[command(flatten)]
    pub workers: Workers,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub sandbox: Sandbox,
    #[command(flatten)]
    pub hadoop: Hadoop,
    #[command(flatten)]
    pub general: General,
}

#[derive(Args)]
#[command(next_help_heading = "What to do", group = ArgGroup::new("action").required(true))]
pub struct Job {
    /// Save the tool and flags that follow `--`
    #[arg(long, value_name = "NAME", group = "action")]
    pub create: Option<String>,
    /// Run a job. Flags after `--` hold for this run
    #[arg(long, value_name = "NAME", group = "action")]
    pub exec: Option<String>,
    /// With --exec, keep the watermark although the source or the destination has changed
    #[arg(long, requires = "exec", conflicts_with_all = ["create", "list", "show", "history", "delete"])]
    pub rebind: bool,
    /// List the jobs
    #[arg(long, group = "action")]
    pub list: bool,
    /// Show a job's flags and mark
    #[arg(long, value_name = "NAME", group = "action")]
    pub show: Option<String>,
    /// List a job's last 1000 runs
    #[arg(long, value_name = "NAME", group = "action")]
    pub history: Option<String>,
    /// Forget a job, its mark and its runs
    #[arg(long, value_name = "NAME", group = "action")]
    pub delete: Option<String>,
    /// jdbc:mysql://HOST/DATABASE or jdbc:sqlite:FILE [default: $SQOONER_JOBS, or a file in your home]
    #[arg(long, value_name = "URL", help_heading = "Where jobs are kept")]
    pub meta_connect: Option<String>,
    /// The user there
    #[arg(long, value_name = "USER", help_heading = "Where jobs are kept")]
    pub meta_username: Option<String>,
    /// Its password. Other users can see it; prefer a file or $SQOONER_META_PASSWORD
    #[arg(long, value_name = "PASSWORD", help_heading = "Where jobs are kept")]
    pub meta_password: Option<String>,
    /// A file that holds that password
    #[arg(
        long,
        value_name = "PATH",
        conflicts_with = "meta_password",
        help_heading = "Where jobs are kept"
    )]
    pub meta_password_file: Option<String>,
    #[command(flatten)]
    pub hadoop: Hadoop,
    #[command(flatten)]
    pub general: General,
    #[arg(last = true, hide = true)]
    pub rest: Vec<String>,
}
