//! Finds the column and the value in the server's complaint about a row.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Plan;
use super::route::Rows;
use crate::files::Rejection;
use crate::mysql::{Error, display_value};

pub fn refusal(plan: &Plan, rows: &Rows, row: usize, error: anyhow::Error) -> Result<Rejection> {
    static COLUMN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)column (?:`[^`]*`\.)*['`]([^'`]*)['`]").unwrap());
    let message = error.downcast_ref::<Error>().map(Error::to_string).unwrap_or_default();
    let named = COLUMN.captures_iter(&message).last().map(|found| found[1].to_owned());
    let is_named = |name: &str| {
        named.as_ref().is_some_and(|named| named == name || named.ends_with(&format!(".{name}")))
    };
    // MySQL names no column when a character is not in its character set.
    let is_narrow = |column: usize| {
        let has_other = rows.values.0[column].1.get(row).is_some_and(|bytes| !bytes.is_ascii());
        message.contains("collation")
            && has_other
            && plan.columns[column]
                .charset
                .as_ref()
                .is_some_and(|charset| message.contains(&format!("into {charset}")))
    };
    let column = (0..plan.fields.len())
        .find(|&column| is_named(&plan.fields[column].name) || is_narrow(column));
    let error = match column {
        Some(column) => error.context(format!(
            "the server refuses {}",
            display_value(&rows.batch.columns[column], row)
        )),
        None => error,
    };
    rows.batch.rejection(row, column.map(|column| &plan.fields[column].name), error)
}
