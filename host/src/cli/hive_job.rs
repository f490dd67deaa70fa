//! From the flags for Hive, HCatalog and HBase to a job's options.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use log::{info, warn};
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::flags::{HBase, Hive, HiveTable, list};
use crate::files::FileFormat;
use crate::hadoop::Config;
use crate::hive::{Creation, Options, TableChoice};
use crate::problem::problem;
use crate::{grant, hbase};

pub fn choice(flags: &HiveTable) -> Result<TableChoice> {
    let keys = list(flags.hcatalog_partition_keys.as_deref());
    let values = list(flags.hcatalog_partition_values.as_deref());
    ensure!(
        keys.len() == values.len(),
        "--hcatalog-partition-values needs one value for each key, and none blank"
    );
    let mut partition: Vec<_> = keys.into_iter().zip(values.into_iter().map(Some)).collect();
    // HCatalog's pairs beat Hive's one, but dynamic keys can follow them.
    let hive_keys = list(flags.hive_partition_key.as_deref());
    ensure!(
        flags.hive_partition_value.is_none() || hive_keys.len() == 1,
        "--hive-partition-value is for one key; several take --hcatalog-partition-keys"
    );
    if partition.is_empty() || flags.hive_partition_value.is_none() {
        partition
            .extend(hive_keys.into_iter().map(|key| (key, flags.hive_partition_value.clone())));
    }
    for (index, (key, _)) in partition.iter().enumerate() {
        ensure!(
            !partition[..index].iter().any(|(other, _)| other.eq_ignore_ascii_case(key)),
            "the partition key `{key}` is named twice"
        );
    }
    Ok(TableChoice {
        database: flags.hcatalog_database.clone(),
        table: flags.hcatalog_table.clone(),
        partition,
        naming: flags.naming.clone(),
        home: flags.hive_home.clone(),
    })
}

/// A storage stanza may change `format`.
pub fn hive(flags: &Hive, defines_only: bool, format: &mut FileFormat) -> Result<Option<Options>> {
    let is_hcatalog = flags.table.hcatalog_table.is_some();
    if !flags.hive_import && !is_hcatalog && !defines_only {
        ensure!(flags.external_table_dir.is_none(), "--external-table-dir needs --hive-import");
        if flags.hive_table.is_some() || flags.hive_overwrite || flags.create_hive_table {
            warn!("Hive's flags have no effect without --hive-import, as in Sqoop");
        }
        return Ok(None);
    }
    let mut choice = choice(&flags.table)?;
    if !is_hcatalog {
        (choice.database, choice.table) = (flags.hive_database.clone(), flags.hive_table.clone());
    }
    let stanza = flags.hcatalog_storage_stanza.as_deref().map(|stanza| read_stanza(stanza, format));
    let properties = stanza.transpose()?.unwrap_or_default();
    // Others can make Hive or the metastore read a URL, or load a class.
    let harmless = ["comment", "parquet.compression"].map(String::from);
    if let Some((name, _)) =
        properties.iter().find(|(name, _)| grant::current().is_some() && !harmless.contains(name))
    {
        return Err(grant::refusal(&format!("the table property {name}"), &harmless));
    }
    Ok(Some(Options {
        choice,
        creation: match (flags.create_hive_table, flags.drop_and_create_hcatalog_table) {
            (true, _) => Creation::Always,
            (_, true) => Creation::Afresh,
            _ if is_hcatalog && !defines_only => Creation::Never,
            _ => Creation::IfMissing,
        },
        defines_only,
        overwrite: flags.hive_overwrite,
        add_columns: flags.hive_add_columns,
        external_directory: flags.external_table_dir.clone(),
        types: types(flags.map_column_hive.as_deref().unwrap_or_default())?,
        properties,
    }))
}

/// Commas within parentheses belong to a type.
fn types(typed: &str) -> Result<Vec<(String, String)>> {
    static MAPPING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:\([^)]*\)|[^,])+").unwrap());
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let mappings = MAPPING.find_iter(typed).map(|found| found.as_str()).map(|mapping| {
        let (column, hive_type) = mapping
            .rsplit_once('=')
            .with_context(|| format!("--map-column-hive takes COLUMN=TYPE, not `{mapping}`"))?;
        Ok((decode(column), decode(hive_type)))
    });
    mappings.collect()
}

/// Returns its table properties.
fn read_stanza(stanza: &str, format: &mut FileFormat) -> Result<Vec<(String, String)>> {
    const PAIR: &str = r#"['"]([^'"]*)['"]\s*=\s*['"]([^'"]*)['"]"#;
    let whole = Regex::new(&format!(
        r"(?i)^\s*(?:stored\s+as\s+(\w+))?\s*(?:tblproperties\s*\((?:\s*{PAIR}\s*,?)*\))?\s*$"
    ))?;
    let unknown = || {
        problem(
            format!("the storage stanza `{stanza}` is not supported"),
            "write `stored as` textfile, parquet or avro, with tblproperties if need be",
        )
    };
    let stored_as =
        whole.captures(stanza).ok_or_else(unknown)?.get(1).map(|name| name.as_str().to_lowercase());
    match stored_as.as_deref() {
        None | Some("textfile") => {}
        Some("parquet" | "parquetfile") => *format = FileFormat::Parquet,
        Some("avro" | "avrofile") => *format = FileFormat::Avro,
        Some(_) => return Err(unknown()),
    }
    Ok(Regex::new(PAIR)?
        .captures_iter(stanza)
        .map(|pair| (pair[1].to_owned(), pair[2].to_owned()))
        .collect())
}

pub fn hbase(flags: &HBase, config: &Config) -> Result<Option<hbase::Options>> {
    let Some((table, family)) = flags.hbase_table.clone().zip(flags.column_family.clone()) else {
        return Ok(None);
    };
    let is_forbidden = |character: char| character.is_control() || r":/\".contains(character);
    let is_legal = (1..=127).contains(&family.len())
        && !family.starts_with('.')
        && !family.contains(is_forbidden);
    ensure!(
        is_legal,
        r"HBase cannot hold a column family named {family:?}: use up to 127 bytes, without : / or \"
    );
    if flags.hbase_bulkload {
        info!("--hbase-bulkload makes no HFiles here: the same cells go through ordinary writes");
    }
    Ok(Some(hbase::Options {
        table,
        family,
        key: list(flags.hbase_row_key.as_deref()),
        row_key: flags.row_key.clone(),
        stores_key: config.is("sqoop.hbase.add.row.key", "true"),
        creates: flags.hbase_create_table,
        regions: flags.hbase_regions,
    }))
}

#[test]
fn types_may_hold_commas_plain_or_encoded() {
    let parsed = types("a=DECIMAL(10,2), b%20c=DECIMAL(5%2C1),d=string").unwrap();
    let expected = [("a", "DECIMAL(10,2)"), ("b c", "DECIMAL(5,1)"), ("d", "string")];
    assert_eq!(parsed, expected.map(|(column, of)| (column.to_owned(), of.to_owned())));
}
