//! `--validate`: the staged files read back as the rows that went in, and those are all there are.

use std::num::NonZeroU64;

use anyhow::{Context, Result};

use super::part::Part;
use crate::files::{Dataset, TextOptions};
use crate::mysql::Connection;
use crate::problem::problem;
use crate::scan::Scan;
use crate::verify::Checksums;

pub fn read_back(part: &Part) -> Result<()> {
    let (Part { files, cancel, job, tally, .. }, mut found) = (part, Checksums::default());
    let fields = &files.fields;
    if tally.bytes > 0 {
        let text = TextOptions {
            format: files.writing.format.text().cloned(),
            settings: Vec::new(),
            is_complete: false,
        };
        let dataset = Dataset::of_files(&tally.files, &text, job.plugin_limits, fields, cancel)?;
        for chunk in dataset.chunks(fields)? {
            let read = dataset.read(&chunk, fields, cancel, |batch| {
                match batch.rejected.into_iter().next() {
                    Some(rejection) => Err(dataset.explain(rejection)),
                    None => {
                        found.add(&batch.columns, &[]);
                        Ok(())
                    }
                }
            });
            read.context("Validation failed")?;
        }
    }
    // The format counts the values that it changed at the user's wish.
    let is_changed = |column: &usize| {
        part.format_counts.iter().any(|count| count.column.as_ref() == Some(&fields[*column].name))
    };
    let differing =
        part.checksums.differing_columns(&found).into_iter().find(|column| !is_changed(column));
    let failure = match differing {
        _ if found.rows != tally.rows => {
            format!("{} rows were written, but {} read back", tally.rows, found.rows)
        }
        Some(column) => format!("column `{}` reads back with other values", fields[column].name),
        None => return Ok(()),
    };
    Err(problem(
        format!("Validation failed: {failure}"),
        "check the format's options, and the disk",
    ))
}

pub fn count(
    scan: &Scan,
    statement: &str,
    written: u64,
    connection: &mut Connection,
) -> Result<()> {
    let counted: u64 = connection.row(statement)?[0].as_deref().unwrap_or_default().parse()?;
    let expected = counted.min(scan.limit.map_or(u64::MAX, NonZeroU64::get));
    if written != expected {
        return Err(problem(
            format!(
                "Validation failed: {written} rows were read, but the server counts {expected}"
            ),
            "the rows differ from one reading to the next; stop the writers, or drop --validate",
        ));
    }
    Ok(())
}
