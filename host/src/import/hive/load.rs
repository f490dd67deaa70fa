//! Stages a table's files. Rows for dynamic partitions are first sorted through a temporary file,
//! so that each partition gets one file and few are open at once.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::{Context, Result};
use arrow_row::{RowConverter, SortField};

use super::HiveSink;
use super::commit::Destination;
use crate::fs::{FileSystems, Location};
use crate::import::load::{Counted, Load, Reading, THREADS_PER_READER, Tally, Workers};
use crate::import::{TablePlan, merge};
use crate::parallel;
use crate::plugin::{BadRow, TextForms, arrow_type};
use crate::problem::problem;
use crate::progress::Progress;
use crate::publish::{Extras, Stage};
use crate::spill::Spill;

const MAX_PARTITIONS: usize = 50_000;
/// Many writers at once suit only partitions that are smaller than this on average.
const SMALL_PARTITION_BYTES: u64 = 1 << 20;

struct HiveLoad<'a> {
    sink: &'a HiveSink,
    table: &'a TablePlan,
    file_systems: &'a FileSystems,
    stage: Stage,
    /// Unless partitions are dynamic, there is just one from the start.
    destinations: Vec<Destination>,
    converter: RowConverter,
    spills: Mutex<Vec<Spill>>,
}

impl HiveSink {
    pub(in crate::import) fn open<'a>(
        &'a self,
        table: &'a TablePlan,
        extras: Extras,
        file_systems: &'a FileSystems,
    ) -> Result<Box<dyn Load + 'a>> {
        let stage = self.stage(extras, file_systems)?;
        let types =
            self.files.fields.iter().map(|field| SortField::new(arrow_type(field.data_type)));
        let converter = RowConverter::new(types.collect())?;
        let mut load = HiveLoad {
            sink: self,
            table,
            file_systems,
            stage,
            destinations: Vec::new(),
            converter,
            spills: Mutex::default(),
        };
        if !self.layout.has_dynamic_partitions() {
            load.destinations = self.destinations(
                &load.stage,
                self.layout.fixed_partition().map(|name| vec![name]),
                file_systems,
            )?;
            load.prepare(&load.destinations[0])?;
        }
        Ok(Box::new(load))
    }
}

impl HiveLoad<'_> {
    fn prepare(&self, destination: &Destination) -> Result<()> {
        let directory = &destination.directories.staged;
        directory.make_dirs()?;
        let marker = self.sink.files.naming.dialect_marker.as_ref();
        marker.map_or(Ok(()), |marker| directory.join(marker).write(Vec::new()))
    }

    fn spill(&self, range: usize, reading: &Reading, texts: &mut TextForms) -> Result<Tally> {
        let (layout, mut spill) = (&self.sink.layout, Spill::new()?);
        let mut counted = Counted::new(reading.workers.progress);
        let (counts, observed) = reading.read(self.table, range, |batch| {
            let rows = self.converter.convert_columns(&layout.convert(batch, texts)?)?;
            layout.route(batch, texts, |row, name| {
                spill.push(name.as_bytes(), rows.row(row).data())
            })?;
            counted.add(rows.num_rows(), 0);
            check_partition_count(spill.names().len())
        })?;
        spill.flush()?;
        self.spills.lock().unwrap().push(spill);
        Ok(Tally { counts, observed, ..counted.keep() })
    }

    /// A row may have moved, so its old version is looked for in all partitions that it could be in.
    fn merge(&mut self, key: &[usize], workers: &Workers) -> Result<Tally> {
        let filled: BTreeSet<_> = self.destinations.iter().map(|to| to.name.clone()).collect();
        if self.sink.layout.has_dynamic_partitions() {
            let mut others = self.sink.fillable_partitions()?;
            others.retain(|name| !filled.contains(name));
            self.destinations.extend(self.sink.destinations(
                &self.stage,
                Some(others),
                self.file_systems,
            )?);
        }
        let mut moves: Vec<_> = self.destinations.iter().map(|to| to.directories.clone()).collect();
        let tally = merge::retire_old_rows(&self.sink.files, key, &mut moves, workers)?;
        self.destinations.iter_mut().zip(moves).for_each(|(to, merged)| to.directories = merged);
        self.destinations
            .retain(|to| filled.contains(&to.name) || !to.directories.retired.is_empty());
        Ok(tally)
    }

    fn write_partitions(&mut self, workers: &Workers) -> Result<Vec<Tally>> {
        let spills = std::mem::take(self.spills.get_mut().unwrap());
        let names: BTreeSet<_> = spills.iter().flat_map(Spill::names).collect();
        check_partition_count(names.len())?;
        let names = names.into_iter().map(|name| String::from_utf8_lossy(name).into_owned());
        self.destinations =
            self.sink.destinations(&self.stage, Some(names.collect()), self.file_systems)?;

        let are_small = spills.iter().map(|spill| spill.bytes).sum::<u64>()
            < SMALL_PARTITION_BYTES * self.destinations.len() as u64;
        let threads =
            workers.plan.job.readers.get() * if are_small { THREADS_PER_READER } else { 1 };
        let workers = Workers { progress: &Progress::default(), ..*workers };
        parallel::map(&self.destinations, threads, workers.cancel, |destination| {
            workers.retrying(None, || self.write_partition(&workers, destination, &spills))
        })
    }

    fn write_partition(
        &self,
        workers: &Workers,
        destination: &Destination,
        spills: &[Spill],
    ) -> Result<Tally> {
        let (name, parser) = (&destination.name, self.converter.parser());
        self.prepare(destination)?;
        let (directory, numbers) = (&destination.directories.staged, (destination.first_number, 1));
        let tally = self.sink.files.write_part(workers, directory, numbers, |part| {
            spills.iter().try_for_each(|spill| {
                spill.read(name.as_bytes(), |records| {
                    part.append(
                        &self
                            .converter
                            .convert_rows(records.iter().map(|record| parser.parse(record)))?,
                    )
                })
            })
        });
        let tally = tally.map_err(|error| {
            match error.downcast_ref::<BadRow>().and_then(|bad| bad.column.clone()) {
                Some(column) => error.context(format!("column `{column}`")),
                None => error,
            }
        });
        // The rows were counted as they were read.
        Ok(Tally {
            rows: 0,
            ..tally.with_context(|| format!("cannot write the partition {name}"))?
        })
    }
}

fn check_partition_count(count: usize) -> Result<()> {
    if count <= MAX_PARTITIONS {
        return Ok(());
    }
    let hint = "partition by something coarser, such as DATE(column) in a --query, or import in steps with --where";
    Err(problem(format!("the rows fall into more than {MAX_PARTITIONS} partitions"), hint))
}

impl Load for HiveLoad<'_> {
    fn stage(&self) -> Option<&Stage> {
        Some(&self.stage)
    }

    fn begin(&self, _: &Reading) -> Result<()> {
        self.spills.lock().unwrap().clear();
        // Starting again removes a partition's directory.
        self.destinations.iter().try_for_each(|destination| self.prepare(destination))
    }

    fn place(&self) -> Option<(&Location, u64)> {
        let only =
            self.destinations.first().filter(|_| !self.sink.layout.has_dynamic_partitions())?;
        Some((&only.directories.staged, only.first_number))
    }

    fn write(&self, range: usize, reading: &Reading) -> Result<Tally> {
        let Some((directory, first)) = self.place() else {
            return self.spill(range, reading, &mut self.sink.text_forms(reading.workers.cancel));
        };
        let numbers = (first + range as u64, self.table.scan.statements.len());
        self.table.write_range(range, directory, numbers, reading)
    }

    fn finish(&mut self, workers: &Workers) -> Result<Vec<Tally>> {
        let is_dynamic = self.sink.layout.has_dynamic_partitions();
        let mut tallies = if is_dynamic { self.write_partitions(workers)? } else { Vec::new() };
        if let Some(key) = self.table.merge_key.as_ref().filter(|_| !self.destinations.is_empty()) {
            tallies.push(self.merge(key, workers)?);
        }
        Ok(tallies)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.sink.commit(self.stage, self.destinations, self.file_systems)
    }
}
