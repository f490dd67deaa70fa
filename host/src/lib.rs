//! Moves MySQL tables to HDFS, Hive and HBase, and back, with Apache Sqoop's command line.
//!
//! The command line and `wit/` are the stable interfaces. This library serves the binary and its
//! tests, and changes freely. `docs/architecture.md` is the map.

mod authoring;
mod cells;
pub mod cli;
mod doctor;
mod export;
pub mod files;
pub mod fs;
mod grant;
pub mod hadoop;
mod hbase;
mod hive;
mod import;
mod incremental;
mod job;
mod merge;
mod mysql;
mod network;
mod parallel;
mod plugin;
mod problem;
mod progress;
pub mod publish;
mod remote_call;
mod report;
pub mod runtime;
mod saved;
mod scan;
mod service;
mod spill;
mod text_file;
mod verify;

pub use plugin::{Limits, wit};
