//! Imports into HBase. Each write shows at once, so all that can be checked is checked before the first.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef};
use log::{info, warn};

use super::hive::Mapping;
use super::keys::{check_distinct, spill_keys};
use super::load::{Counted, Load, Reading, Tally};
use super::{Purpose, TablePlan};
use crate::fs::FileSystems;
use crate::hbase::{Admin, Cluster, Options, Writer};
use crate::job::ImportJob;
use crate::mysql::column_position;
use crate::plugin::wit::{DataType, MysqlType};
use crate::plugin::{Count, Kind, Plugin, RowKey, TextForms};
use crate::problem::problem;
use crate::publish::Stage;
use crate::runtime::Cancel;
use crate::scan::Scan;
use crate::spill::Spill;

const SAMPLED_KEYS_PER_REGION: usize = 200;

pub struct HBaseSink {
    pub options: Options,
    pub row_key: Plugin,
    /// The indexes of the fields that make the key, and of those that get cells.
    pub key: Vec<usize>,
    pub cells: Vec<usize>,
    /// Whether a unique key of the source proves that no two rows get one key.
    pub has_distinct_keys: bool,
    pub mapping: Option<Mapping>,
    text_forms: Plugin,
    /// `None` if nothing is to be written.
    cluster: Option<Cluster>,
}

struct HBaseLoad<'a> {
    sink: &'a HBaseSink,
    table: &'a TablePlan,
    scan: &'a Scan,
    cluster: &'a Cluster,
    /// Whether a NULL may have an older value to delete.
    deletes: AtomicBool,
}

impl HBaseSink {
    pub(super) fn plan(
        job: &ImportJob,
        options: &Options,
        scan: &Scan,
        purpose: Purpose,
        file_systems: &FileSystems,
        cancel: &Cancel,
    ) -> Result<Self> {
        options.table.check_is_granted()?;
        let names = scan.fields.iter().map(|field| field.name.as_str());
        let key = match &options.key[..] {
            [] if scan.key.is_empty() => {
                return Err(problem(
                    "the source has no primary key",
                    "name the row key's columns with --hbase-row-key",
                ));
            }
            // A column that a transform changed is taken by its name.
            [] => scan
                .key
                .iter()
                .map(|&column| {
                    scan.field_of(column)
                        .map_or(&scan.columns[column].name, |field| &scan.fields[field].name)
                })
                .collect(),
            named => named.iter().collect::<Vec<_>>(),
        };
        let key = key
            .into_iter()
            .map(|name| column_position(names.clone(), name))
            .collect::<Result<Vec<_>>>();
        let key = key.context("the row key's columns must be imported")?;
        let row_key = Plugin::load(&options.row_key, Kind::RowKey, job.plugin_limits)?;
        let promises = RowKey::open(&row_key, &scan.fields, &key, cancel)?.promises;
        let stores_key = options.stores_key || !promises.readable;
        let cells: Vec<_> =
            (0..scan.fields.len()).filter(|index| stores_key || !key.contains(index)).collect();
        if cells.is_empty() {
            let message =
                "every column is part of the row key, and HBase keeps no row without a cell";
            return Err(problem(message, "store them too, with -D sqoop.hbase.add.row.key=true"));
        }
        // A key whose type is changed is read first, so that a lossy value fails before any write.
        let is_key_intact = scan.key.iter().all(|&column| {
            scan.field_of(column).is_some_and(|field| key.contains(&field))
                && has_natural_type(scan, column)
        });
        let writes = matches!(purpose, Purpose::Run)
            && job.hive.as_ref().is_none_or(|hive| !hive.defines_only);
        Ok(Self {
            has_distinct_keys: promises.distinct && scan.key_is_unique && is_key_intact,
            cluster: writes.then(|| Cluster::configured(&file_systems.config)).transpose()?,
            text_forms: TextForms::load_plugin(job.plugin_limits)?,
            options: options.clone(),
            mapping: None,
            row_key,
            key,
            cells,
        })
    }

    /// The field whose text is the whole row key, if there is one.
    pub fn plain_key(&self) -> Option<usize> {
        let is_plain = self.row_key.identity.name == "composite" && self.row_key.options.is_empty();
        self.key.first().copied().filter(|_| is_plain && self.key.len() == 1)
    }

    pub(super) fn open<'a>(&'a self, table: &'a TablePlan) -> Box<dyn Load + 'a> {
        let cluster = self.cluster.as_ref().expect("a dry run is not carried out");
        Box::new(HBaseLoad { sink: self, table, scan: &table.scan, cluster, deletes: true.into() })
    }
}

/// Returns whether the codec gives `column` of `scan` the type that it has in MySQL.
fn has_natural_type(scan: &Scan, column: usize) -> bool {
    let natural_type = match scan.columns[column].mysql_type {
        MysqlType::Date => DataType::Date,
        MysqlType::Datetime | MysqlType::Timestamp => DataType::Datetime,
        _ => scan.columns[column].delivered_as,
    };
    scan.decoded[column].data_type == natural_type
}

pub(super) fn duplicate_key_error(key: &[u8]) -> anyhow::Error {
    problem(
        format!(
            "several rows have the row key `{}`, and would overwrite each other",
            String::from_utf8_lossy(key)
        ),
        "name a unique key with --hbase-row-key; if its values hold `_`, add --row-key composite:escape=true",
    )
}

impl HBaseLoad<'_> {
    /// Reads all rows, and refuses a key that two of them get. Returns keys that cut them into
    /// `regions` even shares.
    fn check_keys(&self, reading: &Reading, regions: usize) -> Result<Vec<Vec<u8>>> {
        info!("Reading the row keys first, to check that they are distinct");
        let spills =
            reading.each(&(0..self.scan.statements.len()).collect::<Vec<_>>(), |&range| {
                let (mut spill, mut row_key) =
                    (Spill::new()?, self.row_key(reading.workers.cancel)?);
                reading.read(self.table, range, |batch| {
                    spill_keys(&mut spill, &row_key.keys(batch)?)
                })?;
                spill.flush().map(|()| spill)
            })?;
        let mut sample = Vec::new();
        check_distinct(&spills, duplicate_key_error, |keys| {
            if sample.len() < regions * SAMPLED_KEYS_PER_REGION {
                sample.extend(keys);
            }
        })?;
        sample.sort();
        let regions = regions.min(sample.len());
        Ok((1..regions).map(|region| sample[region * sample.len() / regions].clone()).collect())
    }

    fn row_key(&self, cancel: &Cancel) -> Result<RowKey<'_>> {
        RowKey::open(&self.sink.row_key, &self.scan.fields, &self.sink.key, cancel)
    }

    /// Returns the bytes of the values, and the rows that are left without a cell.
    fn write_batch(
        &self,
        batch: &[ArrayRef],
        row_key: &mut RowKey,
        texts: &mut TextForms,
        writer: &mut Writer,
    ) -> Result<(usize, u64)> {
        let (fields, deletes) = (&self.scan.fields, self.deletes.load(Ordering::Relaxed));
        if let Some(layout) = self.sink.mapping.as_ref().and_then(|hive| hive.layout.as_ref()) {
            layout.convert(batch, texts)?;
        }
        let columns = self.sink.cells.iter().map(|&index| {
            Ok((fields[index].name.as_str(), texts.of(&batch[index], fields[index].data_type)?))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut empty_rows = 0;
        for (row, key) in row_key.keys(batch)?.iter().flatten().enumerate() {
            let values = columns.iter().filter(|(_, values)| values.is_valid(row));
            empty_rows += u64::from(values.clone().next().is_none());
            writer.put(key, values.map(|(name, values)| (*name, values.value(row))))?;
            if deletes {
                writer.delete(
                    key,
                    columns.iter().filter(|(_, values)| values.is_null(row)).map(|(name, _)| *name),
                )?;
            }
        }
        Ok((columns.iter().map(|(_, values)| values.values().len()).sum(), empty_rows))
    }
}

impl Load for HBaseLoad<'_> {
    fn stage(&self) -> Option<&Stage> {
        None
    }

    fn begin(&self, reading: &Reading) -> Result<()> {
        let Options { table, family, creates, regions, .. } = &self.sink.options;
        let admin = Admin { cluster: self.cluster, table, cancel: reading.workers.cancel };
        let unusable = || format!("cannot use the HBase table {table}");
        let families = admin.families().with_context(unusable)?;
        let lack = match &families {
            None => Some("it does not exist".to_owned()),
            Some(known) => (!known.contains(family))
                .then(|| format!("it has no column family `{family}`, only {}", known.join(", "))),
        };
        if let Some(lack) = lack.as_ref().filter(|_| !creates) {
            return Err(problem(lack, "add --hbase-create-table").context(unusable()));
        }
        if families.is_some() && regions.get() > 1 {
            warn!("The HBase table {table} exists, and keeps its regions");
        }
        let regions = if families.is_some() { 1 } else { regions.get().into() };
        let split_keys = if regions > 1 || !self.sink.has_distinct_keys {
            self.check_keys(reading, regions)?
        } else {
            Vec::new()
        };
        if lack.is_some() {
            let created = if families.is_none() {
                admin.create(family, split_keys)
            } else {
                admin.add_family(family)
            };
            created.with_context(|| {
                format!("cannot create the column family `{family}` of the HBase table {table}")
            })?;
            info!("Created the column family `{family}` of the HBase table {table}");
        }
        self.deletes.store(lack.is_none() && !admin.is_empty(family), Ordering::Relaxed);
        Ok(())
    }

    fn write(&self, range: usize, reading: &Reading) -> Result<Tally> {
        let (Options { table, family, .. }, cancel) = (&self.sink.options, reading.workers.cancel);
        let mut writer = Writer::new(self.cluster, table, family, cancel);
        let (mut counted, mut empty_rows) = (Counted::new(reading.workers.progress), 0);
        let (mut row_key, mut texts) =
            (self.row_key(cancel)?, TextForms::new(&self.sink.text_forms, cancel));
        let read = reading.read(self.table, range, |batch| {
            let (bytes, empty) = self.write_batch(batch, &mut row_key, &mut texts, &mut writer)?;
            counted.add(batch[0].len(), bytes);
            empty_rows += empty;
            Ok(())
        });
        let partly = || {
            format!(
                "the HBase table {table} may hold some of the rows; it is safe to run the job again"
            )
        };
        let (mut counts, observed) =
            read.and_then(|read| writer.flush().map(|()| read)).with_context(partly)?;
        let what = "rows that are absent from HBase, as all their other columns are NULL";
        counts.extend(Count::of(&self.scan.fields[self.sink.key[0]].name, what, empty_rows));
        Ok(Tally { counts, observed, ..counted.keep() })
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.sink.mapping.iter().try_for_each(Mapping::create)
    }
}
