//! The flags of the tools that set an installation up and check it.

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;

use super::Common;

pub const DOCTOR_EXAMPLE: &str = r"Example:
  sqooner doctor --connect jdbc:mysql://db/shop --username etl -P \
    --table orders --target-dir /data/orders";

pub const LINK_EXAMPLE: &str = "Example:
  sqooner link ~/.local/bin";

pub const COMPLETIONS_EXAMPLE: &str = "Example:
  sqooner completions bash > ~/.local/share/bash-completion/completions/sqooner";

pub const MAN_EXAMPLE: &str = "Example:
  sqooner man ~/.local/share/man/man1";

#[derive(Args)]
#[command(next_help_heading = "What to check")]
#[command(mut_arg("connect", super::optional))]
pub struct Doctor {
    /// The table whose privileges to check [default: the database's first]
    #[arg(long)]
    pub table: Option<String>,
    /// Where an import would write [default: below your home]
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<String>,
    /// The Hive database that would get the tables
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub hive_database: String,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Completions {
    pub shell: Shell,
}

#[derive(Args)]
pub struct Directory {
    /// It is made if it is missing
    pub directory: PathBuf,
}
