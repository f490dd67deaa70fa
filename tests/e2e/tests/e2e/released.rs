//! Golden tests: what release 0.1 stored, documented and built must keep working.

mod commits;
mod directories;
mod fixtures;
mod interface;
mod job_store;
mod plugins;
mod service;
