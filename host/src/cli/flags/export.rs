//! The flags of the tools that read files.

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};
use log::warn;

use super::import::{Source, Text};
use super::{Common, HiveTable, Pace, Plugins, Workers};
use crate::cli::escapes::{delimiter, java_literal};
use crate::files::TextOptions;
use crate::plugin::PluginRef;

pub const EXPORT_EXAMPLES: &str = "Examples:
  What an import wrote, back into a table:
    sqooner export --connect jdbc:mysql://db/shop --username etl -P \\
      --table orders --export-dir /data/orders

  A spreadsheet's file, adding or changing rows, with up to ten bad ones set aside:
    sqooner export --connect jdbc:mysql://db/shop --username etl -P \\
      --table prices --export-dir file:///tmp/prices.csv --csv \\
      --update-key id --update-mode allowinsert --max-errors 10 --rejects file:///tmp/bad";

pub const VERIFY_EXAMPLE: &str = "Example:
  sqooner verify --connect jdbc:mysql://db/shop --username etl -P --table orders --target-dir /data/orders";

#[derive(Args)]
#[command(next_help_heading = "What to write")]
pub struct Export {
    /// The table to write to
    #[arg(long, required_unless_present = "call", conflicts_with = "call")]
    pub table: Option<String>,
    /// A procedure to call for each row, in place of a table
    #[arg(long, value_name = "PROCEDURE", conflicts_with_all = ["staging_table", "update_key", "strategy", "max_errors"])]
    pub call: Option<String>,
    /// A file, a directory or a glob, of text, Parquet, Avro or ORC
    #[arg(
        long,
        value_name = "PATH",
        required_unless_present = "hcatalog_table",
        conflicts_with = "hcatalog_table"
    )]
    pub export_dir: Option<String>,
    /// The files' fields in order, or those to take if the files name them
    #[arg(long, value_name = "A,B")]
    pub columns: Option<String>,
    /// Change the rows that match in these columns, instead of adding rows
    #[arg(long, value_name = "A,B", help_heading = "How to write")]
    pub update_key: Option<String>,
    /// What to do with a row that matches none
    #[arg(
        long,
        value_name = "MODE",
        default_value = "updateonly",
        ignore_case = true,
        help_heading = "How to write"
    )]
    pub update_mode: UpdateMode,
    /// insert, update, upsert, newer-wins:version=COLUMN, or a .wasm path
    #[arg(long, value_name = "PLUGIN", help_heading = "How to write")]
    pub strategy: Option<PluginRef>,
    #[command(flatten)]
    pub workers: Workers,
    /// Commit after every N rows of each connection, as Sqoop does, not all or nothing
    #[arg(long, value_name = "N", help_heading = "How to write")]
    pub commit_every: Option<NonZeroU64>,
    /// Write to this empty table first, then move the rows in one transaction
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["update_key", "strategy"], help_heading = "How to write")]
    pub staging_table: Option<String>,
    /// Delete the staging table's rows first
    #[arg(long, requires = "staging_table", help_heading = "How to write")]
    pub clear_staging_table: bool,
    /// Set up to N bad rows aside instead of failing
    #[arg(
        long,
        value_name = "N",
        requires = "rejects",
        conflicts_with = "hcatalog_table",
        help_heading = "Checks"
    )]
    pub max_errors: Option<usize>,
    /// A new directory for them, which can be mended and exported
    #[arg(long, value_name = "DIR", requires = "max_errors", help_heading = "Checks")]
    pub rejects: Option<String>,
    /// Commit only if no row is unmatched or rejected
    #[arg(long, help_heading = "Checks")]
    pub validate: bool,
    /// Show the files, columns and SQL, and write nothing
    #[arg(long, help_heading = "Checks")]
    pub dry_run: bool,
    #[command(flatten)]
    pub reported: super::Reported,
    #[command(flatten)]
    pub pace: Pace,
    #[command(flatten)]
    pub hive: HiveTable,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub plugins: Plugins,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum UpdateMode {
    Updateonly,
    Allowinsert,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub source: Source,
    /// The file, directory or glob to compare with
    #[arg(long, visible_alias = "export-dir", value_name = "PATH", help_heading = "What to read")]
    pub target_dir: String,
    #[command(flatten)]
    pub workers: Workers,
    /// The source codec that the import used
    #[arg(long, value_name = "PLUGIN", default_value = "mysql", help_heading = "What to read")]
    pub source_codec: PluginRef,
    #[command(flatten)]
    pub reported: super::Reported,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub plugins: Plugins,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(
    next_help_heading = "Reading text; these beat their twins below, which beat a directory's marker"
)]
pub struct Input {
    /// The character between fields
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_fields_terminated_by: Option<char>,
    /// The character after each record
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_lines_terminated_by: Option<char>,
    /// The character around every field
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_enclosed_by: Option<char>,
    /// The character around some fields
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_optionally_enclosed_by: Option<char>,
    /// The character that makes the next one literal
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_escaped_by: Option<char>,
    /// NULL in text columns [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    input_null_string: Option<String>,
    /// NULL in other columns, besides an empty field [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    input_null_non_string: Option<String>,
    #[command(flatten)]
    text: Text,
}

impl Input {
    pub fn options(&self) -> TextOptions {
        let twins = self.text.marks();
        let has_encloser = self
            .input_enclosed_by
            .or(self.input_optionally_enclosed_by)
            .is_some_and(|mark| mark != '\0');
        let own = |mark: Option<char>| mark.filter(|&mark| mark != '\0');
        let text = Text {
            fields_terminated_by: own(self.input_fields_terminated_by)
                .or(twins.fields_terminated_by),
            lines_terminated_by: own(self.input_lines_terminated_by).or(twins.lines_terminated_by),
            enclosed_by: if has_encloser { self.input_enclosed_by } else { twins.enclosed_by },
            optionally_enclosed_by: if has_encloser {
                self.input_optionally_enclosed_by
            } else {
                twins.optionally_enclosed_by
            },
            escaped_by: own(self.input_escaped_by).or(twins.escaped_by),
            null_string: self.input_null_string.clone(),
            null_non_string: self.input_null_non_string.clone(),
            ..twins.clone()
        };
        if (twins.null_string.is_some() && text.null_string.is_none())
            || (twins.null_non_string.is_some() && text.null_non_string.is_none())
        {
            warn!(
                "As in Sqoop, only --input-null-string and --input-null-non-string say how NULL is read"
            );
        }
        TextOptions { format: text.format.clone(), settings: text.settings(), is_complete: false }
    }
}
