//! Sums of hashes, which ignore the order of rows but not how often one occurs.

use arrow_array::ArrayRef;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::cells::Cells;

/// A batch's hashes. Each value's is tied to its row's key, so that two rows cannot swap values unseen.
pub struct Hashes {
    /// Without a key, a row is known by all its values.
    pub keys: Vec<u64>,
    /// By column, then by row.
    pub values: Vec<Vec<u64>>,
}

impl Hashes {
    pub fn of(columns: &[ArrayRef], key: &[usize]) -> Self {
        let cells: Vec<_> = columns.iter().map(|column| Cells::of(column)).collect();
        let mut keys = vec![0; columns[0].len()];
        key.iter().for_each(|&column| mix(&mut keys, &cells[column]));
        let values = cells.iter().map(|cells| {
            let mut hashes = keys.clone();
            mix(&mut hashes, cells);
            hashes
        });
        let values = values.collect();
        if key.is_empty() {
            cells.iter().for_each(|cells| mix(&mut keys, cells));
        }
        Self { keys, values }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = u64> {
        self.values.iter().map(move |column| column[row])
    }
}

fn mix(hashes: &mut [u64], cells: &Cells) {
    for (row, hash) in hashes.iter_mut().enumerate() {
        *hash = cells.get(row).map_or_else(
            || xxh3_64_with_seed(&[], !*hash),
            |bytes| xxh3_64_with_seed(bytes, *hash),
        );
    }
}

#[derive(Clone, Default)]
pub struct Checksums {
    pub rows: u64,
    columns: Vec<u64>,
}

impl Checksums {
    pub fn add(&mut self, columns: &[ArrayRef], key: &[usize]) -> Hashes {
        let hashes = Hashes::of(columns, key);
        let sums = hashes
            .values
            .iter()
            .map(|column| column.iter().fold(0, |sum: u64, hash| sum.wrapping_add(*hash)));
        self.merge(&Self { rows: hashes.keys.len() as u64, columns: sums.collect() });
        hashes
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.columns.resize(self.columns.len().max(other.columns.len()), 0);
        self.columns
            .iter_mut()
            .zip(&other.columns)
            .for_each(|(sum, other)| *sum = sum.wrapping_add(*other));
    }

    pub fn differing_columns(&self, other: &Self) -> Vec<usize> {
        let sum =
            |checksums: &Self, column: usize| checksums.columns.get(column).copied().unwrap_or(0);
        (0..self.columns.len().max(other.columns.len()))
            .filter(|&column| sum(self, column) != sum(other, column))
            .collect()
    }
}
