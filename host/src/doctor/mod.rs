//! Tries what a job would need of each server, and leaves nothing behind.

mod cluster;
mod mysql;

use anyhow::Result;
pub use cluster::{files, hbase, hive, kerberos};
pub use mysql::mysql;

pub enum Finding {
    Good(String),
    /// Nothing says that the user has this.
    Skipped(String),
    /// Jobs will run, but slowly, or only some of them.
    Limited(anyhow::Error),
    Broken(anyhow::Error),
}

/// Takes findings as they come. A check that cannot go on returns its error.
pub type Findings<'a> = &'a mut dyn FnMut(Finding);

fn unless_limited(outcome: Result<String>) -> Finding {
    outcome.map_or_else(Finding::Limited, Finding::Good)
}
