//! Plans one table of an import.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::hive::HivePlanner;
use super::load::{Reading, Tally};
use super::part::Files;
use super::resume::Attempts;
use super::{DirectorySink, HBaseSink, Purpose, Sink, merge};
use crate::files::Writing;
use crate::fs::{FileSystems, Location};
use crate::incremental::Increment;
use crate::job::{Executor, ImportJob, Source};
use crate::mysql::{Catalog, Connection, Relation, Selection, Splitter, TableName};
use crate::publish::Mode;
use crate::runtime::Cancel;
use crate::scan::{Pipeline, Scan};

/// A failure loses the parts in hand, so a job that resumes is cut this much finer.
const RESUMABLE_PARTS_PER_READER: usize = 16;

pub struct TablePlan {
    pub scan: Scan,
    pub sink: Sink,
    pub increment: Option<Increment>,
    /// Places among the files' fields.
    pub(super) merge_key: Option<Vec<usize>>,
    pub(super) attempts: Option<Attempts>,
}

impl TablePlan {
    /// Writes a range's rows as files. `numbers` are the first file's, and the step to the next.
    pub(super) fn write_range(
        &self,
        range: usize,
        directory: &Location,
        numbers: (u64, usize),
        reading: &Reading,
    ) -> Result<Tally> {
        let files = self.sink.files().expect("HBase has its own way");
        files.write_part(&reading.workers, directory, numbers, |part| {
            (part.tally.counts, part.tally.observed) = match &self.sink {
                Sink::Hive(sink) => {
                    let texts = &mut sink.text_forms(reading.workers.cancel);
                    reading.read(self, range, |batch| {
                        // A key that is also a column must have the partition's value.
                        sink.layout.route(batch, texts, |_, _| Ok(()))?;
                        part.append(&sink.layout.convert(batch, texts)?)
                    })?
                }
                _ => reading.read(self, range, |batch| part.append(batch))?,
            };
            Ok(())
        })
    }
}

pub(super) struct TablePlanner<'a> {
    pub job: &'a ImportJob,
    pub purpose: Purpose<'a>,
    pub pipeline: &'a Arc<Pipeline>,
    pub writing: Arc<Writing>,
    pub hive: Option<&'a HivePlanner<'a>>,
    pub catalog: Catalog,
    pub connection: Connection,
    pub to_lock: BTreeSet<TableName>,
    pub file_systems: &'a FileSystems,
    pub cancel: &'a Cancel,
}

impl TablePlanner<'_> {
    pub fn plan(&mut self, selection: &Selection) -> Result<TablePlan> {
        let job = self.job;
        let whole =
            Relation::open(selection, &job.endpoint, &mut self.catalog, &mut self.connection)?;
        self.to_lock.extend(whole.tables.names.iter().cloned());
        let mut relation = whole.clone();
        let increment = job.incremental.as_ref().map(|options| {
            let adds_files =
                job.hbase.is_none() && (job.hive.is_some() || job.output.mode == Mode::Append);
            let appends = adds_files && options.merge_key.is_empty();
            Increment::plan(options, job.limit, appends, &mut relation, &mut self.connection)
        });
        let increment = increment.transpose()?;

        let parts = job.readers.get();
        // Tiny files would pile up night by night, or table by table.
        let is_later = increment.as_ref().is_some_and(|increment| !increment.is_first);
        let is_one_of_many = matches!(job.source, Source::AllTables { .. });
        let fewest = if is_later || is_one_of_many { 1 } else { parts };
        let splitter = Splitter {
            relation: &relation,
            options: &job.split,
            connection: &mut self.connection,
            parts,
            leeway: fewest..=if job.resumes { parts * RESUMABLE_PARTS_PER_READER } else { parts },
            rows_per_part: if is_one_of_many && !job.resumes { 1000 } else { 50_000 },
            spans_moments: job.relaxed_isolation || job.resumes || job.executor == Executor::Spark,
            limit: job.limit.filter(|_| increment.is_none()),
        };
        let scan = Scan::plan(selection.name(), splitter, self.pipeline, self.cancel)?;
        let sink = self.sink(&scan, &relation)?;

        let mut table = TablePlan { scan, sink, increment, merge_key: None, attempts: None };
        if job.resumes {
            table.attempts = Attempts::plan(job, &mut table, self.pipeline.plugins())?;
        }
        let names = job.incremental.as_ref().map_or(&[][..], |options| &options.merge_key);
        // HBase merges by its row key.
        if !names.is_empty() && job.hbase.is_none() && !matches!(self.purpose, Purpose::Task(_)) {
            table.merge_key = Some(merge::plan_key(names, &table.scan, &table.sink)?);
            merge::check_unique(names, &table.scan, &whole, &mut self.connection)?;
        }
        super::protect_keys(
            &mut table,
            job,
            &whole,
            self.purpose,
            &mut self.connection,
            self.cancel,
        )?;
        Ok(table)
    }

    fn sink(&mut self, scan: &Scan, relation: &Relation) -> Result<Sink> {
        let Self { job, purpose, file_systems, cancel, .. } = *self;
        let hive = self
            .hive
            .map(|hive| anyhow::Ok((hive, hive.source(scan, relation, &mut self.catalog)?)));
        Ok(match (&job.hbase, hive.transpose()?) {
            (Some(options), hive) => {
                let mut sink = HBaseSink::plan(job, options, scan, purpose, file_systems, cancel)?;
                sink.mapping =
                    hive.map(|(hive, source)| hive.mapping(&source, &sink)).transpose()?;
                Sink::HBase(sink.into())
            }
            (None, Some((hive, source))) => Sink::Hive(hive.sink(&source)?.into()),
            (None, None) => {
                let files =
                    Files::plan(&scan.name, scan.fields.clone(), self.writing.clone(), cancel)?;
                let destination = job.output.directory.of_table(&scan.name, file_systems)?;
                Sink::Directory(DirectorySink { destination, files }.into())
            }
        })
    }
}
