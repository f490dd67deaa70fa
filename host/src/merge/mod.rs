//! Replaces old rows with the new ones of the same key. New rows keep their own files, and only the
//! old files that hold such a key are written again, without those rows.

mod keys;
pub mod tool;

use anyhow::Result;

use self::keys::Superseded;
use crate::files::{DataFile, Dataset, Source, TextOptions, data_files, rewrite};
use crate::fs::Location;
use crate::parallel;
use crate::plugin::Limits;
use crate::plugin::wit::Field;
use crate::publish::{Move, first_part_number};
use crate::runtime::Cancel;

pub struct Merge<'a> {
    /// All of a record's, where text does not name them.
    pub fields: Vec<Field>,
    pub key: Vec<usize>,
    /// If so, the fields have their true types, and old rows with one key are versions of one row.
    pub is_from_one_table: bool,
    pub text: TextOptions,
    pub limits: Limits,
    pub threads: usize,
    pub cancel: &'a Cancel,
}

#[derive(Default)]
pub struct Merged {
    pub new_rows: u64,
    pub old_rows: u64,
    pub replaced_rows: u64,
    pub files: Vec<Location>,
}

impl Merge<'_> {
    fn open(&self, files: &[Location]) -> Result<Dataset> {
        let mut dataset =
            Dataset::of_files(files, &self.text, self.limits, &self.fields, self.cancel)?;
        dataset.assume_columns(&self.fields);
        Ok(dataset)
    }

    /// Takes the staged files for the new rows. Stages the rewritten files beside them, and retires
    /// those that they replace. After an error the staged files are as they were.
    pub fn staged(&self, moves: &mut [Move]) -> Result<Merged> {
        let mut staged = Vec::new();
        for Move { staged: directory, .. } in moves.iter() {
            staged.extend(data_files(directory)?);
        }
        if staged.is_empty() {
            return Ok(Merged::default());
        }
        self.in_place(&self.open(&staged)?, moves)
    }

    fn in_place(&self, new: &Dataset, moves: &mut [Move]) -> Result<Merged> {
        let (mut files, mut owners) = (Vec::new(), Vec::new());
        for (index, Move { target, retired, .. }) in moves.iter_mut().enumerate() {
            retired.clear();
            files.extend(data_files(target)?);
            owners.resize(files.len(), index);
        }
        let old = self.open(&files)?;
        let superseded = Superseded::find(self, new, &old)?;

        let (mut rewrites, mut number) = (Vec::new(), 0);
        for index in (0..files.len()).filter(|&index| superseded.counts[index] > 0) {
            let Move { staged, target, retired } = &mut moves[owners[index]];
            if retired.is_empty() {
                staged.make_dirs()?;
                number = first_part_number(target)?.max(first_part_number(staged)?);
            }
            retired.push(files[index].name().to_owned());
            if superseded.counts[index] < superseded.old_rows[index] {
                // A new name, so that a query that planned with the old file fails and does not misread.
                rewrites.push((index, staged.join(&file_name(number, &old.files[index]))));
                number += 1;
            }
        }
        let written =
            parallel::map(&rewrites, self.threads, &self.cancel.child_token(), |(index, to)| {
                let source =
                    Source { file: &old.files[*index], left_out: superseded.extents(*index) };
                rewrite(vec![source], to, self.cancel)
            });
        let files: Vec<_> = rewrites.into_iter().map(|(_, to)| to).collect();
        if let Err(error) = written {
            return files.iter().try_for_each(Location::remove).and(Err(error));
        }
        Ok(superseded.outcome(files))
    }
}

/// With the endings of `like`, which tell its format and compression.
fn file_name(number: u64, like: &DataFile) -> String {
    let name = like.location.name();
    format!("part-r-{number:05}{}", name.find('.').map_or("", |dot| &name[dot..]))
}
