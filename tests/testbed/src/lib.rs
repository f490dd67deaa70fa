//! Fetches, starts and stops the real servers that the tests, the benchmark and the demo use.
//!
//! Servers listen on free loopback ports, and end with the process that started them, however it
//! ends. Downloads are kept in `$SQOONER_TESTBED`, by default `~/.cache/sqooner-testbed`.

mod command;
mod components;
pub mod fetch;
mod guests;
mod hbase;
mod hdfs;
mod hive;
mod java;
mod kdc;
mod mysql;
mod python;
mod server;
mod service;
mod spark;
mod sqoop;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
pub use command::Run;
pub use components::build_components;
pub use guests::Guests;
pub use hbase::HBase;
pub use hdfs::Hdfs;
pub use hive::{Hive, HiveVersion};
pub use kdc::{Kdc, REALM, Realm};
pub use mysql::{Flavor, MySql, PASSWORD, USER};
pub use python::Python;
pub use server::{free_port, wait_until};
pub use service::Service;
pub use spark::Spark;
pub use sqoop::Sqoop;

/// Makes the table `items` with `@rows` rows.
pub const ITEMS_SQL: &str = include_str!("../sql/items.sql");

/// Makes the four small tables `servers`, `users`, `vmLog` and `vms`.
pub const SMALL_TABLES_SQL: &str = include_str!("../sql/small_tables.sql");

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in tests/")
}

/// Cargo, without what `cargo run` set for us: build scripts watch that, and would run again.
pub fn cargo() -> Command {
    let mut cargo = Command::new("cargo");
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|ours| name.to_string_lossy().starts_with(ours))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the `sqooner` binary in Cargo's profile `dev` or `release`, and returns its path.
pub fn build_sqooner(profile: &str) -> Result<PathBuf> {
    let arguments = ["build", "--locked", "--package", "sqooner", "--profile", profile];
    cargo().args(arguments).current_dir(workspace()).run_visibly()?;
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let folder = if profile == "dev" { "debug" } else { profile };
    Ok(workspace().join(target).join(folder).join("sqooner"))
}
