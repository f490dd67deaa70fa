//! Finds the old rows whose key is among the new ones, in bounded memory.
//!
//! Keys are compared by hashes of 128 bits. A bitmap of the new ones lets few old rows through; these
//! and the new keys meet in a temporary file, one group of hashes at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use arrow_array::Array;
use xxhash_rust::xxh3::xxh3_128;

use super::{Merge, Merged};
use crate::cells::Cells;
use crate::files::{Batch, Dataset, Extents};
use crate::fs::Location;
use crate::parallel;
use crate::plugin::Format;
use crate::plugin::wit::Field;
use crate::problem::problem;
use crate::runtime;
use crate::spill::Spill;

const BITMAP_WORDS: Range<u64> = 1 << 10..1 << 22;
/// The rows to leave out are sorted in stretches of this many bytes or rows of a file.
const STRETCH: u64 = 4 << 20;

#[derive(Clone, Copy)]
struct Row {
    key: u128,
    /// Distinguishes keys such as `2.50` and `2.5`, which are hashed without their trailing zeros.
    zero_padding: u32,
    file: usize,
    start: u64,
    end: u64,
}

impl Row {
    fn to_bytes(self) -> [[u8; 8]; 5] {
        let file = (self.file as u64) << 32 | u64::from(self.zero_padding);
        [self.key as u64, (self.key >> 64) as u64, file, self.start, self.end].map(u64::to_le_bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let [low, high, file, start, end] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        let key = u128::from(high) << 64 | u128::from(low);
        Self { key, zero_padding: file as u32, file: (file >> 32) as usize, start, end }
    }

    fn group(self) -> [u8; 1] {
        [(self.key >> 64) as u8]
    }

    /// Its word in a bitmap of this length, and its two bits there.
    fn bits(self, words: usize) -> (usize, u64) {
        ((self.key >> 12) as usize & (words - 1), 1 << (self.key & 63) | 1 << (self.key >> 6 & 63))
    }
}

pub struct Superseded {
    /// For each old file.
    pub old_rows: Vec<u64>,
    pub counts: Vec<u64>,
    new_rows: u64,
    /// The stretches of each old file, up to its last that loses a row.
    stretches: Vec<u64>,
    rows: Spill,
}

impl Superseded {
    pub fn find(merge: &Merge, new: &Dataset, old: &Dataset) -> Result<Self> {
        let new_bytes: u64 = new.files.iter().map(|file| file.length).sum();
        let words =
            (new_bytes / 64).next_power_of_two().clamp(BITMAP_WORDS.start, BITMAP_WORDS.end);
        let state = Mutex::new((Spill::new()?, vec![0; words as usize]));
        let new_rows = read_keys(merge, new, true, |rows| {
            let (spill, bitmap) = &mut *state.lock().unwrap();
            rows.into_iter().try_for_each(|row| {
                let (word, bits) = row.bits(bitmap.len());
                bitmap[word] |= bits;
                spill.push(&row.group(), row.to_bytes().as_flattened())
            })
        })?;
        let (mut news, bitmap) = state.into_inner().unwrap();
        let candidates = Mutex::new(Spill::new()?);
        let old_rows = read_keys(merge, old, false, |mut rows| {
            rows.retain(|row| {
                let (word, bits) = row.bits(bitmap.len());
                bitmap[word] & bits == bits
            });
            let mut spill = candidates.lock().unwrap();
            rows.iter().try_for_each(|row| spill.push(&row.group(), row.to_bytes().as_flattened()))
        })?;
        let mut candidates = candidates.into_inner().unwrap();
        news.flush()?;
        candidates.flush()?;

        let zeros = vec![0; old.files.len()];
        let new_rows = new_rows.iter().sum();
        let mut found = Self {
            old_rows,
            new_rows,
            counts: zeros.clone(),
            stretches: zeros,
            rows: Spill::new()?,
        };
        for group in news.names() {
            runtime::check(merge.cancel)?;
            let mut keys = HashMap::new();
            each_row(&news, group, |row| match keys.insert((row.key, row.zero_padding), row) {
                Some(other) => Err(twice(merge, new, [other, row])),
                None => Ok(()),
            })?;
            let mut matched = HashMap::new();
            let mut unmatched = HashMap::new();
            each_row(&candidates, group, |row| {
                if !keys.contains_key(&(row.key, row.zero_padding)) {
                    unmatched.insert(row.key, row);
                    return Ok(());
                }
                match matched.insert((row.key, row.zero_padding), row) {
                    Some(other) if !merge.is_from_one_table => Err(twice(merge, old, [other, row])),
                    _ => found.add(row),
                }
            })?;
            for (_, new_row) in keys.iter().filter(|(key, _)| !matched.contains_key(*key)) {
                let Some(old_row) = unmatched.get(&new_row.key) else { continue };
                let message = format!(
                    "the keys in {} and {} differ only by `.0` or trailing zeros, so they may be equal",
                    old.place(old_row.file, old_row.start),
                    new.place(new_row.file, new_row.start)
                );
                return Err(problem(message, "write them alike on both sides"));
            }
        }
        found.rows.flush().map(|()| found)
    }

    fn add(&mut self, row: Row) -> Result<()> {
        self.counts[row.file] += 1;
        self.stretches[row.file] = self.stretches[row.file].max(row.start / STRETCH + 1);
        self.rows.push(&stretch_name(row.file, row.start / STRETCH), row.to_bytes().as_flattened())
    }

    pub fn extents(&self, file: usize) -> Extents<'_> {
        Box::new((0..self.stretches[file]).flat_map(move |stretch| {
            let mut extents = Vec::new();
            let read = each_row(&self.rows, &stretch_name(file, stretch), |row| {
                extents.push(row.start..row.end);
                Ok(())
            });
            extents.sort_unstable_by_key(|extent| extent.start);
            read.err().map(Err).into_iter().chain(extents.into_iter().map(Ok))
        }))
    }

    pub fn outcome(&self, files: Vec<Location>) -> Merged {
        Merged {
            new_rows: self.new_rows,
            old_rows: self.old_rows.iter().sum(),
            replaced_rows: self.counts.iter().sum(),
            files,
        }
    }
}

fn stretch_name(file: usize, stretch: u64) -> Vec<u8> {
    [file as u64, stretch].map(u64::to_le_bytes).concat()
}

fn each_row(spill: &Spill, group: &[u8], mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    spill.read(group, |records| records.into_iter().map(Row::from_bytes).try_for_each(&mut take))
}

fn twice(merge: &Merge, dataset: &Dataset, mut rows: [Row; 2]) -> anyhow::Error {
    rows.sort_by_key(|row| (row.file, row.start));
    let [first, second] = rows.map(|row| dataset.place(row.file, row.start));
    let names: Vec<_> = merge.key.iter().map(|&index| merge.fields[index].name.as_str()).collect();
    problem(
        format!(
            "{first} and {second} have the same `{}`, so a merge would lose one",
            names.join("`, `")
        ),
        "name a unique key with --merge-key; it may have several columns",
    )
}

/// Passes on the rows that have a whole key. Returns the number of all rows in each file.
fn read_keys(
    merge: &Merge,
    dataset: &Dataset,
    needs_key: bool,
    take: impl Fn(Vec<Row>) -> Result<()> + Sync,
) -> Result<Vec<u64>> {
    let (fields, key) = fields_to_read(merge, dataset)?;
    let chunks = dataset.chunks(&fields)?;
    let counts = parallel::map(&chunks, merge.threads, &merge.cancel.child_token(), |chunk| {
        let mut count = 0;
        let file = &dataset.files[chunk.file];
        let value_counts = dataset.read(chunk, &fields, merge.cancel, |mut batch| {
            for &column in &key {
                batch.set_aside(file.reject_ambiguous_instants(
                    &fields[column].name,
                    &batch,
                    column,
                )?)?;
            }
            if let Some(rejection) = batch.rejected.drain(..).next() {
                return Err(dataset.explain(rejection));
            }
            for &column in key.iter().filter(|_| needs_key) {
                if let Some(row) = (0..batch.rows()).find(|&row| batch.columns[column].is_null(row))
                {
                    let place = dataset.place(batch.file, batch.positions[row]);
                    let message =
                        format!("the merge key `{}` is NULL in {place}", fields[column].name);
                    return Err(problem(
                        message,
                        "name a key that every row has, with --merge-key",
                    ));
                }
            }
            count += batch.rows() as u64;
            take(hash_keys(&batch, &key, !merge.is_from_one_table))
        })?;
        for &column in &key {
            file.check_key_not_rounded(&fields[column].name, &value_counts)?;
        }
        Ok(count)
    })?;
    let mut rows = vec![0; dataset.files.len()];
    chunks.iter().zip(counts).for_each(|(chunk, count)| rows[chunk.file] += count);
    Ok(rows)
}

/// As few as the files allow, and the key's places among them.
fn fields_to_read(merge: &Merge, dataset: &Dataset) -> Result<(Vec<Field>, Vec<usize>)> {
    let (fields, key) = (merge.fields.clone(), merge.key.clone());
    let format = dataset.files.first().and_then(|file| file.text()).map(|(plugin, _)| plugin);
    if let Some(format) = format {
        let has_footer = !Format::open(format, &fields, merge.cancel)?.layout.footer.is_empty();
        ensure!(
            !has_footer,
            "`{}` writes a footer, so its records may not stand alone",
            format.identity.name
        );
    }
    if dataset.files.iter().all(|file| file.names().is_some()) {
        return Ok((
            key.iter().map(|&index| fields[index].clone()).collect(),
            (0..key.len()).collect(),
        ));
    }
    Ok((fields, key))
}

/// Without the column's type, a number or time with another scale would look like another key.
fn hash_keys(batch: &Batch, key: &[usize], is_untyped: bool) -> Vec<Row> {
    let columns: Vec<_> = key.iter().map(|&column| Cells::of(&batch.columns[column])).collect();
    let mut bytes = Vec::new();
    let rows = (0..batch.rows()).filter_map(|row| {
        bytes.clear();
        let mut zero_padding = 0u32;
        for cells in &columns {
            let written = cells.get(row)?;
            let value = if is_untyped { trim_zero_padding(written) } else { written };
            zero_padding =
                zero_padding.wrapping_mul(251).wrapping_add((written.len() - value.len()) as u32);
            bytes.extend((value.len() as u32).to_le_bytes());
            bytes.extend(value);
        }
        let Range { start, end } = batch.extent(row);
        Some(Row { key: xxh3_128(&bytes), zero_padding, file: batch.file, start, end })
    });
    rows.collect()
}

/// Removes the zeros that end the fraction of a number or a time, and then a final point.
fn trim_zero_padding(text: &[u8]) -> &[u8] {
    let Some(point) = memchr::memchr(b'.', text) else { return text };
    let (whole, fraction) = (&text[..point], &text[point + 1..]);
    let is_numeric = whole.iter().all(|byte| byte.is_ascii_digit() || b"-: T".contains(byte))
        && fraction.iter().all(u8::is_ascii_digit);
    match fraction.iter().rposition(|&digit| digit != b'0') {
        _ if !is_numeric => text,
        Some(last_digit) => &text[..point + last_digit + 2],
        None => whole,
    }
}
