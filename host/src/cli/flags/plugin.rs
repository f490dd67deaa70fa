//! The commands below `plugin`. Sqoop has none, so they follow the usual rules for flags.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::export::Input;
use super::{Common, Sandbox};
use crate::authoring::Language;
use crate::plugin::{Kind, PluginRef};

pub const PLUGIN_EXAMPLE: &str = "Example:
  sqooner plugin new hide --kind transform && cd hide
  sqooner plugin test
  sqooner plugin install
  sqooner import ... --transform hide:column=email";

#[derive(Subcommand)]
pub enum PluginTool {
    /// Start a project in a new directory
    New {
        /// The plugin's name, and the directory's
        name: PathBuf,
        #[arg(long, value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::name)).map(kind))]
        kind: Kind,
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build a project into NAME.wasm
    Build {
        #[arg(default_value = ".")]
        directory: PathBuf,
    },
    /// Run a plugin on sample rows, and show them before and after, with its speed
    Test(Box<Test>),
    /// Show a plugin's name, version, digest, options and imports
    Inspect {
        /// A name or a .wasm path [default: this directory's project, built anew]
        plugin: Option<PluginRef>,
    },
    /// Copy a plugin into the store, where jobs find it by name
    Install {
        /// A .wasm path [default: this directory's project, built anew]
        plugin: Option<PluginRef>,
        /// Replace other code that has the same version
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        remote: Remote,
    },
    /// List the built-in and the installed plugins
    List(Remote),
    /// Take plugins out of the store
    Remove {
        /// NAME for every version, or NAME@VERSIONS, where 1.2.3 is that version alone
        plugin: String,
        #[command(flatten)]
        remote: Remote,
    },
}

#[derive(Args)]
pub struct Remote {
    /// Use your store at a service, with $SQOONER_TOKEN
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
}

fn kind(name: String) -> Kind {
    Kind::ALL.into_iter().find(|kind| kind.name() == name).expect("only their names are allowed")
}

#[derive(Args)]
#[command(mut_arg("connect", super::optional))]
pub struct Test {
    /// A name or a .wasm path, with any options [default: this directory's project, built anew]
    pub plugin: Option<PluginRef>,
    /// One of the plugin's options
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// A local CSV file with a header; columns of whole numbers are BIGINT, the others text
    #[arg(long, value_name = "FILE", default_value = "sample.csv")]
    pub sample: PathBuf,
    /// Take a MySQL table's first rows instead, with their exact types
    #[arg(long, requires = "connect", conflicts_with = "sample")]
    pub table: Option<String>,
    /// Or a query's
    #[arg(long, short = 'e', value_name = "SQL", requires = "connect", conflicts_with_all = ["sample", "table"])]
    pub query: Option<String>,
    /// The key's columns, for a row key or a strategy [default: the first]
    #[arg(long, value_name = "A,B")]
    pub key: Option<String>,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub sandbox: Sandbox,
    #[command(flatten)]
    pub common: Common,
}
