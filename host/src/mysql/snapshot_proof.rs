//! Proves from the binary log that several transactions began with no commit between them.

use anyhow::Result;

use super::snapshot::begin_transactions;
use super::{Connection, Error};

const MAX_ATTEMPTS: usize = 3;
const SYNTAX_ERROR: u16 = 1064;

/// Begins a transaction on each of `readers`. Returns true if all are proven to have one snapshot.
pub fn begin_proven(control: &mut Connection, readers: &mut [&mut Connection]) -> Result<bool> {
    if !logs_every_commit(control)? {
        return Ok(false);
    }
    for _ in 0..MAX_ATTEMPTS {
        let is_proven = match control.is_mariadb {
            true => begin_at_one_log_position(readers)?,
            false => begin_between_commits(control, readers)?,
        };
        if is_proven {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns true if each commit moves MariaDB's log position or gets a GTID in MySQL. It fails for
/// an account that may not see the log's filters.
fn logs_every_commit(control: &mut Connection) -> Result<bool> {
    let is_logging = match control.is_mariadb {
        true => mariadb_logs_replicated_commits(control)?,
        // A replica keeps the source's GTIDs, even for transactions that it does not log.
        false => is_true(control, "SELECT @@log_bin AND @@gtid_mode = 'ON'")?,
    };
    if !is_logging {
        return Ok(false);
    }
    // MySQL 8.4 knows only the second name.
    let status = control.row("SHOW MASTER STATUS").or_else(|error| match Error::code(&error) {
        Some(SYNTAX_ERROR) => control.row("SHOW BINARY LOG STATUS"),
        _ => Err(error),
    })?;
    // Binlog_Do_DB and Binlog_Ignore_DB. A statement is filtered by its session's default
    // database, so any filter can hide a write to any table.
    let filters = status.iter().skip(2).take(2);
    Ok(filters.flatten().all(String::is_empty))
}

/// Returns true if the log is on, and the server either logs replicated commits or applies none.
fn mariadb_logs_replicated_commits(control: &mut Connection) -> Result<bool> {
    is_true(
        control,
        "SELECT @@log_bin AND (@@log_slave_updates OR (@@gtid_slave_pos = '' AND NOT EXISTS (\
         SELECT 1 FROM information_schema.global_status \
         WHERE variable_name = 'SLAVES_RUNNING' AND variable_value <> '0' UNION ALL \
         SELECT 1 FROM information_schema.global_variables \
         WHERE variable_name = 'WSREP_ON' AND variable_value = 'ON')))",
    )
}

fn is_true(connection: &mut Connection, query: &str) -> Result<bool> {
    Ok(connection.row(query)?[0].as_deref() == Some("1"))
}

/// MariaDB tells each snapshot its position in the binary log.
fn begin_at_one_log_position(readers: &mut [&mut Connection]) -> Result<bool> {
    begin_transactions(readers)?;
    let positions =
        readers.iter_mut().map(|reader| reader.query("SHOW STATUS LIKE 'binlog\\_snapshot\\_%'"));
    let positions = positions.collect::<Result<Vec<_>>>()?;
    Ok(positions.iter().all(|position| !position.is_empty() && *position == positions[0]))
}

/// A transaction owns its GTID before it becomes visible, and moves it to the executed set after.
/// So the owned set must be read first.
fn begin_between_commits(
    control: &mut Connection,
    readers: &mut [&mut Connection],
) -> Result<bool> {
    const EXECUTED: &str = "SELECT @@GLOBAL.gtid_executed";
    let before = control.row(EXECUTED)?;
    begin_transactions(readers)?;
    let none_committing = control.row("SELECT @@GLOBAL.gtid_owned")?[0].as_deref() == Some("");
    Ok(none_committing && control.row(EXECUTED)? == before)
}
