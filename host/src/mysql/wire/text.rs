//! Statements whose answers are small, and come as text.

use anyhow::{Context, Result};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use super::{Connection, MALFORMED, Reply, TextRow};

pub struct Warning {
    code: u16,
    pub message: String,
}

impl Warning {
    pub fn changed_a_value(&self) -> bool {
        [1264, 1265, 1292, 1366, 1406, 1441].contains(&self.code)
    }
}

impl Connection {
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql).map(drop)
    }

    /// Runs a statement, and returns how many rows it changed.
    pub fn change(&mut self, sql: &str) -> Result<u64> {
        self.send(sql)?;
        Ok(self.outcome()?.affected)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let mut rows = Vec::new();
        self.for_each_row(sql, |_, row| rows.push(row))?;
        Ok(rows)
    }

    /// The only row of a query.
    pub fn row(&mut self, sql: &str) -> Result<TextRow> {
        self.query(sql)?.into_iter().next().context("the query returned no row")
    }

    pub fn for_each_row(&mut self, sql: &str, take: impl FnMut(&[Column], TextRow)) -> Result<()> {
        self.send(sql)?;
        self.read_text_rows(take)
    }

    pub(super) fn read_text_rows(
        &mut self,
        mut take: impl FnMut(&[Column], TextRow),
    ) -> Result<()> {
        while let Some(reply) = self.next_reply()? {
            if let Reply::Rows(columns) = reply {
                while let Some(cells) = self.next_cells()? {
                    let text = |cell: Option<&[u8]>| {
                        cell.map(|bytes| String::from_utf8_lossy(bytes).into_owned())
                    };
                    take(&columns, cells.into_iter().map(text).collect());
                }
            }
        }
        Ok(())
    }

    /// The next row after [`Self::send`], as the server's text.
    pub fn next_cells(&mut self) -> Result<Option<Vec<Option<&[u8]>>>> {
        let Some(row) = self.next_row()? else { return Ok(None) };
        let (mut row, mut cells) = (ParseBuf(row), Vec::new());
        while let Some(&first) = row.0.first() {
            cells.push(match first {
                0xfb => {
                    row.skip(1);
                    None
                }
                _ => Some(row.checked_eat_lenenc_str().context(MALFORMED)?),
            });
        }
        Ok(Some(cells))
    }

    /// The first few warnings of the last statement.
    pub fn warnings(&mut self) -> Result<Vec<Warning>> {
        let rows =
            if self.state.warnings > 0 { self.query("SHOW WARNINGS LIMIT 5")? } else { Vec::new() };
        let warning = |mut row: TextRow| {
            Some(Warning { message: row.pop()??, code: row.pop()??.parse().ok()? })
        };
        Ok(rows.into_iter().filter_map(warning).collect())
    }
}
