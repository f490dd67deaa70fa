//! Resolves a file's Avro schema against the reader schema of its Hive table, as Hive does.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType as Arrow;
use serde_json::{Value as Json, json};

use super::container::write_bytes;
use super::get_type_name;
use crate::files::read::columnar::varint::write_zigzag;
use crate::problem::problem;

/// The steps, beyond the changes to the schema, that give a record the table's columns.
#[derive(Default)]
pub struct Resolution {
    /// The values of the fields that were appended to the file's schema.
    pub encoded_defaults: Vec<u8>,
    /// By field index, with the column's name.
    coercions: HashMap<usize, (String, Coercion)>,
}

enum Coercion {
    Cast(Arrow),
    Truncate { max_characters: usize },
}

impl Resolution {
    /// Converts the values of field `index` to the type that the table declares.
    pub fn coerce_column(&self, index: usize, array: &ArrayRef) -> Result<ArrayRef> {
        match self.coercions.get(&index) {
            None => Ok(array.clone()),
            Some((name, Coercion::Cast(data_type))) => {
                let options = CastOptions { safe: false, ..Default::default() };
                cast_with_options(array, data_type, &options).with_context(|| {
                    format!("a value does not fit the type of Hive's column `{name}`")
                })
            }
            Some((_, Coercion::Truncate { max_characters })) => {
                let texts = array.as_string::<i32>().iter().map(|text| {
                    let text = text?;
                    let end = text.char_indices().nth(*max_characters);
                    Some(end.map_or(text, |(offset, _)| &text[..offset]))
                });
                Ok(Arc::new(texts.collect::<StringArray>()))
            }
        }
    }
}

/// Gives the fields of `file_schema` the table's names and logical types, and appends the table's
/// other fields with their defaults.
///
/// A `table_schema` without a `name` was derived from the metastore's columns, and has no defaults.
pub fn resolve_schema(file_schema: &mut Json, table_schema: &Json) -> Result<Resolution> {
    let table_fields = table_schema["fields"].as_array().map_or(&[][..], Vec::as_slice);
    let fields = file_schema["fields"].as_array_mut().context("the schema has no fields")?;
    let mut resolution = Resolution::default();
    let mut missing_fields: Vec<_> = table_fields.iter().collect();
    for (index, field) in fields.iter_mut().enumerate() {
        let Some(table_field) = find_table_field(table_fields, &field["name"]) else { continue };
        missing_fields.retain(|missing| missing["name"] != table_field["name"]);
        let name = get_field_name(table_field);
        field["columnName"] = name.into();
        let coercion = resolve_type(&mut field["type"], &table_field["type"])
            .with_context(|| format!("column `{name}`"))?;
        resolution.coercions.extend(coercion.map(|coercion| (index, (name.to_owned(), coercion))));
    }
    for table_field in missing_fields {
        let name = get_field_name(table_field);
        let mut names = fields.iter().map(get_field_name);
        if let Some(other) = names.find(|other| *other != name && other.eq_ignore_ascii_case(name))
        {
            return Err(problem(
                format!(
                    "Hive does not read the field `{other}` as column `{name}`: the case differs"
                ),
                "add the field's name to `aliases` in the table's Avro schema, or export the files with --export-dir",
            ));
        }
        if table_schema.get("name").is_some() {
            let default_type = encode_default(table_field, &mut resolution.encoded_defaults)
                .with_context(|| format!("the file lacks column `{name}`"))?;
            let field_name = format!("_default_{}", fields.len());
            fields.push(json!({"name": field_name, "columnName": name, "type": default_type}));
        }
    }
    Ok(resolution)
}

/// An alias takes precedence over a name, and both are case-sensitive.
fn find_table_field<'a>(table_fields: &'a [Json], name: &Json) -> Option<&'a Json> {
    let has_alias =
        |field: &&Json| field["aliases"].as_array().is_some_and(|aliases| aliases.contains(name));
    let by_name = || table_fields.iter().find(|field| field["name"] == *name);
    table_fields.iter().find(has_alias).or_else(by_name)
}

fn get_field_name(field: &Json) -> &str {
    field["name"].as_str().unwrap_or_default()
}

/// Returns the index of the only branch of a union that is not `null`.
fn find_value_branch(schema: &Json) -> Option<usize> {
    let branches = schema.as_array()?.iter().enumerate();
    let mut values = branches.filter(|(_, branch)| get_type_name(branch) != Some("null"));
    let (index, _) = values.next()?;
    values.next().is_none().then_some(index)
}

fn get_value_type(schema: &Json) -> &Json {
    find_value_branch(schema).map_or(schema, |index| &schema[index])
}

/// Updates `file_type` where only its interpretation changes, and else returns a coercion.
fn resolve_type(file_type: &mut Json, table_type: &Json) -> Result<Option<Coercion>> {
    let table_type = get_value_type(table_type);
    let file_type = match find_value_branch(file_type) {
        Some(index) => &mut file_type[index],
        None => file_type,
    };
    let original = file_type.clone();
    let [file_kind, table_kind] = [&original, table_type]
        .map(|schema| (get_type_name(schema).unwrap_or_default(), schema["logicalType"].as_str()));
    Ok(match (file_kind, table_kind) {
        (("int", None), ("int", Some("date")))
        | (("int" | "long", None), ("long", Some("timestamp-millis" | "timestamp-micros"))) => {
            *file_type = table_type.clone();
            None
        }
        (("bytes" | "fixed", Some("decimal")), (_, Some("decimal"))) => {
            let [precision, scale] =
                ["precision", "scale"].map(|key| table_type[key].as_u64().unwrap_or(0));
            let data_type = Arrow::Decimal128(precision.try_into()?, scale.try_into()?);
            (precision <= 38).then_some(Coercion::Cast(data_type))
        }
        (("bytes" | "fixed", _), (_, Some("decimal"))) => {
            bail!("the table declares a decimal, but the file's schema declares no scale")
        }
        (("int" | "long", None), ("float", _)) => Some(Coercion::Cast(Arrow::Float32)),
        (("long" | "float", None), ("double", _)) => Some(Coercion::Cast(Arrow::Float64)),
        (("string", _), ("string", Some("char" | "varchar"))) => {
            let lengths = [&original, table_type].map(|schema| schema["maxLength"].as_u64());
            let shortest = lengths.into_iter().flatten().min();
            shortest.map(|length| Coercion::Truncate { max_characters: length as usize })
        }
        (("enum", _), ("enum", _)) => {
            let known_symbols = table_type["symbols"].as_array().map_or(&[][..], Vec::as_slice);
            for symbol in file_type["symbols"].as_array_mut().into_iter().flatten() {
                if table_type["default"].is_string() && !known_symbols.contains(symbol) {
                    *symbol = table_type["default"].clone();
                }
            }
            None
        }
        _ => None,
    })
}

/// Appends the field's default to `output` in Avro's binary encoding, and returns its type.
fn encode_default(field: &Json, output: &mut Vec<u8>) -> Result<Json> {
    let default = field.get("default").ok_or_else(|| {
        problem("the field has no default", "give the field a default in the table's Avro schema")
    })?;
    let mut value_type = get_value_type(&field["type"]).clone();
    let type_name = get_type_name(&value_type).unwrap_or_default().to_owned();
    let number = default.as_f64().or_else(|| default.as_str()?.parse().ok());
    match (type_name.as_str(), default, default.as_i64(), number) {
        (_, Json::Null, ..) => value_type = json!("null"),
        ("boolean", Json::Bool(value), ..) => output.push(u8::from(*value)),
        ("int" | "long", _, Some(value), _) => write_zigzag(output, value),
        ("float", .., Some(value)) => output.extend((value as f32).to_le_bytes()),
        ("double", .., Some(value)) => output.extend(value.to_le_bytes()),
        ("string" | "enum", Json::String(text), ..) => {
            write_bytes(output, text.as_bytes());
            value_type = json!("string");
        }
        // Each code point of the default is one byte.
        ("bytes" | "fixed", Json::String(text), ..) => {
            write_bytes(output, &text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>()?);
            if value_type.is_object() {
                value_type["type"] = json!("bytes");
            }
        }
        // Any other default becomes an empty array, which fails only if the column is read.
        _ => {
            write_zigzag(output, 0);
            value_type = json!({"type": "array", "items": "string"});
        }
    }
    Ok(value_type)
}
