//! What plugins and the host find out about rows.

use serde::{Deserialize, Serialize};

/// A complaint about one row of a batch. Callers add which row that is.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct BadRow {
    pub row: usize,
    pub column: Option<String>,
    message: String,
}

impl BadRow {
    pub fn new(row: usize, column: Option<&String>, message: impl ToString) -> Self {
        Self { row, column: column.cloned(), message: message.to_string() }
    }

    /// Tells of an error among some rows by its place among others.
    pub fn renumber(mut error: anyhow::Error, place: impl Fn(usize) -> usize) -> anyhow::Error {
        error.downcast_mut::<Self>().into_iter().for_each(|bad| bad.row = place(bad.row));
        error
    }

    /// Puts the column, if one is to blame, before the words for the row.
    pub fn heading(column: Option<&String>, joint: &str, row: &str) -> String {
        column.map_or(row.to_owned(), |column| format!("column `{column}` {joint} {row}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Count {
    /// `None` counts rows that were read but left out.
    pub column: Option<String>,
    pub what: String,
    pub count: u64,
}

impl Count {
    pub fn of(column: &str, what: &str, count: u64) -> Option<Self> {
        (count > 0).then(|| Self { column: Some(column.into()), what: what.into(), count })
    }

    /// In the words that the SDK uses for text.
    pub fn rounded(column: &str, count: u64) -> Option<Self> {
        Self::of(column, "values rounded to the column's scale", count)
    }

    pub fn totals<'a>(counts: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut totals = std::collections::BTreeMap::<_, u64>::new();
        for Self { column, what, count } in counts {
            let total = totals.entry((column, what)).or_default();
            *total = total.saturating_add(*count);
        }
        totals
            .into_iter()
            .map(|((column, what), count)| Self {
                column: column.clone(),
                what: what.clone(),
                count,
            })
            .collect()
    }

    pub fn dropped_rows<'a>(counts: impl IntoIterator<Item = &'a Self>) -> u64 {
        counts.into_iter().filter(|count| count.column.is_none()).map(|count| count.count).sum()
    }
}
