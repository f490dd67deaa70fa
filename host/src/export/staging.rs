//! `--staging-table`: the rows reach their table in one transaction of one connection.

use std::cell::Cell;

use anyhow::Result;
use log::info;

use super::Plan;
use crate::job::Destination;
use crate::mysql::write::{STRICT_SESSION, Target};
use crate::mysql::{Connection, Error, quote, retry_if};
use crate::plugin::wit::Field;
use crate::problem::{problem, with_hint};
use crate::runtime::Cancel;

/// Sqoop copies by position, so a staging table may have other names. Fails if that would move the
/// values of a column that both tables have to another column.
pub fn check_column_order(staging: &Target, table: &Target, fields: &[Field]) -> Result<()> {
    if has_all_fields(table, fields) {
        return Ok(());
    }
    for (from_name, to_name) in
        staging.list_visible_columns().iter().zip(&table.list_visible_columns())
    {
        if !from_name.eq_ignore_ascii_case(to_name) && has_column(table, from_name) {
            return Err(problem(
                format!(
                    "column `{from_name}` of {} would be copied to `{to_name}` of {}",
                    staging.name, table.name
                ),
                "create the staging table with CREATE TABLE ... LIKE",
            ));
        }
    }
    Ok(())
}

fn has_column(table: &Target, name: &str) -> bool {
    table.columns.iter().any(|column| column.field.name.eq_ignore_ascii_case(name))
}

fn has_all_fields(table: &Target, fields: &[Field]) -> bool {
    fields.iter().all(|field| has_column(table, &field.name))
}

pub fn prepare(plan: &Plan, cancel: &Cancel) -> Result<()> {
    let Destination::Staged { clear, .. } = plan.job.destination else { return Ok(()) };
    let staging = &plan.target.name;
    let mut connection = Connection::open(&plan.job.endpoint, cancel)?;
    if clear {
        connection.execute(&format!("DELETE FROM {staging}"))?;
    } else if !connection.query(&format!("SELECT 1 FROM {staging} LIMIT 1"))?.is_empty() {
        return Err(problem(
            format!("the staging table {staging} is not empty"),
            "add --clear-staging-table",
        ));
    }
    Ok(())
}

/// Moves the staged rows to `table`, and tries again if the connection is lost.
pub fn migrate(plan: &Plan, table: &Target, staged_rows: u64, cancel: &Cancel) -> Result<()> {
    let (from, to) = (&plan.target.name, &table.name);
    let is_atomic = table.has_transactions && plan.target.has_transactions;
    let migration = Migration { plan, table, staged_rows, is_in_doubt: Cell::new(false) };
    // A crash that can lose the staged rows leaves the same empty table as a completed commit.
    let is_retryable = |error: &anyhow::Error| {
        Error::is_outage(error)
            && is_atomic
            && (plan.has_durable_commits || !migration.is_in_doubt.get())
    };
    let log_prefix = "Moving the staged rows again";
    retry_if(cancel, log_prefix, is_retryable, || migration.move_rows(cancel)).map_err(
        |error| {
            if migration.is_in_doubt.get() {
                return with_hint(
                    error,
                    format!("if {from} is empty, all rows are in {to}; if not, none is"),
                );
            }
            let state = if table.has_transactions {
                "is unchanged"
            } else {
                "has no transactions, and may hold some of them"
            };
            error.context(format!("cannot move the rows on from {from}; {to} {state}"))
        },
    )?;
    info!(target: "manager::SqlManager", "Migrated {staged_rows} records from {} to {}", quote(&from.table), quote(&to.table));
    Ok(())
}

struct Migration<'a> {
    plan: &'a Plan,
    table: &'a Target,
    staged_rows: u64,
    /// Whether a COMMIT was sent and its outcome is unknown.
    is_in_doubt: Cell<bool>,
}

impl Migration<'_> {
    fn move_rows(&self, cancel: &Cancel) -> Result<()> {
        let Self { plan, table, staged_rows, .. } = *self;
        let (from, to) = (&plan.target.name, &table.name);
        let mut connection = Connection::open(&plan.job.endpoint, cancel)?;
        connection.execute(STRICT_SESSION)?;
        if self.is_in_doubt.get() {
            // A locking read waits until the lost session has committed or rolled back.
            if connection.query(&format!("SELECT 1 FROM {from} LIMIT 1 FOR UPDATE"))?.is_empty() {
                return Ok(());
            }
            self.is_in_doubt.set(false);
        }
        let selection = format_selection(plan, table);
        let copied = connection.change(&format!("INSERT INTO {to} {selection} FROM {from}"))?;
        if let Some(warning) =
            connection.warnings()?.into_iter().find(|warning| warning.changed_a_value())
        {
            return Err(problem(warning.message, "give the staging table the same column types"));
        }
        if copied != staged_rows || connection.change(&format!("DELETE FROM {from}"))? != copied {
            return Err(problem(
                format!("it holds {copied} rows, not our {staged_rows}"),
                "let only one job use it at a time",
            ));
        }
        self.is_in_doubt.set(true);
        connection.execute("COMMIT")
    }
}

/// Returns the column list and SELECT list that copy the staging table's columns to `table`.
fn format_selection(plan: &Plan, table: &Target) -> String {
    let written = table.columns.iter().filter(|column| !column.is_generated);
    let names = written
        .map(|column| &column.field.name)
        .filter(|name| has_column(&plan.target, name))
        .map(|name| quote(name))
        .collect::<Vec<_>>()
        .join(", ");
    if has_all_fields(table, &plan.fields) {
        format!("({names}) SELECT {names}")
    } else {
        "SELECT *".to_owned()
    }
}
