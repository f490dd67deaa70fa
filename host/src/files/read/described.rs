//! Binds files to the columns that Hive's metastore lists for them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::binding::Constant;
use super::{Container, Content, DataFile, Dataset};
use crate::files::names::is_same_name;
use crate::problem::problem;

/// The metastore's description of one directory of a table.
pub struct Described {
    pub container: Container,
    /// In the order of a text record: each column's name in the files, and the name that callers use.
    pub columns: Vec<(String, String)>,
    /// Whether Hive ignores the names that Parquet or ORC files store.
    pub binds_by_position: bool,
    /// The reader schema of an Avro table.
    pub avro_schema: Option<Arc<serde_json::Value>>,
    /// The names and values of the partition keys.
    pub constants: Vec<(String, Option<String>)>,
}

impl Dataset {
    /// Applies one description to each file, in order.
    pub fn describe(&mut self, descriptions: Vec<Arc<Described>>) -> Result<()> {
        self.files.iter_mut().zip(descriptions).try_for_each(|(file, described)| {
            described.bind_file(file).with_context(|| format!("cannot read {}", file.location))
        })
    }
}

impl Described {
    /// A column that was added to the table after `file` was written is NULL, as in Hive.
    fn bind_file(&self, file: &mut DataFile) -> Result<()> {
        ensure!(
            file.container == self.container,
            "it is {}, but the table is stored as {}",
            file.container,
            self.container
        );
        if let (Some(schema), Content::Columnar(columnar)) = (&self.avro_schema, &mut file.content)
        {
            columnar.apply_avro_schema(schema)?;
        }
        let table_names: Vec<_> = self.columns.iter().map(|(_, name)| name.clone()).collect();
        let mut names = table_names.clone();
        let mut has_unknown_column = false;
        if file.container != Container::Text {
            names.clear();
            for (index, stored) in file.get_stored_names().unwrap_or_default().iter().enumerate() {
                let name = self.find_column(index, stored);
                has_unknown_column |= name.is_none();
                names.push(name.cloned().unwrap_or_else(|| format!("{stored} (not in the table)")));
            }
        }
        let missing: Vec<_> =
            table_names.into_iter().filter(|name| !names.contains(name)).collect();
        if has_unknown_column && let Some(name) = missing.first() {
            return Err(problem(
                format!(
                    "it lacks `{name}`, and may hold it under another name: {}",
                    names.join(", ")
                ),
                "rewrite the table with INSERT OVERWRITE, or export its files with --export-dir",
            ));
        }
        let constants = missing.into_iter().map(|name| (name, None)).chain(self.constants.clone());
        file.constants =
            constants.map(|(name, value)| Constant { name, value, directory_name: None }).collect();
        file.names = Some(names);
        Ok(())
    }

    /// Returns the caller's name for the column that a file stores at `index` as `stored_name`.
    fn find_column(&self, index: usize, stored_name: &str) -> Option<&String> {
        let by_position = self.columns.get(index);
        let column = if self.binds_by_position {
            by_position
        } else {
            (self.columns.iter().find(|(hive_name, _)| is_same_name(hive_name, stored_name)))
                .or_else(|| self.columns.iter().find(|(_, name)| is_same_name(name, stored_name)))
                // Older versions of Hive only number the columns of ORC.
                .or(by_position.filter(|_| stored_name == format!("_col{index}")))
        };
        column.map(|(_, name)| name)
    }
}
