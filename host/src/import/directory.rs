//! Imports into a directory.

use anyhow::Result;

use super::load::{Load, Reading, Tally, Workers};
use super::part::Files;
use super::{TablePlan, append, merge};
use crate::fs::Location;
use crate::job::ImportJob;
use crate::publish::marker::{self, ColumnRecord};
use crate::publish::{Extras, Mode, Move, Stage};
use crate::runtime::Cancel;

pub struct DirectorySink {
    pub destination: Location,
    pub files: Files,
}

struct DirectoryLoad<'a> {
    table: &'a TablePlan,
    files: &'a Files,
    stage: Stage,
    whole: Move,
    first_number: u64,
}

impl DirectorySink {
    pub(super) fn open<'a>(
        &'a self,
        table: &'a TablePlan,
        job: &ImportJob,
        extras: Extras,
        cancel: &Cancel,
    ) -> Result<Box<dyn Load + 'a>> {
        let stage = Stage::open_with(&self.destination, job.output.mode, extras)?;
        let has_column_record = stage.mode == Mode::Append
            && append::check_destination(self, job.plugin_limits, cancel)?;
        let mut markers = Vec::from_iter(self.files.naming.dialect_marker.clone());
        markers.extend(job.output.mark_success.then(|| marker::SUCCESS.to_owned()));
        // Parquet and Avro files record their own columns.
        if self.files.writing.plugin.is_some() && !has_column_record {
            markers.extend(ColumnRecord::new(&self.files.fields).to_marker_names());
        }
        for name in &markers {
            stage.get_staged_path(name).write(Vec::new())?;
        }
        let first_number = stage.first_part_number(&self.destination)?;
        Ok(Box::new(DirectoryLoad {
            table,
            files: &self.files,
            whole: stage.get_full_move(),
            stage,
            first_number,
        }))
    }
}

impl Load for DirectoryLoad<'_> {
    fn stage(&self) -> Option<&Stage> {
        Some(&self.stage)
    }

    fn place(&self) -> Option<(&Location, u64)> {
        Some((&self.stage.files, self.first_number))
    }

    fn write(&self, range: usize, reading: &Reading) -> Result<Tally> {
        let numbers = (self.first_number + range as u64, self.table.scan.statements.len());
        self.table.write_range(range, &self.stage.files, numbers, reading)
    }

    fn finish(&mut self, workers: &Workers) -> Result<Vec<Tally>> {
        let moves = std::slice::from_mut(&mut self.whole);
        let merge = |key: &Vec<_>| merge::retire_old_rows(self.files, key, moves, workers);
        Ok(Vec::from_iter(self.table.merge_key.as_ref().map(merge).transpose()?))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.stage.commit_move(self.whole)
    }
}
