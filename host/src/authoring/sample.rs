//! Rows to try a plugin on, as MySQL would deliver them.

use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType as Arrow;

use crate::files::{Dataset, TextOptions};
use crate::fs::FileSystems;
use crate::hadoop::Config;
use crate::mysql::{Catalog, Connection, Endpoint, Relation, RowReader, Selection, source_columns};
use crate::plugin::Limits;
use crate::plugin::wit::{DataType, Field, MysqlType, SourceColumn};
use crate::runtime::{Cancel, Interrupted};

const MAX_ROWS: usize = 1000;

pub struct Sample {
    pub name: String,
    pub columns: Vec<SourceColumn>,
    pub delivered: Vec<ArrayRef>,
}

impl Sample {
    /// The start of a local file that names its columns. Those of whole numbers are BIGINT, the others text.
    pub fn of_file(
        path: &Path,
        mut text: TextOptions,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Self> {
        let location = FileSystems::new(Config::default(), true)
            .resolve(&std::path::absolute(path)?.display().to_string())?;
        text.settings.push(("csv".into(), "true".into()));
        let dataset = Dataset::open(&location, &text, limits, &[], cancel)?;
        let empty = || format!("{location} holds no rows");
        let names = dataset.names(&[])?.with_context(empty)?;
        let fields: Vec<_> =
            names.into_iter().map(|name| Field { name, data_type: DataType::Text }).collect();
        let mut first = None;
        let read = dataset.read(
            dataset.chunks(&fields)?.first().with_context(empty)?,
            &fields,
            cancel,
            |mut batch| {
                if !batch.rejected.is_empty() {
                    return Err(dataset.explain(batch.rejected.swap_remove(0)));
                }
                first = Some(batch.columns).filter(|columns| !columns[0].is_empty());
                if first.is_some() { Err(Interrupted.into()) } else { Ok(()) }
            },
        );
        let texts = first.map_or_else(|| read.and(Err(anyhow::Error::msg(empty()))), Ok)?;

        let mut sample = Self {
            name: path.file_stem().unwrap_or_default().display().to_string(),
            columns: Vec::new(),
            delivered: Vec::new(),
        };
        for (Field { name, .. }, texts) in fields.into_iter().zip(texts) {
            let texts = texts.slice(0, texts.len().min(MAX_ROWS));
            let is_whole =
                |text: &str| text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
            let are_numbers = texts.null_count() < texts.len()
                && texts.as_string::<i32>().iter().flatten().all(is_whole);
            let (mysql_type, delivered_as) = if are_numbers {
                (MysqlType::Bigint, DataType::Int64)
            } else {
                (MysqlType::Text, DataType::Text)
            };
            sample.columns.push(SourceColumn {
                name,
                mysql_type,
                length: u16::MAX.into(),
                delivered_as,
            });
            sample.delivered.push(if are_numbers {
                arrow_cast::cast(&texts, &Arrow::Int64)?
            } else {
                texts
            });
        }
        Ok(sample)
    }

    pub fn of_mysql(
        selection: &Selection,
        mut endpoint: Endpoint,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut catalog = Catalog::connect(&mut endpoint, cancel)?;
        let mut connection = Connection::open(&endpoint, cancel)?;
        let statement =
            Relation::open(selection, &endpoint, &mut catalog, &mut connection)?.read(None, false);
        connection.execute(&format!("SET sql_select_limit = {MAX_ROWS}"))?;
        let columns = source_columns(&connection.describe(&statement)?)?;
        let delivered =
            RowReader::start(&mut connection, &statement, &columns, limits.max_row_bytes())?
                .next_batch()?;
        Ok(Self {
            name: selection.name().into(),
            delivered: delivered.context("there are no rows")?,
            columns,
        })
    }
}
