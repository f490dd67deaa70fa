//! Rows into one file, or into several if their size is limited.

use std::iter::StepBy;
use std::ops::RangeFrom;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::ArrayRef;

use super::load::{Counted, Tally, Workers};
use super::{Plan, validate};
use crate::cells::bytes_in;
use crate::files::{Encoder, Naming, Writing};
use crate::fs::{FileWriter, Location};
use crate::job::ImportJob;
use crate::plugin::wit::Field;
use crate::plugin::{BadRow, Count};
use crate::problem::problem;
use crate::runtime::Cancel;
use crate::verify::Checksums;

/// With a limit on its size, a file is filled in about this many steps.
const STEPS_PER_FILE: u64 = 32;

/// What a table's files are like.
pub struct Files {
    table: String,
    pub fields: Vec<Field>,
    pub writing: Arc<Writing>,
    pub naming: Naming,
    /// The indexes in `fields` of the merge key, whose values the format must not change.
    pub merge_key: Vec<usize>,
}

impl Files {
    pub fn plan(
        table: &str,
        fields: Vec<Field>,
        writing: Arc<Writing>,
        cancel: &Cancel,
    ) -> Result<Self> {
        Ok(Self {
            table: table.to_owned(),
            naming: writing.naming(table, &fields, cancel)?,
            fields,
            writing,
            merge_key: Vec::new(),
        })
    }

    /// Fails if the format has counted changed values in a column of the merge key.
    fn check_key_is_unchanged(&self, format_counts: &[Count]) -> Result<()> {
        for name in self.merge_key.iter().map(|&index| &self.fields[index].name) {
            if let Some(Count { what, count, .. }) =
                format_counts.iter().find(|count| count.column.as_ref() == Some(name))
            {
                return Err(problem(
                    format!(
                        "the merge key `{name}` has {count} {what}, so two keys could become one"
                    ),
                    "write the values unchanged, with --csv, --escaped-by or --as-parquetfile",
                ));
            }
        }
        Ok(())
    }

    /// Writes what `fill` appends to files in `directory`, and closes them. How many files each of
    /// several parts needs is not known in advance, so their numbers interleave by `step`.
    pub fn write_part(
        &self,
        workers: &Workers,
        directory: &Location,
        (first_number, step): (u64, usize),
        fill: impl FnOnce(&mut Part) -> Result<()>,
    ) -> Result<Tally> {
        let mut part = Part {
            plan: workers.plan,
            job: &workers.plan.job,
            cancel: workers.cancel,
            files: self,
            directory,
            numbers: (first_number..).step_by(step),
            open: None,
            counted: Counted::new(workers.progress),
            tally: Tally::default(),
            format_counts: Vec::new(),
            checksums: Checksums::default(),
        };
        if let Err(error) = fill(&mut part).and_then(|()| part.close_file()) {
            // The next attempt writes over the first file, but may need fewer of the others.
            return part.tally.files.iter().skip(1).try_for_each(Location::remove).and(Err(error));
        }
        let Tally { rows, bytes, .. } = part.counted.keep();
        (part.tally.rows, part.tally.bytes) = (rows, bytes);
        if part.job.validate {
            validate::read_back(&part)?;
        }
        part.tally.counts.append(&mut part.format_counts);
        Ok(part.tally)
    }
}

pub struct Part<'a> {
    plan: &'a Plan,
    pub job: &'a ImportJob,
    pub cancel: &'a Cancel,
    pub files: &'a Files,
    directory: &'a Location,
    numbers: StepBy<RangeFrom<u64>>,
    open: Option<OpenFile>,
    counted: Counted<'a>,
    pub tally: Tally,
    pub format_counts: Vec<Count>,
    /// Of the rows as they went to the encoder, for `--validate`.
    pub checksums: Checksums,
}

struct OpenFile {
    encoder: Box<dyn Encoder>,
    file: Box<dyn FileWriter>,
    bytes: u64,
}

impl Part<'_> {
    pub fn append(&mut self, columns: &[ArrayRef]) -> Result<()> {
        if self.job.validate {
            self.checksums.add(columns, &[]);
        }
        let Some(limit) = self.job.output.max_file_bytes.map(u64::from) else {
            return self.encode(columns);
        };
        let size = |columns: &[ArrayRef]| bytes_in(columns).map(|bytes| bytes as u64);
        let rows = columns[0].len();
        let step = (rows as u64 * (limit / STEPS_PER_FILE) / size(columns)?.max(1)).max(1) as usize;
        for start in (0..rows).step_by(step) {
            let slice: Vec<_> =
                columns.iter().map(|column| column.slice(start, step.min(rows - start))).collect();
            // As text, a value takes up to about three times its bytes.
            let more = 3 * size(&slice)?;
            if self
                .open
                .as_ref()
                .is_some_and(|open| open.bytes + open.encoder.pending_bytes() as u64 + more > limit)
            {
                self.close_file()?;
            }
            self.encode(&slice).map_err(|error| BadRow::renumber(error, |row| start + row))?;
        }
        Ok(())
    }

    fn encode(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let mut open = self.take_file()?;
        let bytes = open.encoder.encode(columns)?;
        open.bytes += bytes.len() as u64;
        self.counted.add(columns[0].len(), bytes.len());
        self.open.insert(open).file.write(bytes).with_context(|| self.write_failure())
    }

    /// The open file, or the next.
    fn take_file(&mut self) -> Result<OpenFile> {
        if let Some(open) = self.open.take() {
            return Ok(open);
        }
        let Files { table, fields, writing, naming, .. } = self.files;
        let number = self.numbers.next().expect("numbers do not run out");
        let location = self
            .directory
            .join(&format!("{}-m-{number:05}{}", self.job.output.base_name, naming.ending));
        let encoder = writing.open(table, fields, self.cancel)?;
        self.tally.files.push(location.clone());
        Ok(OpenFile { encoder, file: location.create(self.cancel)?, bytes: 0 })
    }

    /// A part without rows has a file too, as in Sqoop, unless it would be one more every night.
    fn close_file(&mut self) -> Result<()> {
        let increment = self.plan.tables[0].increment.as_ref();
        if self.open.is_none() && increment.is_some_and(|increment| !increment.is_first) {
            return Ok(());
        }
        let OpenFile { encoder, mut file, .. } = self.take_file()?;
        let (bytes, counts) = encoder.finish()?;
        self.files.check_key_is_unchanged(&counts)?;
        self.format_counts.extend(counts);
        self.counted.add(0, bytes.len());
        file.write(bytes).and_then(|()| file.close()).with_context(|| self.write_failure())
    }

    fn write_failure(&self) -> String {
        format!("cannot write to {}", self.directory)
    }
}
