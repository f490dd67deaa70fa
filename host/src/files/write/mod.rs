//! Turns batches into the bytes of one file.

mod avro;
pub(super) mod parquet;
mod portable;
mod text;

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

pub(super) use self::text::{BYTE_ORDER_MARK, get_max_record_bytes};
use anyhow::Result;
use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType as Arrow, Field as ArrowField, Schema};
pub use portable::{clock_texts, portable_type};
use serde::{Deserialize, Serialize};

use super::{Compression, Container};
use crate::plugin::wit::Field;
use crate::plugin::{Count, Format, Kind, Limits, Plugin, PluginRef};
use crate::publish::marker;
use crate::runtime::Cancel;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileFormat {
    Text(PluginRef),
    Parquet,
    Avro,
}

impl FileFormat {
    pub fn container(&self) -> Container {
        match self {
            Self::Text(_) => Container::Text,
            Self::Parquet => Container::Parquet,
            Self::Avro => Container::Avro,
        }
    }

    pub fn text(&self) -> Option<&PluginRef> {
        if let Self::Text(plugin) = self { Some(plugin) } else { None }
    }
}

/// Whom Parquet and Avro are written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavor {
    General,
    /// Hive 2.3 and later: exactly the table's names, and the older forms of decimals and timestamps.
    Hive,
}

pub trait Encoder {
    /// The bytes that are ready, which may be none.
    fn encode(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>>;

    /// About how many more the rows so far will take.
    fn pending_bytes(&self) -> usize {
        0
    }

    fn finish(self: Box<Self>) -> Result<(Vec<u8>, Vec<Count>)>;
}

/// How a job's files are written.
pub struct Writing {
    pub format: FileFormat,
    pub container: Container,
    /// The format of text.
    pub plugin: Option<Plugin>,
    pub compression: Compression,
    /// Columns that Parquet and Avro files hold besides the fields. Ascending by index.
    pub null_columns: Vec<NullColumn>,
    flavor: Flavor,
}

/// The index in the file and the field of a column that holds only NULL. Its type may be nested.
pub type NullColumn = (usize, ArrowField);

fn insert_null_fields(schema: &mut Schema, null_columns: &[NullColumn]) {
    let mut fields = schema.fields().to_vec();
    for (index, field) in null_columns {
        fields.insert(*index, field.clone().into());
    }
    schema.fields = fields.into();
}

/// Returns `columns` with an all-NULL array for each field of `schema` that is nested or of the null type.
fn insert_null_arrays(schema: &Schema, columns: &[ArrayRef]) -> Vec<ArrayRef> {
    let mut values = columns.iter().cloned();
    let arrays = schema.fields().iter().filter_map(|field| match field.data_type() {
        data_type if is_null_column_type(data_type) => {
            Some(new_null_array(data_type, columns[0].len()))
        }
        _ => values.next(),
    });
    arrays.collect()
}

/// No value that we write has such a type.
fn is_null_column_type(data_type: &Arrow) -> bool {
    data_type.is_nested() || data_type.is_null()
}

/// What the names in a directory show of its format.
pub struct Naming {
    /// With its dots, if there is one.
    pub ending: String,
    pub dialect_marker: Option<String>,
}

impl Writing {
    /// Without a `compression`, only Parquet is compressed.
    pub fn load(
        format: &FileFormat,
        compression: Option<Compression>,
        flavor: Flavor,
        limits: Limits,
    ) -> Result<Self> {
        let container = format.container();
        let usual =
            if container == Container::Parquet { Compression::Snappy } else { Compression::None };
        let plugin =
            format.text().map(|plugin| Plugin::load(plugin, Kind::Format, limits)).transpose()?;
        Ok(Self {
            format: format.clone(),
            container,
            plugin,
            compression: compression.unwrap_or(usual),
            null_columns: Vec::new(),
            flavor,
        })
    }

    /// Also shows that such a file can be written.
    pub fn naming(&self, table: &str, fields: &[Field], cancel: &Cancel) -> Result<Naming> {
        let Some(plugin) = &self.plugin else {
            self.open(table, fields, cancel)?;
            return Ok(Naming {
                ending: format!(".{}", self.container.to_string().to_lowercase()),
                dialect_marker: None,
            });
        };
        let layout = Format::open(plugin, fields, cancel)?.layout;
        let dot = if layout.extension.is_empty() { "" } else { "." };
        Ok(Naming {
            ending: format!("{dot}{}{}", layout.extension, self.compression.ending()),
            dialect_marker: marker::dialect(&plugin.identity.name, &layout.dialect)?,
        })
    }

    pub fn open(&self, table: &str, fields: &[Field], cancel: &Cancel) -> Result<Box<dyn Encoder>> {
        Ok(match (&self.plugin, self.container) {
            (Some(plugin), _) => {
                Box::new(text::Text::open(plugin, fields, self.compression, cancel)?)
            }
            (None, Container::Parquet) => Box::new(parquet::Parquet::open(
                fields,
                &self.null_columns,
                self.compression,
                self.flavor,
            )?),
            (None, _) => Box::new(avro::Avro::open(
                table,
                fields,
                &self.null_columns,
                self.compression,
                self.flavor,
            )?),
        })
    }
}

/// Collects what a library writes, until it is taken.
#[derive(Clone, Default)]
pub(super) struct Spool(Arc<Mutex<Vec<u8>>>);

impl Spool {
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
