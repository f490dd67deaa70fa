//! Finds each source column its place in a table, adding columns where that is allowed.

use anyhow::{Context, Result};
use log::{info, warn};

use super::table::Column;
use super::types::HiveType;
use super::{Options, Table};
use crate::files::Container;
use crate::mysql::Comments;
use crate::plugin::wit::{DataType, Field, Names, Rules};
use crate::plugin::{Plugin, naming};
use crate::problem::{closest, problem};
use crate::runtime::Cancel;

/// The names that such a table's readers can take.
pub fn rules(container: Container) -> Rules {
    let forbidden = if container == Container::Parquet { ".:,;`<> {}()=" } else { ".:,;`<>" };
    Rules {
        max_length: 128,
        forbidden: forbidden.into(),
        plain: container == Container::Avro,
        taken: Vec::new(),
    }
}

/// What is to be imported, and how.
pub struct Source<'a> {
    pub name: &'a str,
    pub fields: &'a [Field],
    pub comments: Comments,
    pub is_query: bool,
    /// Whether the options are for this table alone, so that each column they name must exist.
    pub is_alone: bool,
    pub options: &'a Options,
    pub naming: &'a Plugin,
    pub cancel: &'a Cancel,
}

/// A column or a partition key, and where its values come from.
pub struct Binding {
    pub column: Column,
    /// The index of a source field.
    pub source: Option<usize>,
    pub is_partition_key: bool,
    /// A partition key's value for all rows.
    pub fixed: Option<String>,
    /// Whether the user named a type for it, and so expects a conversion.
    pub is_typed_by_user: bool,
}

fn is_same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// The field that each of a table's `columns` stands for: by the original name that is stored with
/// the table, else by its own, else by what the field would be `renamed` to.
pub fn match_names(
    table: &Table,
    columns: &[String],
    fields: &[Field],
    renamed: &[String],
) -> Vec<Option<usize>> {
    let (mut sources, mut is_free) = (vec![None; columns.len()], vec![true; fields.len()]);
    let originals: Vec<_> = fields.iter().map(|field| field.name.to_lowercase()).collect();
    for (names, by_origin) in [(&originals[..], true), (&originals, false), (renamed, false)] {
        for (source, column) in
            sources.iter_mut().zip(columns).filter(|(source, _)| source.is_none())
        {
            let wanted = if by_origin { table.origin(column) } else { Some(column) }
                .map(|name| name.to_lowercase());
            *source = (0..fields.len())
                .find(|&index| is_free[index] && Some(&names[index]) == wanted.as_ref());
            source.iter().for_each(|&index| is_free[index] = false);
        }
    }
    sources
}

impl Source<'_> {
    pub fn table_name(&self) -> Result<String> {
        Ok(self.rename(&[], rules(Container::Text))?.table)
    }

    /// Gives a table without columns those of the source.
    pub fn define(&self, table: &mut Table, container: Container) -> Result<()> {
        let keys = &self.options.choice.partition;
        let field_of = |key: &str| self.fields.iter().position(|field| is_same(&field.name, key));
        let own_keys = keys
            .iter()
            .filter(|(key, _)| field_of(key).is_none())
            .map(|(key, _)| key.to_lowercase());
        let rules = Rules { taken: own_keys.collect(), ..rules(container) };
        let all: Vec<_> = (0..self.fields.len()).collect();
        let columns = self.new_columns(table, &all, rules.clone(), container)?;
        for (key, _) in keys {
            let text = HiveType::exactly(DataType::Text);
            let column = match field_of(key) {
                Some(index) => columns[index].clone(),
                None if rules.allows_column(&key.to_lowercase()) => {
                    Column::new(&key.to_lowercase(), text.clone(), "")
                }
                None => {
                    return Err(problem(
                        format!("Hive cannot hold a partition key named {key:?}"),
                        "use letters, digits and underscores",
                    ));
                }
            };
            table.partition_keys.push(Column {
                hive_type: self.asked_type(&[key, &column.name])?.unwrap_or(text),
                ..column
            });
        }
        table.storage.columns = columns;
        table
            .storage
            .columns
            .retain(|column| table.partition_keys.iter().all(|key| key.name != column.name));
        if table.storage.columns.is_empty() {
            return Err(problem("every column is a partition key", "import one more column"));
        }
        let comment = Some(self.comments.table.clone()).filter(|comment| !comment.is_empty());
        table.properties.insert("comment".into(), comment.unwrap_or("Imported by sqooner".into()));
        table.properties.extend(self.options.properties.iter().cloned());
        Ok(())
    }

    /// One for each column and then each partition key. `schema` stands in for the table's columns.
    pub fn bind(
        &self,
        table: &mut Table,
        schema: Option<Vec<Column>>,
        container: Container,
    ) -> Result<Vec<Binding>> {
        let can_grow = schema.is_none();
        let mut columns = schema.unwrap_or(table.storage.columns.clone());
        let mut sources = self.matches(table, &columns, container)?;
        let homeless: Vec<_> =
            (0..self.fields.len()).filter(|&index| !sources.contains(&Some(index))).collect();
        if let Some(&first) = homeless.first() {
            let taken: Vec<_> = columns
                .iter()
                .chain(&table.partition_keys)
                .map(|column| column.name.clone())
                .collect();
            if !self.options.add_columns || !can_grow {
                let name = &self.fields[first].name;
                let add = if can_grow {
                    "add it with --hive-add-columns"
                } else {
                    "add it to the table's Avro schema"
                };
                let hint = format!(
                    "{add}, leave it out with --columns, or place it with --naming hive-keywords:rename={name}=COLUMN; the table has {}",
                    taken.join(", ")
                );
                return Err(problem(format!("it has no column for `{name}`"), hint));
            }
            let added =
                self.new_columns(table, &homeless, Rules { taken, ..rules(container) }, container)?;
            added
                .iter()
                .for_each(|column| info!("Adding the column `{}` to {}", column.name, table.name));
            sources.splice(columns.len()..columns.len(), homeless.into_iter().map(Some));
            columns.extend(added);
            table.storage.columns = columns.clone();
        }

        let data_columns = columns.len();
        let bindings =
            columns.into_iter().chain(table.partition_keys.clone()).zip(sources).enumerate();
        let bindings = bindings.map(|(index, (column, source))| {
            let names =
                [&column.name, source.map_or(&column.name, |source| &self.fields[source].name)];
            let given = self
                .options
                .choice
                .partition
                .iter()
                .find(|(key, _)| names.iter().any(|name| is_same(key, name)));
            Ok(Binding {
                fixed: given.and_then(|(_, value)| value.clone()),
                is_typed_by_user: self.asked_type(&names)?.is_some(),
                is_partition_key: index >= data_columns,
                column,
                source,
            })
        });
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        self.check(&bindings)?;
        Ok(bindings)
    }

    /// The source of each of `columns`, and then of each partition key.
    fn matches(
        &self,
        table: &Table,
        columns: &[Column],
        container: Container,
    ) -> Result<Vec<Option<usize>>> {
        let all: Vec<_> = (0..self.fields.len()).collect();
        let renamed = self.rename(&all, rules(container))?.columns;
        let targets = columns.iter().chain(&table.partition_keys).map(|column| column.name.clone());
        let mut sources = match_names(table, &targets.collect::<Vec<_>>(), self.fields, &renamed);
        // Sqoop loads text by position. That is still meant if no name says otherwise, unless we
        // named the columns after this very table, which then has changed.
        let (of_columns, of_keys) = sources.split_at_mut(columns.len());
        let in_order: Vec<_> =
            (0..self.fields.len()).filter(|&index| !of_keys.contains(&Some(index))).collect();
        let names_agree = of_columns
            .iter()
            .enumerate()
            .all(|(place, source)| source.is_none_or(|index| in_order.get(place) == Some(&index)));
        if container == Container::Text && names_agree && (self.is_query || !table.is_ours()) {
            for ((source, column), index) in of_columns
                .iter_mut()
                .zip(columns)
                .zip(in_order)
                .filter(|((source, _), _)| source.is_none())
            {
                warn!(
                    "Column `{}` goes to `{}` of {} by its position",
                    self.fields[index].name, column.name, table.name
                );
                *source = Some(index);
            }
        }
        Ok(sources)
    }

    fn check(&self, bindings: &[Binding]) -> Result<()> {
        let names_of = |binding: &Binding| {
            [binding.column.name.clone()]
                .into_iter()
                .chain(binding.source.map(|index| self.fields[index].name.clone()))
        };
        let keys = || bindings.iter().filter(|binding| binding.is_partition_key);
        for (key, _) in &self.options.choice.partition {
            if !keys().flat_map(names_of).any(|name| is_same(&name, key)) {
                let names: Vec<_> = keys().map(|key| key.column.name.as_str()).collect();
                let hint = if names.is_empty() {
                    "it has no partitions".into()
                } else {
                    format!("its keys are {}", names.join(", "))
                };
                return Err(problem(format!("it is not partitioned by `{key}`"), hint));
            }
        }
        let valueless = keys().find(|key| key.source.is_none() && key.fixed.is_none());
        if let Some(key) = valueless.filter(|_| !self.options.defines_only) {
            let hint = "give one with --hive-partition-key and --hive-partition-value, or import a column of that name";
            return Err(problem(
                format!("the partition key `{}` has no value", key.column.name),
                hint,
            ));
        }
        let known: Vec<_> = bindings.iter().flat_map(names_of).collect();
        let unknown = self
            .options
            .types
            .iter()
            .find(|(name, _)| !known.iter().any(|known| is_same(known, name)));
        if let Some((name, _)) = unknown.filter(|_| self.is_alone) {
            let hint = closest(name, known.iter().map(String::as_str))
                .map_or("remove it".into(), |meant| format!("did you mean `{meant}`?"));
            return Err(problem(
                format!("--map-column-hive names `{name}`, which is no column"),
                hint,
            ));
        }
        for Binding { column, source, is_partition_key, .. } in bindings {
            match source.map(|index| &self.fields[index].name) {
                Some(name) if !is_same(name, &column.name) => {
                    info!("Column `{name}` is `{}` in Hive", column.name)
                }
                None if !is_partition_key => {
                    warn!("Hive's column `{}` has no source, and will be NULL", column.name)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Notes in `table` those that are renamed.
    fn new_columns(
        &self,
        table: &mut Table,
        indexes: &[usize],
        rules: Rules,
        container: Container,
    ) -> Result<Vec<Column>> {
        let columns =
            indexes.iter().zip(self.rename(indexes, rules)?.columns).map(|(&index, name)| {
                let field = &self.fields[index];
                if !is_same(&name, &field.name) {
                    table.set_origin(&name, &field.name);
                }
                let hive_type = self
                    .asked_type(&[&field.name, &name])?
                    .unwrap_or(HiveType::for_new_column(field.data_type, container));
                Ok(Column::new(
                    &name,
                    hive_type,
                    self.comments.columns.get(&field.name).map_or("", String::as_str),
                ))
            });
        columns.collect()
    }

    fn asked_type(&self, names: &[&String]) -> Result<Option<HiveType>> {
        let asked = self
            .options
            .types
            .iter()
            .find(|(column, _)| names.iter().any(|name| is_same(column, name)));
        let parsed = asked.map(|(column, typed)| {
            HiveType::parse(typed).with_context(|| format!("--map-column-hive {column}={typed} names no type of number, text, bytes or time"))
        });
        parsed.transpose()
    }

    fn rename(&self, indexes: &[usize], rules: Rules) -> Result<Names> {
        let columns = indexes.iter().map(|&index| self.fields[index].name.clone()).collect();
        naming::rename(
            self.naming,
            &Names { table: self.name.to_owned(), columns },
            &rules,
            self.cancel,
        )
    }
}
