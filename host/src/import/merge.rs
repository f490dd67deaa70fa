//! `--merge-key`: the staged rows take the place of the published ones with their keys.

use anyhow::{Context, Result};

use super::Sink;
use super::load::{Tally, Workers};
use super::part::Files;
use crate::files::TextOptions;
use crate::merge::Merge;
use crate::mysql::{Connection, Relation, column_position, quote};
use crate::problem::problem;
use crate::publish::Move;
use crate::scan::Scan;

/// Returns the indexes of the key among the fields of `scan`.
pub fn find_key_fields(names: &[String], scan: &Scan) -> Result<Vec<usize>> {
    let find_field = |name: &String| {
        let field = column_position(scan.fields.iter().map(|field| field.name.as_str()), name)?;
        if scan.origin(field).is_none() {
            let message = format!("a transform changes `{name}`, and may give two rows one value");
            return Err(problem(message, "merge by a column that is imported as it is"));
        }
        Ok(field)
    };
    names.iter().map(find_field).collect::<Result<_>>().context("cannot use --merge-key")
}

/// Returns the indexes of the key among the files' fields.
pub fn plan_key(names: &[String], scan: &Scan, sink: &Sink) -> Result<Vec<usize>> {
    let fields = find_key_fields(names, scan)?;
    let Sink::Hive(sink) = sink else { return Ok(fields) };
    let columns = fields.into_iter().zip(names).map(|(field, name)| {
        sink.layout.column_of(field).with_context(|| {
            format!("`{name}` is not stored in the Hive table's files, as a partition key is not")
        })
    });
    columns.collect::<Result<_>>().context("cannot use --merge-key")
}

/// `whole` is the source before it is narrowed to the new rows. A key that no index proves unique costs a scan of the source.
pub fn check_unique(
    names: &[String],
    scan: &Scan,
    whole: &Relation,
    connection: &mut Connection,
) -> Result<()> {
    let origins = find_key_fields(names, scan)?.into_iter().filter_map(|field| scan.origin(field));
    let columns: Vec<_> = origins.map(|column| scan.columns[column].name.as_str()).collect();
    if whole.unique_keys.iter().any(|key| key.iter().all(|name| columns.contains(&name.as_str()))) {
        return Ok(());
    }
    let list = |item: fn(String) -> String| {
        columns.iter().map(|name| item(quote(name))).collect::<Vec<_>>().join(", ")
    };
    let keys = list(|name| format!("CAST({name} AS BINARY)"));
    let select = whole.select(&list(|name| format!("MIN({name})")), None);
    match connection.query(&format!("{select} GROUP BY {keys} HAVING COUNT(*) > 1 LIMIT 1"))?.pop()
    {
        None => Ok(()),
        Some(values) => {
            let values: Vec<_> =
                values.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
            Err(problem(
                format!(
                    "several rows have {} = {:.100}, so a merge would lose all but one",
                    columns.join(", "),
                    values.join(", ")
                ),
                "name a unique key with --merge-key; it may have several columns",
            ))
        }
    }
}

pub fn retire_old_rows(
    files: &Files,
    key: &[usize],
    moves: &mut [Move],
    workers: &Workers,
) -> Result<Tally> {
    let merge = Merge {
        fields: files.fields.clone(),
        key: key.to_vec(),
        is_from_one_table: true,
        text: TextOptions {
            format: files.writing.format.text().cloned(),
            settings: Vec::new(),
            is_complete: true,
        },
        limits: workers.plan.job.plugin_limits,
        threads: workers.plan.job.readers.get(),
        cancel: workers.cancel,
    };
    let merged = workers.retrying(None, || merge.staged(moves)).context("cannot merge")?;
    Ok(Tally { replaced: merged.replaced_rows, files: merged.files, ..Tally::default() })
}
