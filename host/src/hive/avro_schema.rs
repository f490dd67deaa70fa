//! The reader schema of an Avro table, and the columns of a table that declares one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use super::Storage;
use super::table::Column;
use super::types::HiveType;
use crate::files::Container;
use crate::fs::FileSystems;
use crate::plugin::wit::DataType;

impl Storage {
    /// They count, whatever the metastore lists. `properties` are the table's.
    pub fn schema_columns(
        &self,
        properties: &BTreeMap<String, String>,
        file_systems: &FileSystems,
    ) -> Result<Option<Vec<Column>>> {
        let schema = self.read_declared_schema(properties, file_systems)?;
        Ok(schema.map(|schema| {
            schema["fields"].as_array().into_iter().flatten().map(avro_column).collect()
        }))
    }

    /// Returns the schema by which Hive reads the table's Avro files, if it is an Avro table. One
    /// that is derived from the metastore's columns has no `name`.
    pub fn get_avro_reader_schema(
        &self,
        properties: &BTreeMap<String, String>,
        file_systems: &FileSystems,
    ) -> Result<Option<Json>> {
        if self.container()? != Container::Avro {
            return Ok(None);
        }
        let derive_schema =
            || json!({"fields": Vec::from_iter(self.columns.iter().map(derive_field))});
        Ok(Some(self.read_declared_schema(properties, file_systems)?.unwrap_or_else(derive_schema)))
    }

    fn read_declared_schema(
        &self,
        properties: &BTreeMap<String, String>,
        file_systems: &FileSystems,
    ) -> Result<Option<Json>> {
        let get = |key: &str| {
            properties.get(key).or(self.parameters.get(key)).filter(|value| *value != "none")
        };
        let schema = match (get("avro.schema.literal"), get("avro.schema.url")) {
            _ if self.container()? != Container::Avro => return Ok(None),
            (Some(literal), _) => literal.clone().into_bytes(),
            (None, Some(url)) => file_systems.resolve(url)?.read(usize::MAX)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(serde_json::from_slice(&schema).context("its Avro schema is not JSON")?))
    }
}

/// Only the types that can change a stored value are spelled out.
fn derive_field(column: &Column) -> Json {
    let avro_type = match (column.hive_type.data_type(), column.hive_type.max_characters()) {
        (_, Some(length)) => {
            json!({"type": "string", "logicalType": "varchar", "maxLength": length})
        }
        (Some(DataType::Decimal(decimal)), _) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": decimal.precision, "scale": decimal.scale})
        }
        (Some(DataType::Date), _) => json!({"type": "int", "logicalType": "date"}),
        (Some(DataType::Datetime), _) => json!({"type": "long", "logicalType": "timestamp-millis"}),
        (Some(DataType::Float32), _) => json!("float"),
        (Some(DataType::Float64), _) => json!("double"),
        _ => Json::Null,
    };
    json!({"name": column.name, "type": avro_type})
}

/// Hive accepts a precision, a scale or a length as a number or as a string of digits.
fn get_size(attribute: &Json) -> u64 {
    attribute.as_u64().or_else(|| attribute.as_str()?.parse().ok()).unwrap_or(0)
}

fn avro_column(field: &Json) -> Column {
    let choices =
        field["type"].as_array().map_or(std::slice::from_ref(&field["type"]), Vec::as_slice);
    let (nulls, values): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| *choice == "null");
    let hive_type = match values[..] {
        [of] => match (
            of.as_str().or(of["type"].as_str()).unwrap_or_default(),
            of["logicalType"].as_str().map(str::to_lowercase).as_deref(),
        ) {
            ("bytes", Some("decimal")) => {
                format!("decimal({},{})", get_size(&of["precision"]), get_size(&of["scale"]))
            }
            ("string", Some(text @ ("char" | "varchar"))) => {
                format!("{text}({})", get_size(&of["maxLength"]))
            }
            ("int", Some("date")) => "date".into(),
            ("long", Some("timestamp-millis")) => "timestamp".into(),
            (_, Some(other)) => other.into(),
            ("long", None) => "bigint".into(),
            ("bytes", None) => "binary".into(),
            (same, None) => same.into(),
        },
        _ => "uniontype".into(),
    };
    let column = Column::new(field["name"].as_str().unwrap_or_default(), HiveType(hive_type), "");
    Column { allows_null: !nulls.is_empty(), ..column }
}
