//! The catalog rows that a plan was made from, so that a snapshot can be compared with them.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use super::wire::{Request, TextRow};
use super::{Connection, SchemaChanged};

/// A query's rows, without their last column, by the table name in that column.
pub(super) type RowsByTable = BTreeMap<String, Vec<TextRow>>;

#[derive(Default)]
pub struct Schema {
    /// By the SQL of the query.
    results: BTreeMap<String, QueryResult>,
}

struct QueryResult {
    rows: RowsByTable,
    ignored_tables: Vec<String>,
}

impl Schema {
    pub(super) fn get_rows(&self, sql: &str) -> Option<&RowsByTable> {
        self.results.get(sql).map(|result| &result.rows)
    }

    /// Records the `rows` that `sql` returned, except those of `ignored_tables`.
    pub(super) fn record_rows(&mut self, sql: &str, rows: Vec<TextRow>, ignored_tables: &[String]) {
        let result = QueryResult {
            rows: group_by_table(rows, ignored_tables),
            ignored_tables: ignored_tables.to_vec(),
        };
        self.results.insert(sql.to_owned(), result);
    }

    /// Runs the recorded queries again, and fails with [`SchemaChanged`] if a result differs.
    pub(super) fn verify(&self, connection: &mut Connection) -> Result<()> {
        let requests: Vec<_> = self.results.keys().map(|sql| Request::Query(sql)).collect();
        for (expected, rows) in self.results.values().zip(connection.run_pipeline(&requests)?) {
            let actual = group_by_table(rows, &expected.ignored_tables);
            let mut tables = expected.rows.keys().chain(actual.keys());
            if let Some(table) = tables.find(|&table| expected.rows.get(table) != actual.get(table))
            {
                return Err(SchemaChanged::attach_to(anyhow!(
                    "table `{table}` was created, dropped, renamed or altered after planning began"
                )));
            }
        }
        Ok(())
    }
}

fn group_by_table(rows: Vec<TextRow>, ignored_tables: &[String]) -> RowsByTable {
    let mut groups = RowsByTable::new();
    for mut row in rows {
        let table = row.pop().flatten().unwrap_or_default();
        groups.entry(table).or_default().push(row);
    }
    groups.retain(|table, _| !ignored_tables.contains(table));
    groups
}
