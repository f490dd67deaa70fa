//! A table's definition. Numbers are those of `Table` and `FieldSchema` in `hive_metastore.thrift`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};

use super::hbase_table::HANDLER_PROPERTY;
use super::thrift::{Struct, Value};
use super::types::HiveType;
use super::{DefaultPartition, Storage, rules};
use crate::files::Container;
use crate::hadoop::user_name;
use crate::problem::{OrHint, problem};

/// Of the properties that we store with a table.
const VERSION_PROPERTY: &str = "sqooner.version";
const VERSION: &str = "1";
/// Followed by a renamed column's name. The value is its name in MySQL.
const ORIGIN_PREFIX: &str = "sqooner.source.";

/// What Hive, Spark and Impala may answer from in place of the files.
const STATISTICS: [&str; 9] = [
    "COLUMN_STATS_ACCURATE",
    "numRows",
    "numFiles",
    "totalSize",
    "rawDataSize",
    "STATS_GENERATED",
    "spark.sql.statistics.",
    "impala.lastComputeStatsTime",
    "impala_intermediate_stats",
];

#[derive(Clone, PartialEq)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.database, self.table)
    }
}

impl TableName {
    pub fn parse(database: Option<&str>, table: &str) -> Result<Self> {
        let clean = |name: &str| name.trim().trim_matches('`').to_lowercase();
        let (own, table) =
            table.split_once('.').map_or((None, table), |(own, table)| (Some(clean(own)), table));
        let database = database.map(clean);
        if let Some((own, other)) =
            own.as_ref().zip(database.as_ref()).filter(|(own, other)| own != other)
        {
            return Err(problem(
                format!("the Hive table is in both `{own}` and `{other}`"),
                "name the database once",
            ));
        }
        let name =
            Self { database: own.or(database).unwrap_or("default".into()), table: clean(table) };
        for part in [&name.database, &name.table] {
            if !rules(Container::Text).allows_table(part) {
                return Err(problem(
                    format!("Hive cannot hold the name {part:?}"),
                    "use up to 128 letters, digits and underscores",
                ));
            }
        }
        Ok(name)
    }
}

#[derive(Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub hive_type: HiveType,
    pub comment: String,
    /// Only an Avro schema can say no.
    pub allows_null: bool,
}

impl Column {
    pub fn new(name: &str, hive_type: HiveType, comment: &str) -> Self {
        // The metastore keeps 256 bytes, and readers cut at control characters.
        let comment = comment[..comment.floor_char_boundary(256)].replace(char::is_control, " ");
        Self { name: name.to_owned(), hive_type, comment, allows_null: true }
    }

    pub(super) fn list_from_thrift(parent: &Struct, field: i16) -> Vec<Self> {
        let column = |of: Struct| Self {
            name: of.text(1),
            hive_type: HiveType(of.text(2)),
            comment: of.text(3),
            allows_null: true,
        };
        parent.children(field).map(column).collect()
    }

    pub(super) fn list_to_thrift(columns: &[Self]) -> Value {
        Value::structs(columns.iter().map(|column| {
            let fields = Struct::default().with(1, &column.name).with(2, &column.hive_type.0);
            if column.comment.is_empty() { fields } else { fields.with(3, &column.comment) }
        }))
    }
}

#[derive(Clone)]
pub struct Table {
    pub name: TableName,
    pub kind: String,
    pub storage: Storage,
    pub partition_keys: Vec<Column>,
    pub properties: BTreeMap<String, String>,
    /// A setting of the client, which the metastore does not store.
    pub default_partition: DefaultPartition,
    raw: Struct,
}

impl Table {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_thrift().to_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Struct::from_bytes(bytes).map(Self::from_thrift)
    }

    pub fn new(name: TableName, storage: Storage, is_external: bool) -> Self {
        // Some metastores make tables transactional unless told not to.
        let properties = [
            (VERSION_PROPERTY, VERSION),
            if is_external { ("EXTERNAL", "TRUE") } else { ("transactional", "false") },
        ];
        Self {
            name,
            kind: if is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" }.into(),
            storage,
            partition_keys: Vec::new(),
            properties: properties.map(|(key, value)| (key.into(), value.into())).into(),
            default_partition: DefaultPartition::default(),
            raw: Struct::default().with(3, &user_name()),
        }
    }

    pub(super) fn from_thrift(raw: Struct) -> Self {
        Self {
            name: TableName { database: raw.text(2), table: raw.text(1) },
            kind: raw.text(12),
            storage: Storage::from_thrift(raw.child(7)),
            partition_keys: Column::list_from_thrift(&raw, 8),
            properties: raw.properties(9),
            default_partition: DefaultPartition::default(),
            raw,
        }
    }

    pub(super) fn to_thrift(&self) -> Struct {
        (self.raw.clone())
            .with(1, &self.name.table)
            .with(2, &self.name.database)
            .with(7, self.storage.to_thrift())
            .with(8, Column::list_to_thrift(&self.partition_keys))
            .with(9, &self.properties)
            .with(12, &self.kind)
    }

    /// Refuses a table whose rows are not simply those of the files in its directories.
    pub fn check_is_plain(&self) -> Result<()> {
        let check = || {
            ensure!(self.kind.ends_with("_TABLE"), "it is a view");
            ensure!(
                !self.is("transactional"),
                "it is transactional, so its files also hold deleted and uncommitted rows"
            );
            let foreign =
                [HANDLER_PROPERTY, "table_type"].iter().find_map(|key| self.properties.get(*key));
            let provider = self
                .properties
                .get("spark.sql.sources.provider")
                .filter(|name| !name.eq_ignore_ascii_case("hive"));
            foreign.or(provider).map_or(Ok(()), |keeper| {
                anyhow::bail!("it is kept by {keeper}, not in Hive's own way")
            })
        };
        check()
            .hint("use a plain external table, and copy between the two with INSERT … SELECT")?;
        if self.properties.get(VERSION_PROPERTY).is_some_and(|version| version != VERSION) {
            return Err(problem("a newer Sqooner made it", "run the job with that one"));
        }
        Ok(())
    }

    pub fn is_external(&self) -> bool {
        self.is("EXTERNAL")
    }

    /// Whether `DROP TABLE` deletes its files.
    pub fn owns_its_files(&self) -> bool {
        !self.is_external() || self.is("external.table.purge")
    }

    /// Returns true if Hive deletes overwritten files instead of moving them to the trash.
    pub fn skips_trash(&self) -> bool {
        self.is("auto.purge") || self.is("skip.trash")
    }

    pub fn is_ours(&self) -> bool {
        self.properties.contains_key(VERSION_PROPERTY)
    }

    /// The name in MySQL of a column that was renamed.
    pub fn origin(&self, column: &str) -> Option<&String> {
        self.properties.get(&format!("{ORIGIN_PREFIX}{}", column.to_lowercase()))
    }

    pub(super) fn set_origin(&mut self, column: &str, origin: &str) {
        self.properties.insert(format!("{ORIGIN_PREFIX}{column}"), origin.to_owned());
    }

    /// Adds the columns that `planned` has beyond those of `found`. Returns whether there are any.
    pub fn adopt_new_columns(&mut self, found: &Self, planned: &Self) -> bool {
        let added = &planned.storage.columns[found.storage.columns.len()..];
        for column in added {
            planned
                .origin(&column.name)
                .into_iter()
                .for_each(|origin| self.set_origin(&column.name, origin));
        }
        self.storage.columns.extend_from_slice(added);
        !added.is_empty()
    }

    /// Whether files written for one are read rightly as part of the other.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.storage.location == other.storage.location
            && self.storage.reads_like(&other.storage)
            && self.storage.columns.len() == other.storage.columns.len()
            && self.partition_keys == other.partition_keys
    }

    fn is(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

/// Returns whether there were any.
pub fn forget_statistics(properties: &mut BTreeMap<String, String>) -> bool {
    let before = properties.len();
    properties.retain(|key, _| !STATISTICS.iter().any(|start| key.starts_with(start)));
    properties.len() < before
}
