//! Binds the fields that a caller requests to the columns of a file, or to constants.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef, BooleanArray, Scalar, StringArray, UInt32Array};
use arrow_select::take::take;
use arrow_select::zip::zip;

use super::{Batch, Content, DataFile, Habits, Record, conform, partition};
use crate::files::names::{is_same_name, resolve_names};
use crate::plugin::wit::{DataType, Field};
use crate::plugin::{Count, arrow_type};
use crate::problem::problem;

/// A column that has one value for a whole file.
#[derive(Clone)]
pub struct Constant {
    pub name: String,
    pub value: Option<String>,
    /// The `key=value` directory that supplied it, unless the metastore did.
    pub directory_name: Option<String>,
}

/// How the fields of one read are filled.
pub(super) struct Projection {
    /// The fields that are decoded from the file.
    pub stored_fields: Vec<Field>,
    /// The index of each of `stored_fields` in the file's records.
    pub record_indexes: Vec<usize>,
    /// In ascending order of `field_index`.
    constants: Vec<BoundConstant>,
}

struct BoundConstant {
    field_index: usize,
    /// An array of one row.
    value: ArrayRef,
    /// Whether the field is decoded too, and the constant only replaces its NULLs.
    is_fallback: bool,
    /// The field's name, if the value had to be rounded to its type.
    rounded_column: Option<String>,
}

impl DataFile {
    /// Returns true if the file's fields can only be identified by their position.
    pub fn is_positional(&self) -> bool {
        matches!(&self.content, Content::Text(text) if text.has_records && !text.is_json_lines())
            && self.names.is_none()
    }

    /// Adds a constant for each `key=value` directory whose key the file does not store.
    pub(super) fn bind_partition_values(&mut self, columns: &[Field]) -> Result<()> {
        let segments: Vec<_> = partition::parse_path(&self.location).collect();
        if segments.is_empty() {
            return Ok(());
        }
        let stored_names = match (&self.names, &self.content) {
            (Some(names), _) => names.clone(),
            (None, Content::Text(text)) if text.is_json_lines() => {
                text.read_first_json_keys(&self.location.open()?)?
            }
            _ => return Ok(()),
        };
        let keys: Vec<_> = segments.iter().map(|segment| segment.key.clone()).collect();
        let names = resolve_names(&keys, columns.iter().map(|column| column.name.as_str()));
        for (segment, name) in segments.iter().zip(names) {
            let mut bound_names =
                stored_names.iter().chain(self.constants.iter().map(|constant| &constant.name));
            if !bound_names.any(|bound| is_same_name(bound, &name)) {
                let directory_name = Some(segment.directory_name.to_owned());
                self.constants.push(Constant {
                    name,
                    value: segment.decode_value()?,
                    directory_name,
                });
            }
        }
        Ok(())
    }

    /// Returns the relative path of the `key=value` directories that supply any of `fields`.
    pub fn get_partition_path(&self, fields: &[Field]) -> String {
        let used = self.constants.iter().rev().filter(|constant| {
            fields.iter().any(|field| is_same_name(&field.name, &constant.name))
        });
        used.filter_map(|constant| constant.directory_name.as_deref()).collect::<Vec<_>>().join("/")
    }

    /// Binds `fields` by name if the file has names, and otherwise by position.
    pub(super) fn project_fields(&self, fields: &[Field]) -> Result<Projection> {
        let mut indexes_by_name = HashMap::<_, Vec<_>>::new();
        for (index, name) in self.names.iter().flatten().enumerate() {
            indexes_by_name.entry(name.to_lowercase()).or_default().push(index);
        }
        let mut projection = Projection {
            stored_fields: Vec::new(),
            record_indexes: Vec::new(),
            constants: Vec::new(),
        };
        for (field_index, field) in fields.iter().enumerate() {
            let record_index = match indexes_by_name.get(&field.name.to_lowercase()) {
                _ if self.names.is_none() => Some(field_index),
                Some(indexes) if indexes.len() > 1 => {
                    let message = format!("it has two columns named `{}`", field.name);
                    return Err(problem(message, "rename or remove one"));
                }
                indexes => indexes.map(|indexes| indexes[0]),
            };
            if let Some(record_index) = record_index {
                projection.stored_fields.push(field.clone());
                projection.record_indexes.push(record_index);
            }
            match self.constants.iter().find(|constant| is_same_name(&constant.name, &field.name)) {
                Some(constant) => {
                    let (value, is_rounded) =
                        convert_constant(constant, field).with_context(|| {
                            format!("invalid partition value for column `{}`", field.name)
                        })?;
                    projection.constants.push(BoundConstant {
                        field_index,
                        value,
                        is_fallback: record_index.is_some(),
                        rounded_column: is_rounded.then(|| field.name.clone()),
                    });
                }
                None if record_index.is_none() => return Err(self.create_missing_error(field)),
                None => {}
            }
        }
        Ok(projection)
    }

    fn create_missing_error(&self, field: &Field) -> anyhow::Error {
        let names = self.names().unwrap_or_default().join(", ");
        problem(
            format!("it has no column `{}`", field.name),
            format!("its columns are {names}; choose among them with --columns"),
        )
    }
}

impl Projection {
    /// Lists all fields of a text record with these `names`. Those that are not requested are text.
    pub fn list_record_fields(&self, names: Option<&[String]>) -> Vec<Field> {
        let Some(names) = names else { return self.stored_fields.clone() };
        let as_text = |name: &String| Field { name: name.clone(), data_type: DataType::Text };
        let mut record_fields: Vec<_> = names.iter().map(as_text).collect();
        for (&index, field) in self.record_indexes.iter().zip(&self.stored_fields) {
            record_fields[index] = field.clone();
        }
        record_fields
    }

    /// Turns a batch of `stored_fields` into a batch of all the requested fields.
    pub fn fill_constants(&self, batch: &mut Batch) -> Result<()> {
        for BoundConstant { field_index, value, is_fallback, .. } in &self.constants {
            if *is_fallback {
                let decoded = &batch.columns[*field_index];
                let is_null = BooleanArray::from_iter(
                    (0..decoded.len()).map(|row| Some(decoded.is_null(row))),
                );
                batch.columns[*field_index] = zip(&is_null, &Scalar::new(value), decoded)?;
                continue;
            }
            let repeated = take(value, &UInt32Array::from(vec![0; batch.rows()]), None)?;
            batch.columns.insert(*field_index, repeated);
            for rejection in &mut batch.rejected {
                if let Record::Values(values) = &mut rejection.record {
                    values.insert(*field_index, value.clone());
                }
            }
        }
        Ok(())
    }

    /// Counts the rounded constants of `row_count` rows.
    pub fn count_rounded(&self, row_count: u64) -> impl Iterator<Item = Count> {
        let columns = self.constants.iter().filter_map(|bound| bound.rounded_column.as_ref());
        columns.filter_map(move |column| Count::rounded(column, row_count))
    }
}

/// Returns the value as one row of the type of `field`, and whether it was rounded.
fn convert_constant(constant: &Constant, field: &Field) -> Result<(ArrayRef, bool)> {
    let text = match constant.value.as_deref() {
        // A BOOLEAN key, whose column in MySQL is a TINYINT or a BIT.
        Some("true") if arrow_type(field.data_type).is_integer() => Some("1"),
        Some("false") if arrow_type(field.data_type).is_integer() => Some("0"),
        text => text,
    };
    let array: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let converted = conform(&array, field.data_type, Habits::default())?;
    match converted.misfits.first() {
        Some(misfit) => Err(misfit.error()),
        None => Ok((converted.array, converted.rounded > 0)),
    }
}
