//! What a run did. `--report` writes this as JSON; the manual describes it.

use serde::Serialize;

use crate::incremental;
use crate::mysql::Consistency;
use crate::plugin::{Count, Identity};

pub const VERSION: u32 = 1;

#[derive(Default, Serialize)]
pub struct Report {
    pub version: u32,
    pub succeeded: bool,
    pub error: Option<String>,
    pub source: Option<String>,
    pub seconds: f64,
    pub consistency: Option<Consistency>,
    pub retries: u32,
    /// Those that an earlier run read.
    pub resumed_parts: usize,
    pub plugins: Vec<Identity>,
    /// Only those that were published.
    pub tables: Vec<TableReport>,
    pub incremental: Option<IncrementReport>,
    pub export: Option<ExportReport>,
    pub verify: Option<VerifyReport>,
}

#[derive(Serialize)]
pub struct TableReport {
    pub name: String,
    pub destination: String,
    pub split: String,
    pub rows: u64,
    /// The old rows that a merge took out.
    pub replaced: u64,
    pub bytes: u64,
    pub files: Vec<String>,
    pub counters: Vec<Count>,
}

#[derive(Serialize)]
pub struct IncrementReport {
    pub mode: incremental::Mode,
    pub check_column: String,
    /// For the next run's `--last-value`.
    pub last_value: Option<String>,
}

#[derive(Default, Serialize)]
pub struct ExportReport {
    pub destination: String,
    pub writers: usize,
    /// Only what was committed.
    #[serde(flatten)]
    pub rows: RowCounts,
    pub rejected: u64,
    pub rejects: Option<String>,
    pub counters: Vec<Count>,
}

/// What became of the files' rows.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    /// They found their row, and left it as it was.
    pub unchanged: u64,
    pub deleted: u64,
    /// They found no row to update or delete.
    pub unmatched: u64,
}

impl RowCounts {
    pub fn total(self) -> u64 {
        self.inserted + self.updated + self.unchanged + self.deleted + self.unmatched
    }
}

impl std::ops::AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.unchanged += other.unchanged;
        self.deleted += other.deleted;
        self.unmatched += other.unmatched;
    }
}

#[derive(Default, Serialize)]
pub struct VerifyReport {
    pub equal: bool,
    pub table_rows: u64,
    pub file_rows: u64,
    /// Records of the files that do not fit the table's types.
    pub unreadable_records: u64,
    pub differing_columns: Vec<String>,
    /// Some of the differences, in words.
    pub examples: Vec<String>,
}
