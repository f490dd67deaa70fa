//! Runs one statement, and prints its rows in Sqoop's grid.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use log::{info, warn};
use regex::Regex;

use super::Session;
use crate::mysql::{Column, Connection, Done, Reply, source_columns};
use crate::plugin::wit::{DataType, MysqlType};

const MAX_WIDTH: usize = 20;

pub fn run(mut session: Session, sql: &str) -> Result<()> {
    let mut connection = connect(&mut session, sql)?;
    // As the JDBC driver does, so that no value is cut short unnoticed.
    connection
        .execute("SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_TRANS_TABLES')")?;
    connection.send(sql)?;
    let mut out = BufWriter::new(io::stdout().lock());
    while let Some(reply) = connection.next_reply().context("the statement failed")? {
        match reply {
            Reply::Done(Done { affected, .. }) => {
                info!(target: "tool::EvalSqlTool", "{affected} row(s) updated.")
            }
            Reply::Rows(columns) => print_grid(&mut out, &mut connection, &columns)?,
        }
    }
    connection.warnings()?.iter().for_each(|warning| warn!("MySQL warns: {}", warning.message));
    Ok(out.flush()?)
}

/// Only a single query may fail over to a secondary host, and there its session is read-only.
fn connect(session: &mut Session, sql: &str) -> Result<Connection> {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^[\s(]*(select|with|show|describe|desc|explain)\b").unwrap()
    });
    let endpoint = &mut session.login.endpoint;
    if endpoint.multiple_statements || !QUERY.is_match(sql) {
        endpoint.addresses.truncate(1);
    }
    let primary_address = endpoint.addresses[0].clone();
    let mut connection = Connection::open_with_failover(endpoint, &session.cancel)?;
    if endpoint.addresses[0] != primary_address {
        connection.execute("SET SESSION TRANSACTION READ ONLY")?;
    }
    Ok(connection)
}

fn print_grid(out: &mut impl Write, connection: &mut Connection, columns: &[Column]) -> Result<()> {
    let columns = source_columns(columns)?;
    let widths = columns.iter().map(|column| {
        let is_utf8mb4 = column.delivered_as == DataType::Text;
        (column.length as usize / if is_utf8mb4 { 4 } else { 1 }).min(MAX_WIDTH)
    });
    let widths: Vec<_> = widths.collect();
    let rule = "-".repeat(widths.iter().map(|width| width + 3).sum::<usize>() + 1);

    writeln!(out, "{rule}")?;
    print_row(out, &widths, columns.iter().map(|column| column.name.as_str().into()))?;
    writeln!(out, "{rule}")?;
    while let Some(cells) = connection.next_cells().context("the statement failed")? {
        let cells =
            cells.into_iter().zip(&columns).map(|(cell, column)| shown(cell, column.mysql_type));
        print_row(out, &widths, cells)?;
    }
    Ok(writeln!(out, "{rule}")?)
}

fn print_row<'a>(
    out: &mut impl Write,
    widths: &[usize],
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    write!(out, "| ")?;
    for (cell, width) in cells.zip(widths) {
        write!(out, "{cell:width$} | ")?;
    }
    writeln!(out)
}

/// As the JDBC driver turns a value into a string.
fn shown(cell: Option<&[u8]>, mysql_type: MysqlType) -> Cow<'_, str> {
    let Some(bytes) = cell else { return "(null)".into() };
    let text = String::from_utf8_lossy(bytes);
    match mysql_type {
        MysqlType::Bit => {
            bytes.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte)).to_string().into()
        }
        MysqlType::Datetime | MysqlType::Timestamp => {
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            format!("{whole}.{:0<1}", fraction.trim_end_matches('0')).into()
        }
        _ => text,
    }
}
