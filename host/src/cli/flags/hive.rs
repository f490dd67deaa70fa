//! The flags for Hive, HCatalog and HBase.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;

use crate::hbase::TableName;
use crate::plugin::PluginRef;

/// What imports and exports share.
#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct HiveTable {
    /// A table by HCatalog's flags; an import finds dynamic partitions by their names
    #[arg(long, value_name = "TABLE")]
    pub hcatalog_table: Option<String>,
    /// Its database [default: default]
    #[arg(long, value_name = "DATABASE")]
    pub hcatalog_database: Option<String>,
    /// Partition keys; without values, columns whose values choose each row's partition
    #[arg(long, value_name = "A,B")]
    pub hive_partition_key: Option<String>,
    /// The key's value for all rows
    #[arg(long, value_name = "VALUE", requires = "hive_partition_key")]
    pub hive_partition_value: Option<String>,
    /// Several keys that have one value for all rows
    #[arg(long, value_name = "A,B", requires = "hcatalog_partition_values")]
    pub hcatalog_partition_keys: Option<String>,
    /// Their values
    #[arg(long, value_name = "X,Y", requires = "hcatalog_partition_keys")]
    pub hcatalog_partition_values: Option<String>,
    /// The plugin that names tables and columns
    #[arg(long, value_name = "PLUGIN", default_value = "hive-keywords")]
    pub naming: PluginRef,
    /// The directory with conf/hive-site.xml
    #[arg(long, value_name = "DIR")]
    pub hive_home: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct Hive {
    /// Import into a Hive table, which is created if it is missing
    #[arg(long, conflicts_with = "hcatalog_table")]
    pub hive_import: bool,
    /// [DATABASE.]TABLE [default: the source's name]
    #[arg(long, value_name = "TABLE")]
    pub hive_table: Option<String>,
    /// [default: default]
    #[arg(long, value_name = "DATABASE")]
    pub hive_database: Option<String>,
    /// Replace the table's rows, or those of the partitions that get new ones
    #[arg(long)]
    pub hive_overwrite: bool,
    /// Fail if the table exists
    #[arg(long, visible_alias = "create-hcatalog-table")]
    pub create_hive_table: bool,
    /// Put a new table in the place of any of its name
    #[arg(long, conflicts_with = "create_hive_table")]
    pub drop_and_create_hcatalog_table: bool,
    /// Add the source's new columns to the table
    #[arg(long)]
    pub hive_add_columns: bool,
    /// Make a new table external, with its files here
    #[arg(long, value_name = "DIR")]
    pub external_table_dir: Option<String>,
    /// Columns' types in a new table, such as price=DECIMAL(10,2),created=TIMESTAMP
    #[arg(long, value_name = "COLUMN=TYPE,...")]
    pub map_column_hive: Option<String>,
    /// For a new table: stored as textfile, parquet or avro, and tblproperties ('KEY'='VALUE')
    #[arg(long, value_name = "CLAUSES")]
    pub hcatalog_storage_stanza: Option<String>,
    #[command(flatten)]
    pub table: HiveTable,
}

#[derive(Args)]
#[command(next_help_heading = "HBase")]
pub struct HBase {
    /// Import into this table, as [NAMESPACE:]NAME
    #[arg(long, value_name = "TABLE", requires = "column_family")]
    pub hbase_table: Option<TableName>,
    /// The family that gets a cell for each column
    #[arg(long, value_name = "FAMILY", requires = "hbase_table")]
    pub column_family: Option<String>,
    /// The columns that make the row key [default: --split-by, else the primary key]
    #[arg(long, value_name = "A,B")]
    pub hbase_row_key: Option<String>,
    /// The plugin that makes it, such as composite:salt=16,pad=10
    #[arg(long, value_name = "PLUGIN", default_value = "composite")]
    pub row_key: PluginRef,
    /// Create the table or the family if it is missing
    #[arg(long)]
    pub hbase_create_table: bool,
    /// Start a new table with N regions that share these rows evenly
    #[arg(long, value_name = "N", default_value = "1")]
    pub hbase_regions: NonZeroU16,
    /// Gives the same cells, through ordinary writes
    #[arg(long, requires = "hbase_table")]
    pub hbase_bulkload: bool,
}
