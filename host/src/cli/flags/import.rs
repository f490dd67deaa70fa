//! The flags of the import tools.

use std::num::NonZeroU64;

use bytesize::ByteSize;
use clap::Args;
use log::warn;

use super::{Common, HBase, Hive, Incremental, Pace, Plugins, Workers, list};
use crate::cli::escapes::{delimiter, java_literal, java_replacement};
use crate::files::Compression;
use crate::mysql::Selection;
use crate::plugin::PluginRef;

pub const IMPORT_EXAMPLES: &str = r#"Examples:
  A table into HDFS, replacing yesterday's copy:
    sqooner import --connect jdbc:mysql://db/shop --username etl -P \
      --table orders --target-dir /data/orders --delete-target-dir

  A table into Hive, with a partition for each value of a column:
    sqooner import --connect jdbc:mysql://db/shop --username etl -P \
      --table orders --hive-import --hive-overwrite --as-parquetfile --hive-partition-key country

  A table into HBase:
    sqooner import --connect jdbc:mysql://db/shop --username etl -P \
      --table orders --hbase-table orders --column-family f --hbase-create-table

  A query onto the local disk, with tabs and escapes:
    sqooner import --connect jdbc:mysql://db/shop --username etl -P \
      --query 'SELECT id, note FROM orders WHERE $CONDITIONS' \
      --target-dir file:///tmp/notes --fields-terminated-by '\t' --escaped-by '\\'"#;

pub const CREATE_EXAMPLES: &str = r"Examples:
  An empty Hive table for a MySQL table:
    sqooner create-hive-table --connect jdbc:mysql://db/shop --username etl -P --table orders

  A Hive table over what an import with the same flags put into HBase:
    sqooner create-hive-table --connect jdbc:mysql://db/shop --username etl -P \
      --table orders --hbase-table orders --column-family f";

pub const ALL_TABLES_EXAMPLE: &str = r"Example:
  sqooner import-all-tables --connect jdbc:mysql://db/shop --username etl -P \
    --warehouse-dir /data/shop --exclude-tables sessions,cache";

#[derive(Args)]
#[command(next_help_heading = "What to read")]
pub struct Source {
    /// A table or a view
    #[arg(long, required_unless_present = "query", conflicts_with = "query")]
    pub table: Option<String>,
    /// A SELECT in place of a table; $CONDITIONS may stand in it
    #[arg(long, short = 'e', value_name = "SQL")]
    pub query: Option<String>,
    /// The table's columns to take, in order
    #[arg(long, value_name = "A,B")]
    pub columns: Option<String>,
    /// Take only the table's rows that meet this condition
    #[arg(long = "where", value_name = "SQL")]
    pub filter: Option<String>,
}

impl Source {
    pub fn selection(&self) -> Selection {
        let filter = self.filter.clone().filter(|filter| !filter.trim().is_empty());
        let Some(name) = self.table.clone() else {
            if filter.is_some() || self.columns.is_some() {
                warn!("--where and --columns do not apply to a --query, as in Sqoop");
            }
            return Selection::Query(self.query.clone().expect("clap requires a table or a query"));
        };
        Selection::Table { name, columns: list(self.columns.as_deref()), filter }
    }
}

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    pub source: Source,
    /// The column to cut the work along [default: the primary key]
    #[arg(long, value_name = "COLUMN", help_heading = "Parallel work")]
    pub split_by: Option<String>,
    /// A query for the lowest and highest value of an integer key; rows outside are imported too
    #[arg(long, value_name = "SQL", help_heading = "Parallel work")]
    pub boundary_query: Option<String>,
    /// The widest range of an integer key for one file
    #[arg(long, value_name = "N", help_heading = "Parallel work")]
    pub split_limit: Option<i64>,
    /// The directory to write [default: the table's name, in your home]
    #[arg(
        long,
        value_name = "DIR",
        conflicts_with = "warehouse_dir",
        help_heading = "Where to write"
    )]
    pub target_dir: Option<String>,
    /// Add files to the directory
    #[arg(long, conflicts_with = "delete_target_dir", help_heading = "Where to write")]
    pub append: bool,
    #[command(flatten)]
    pub increment: Incremental,
    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten)]
    pub hbase: HBase,
}

#[derive(Args)]
pub struct CreateHiveTable {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub hbase: HBase,
    /// Show the CREATE TABLE statement, without asking Hive
    #[arg(long, help_heading = "General")]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: Common,
}

/// What the imported rows become.
#[derive(Args)]
pub struct Shape {
    #[command(flatten)]
    pub hive: Hive,
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub text: Text,
    #[command(flatten)]
    pub values: Values,
    #[command(flatten)]
    pub plugins: Plugins,
}

#[derive(Args)]
#[command(next_help_heading = "What to read")]
pub struct ImportAllTables {
    /// Tables to leave out
    #[arg(long, value_name = "A,B")]
    pub exclude_tables: Option<String>,
    #[command(flatten)]
    pub shared: Shared,
}

/// The flags of both import tools.
#[derive(Args)]
pub struct Shared {
    /// Import at most N rows of each table, the first by its key or check column
    #[arg(long, value_name = "N", help_heading = "What to read")]
    pub limit: Option<NonZeroU64>,
    #[command(flatten)]
    pub workers: Workers,
    /// With spark, the ranges are read on a cluster; -D spark.NAME=VALUE goes to spark-submit
    #[arg(long, value_name = "WHERE", default_value = "local", value_parser = ["local", "spark"], help_heading = "Parallel work")]
    pub executor: String,
    /// Take no lock and let each reader see its own moment
    #[arg(long, help_heading = "Parallel work")]
    pub relaxed_isolation: bool,
    /// Keep the finished parts if the import fails, and go on from those of an earlier run
    #[arg(long, help_heading = "Parallel work")]
    pub resume: bool,
    #[command(flatten)]
    pub pace: Pace,
    /// Write each table to DIR/TABLE
    #[arg(long, value_name = "DIR", help_heading = "Where to write")]
    pub warehouse_dir: Option<String>,
    /// Replace the directory, once the new data is complete
    #[arg(long, help_heading = "Where to write")]
    pub delete_target_dir: bool,
    #[command(flatten)]
    pub shape: Shape,
    /// Publish only if the files read back right and hold as many rows as the server counts
    #[arg(long, help_heading = "Checks")]
    pub validate: bool,
    /// Show the SQL, types, ranges and destination, and write nothing
    #[arg(long, help_heading = "Checks")]
    pub dry_run: bool,
    #[command(flatten)]
    pub reported: super::Reported,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct Files {
    /// Write text, which is the default
    #[arg(long)]
    as_textfile: bool,
    /// Write Parquet, with Snappy unless a codec is named
    #[arg(long)]
    pub as_parquetfile: bool,
    /// Write Avro
    #[arg(long)]
    pub as_avrodatafile: bool,
    /// Compress with gzip
    #[arg(long, short = 'z')]
    pub compress: bool,
    /// gzip, deflate, bzip2, snappy, lz4, zstd or none, or the name of Hadoop's class
    #[arg(long, value_name = "CODEC")]
    pub compression_codec: Option<Compression>,
    /// Begin a new file as one nears this size, such as 256MiB
    #[arg(long, value_name = "SIZE")]
    pub max_file_size: Option<ByteSize>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Text")]
pub struct Text {
    /// The plugin between rows and text: delimited, jsonl, or a .wasm path
    #[arg(long, value_name = "PLUGIN")]
    pub format: Option<PluginRef>,
    /// CSV as spreadsheets and pandas have it: a header, doubled quotes, and empty for NULL
    #[arg(long)]
    pub csv: bool,
    /// The first line holds the columns' names
    #[arg(long)]
    pub header: bool,
    /// A character, or \t, \001, \0x01 or ^A [default: ,]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub fields_terminated_by: Option<char>,
    /// [default: \n]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub lines_terminated_by: Option<char>,
    /// Enclose every field
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub enclosed_by: Option<char>,
    /// Enclose the fields that hold a delimiter
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub optionally_enclosed_by: Option<char>,
    /// Escape delimiters and enclosers within fields
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub escaped_by: Option<char>,
    /// Commas and line feeds, escaped by \ and optionally enclosed by '
    #[arg(long)]
    pub mysql_delimiters: bool,
    /// NULL in text columns, such as '\\N' [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    pub null_string: Option<String>,
    /// NULL in other columns [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    pub null_non_string: Option<String>,
}

impl Text {
    /// With `--mysql-delimiters` spelled out, as it beats the flags for single marks.
    pub fn marks(&self) -> Self {
        if !self.mysql_delimiters {
            return self.clone();
        }
        Self {
            fields_terminated_by: Some(','),
            lines_terminated_by: Some('\n'),
            enclosed_by: None,
            optionally_enclosed_by: Some('\''),
            escaped_by: Some('\\'),
            mysql_delimiters: false,
            ..self.clone()
        }
    }

    /// Sqoop's text flags are sugar for the format's options.
    pub fn settings(&self) -> Vec<(String, String)> {
        let text = self.marks();
        let unless_nul = |mark: Option<char>| mark.filter(|&mark| mark != '\0').map(String::from);
        let settings = [
            ("fields", text.fields_terminated_by.map(String::from)),
            ("lines", text.lines_terminated_by.map(String::from)),
            ("enclose", unless_nul(text.enclosed_by)),
            ("optionally-enclose", unless_nul(text.optionally_enclosed_by)),
            ("escape", unless_nul(text.escaped_by)),
            ("null-string", text.null_string),
            ("null-non-string", text.null_non_string),
            ("csv", text.csv.then(|| true.to_string())),
            ("header", text.header.then(|| true.to_string())),
        ];
        settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Values")]
pub struct Values {
    /// The plugin that decides the columns' types
    #[arg(long, value_name = "PLUGIN", default_value = "mysql")]
    pub source_codec: PluginRef,
    /// Drop LF, CR and 0x01 from text
    #[arg(long, conflicts_with = "hive_delims_replacement")]
    pub hive_drop_import_delims: bool,
    /// Replace LF, CR and 0x01 in text
    #[arg(long, value_name = "TEXT", value_parser = java_replacement)]
    pub hive_delims_replacement: Option<String>,
    /// Write values that hold a delimiter as they are, as Sqoop does, and do not stop
    #[arg(long)]
    pub allow_ambiguous_text: bool,
    /// Change columns' types: String, Integer, Long, Float, Double, Boolean, java.sql.Date...
    #[arg(long, value_name = "COLUMN=TYPE,...")]
    pub map_column_java: Option<String>,
}
