//! How far a run is, for another thread to show.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub rows: u64,
    pub bytes: u64,
    pub expected_rows: u64,
}

#[derive(Default)]
pub struct Progress {
    rows: AtomicU64,
    bytes: AtomicU64,
    expected_rows: AtomicU64,
}

impl Progress {
    pub fn get(&self) -> Snapshot {
        let [rows, bytes] = [&self.rows, &self.bytes].map(|count| count.load(Relaxed));
        Snapshot { rows, bytes, expected_rows: self.expected_rows() }
    }

    pub fn set(&self, Snapshot { rows, bytes, expected_rows }: Snapshot) {
        self.rows.store(rows, Relaxed);
        self.bytes.store(bytes, Relaxed);
        self.expect(expected_rows);
    }

    pub fn expected_rows(&self) -> u64 {
        self.expected_rows.load(Relaxed)
    }

    pub fn expect(&self, rows: u64) {
        self.expected_rows.store(rows, Relaxed);
    }

    pub fn add(&self, rows: u64, bytes: u64) {
        self.rows.fetch_add(rows, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    /// Forgets work that will be done again.
    pub fn take_back(&self, rows: u64, bytes: u64) {
        self.rows.fetch_sub(rows, Relaxed);
        self.bytes.fetch_sub(bytes, Relaxed);
    }

    pub fn reset(&self) {
        self.set(Snapshot { expected_rows: self.expected_rows(), ..Snapshot::default() });
    }
}
