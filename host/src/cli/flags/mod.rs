//! The tools and the flags that they act on. The comments here are the help.

mod export;
mod hive;
mod import;
mod job;
mod plugin;
mod serve;
mod setup;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args, Parser, value_parser};
pub use export::{Export, UpdateMode, Verify};
pub use hive::{HBase, Hive, HiveTable};
pub use import::{CreateHiveTable, Import, ImportAllTables, Shape, Shared, Source};
pub use job::{Incremental, IncrementalMode, Job, Merge, Pace};
pub use plugin::{PluginTool, Remote, Test};
pub use setup::Doctor;

use self::export::{EXPORT_EXAMPLES, VERIFY_EXAMPLE};
use self::import::{ALL_TABLES_EXAMPLE, CREATE_EXAMPLES, IMPORT_EXAMPLES};
use self::job::{JOB_EXAMPLES, MERGE_EXAMPLE};
use self::serve::{SERVE_EXAMPLE, Serve};
use crate::plugin::{Limits, PluginRef};

const OVERVIEW: &str = "\
usage: {bin} COMMAND [ARGS]

Available commands:
{subcommands}

See '{bin} help COMMAND' for information on a specific command.
";

const EVAL_EXAMPLE: &str = "Example:
  sqooner eval --connect jdbc:mysql://db/shop --username etl -P -e 'SELECT COUNT(*) FROM orders'";

const LIST_DATABASES_EXAMPLE: &str = "Example:
  sqooner list-databases --connect jdbc:mysql://db/ --username etl -P";

const LIST_TABLES_EXAMPLE: &str = "Example:
  sqooner list-tables --connect jdbc:mysql://db/shop --username etl -P";

#[derive(Parser)]
#[command(about = env!("CARGO_PKG_DESCRIPTION"), help_template = OVERVIEW, disable_help_subcommand = true, disable_help_flag = true, max_term_width = 100)]
pub enum Tool {
    /// Print a shell's completions
    #[command(after_help = setup::COMPLETIONS_EXAMPLE)]
    Completions(setup::Completions),
    /// Create a Hive table for a MySQL table, or over an imported HBase table
    #[command(after_help = CREATE_EXAMPLES)]
    CreateHiveTable(Box<CreateHiveTable>),
    /// Check MySQL's privileges, HDFS, Hive and HBase, and say what to mend
    #[command(after_help = setup::DOCTOR_EXAMPLE)]
    Doctor(Box<Doctor>),
    /// Run a SQL statement and show its result
    #[command(after_help = EVAL_EXAMPLE)]
    Eval(Eval),
    /// Copy files or a Hive table into a table, all rows or none
    #[command(after_help = EXPORT_EXAMPLES)]
    Export(Box<Export>),
    /// List the commands, or the flags of one
    Help { command: Option<String> },
    /// Copy a table or a query's result to HDFS, Hive, HBase or the local disk
    #[command(after_help = IMPORT_EXAMPLES)]
    Import(Box<Import>),
    /// Copy every table and view of a database, from one snapshot
    #[command(after_help = ALL_TABLES_EXAMPLE)]
    ImportAllTables(Box<ImportAllTables>),
    /// Save a job, run it, and keep its mark
    #[command(after_help = JOB_EXAMPLES)]
    Job(Box<Job>),
    /// Make links named sqoop and sqoop-TOOL, for scripts that call those
    #[command(after_help = setup::LINK_EXAMPLE)]
    Link(setup::Directory),
    /// List the databases of a server
    #[command(after_help = LIST_DATABASES_EXAMPLE)]
    ListDatabases(Common),
    /// List the tables and views of a database
    #[command(after_help = LIST_TABLES_EXAMPLE)]
    ListTables(Common),
    /// Write the manual pages
    #[command(after_help = setup::MAN_EXAMPLE)]
    Man(setup::Directory),
    /// Join two sets of files, in which newer rows replace older ones
    #[command(after_help = MERGE_EXAMPLE)]
    Merge(Box<Merge>),
    /// Write, build, test and install plugins
    #[command(subcommand, after_help = plugin::PLUGIN_EXAMPLE)]
    Plugin(PluginTool),
    /// Run the jobs of many tenants, over HTTP
    #[command(after_help = SERVE_EXAMPLE)]
    Serve(Serve),
    /// Compare a table with files, by row count and checksums
    #[command(after_help = VERIFY_EXAMPLE)]
    Verify(Box<Verify>),
    /// Show the version
    Version,
}

impl Tool {
    /// `None` for the tools that cannot be saved as a job.
    pub fn hadoop(&self) -> Option<&Hadoop> {
        let common = match self {
            Self::CreateHiveTable(flags) => &flags.common,
            Self::Eval(flags) => &flags.common,
            Self::Export(flags) => &flags.common,
            Self::Import(flags) => &flags.shared.common,
            Self::ImportAllTables(flags) => &flags.shared.common,
            Self::ListDatabases(common) | Self::ListTables(common) => common,
            Self::Verify(flags) => &flags.common,
            Self::Merge(flags) => return Some(&flags.hadoop),
            _ => return None,
        };
        Some(&common.hadoop)
    }
}

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub hadoop: Hadoop,
    #[command(flatten)]
    pub general: General,
}

#[derive(Args)]
pub struct General {
    /// Read more arguments from a file, one a line
    #[arg(long, value_name = "FILE", help_heading = "General")]
    options_file: Option<PathBuf>,
    /// Have a service run it, with $SQOONER_TOKEN and a connection's name after --connect
    #[arg(long, value_name = "URL", help_heading = "General")]
    pub server: Option<String>,
    /// Log each SQL statement and more
    #[arg(long, help_heading = "General")]
    pub verbose: bool,
    /// Show this help
    #[arg(long, short, help_heading = "General")]
    help: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// jdbc:mysql://HOST[:PORT]/DATABASE[?NAME=VALUE&...]
    #[arg(long, value_name = "URL")]
    pub connect: String,
    /// The MySQL user
    #[arg(long, value_name = "USER")]
    pub username: Option<String>,
    /// The password. Other users can see it; prefer a file or $SQOONER_PASSWORD
    #[arg(long)]
    pub password: Option<String>,
    /// Ask for the password
    #[arg(short = 'P')]
    pub prompt: bool,
    /// A file that holds the password, on the default file system unless it starts with file://
    #[arg(long, value_name = "PATH", conflicts_with_all = ["password", "prompt", "password_alias"])]
    pub password_file: Option<String>,
    /// The password's name in hadoop.security.credential.provider.path
    #[arg(long, value_name = "ALIAS", conflicts_with_all = ["password", "prompt"])]
    pub password_alias: Option<String>,
    /// A Java properties file with more parameters for the URL
    #[arg(long, value_name = "FILE")]
    pub connection_param_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Hadoop")]
pub struct Hadoop {
    /// Set a Hadoop or Sqoop property
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub define: Vec<String>,
    /// Read one more configuration file
    #[arg(long, value_name = "FILE")]
    pub conf: Vec<PathBuf>,
    /// The default file system, such as hdfs://namenode:8020 or file:///
    #[arg(long, value_name = "URI")]
    pub fs: Option<String>,
    /// Log in to Kerberos with this file, and not with the ticket from kinit
    #[arg(long, value_name = "FILE")]
    pub keytab: Option<PathBuf>,
    /// The name in that file [default: its first]
    #[arg(long, value_name = "NAME", requires = "keytab")]
    pub principal: Option<String>,
}

impl Hadoop {
    /// The same flags, for another tool.
    pub fn arguments(&self) -> Vec<String> {
        let properties = self.define.iter().map(|property| format!("-D={property}"));
        let files = self.conf.iter().map(|file| format!("--conf={}", file.display()));
        let others = [
            self.fs.as_ref().map(|uri| format!("--fs={uri}")),
            self.keytab.as_ref().map(|file| format!("--keytab={}", file.display())),
            self.principal.as_ref().map(|name| format!("--principal={name}")),
        ];
        properties.chain(files).chain(others.into_iter().flatten()).collect()
    }
}

#[derive(Args)]
pub struct Eval {
    /// The statement. It is committed
    #[arg(long, short = 'e', value_name = "SQL", help_heading = "Statement")]
    pub query: String,
    #[command(flatten)]
    pub common: Common,
}

const PLUGINS: &str =
    "Plugins, named as NAME[@VERSIONS][#SHA256][:KEY=VALUE,...] or with a .wasm path for NAME";

#[derive(Args)]
#[command(next_help_heading = PLUGINS)]
pub struct Plugins {
    /// Change the rows on their way, with map, mask or your own; repeat it for a chain
    #[arg(long, value_name = "PLUGIN")]
    pub transform: Vec<PluginRef>,
    #[command(flatten)]
    pub sandbox: Sandbox,
}

#[derive(Args)]
#[command(next_help_heading = PLUGINS)]
pub struct Sandbox {
    /// The memory of each plugin instance; a row may be an eighth of it
    #[arg(long, value_name = "MIB", default_value_t = (Limits::default().memory_bytes >> 20) as u16, value_parser = value_parser!(u16).range(16..=4096))]
    plugin_memory: u16,
    /// The time for each call to a plugin
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().call_time.as_secs(), value_parser = value_parser!(u64).range(1..))]
    plugin_timeout: u64,
}

impl Sandbox {
    pub fn limits(&self) -> Limits {
        Limits {
            memory_bytes: usize::from(self.plugin_memory) << 20,
            call_time: Duration::from_secs(self.plugin_timeout),
        }
    }
}

/// Lets a tool do without a flag that the others require. Its value is then empty.
fn optional(flag: Arg) -> Arg {
    flag.required(false).default_value("").hide_default_value(true)
}

#[derive(Args)]
pub struct Reported {
    /// Write a JSON report to a local file, also on failure
    #[arg(long, value_name = "FILE", help_heading = "Checks")]
    pub report: Option<PathBuf>,
}

/// The items of `a, b`.
pub fn list(typed: Option<&str>) -> Vec<String> {
    let items = typed.unwrap_or_default().split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

#[derive(Args)]
pub struct Workers {
    /// The most connections that move rows at once, and the most files for each table
    #[arg(long, short = 'm', value_name = "N", default_value_t = 4, value_parser = value_parser!(i32).range(..=1024), help_heading = "Parallel work")]
    num_mappers: i32,
}

impl Workers {
    /// As in Sqoop, an `-m` below 1 means 4.
    pub fn count(&self) -> NonZeroUsize {
        let chosen = self.num_mappers.try_into().ok().and_then(NonZeroUsize::new);
        chosen.unwrap_or(const { NonZeroUsize::new(4).unwrap() })
    }
}
