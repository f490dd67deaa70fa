//! Export, verify and merge read every row of their input, and bind each value to the right column.

mod columns;
mod discovery;
mod keys;
mod outages;
mod partitions;
mod text;

use std::process::Command;

use sqooner_testbed::{Python, Run};

use crate::support::*;

/// Imports the rows of `query` into `directory`, in the format that `flags` choose.
#[track_caller]
fn import_query(case: &Case, query: &str, directory: &str, flags: &str) {
    let flags = format!("-m 1 --delete-target-dir --target-dir {directory} {flags} --query");
    let query = format!("SELECT * FROM ({query}) q WHERE $CONDITIONS");
    case.command("import", &flags).arg(query).succeeds();
}

/// Returns the rows of `t`, and deletes them.
fn drain_table(case: &Case) -> String {
    case.sql("SELECT * FROM t ORDER BY 1; DELETE FROM t")
}

fn create_merge_command(case: &Case, flags: &str) -> Command {
    let mut command = case.program("sqooner");
    command.args(words(&format!("merge --new-data new --onto old --target-dir out {flags}")));
    command
}

/// Runs `script` in the case's directory, with pyarrow as `pa` and its Parquet module as `pq`.
fn run_pyarrow(case: &Case, script: &str) {
    let script = format!("import pyarrow as pa, pyarrow.parquet as pq\n{script}");
    let python = Python::fetch().unwrap();
    python.command().args(["-c", &script]).current_dir(case.path("")).run().unwrap();
}
