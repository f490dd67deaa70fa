//! Compares a table with files, in memory that does not grow with them.
//!
//! A first pass sums hashes by column and by bucket of keys. If they differ, a second pass collects
//! the rows of a few differing buckets, to name their keys.

mod checksums;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use arrow_array::ArrayRef;
pub use checksums::Checksums;
use log::{info, warn};

use self::checksums::Hashes;
use crate::files::{Chunk, Dataset};
use crate::fs::FileSystems;
use crate::job::VerifyJob;
use crate::mysql::{
    Catalog, Connection, Pool, Relation, Snapshot, SplitOptions, Splitter, display_value,
};
use crate::parallel;
use crate::plugin::{self, Count};
use crate::problem::summarise;
use crate::progress::Progress;
use crate::report::{Report, VerifyReport};
use crate::runtime::Cancel;
use crate::scan::{Pipeline, Scan};

const BUCKETS: usize = 1 << 16;
const EXAMPLES: usize = 10;

#[derive(Clone, Copy)]
enum Side {
    Table,
    Files,
}

enum Task<'a> {
    Range(usize),
    Chunk(&'a Chunk),
}

/// What a pass notes besides the rows.
struct Remarks {
    counts: Vec<Count>,
    unreadable: u64,
    first_unreadable: Option<String>,
}

struct Comparison<'a> {
    scan: Scan,
    pool: Pool,
    dataset: Dataset,
    chunks: Vec<Chunk>,
    /// Empty unless the compared columns hold the whole key.
    key: Vec<usize>,
    threads: usize,
    cancel: &'a Cancel,
}

pub fn run(
    mut job: VerifyJob,
    file_systems: &FileSystems,
    progress: &Progress,
    report: &mut Report,
    cancel: &Cancel,
) -> Result<()> {
    let path = file_systems.resolve(&job.path)?;
    let pipeline = Pipeline::load(&job.codec, &job.transforms, job.plugin_limits)?;
    report.plugins = plugin::identities(pipeline.plugins());
    let mut catalog = Catalog::connect(&mut job.endpoint, cancel)?;
    let mut connection = Connection::open(&job.endpoint, cancel)?;
    let name = job.selection.name();
    let relation = Relation::open(&job.selection, &job.endpoint, &mut catalog, &mut connection)
        .with_context(|| format!("cannot read `{name}`"))?;
    let (options, parts) = (&SplitOptions::default(), job.readers.get());
    let splitter = Splitter {
        relation: &relation,
        options,
        connection: &mut connection,
        parts,
        leeway: parts..=parts,
        rows_per_part: 1,
        spans_moments: false,
        limit: None,
    };
    let scan = Scan::plan(name, splitter, &pipeline, cancel)?;
    let schema = catalog.into_schema();
    drop(connection);

    let mut dataset = Dataset::open(&path, &job.text, job.plugin_limits, &scan.fields, cancel)?;
    dataset.apply_default_partition(&file_systems.config)?;
    let chunks = dataset.chunks(&scan.fields)?;
    info!("Comparing {name} with {} file(s) in {path}", dataset.files.len());
    let readers = scan.statements.len();
    let mut snapshot =
        Snapshot::open(&job.endpoint, readers, &relation.tables.names, false, cancel)?;
    snapshot.verify_schema(&schema)?;
    report.consistency = Some(snapshot.consistency);
    progress.expect(2 * scan.estimated_rows);
    let key = scan
        .key
        .iter()
        .map(|&column| scan.field_of(column))
        .collect::<Option<_>>()
        .unwrap_or_default();
    let pool = Pool::new(snapshot.connections, readers);
    report.verify = Some(
        Comparison { scan, pool, dataset, chunks, key, threads: 2 * parts, cancel }
            .compare(progress)?,
    );
    Ok(())
}

impl Comparison<'_> {
    fn compare(&self, progress: &Progress) -> Result<VerifyReport> {
        let sums = [(); 2].map(|()| Mutex::new(Checksums::default()));
        // The table adds to a bucket, and the files take away.
        let buckets: Vec<_> = (0..BUCKETS).map(|_| AtomicU64::new(0)).collect();
        let Remarks { counts, unreadable, first_unreadable } =
            self.read_both(|side, columns| {
                let mut checksums = Checksums::default();
                let hashes = checksums.add(columns, &self.key);
                for (row, &key) in hashes.keys.iter().enumerate() {
                    let hash = hashes
                        .row(row)
                        .fold(key, |hash, value| hash.rotate_left(5).wrapping_add(value));
                    buckets[bucket(key)].fetch_add(
                        if let Side::Table = side { hash } else { hash.wrapping_neg() },
                        Relaxed,
                    );
                }
                sums[side as usize].lock().unwrap().merge(&checksums);
                progress.add(checksums.rows, 0);
            })?;
        self.dataset.snapshot.check_unchanged()?;
        for Count { column, what, count } in Count::totals(&counts) {
            warn!(
                "{}: {count} {what}",
                column.map_or("The table".into(), |column| format!("Column `{column}`"))
            );
        }
        let [table, files] = sums.map(|sums| sums.into_inner().unwrap());
        let suspects: Vec<_> = (0..BUCKETS)
            .filter(|&index| buckets[index].load(Relaxed) != 0)
            .take(EXAMPLES)
            .collect();
        let mut report = VerifyReport {
            equal: suspects.is_empty() && unreadable == 0 && table.rows == files.rows,
            table_rows: table.rows,
            file_rows: files.rows,
            unreadable_records: unreadable,
            examples: first_unreadable.into_iter().collect(),
            ..Default::default()
        };
        if !suspects.is_empty() {
            let mut columns = self.find_examples(&suspects, &mut report.examples)?;
            // With a row missing, every column's sum differs and says nothing.
            let by_sums = table.differing_columns(&files);
            if table.rows == files.rows && self.key.iter().all(|column| !by_sums.contains(column)) {
                columns = by_sums;
            }
            report.differing_columns = self.names(columns.into_iter());
        }
        Ok(report)
    }

    /// Returns the columns in which the examples differ.
    fn find_examples(&self, suspects: &[usize], examples: &mut Vec<String>) -> Result<Vec<usize>> {
        // By key: its text, and for each side how often it occurs and the sums of its values' hashes.
        let seen = Mutex::new(BTreeMap::<u64, (String, [(u64, Vec<u64>); 2])>::new());
        self.read_both(|side, columns| {
            let hashes = Hashes::of(columns, &self.key);
            for (row, &key) in
                hashes.keys.iter().enumerate().filter(|&(_, &key)| suspects.contains(&bucket(key)))
            {
                let mut seen = seen.lock().unwrap();
                let blank =
                    || (self.label(columns, row), [(); 2].map(|()| (0, vec![0; columns.len()])));
                let (count, sums) = &mut seen.entry(key).or_insert_with(blank).1[side as usize];
                *count += 1;
                sums.iter_mut()
                    .zip(hashes.row(row))
                    .for_each(|(sum, hash)| *sum = sum.wrapping_add(hash));
            }
        })?;
        let mut all_differing = Vec::new();
        for (label, [table, files]) in
            seen.into_inner().unwrap().into_values().filter(|(_, [a, b])| a != b).take(EXAMPLES)
        {
            let difference = match (table.0, files.0) {
                (_, 0) => "is missing from the files".to_owned(),
                (0, _) => "is missing from the table".to_owned(),
                (ours, theirs) if ours != theirs => {
                    format!("occurs {theirs} time(s) in the files and {ours} in the table")
                }
                _ => {
                    let differing =
                        (0..table.1.len()).filter(|&column| table.1[column] != files.1[column]);
                    all_differing.extend(differing.clone());
                    format!("differs in {}", self.names(differing).join(", "))
                }
            };
            examples.push(format!("{label} {difference}"));
        }
        all_differing.sort_unstable();
        all_differing.dedup();
        Ok(all_differing)
    }

    fn read_both(&self, visit: impl Fn(Side, &[ArrayRef]) + Sync) -> Result<Remarks> {
        let Self { scan, dataset, cancel, .. } = self;
        let tasks: Vec<_> = (0..scan.statements.len())
            .map(Task::Range)
            .chain(self.chunks.iter().map(Task::Chunk))
            .collect();
        let unreadable = Mutex::new((0, None));
        let counts =
            parallel::map(&tasks, self.threads, &cancel.child_token(), |task| match *task {
                Task::Range(range) => self.pool.read_tables(&scan.tables, |connection| {
                    scan.read(
                        range,
                        connection,
                        cancel,
                        |rows, _| Ok(rows),
                        |columns| {
                            visit(Side::Table, columns);
                            Ok(())
                        },
                    )
                }),
                Task::Chunk(chunk) => dataset.read(chunk, &scan.fields, cancel, |batch| {
                    visit(Side::Files, &batch.columns);
                    for rejection in batch.rejected {
                        let (count, first) = &mut *unreadable.lock().unwrap();
                        *count += 1;
                        first.get_or_insert(rejection);
                    }
                    Ok(())
                }),
            })?;
        let (unreadable, first) = unreadable.into_inner().unwrap();
        let first_unreadable = first.map(|first| summarise(&dataset.explain(first)));
        Ok(Remarks { counts: counts.concat(), unreadable, first_unreadable })
    }

    fn label(&self, columns: &[ArrayRef], row: usize) -> String {
        let shown = if self.key.is_empty() {
            (0..columns.len().min(8)).collect()
        } else {
            self.key.clone()
        };
        let parts = shown.iter().map(|&column| {
            format!("{} = {}", self.scan.fields[column].name, display_value(&columns[column], row))
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    fn names(&self, columns: impl Iterator<Item = usize>) -> Vec<String> {
        columns.map(|column| self.scan.fields[column].name.clone()).collect()
    }
}

fn bucket(key: u64) -> usize {
    key as usize % BUCKETS
}
