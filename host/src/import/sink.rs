//! Where a table's rows go.

use std::fmt;

use anyhow::Result;

use super::part::Files;
use super::{DirectorySink, HBaseSink, HiveSink};
use crate::files::Writing;
use crate::fs::Location;
use crate::hive;
use crate::plugin::Plugin;
use crate::problem::problem;

pub enum Sink {
    Directory(Box<DirectorySink>),
    Hive(Box<HiveSink>),
    HBase(Box<HBaseSink>),
}

impl fmt::Display for Sink {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directory(sink) => sink.destination.fmt(out),
            Self::Hive(sink) => sink.fmt(out),
            Self::HBase(sink) => write!(out, "HBase table {}", sink.options.table),
        }
    }
}

impl Sink {
    pub(super) fn files(&self) -> Option<&Files> {
        match self {
            Self::Directory(sink) => Some(&sink.files),
            Self::Hive(sink) => Some(&sink.files),
            Self::HBase(_) => None,
        }
    }

    pub(super) fn files_mut(&mut self) -> Option<&mut Files> {
        match self {
            Self::Directory(sink) => Some(&mut sink.files),
            Self::Hive(sink) => Some(&mut sink.files),
            Self::HBase(_) => None,
        }
    }

    pub fn writing(&self) -> Option<&Writing> {
        self.files().map(|files| &*files.writing)
    }

    /// The one directory that all files go to. `None` if a dry run does not know it.
    pub(super) fn resumable_target(&self) -> Result<Option<&Location>> {
        match self {
            Self::Directory(sink) => Ok(Some(&sink.destination)),
            Self::Hive(sink) if sink.fills_one_directory() => Ok(sink.directory()),
            _ => Err(problem(
                "--resume needs a directory, a Hive table or one partition of one that stays",
                "leave it out; to import in steps, use --incremental with --limit",
            )),
        }
    }

    pub fn hive_table(&self) -> Option<&hive::Table> {
        match self {
            Self::Directory(_) => None,
            Self::Hive(sink) => Some(&sink.table),
            Self::HBase(sink) => sink.mapping.as_ref().map(|mapping| &mapping.table),
        }
    }

    pub(super) fn plugin(&self) -> Option<&Plugin> {
        match self {
            Self::HBase(sink) => Some(&sink.row_key),
            files => files.writing()?.plugin.as_ref(),
        }
    }
}
