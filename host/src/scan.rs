//! Reads a table or a query as batches, in ranges and through the source codec and the transforms.

use std::num::NonZeroU64;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::ArrayRef;
use log::warn;

use crate::mysql::{Connection, RowReader, Splitter, Tables, display_cell, source_columns};
use crate::plugin::wit::{Field, SourceColumn};
use crate::plugin::{BadRow, Chain, Codec, Count, Kind, Limits, Plugin, PluginRef};
use crate::runtime::Cancel;

/// The plugins that every row goes through.
pub struct Pipeline {
    pub codec: Plugin,
    pub transforms: Vec<Plugin>,
}

impl Pipeline {
    pub fn load(codec: &PluginRef, transforms: &[PluginRef], limits: Limits) -> Result<Arc<Self>> {
        let codec = Plugin::load(codec, Kind::SourceCodec, limits)?;
        Ok(Arc::new(Self { codec, transforms: Plugin::load_transforms(transforms, limits)? }))
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        [&self.codec].into_iter().chain(&self.transforms)
    }
}

#[derive(Clone)]
pub struct Scan {
    /// The table's name, or `query`.
    pub name: String,
    /// What the statements return: the columns of `decoded`, then any others of the key.
    pub columns: Vec<SourceColumn>,
    /// The indexes in `columns` that name a row.
    pub key: Vec<usize>,
    pub key_is_unique: bool,
    /// What the codec gives.
    pub decoded: Vec<Field>,
    /// What the transforms make of that.
    pub fields: Vec<Field>,
    /// For each of `fields`, the index in `columns` whose values it has, unless it is computed.
    origins: Vec<Option<usize>>,
    /// One for each range.
    pub statements: Vec<String>,
    pub count_statement: String,
    pub split_method: String,
    pub estimated_rows: u64,
    pub limit: Option<NonZeroU64>,
    /// The tables and views that the statements read.
    pub tables: Tables,
    pub pipeline: Arc<Pipeline>,
}

impl Scan {
    pub fn plan(
        name: &str,
        mut splitter: Splitter,
        pipeline: &Arc<Pipeline>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (splits, Splitter { relation, connection, limit, .. }) = (splitter.split()?, splitter);
        let mut statements: Vec<_> =
            splits.ranges.iter().map(|range| relation.read(Some(range), false)).collect();
        if statements.is_empty() {
            statements.push(relation.read(None, limit.is_some()));
        }
        let columns = source_columns(&connection.describe(&statements[0])?)?;
        let fetched = relation.fetched();
        let decoded =
            Codec::open(&pipeline.codec, &columns[..relation.imported.len()], cancel)?.fields;
        let Chain { fields, origins, .. } = Chain::open(&pipeline.transforms, &decoded, cancel)?;
        Ok(Self {
            name: name.to_owned(),
            decoded,
            fields,
            origins,
            pipeline: pipeline.clone(),
            columns,
            key: relation
                .key
                .iter()
                .filter_map(|key| fetched.iter().position(|index| index == key))
                .collect(),
            key_is_unique: relation.key_is_unique,
            statements,
            count_statement: relation.select("COUNT(*)", None),
            split_method: splits.method,
            estimated_rows: splits.estimated_rows.min(limit.map_or(u64::MAX, NonZeroU64::get)),
            limit,
            tables: relation.tables.clone(),
        })
    }

    /// The field that has the values of one of `columns`, under whatever name.
    pub fn field_of(&self, column: usize) -> Option<usize> {
        self.origins.iter().position(|&origin| origin == Some(column))
    }

    /// The index in `columns` whose values a field has, unless it is computed.
    pub fn origin(&self, field: usize) -> Option<usize> {
        self.origins[field]
    }

    /// Reads one range. `admit` first sees each batch as delivered, with its bytes on the wire, and
    /// may drop rows. A [`BadRow`] from a plugin or from `take` gains the row's key.
    pub fn read(
        &self,
        range: usize,
        connection: &mut Connection,
        cancel: &Cancel,
        mut admit: impl FnMut(Vec<ArrayRef>, usize) -> Result<Vec<ArrayRef>>,
        mut take: impl FnMut(&[ArrayRef]) -> Result<()>,
    ) -> Result<Vec<Count>> {
        let (wanted, max_row_bytes) = (self.decoded.len(), self.pipeline.codec.max_row_bytes());
        let mut codec = Codec::open(&self.pipeline.codec, &self.columns[..wanted], cancel)?;
        let mut chain = Chain::open(&self.pipeline.transforms, &self.decoded, cancel)?;
        let mut pass_on = |delivered: &[ArrayRef]| {
            let mut outcome = chain.apply(codec.convert(delivered)?)?;
            if !outcome.rejected.is_empty() {
                return Err(outcome.rejected.swap_remove(0));
            }
            if outcome.rows.is_empty() {
                Ok(())
            } else {
                take(&outcome.columns).map_err(|error| outcome.renumber(error))
            }
        };
        // The server stops at the limit too, unless the query has a larger one of its own.
        let limit = self.limit.map_or(u64::MAX, NonZeroU64::get);
        if self.limit.is_some() {
            connection.execute(&format!("SET sql_select_limit = {limit}"))?;
        }
        let mut reader =
            RowReader::start(connection, &self.statements[range], &self.columns, max_row_bytes)?;
        let mut done = 0;
        while let Some(delivered) = reader.next_batch()? {
            let mut delivered = admit(delivered, reader.batch_bytes)?;
            let rows = (delivered[0].len() as u64).min(limit - done);
            if rows < delivered[0].len() as u64 {
                delivered = delivered.iter().map(|array| array.slice(0, rows as usize)).collect();
            }
            if rows > 0 {
                let taken = pass_on(&delivered[..wanted]);
                taken.map_err(|error| self.name_the_row(error, &delivered, range, done))?;
            }
            done += rows;
        }
        for warning in connection.warnings()? {
            warn!("MySQL warns while reading `{}`: {}", self.name, warning.message);
        }
        Ok(codec.counts().chain(chain.counts()).collect())
    }

    fn name_the_row(
        &self,
        error: anyhow::Error,
        delivered: &[ArrayRef],
        range: usize,
        rows_before: u64,
    ) -> anyhow::Error {
        let Some(bad) = error.downcast_ref::<BadRow>().filter(|bad| bad.row < delivered[0].len())
        else {
            return error;
        };
        let key = self.key.iter().map(|&index| {
            format!(
                "{} = {}",
                self.columns[index].name,
                display_cell(&self.columns[index], &delivered[index], bad.row)
            )
        });
        let row = match key.collect::<Vec<_>>().join(", ") {
            key if key.is_empty() => {
                format!("row {} of range {}", rows_before + bad.row as u64 + 1, range + 1)
            }
            key => format!("the row with {key}"),
        };
        let heading = BadRow::heading(bad.column.as_ref(), "of", &row);
        error.context(heading)
    }
}
