//! `cargo benchmark`: runs Sqooner and its peers in turn, checks what each wrote, and prints
//! wall time, CPU time and peak memory. `docs/performance.md` gives the method.

mod bench;
mod check;
mod cluster;
mod export;
mod formats;
mod hbase;
mod hive;
mod import;
mod measure;
mod memory;
mod nightly;
mod parquet;
mod peers;
mod plugins;
mod relay;
mod service;
mod shapes;
mod small;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sqooner_testbed::{Flavor, build_sqooner};

use crate::bench::Bench;

#[derive(Parser)]
#[command(name = "cargo benchmark")]
struct Options {
    /// The comparisons to run [default: all]
    suites: Vec<Suite>,
    /// The rows of the table `items`
    #[arg(long, default_value_t = 3_000_000)]
    rows: u64,
    /// How often each contender runs; the median is shown
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Time this binary, and not a release build of the checkout
    #[arg(long)]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    /// Text to the local disk, beside mydumper and `mysql --quick`
    Disk,
    /// Text to HDFS, beside Sqoop and Spark
    Hdfs,
    /// One tiny table and 500, beside mydumper, `mysql` and Sqoop
    Small,
    /// Tables of other shapes, beside mydumper, `mysql --quick`, ConnectorX and Sqoop
    Shapes,
    /// The same peers, over TLS, with 2 ms of delay, and on MariaDB
    Links,
    /// Into HDFS with Kerberos and encryption, beside the same without
    Kerberos,
    /// On two Spark workers, beside Spark's own JDBC reader
    Spark,
    /// Peak memory with ten times the rows
    Memory,
    /// Import, verify and export of each format and codec, beside Spark
    Formats,
    /// Parquet to the local disk, beside ConnectorX and Spark
    Parquet,
    /// Into an empty table, beside `LOAD DATA`, Sqoop and Spark
    Export,
    /// The other export modes, beside Sqoop
    Change,
    /// Into Hive, beside the same import to HDFS
    Hive,
    /// Into HBase, beside `BufferedMutator` and Sqoop; at most 1,000,000 rows
    Hbase,
    /// Transforms in each language, and what a plugin adds to the start
    Plugins,
    /// Jobs through the service, alone and beside a greedy tenant
    Service,
    /// A run with nothing new, and resuming at 80%
    Nightly,
    /// Merging 1% changed rows, beside a fresh import and, up to 3,000,000 rows, Sqoop
    Merge,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let binary = options.binary.map_or_else(|| build_sqooner("release"), Ok)?;
    let mut bench = Bench::start(binary, Flavor::MySql, options.rows, options.runs.get())?;
    let suites = if options.suites.is_empty() { Suite::value_variants() } else { &options.suites };
    suites.iter().try_for_each(|suite| match suite {
        Suite::Disk => import::to_disk(&bench),
        Suite::Hdfs => import::to_hdfs(&bench),
        Suite::Small => small::tables(&bench),
        Suite::Parquet => parquet::import(&bench),
        Suite::Export => export::insert(&bench),
        Suite::Change => export::change(&bench),
        Suite::Hive => hive::import(&bench),
        Suite::Hbase => hbase::import(&bench),
        Suite::Plugins => plugins::transforms(&bench),
        Suite::Nightly => nightly::idle(&bench).and_then(|()| nightly::resume(&bench)),
        Suite::Merge => nightly::merge(&bench),
        Suite::Service => service::overhead(&bench).and_then(|()| service::neighbour(&bench)),
        Suite::Shapes => shapes::tables(&bench),
        Suite::Memory => memory::growth(&bench),
        Suite::Kerberos => cluster::kerberos(&bench),
        Suite::Spark => cluster::spark(&bench),
        Suite::Links => shapes::links(&mut bench),
        Suite::Formats => formats::round_trips(&bench),
    })
}
