//! Prepared statements. Several executions of those that change rows may be in flight at once.

use anyhow::{Context, Result, ensure};
use log::debug;
use mysql_common::constants::{ColumnType, Command};
use mysql_common::io::{BufMutExt, ParseBuf};
use mysql_common::packets::{Column, StmtPacket};

use super::{Connection, Done, MALFORMED, Reply, TextRow, receive};
use crate::mysql::error::network;

impl Connection {
    /// The columns that a statement would return, without running it.
    pub fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        let (_, parameter_count, columns) = self.prepare_replacing(sql)?;
        ensure!(parameter_count == 0, "the statement holds a `?` outside quotes");
        Ok(columns)
    }

    /// Prepares `sql`, and closes the statement of the previous call.
    fn prepare_replacing(&mut self, sql: &str) -> Result<(u32, usize, Vec<Column>)> {
        if let Some(previous) = self.state.prepared.take() {
            self.command(Command::COM_STMT_CLOSE, &previous.to_le_bytes())?;
        }
        self.prepare_statement(sql).inspect(|(id, ..)| self.state.prepared = Some(*id))
    }

    /// The statement's id, its number of parameters, and its columns.
    fn prepare_statement(&mut self, sql: &str) -> Result<(u32, usize, Vec<Column>)> {
        debug!("{sql}");
        self.command(Command::COM_STMT_PREPARE, sql.as_bytes())?;
        self.read_prepare_reply()
    }

    pub(super) fn read_prepare_reply(&mut self) -> Result<(u32, usize, Vec<Column>)> {
        let statement: StmtPacket =
            ParseBuf(receive(&mut self.packets, &mut self.state)?).parse(())?;
        let parameters = self.columns(statement.num_params().into())?;
        let columns = self.columns(statement.num_columns().into())?;
        self.state.end_reply(0, 0);
        Ok((statement.statement_id(), parameters.len(), columns))
    }

    /// Starts a SELECT whose rows come from [`Self::next_row`], in the binary protocol: it is
    /// exact for floats, and less work for the server.
    pub fn stream(&mut self, sql: &str, max_row_bytes: usize) -> Result<Vec<Column>> {
        self.describe(sql)?;
        self.packets.limit = max_row_bytes;
        let statement_id = self.state.prepared.expect("it was just prepared");
        self.command(Command::COM_STMT_EXECUTE, &encode_execution(statement_id, &[]))?;
        match self.next_reply()? {
            Some(Reply::Rows(columns)) => Ok(columns),
            _ => Ok(Vec::new()),
        }
    }

    /// Runs `sql` with a value for each `?`. Returns its rows, whose columns must all be strings,
    /// and its affected row count.
    pub fn execute_with_parameters(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<(Vec<TextRow>, u64)> {
        let statement_id = self.prepare_replacing(sql)?.0;
        self.command(Command::COM_STMT_EXECUTE, &encode_execution(statement_id, parameters))?;
        let mut rows = Vec::new();
        match self.next_reply()?.context(MALFORMED)? {
            Reply::Done(done) => return Ok((rows, done.affected)),
            Reply::Rows(columns) => {
                while let Some(row) = self.next_row()? {
                    rows.push(decode_string_row(row, columns.len()).context(MALFORMED)?);
                }
            }
        }
        Ok((rows, 0))
    }

    /// The statement lives as long as the connection.
    pub fn prepare(&mut self, sql: &str) -> Result<u32> {
        self.prepare_statement(sql).map(|(id, ..)| id)
    }

    /// Holds a command back until the next [`Self::outcome`].
    pub fn queue(&mut self, command: &[u8]) {
        self.packets.queue_command(command);
        self.state.busy = true;
    }

    /// How the oldest queued command ended. Any rows that it returns are dropped.
    pub fn outcome(&mut self) -> Result<Done> {
        self.packets.flush().map_err(network).inspect_err(|_| self.state.broken = true)?;
        (self.state.busy, self.state.more_replies) = (true, true);
        let mut outcome = Done::default();
        while let Some(reply) = self.next_reply()? {
            match reply {
                Reply::Done(done) => outcome = done,
                Reply::Rows(_) => while self.next_row()?.is_some() {},
            }
        }
        Ok(outcome)
    }
}

/// Returns the argument of `COM_STMT_EXECUTE`, with no cursor and with string parameters.
pub(super) fn encode_execution(statement_id: u32, parameters: &[Option<&str>]) -> Vec<u8> {
    const NO_CURSOR: u8 = 0;
    const ITERATION_COUNT: u32 = 1;
    const TYPES_FOLLOW: u8 = 1;
    let mut argument = statement_id.to_le_bytes().to_vec();
    argument.push(NO_CURSOR);
    argument.extend(ITERATION_COUNT.to_le_bytes());
    if parameters.is_empty() {
        return argument;
    }
    argument.extend(parameters.chunks(8).map(|chunk| {
        chunk.iter().enumerate().map(|(bit, value)| u8::from(value.is_none()) << bit).sum::<u8>()
    }));
    argument.push(TYPES_FOLLOW);
    argument.extend([ColumnType::MYSQL_TYPE_VAR_STRING as u8, 0].repeat(parameters.len()));
    parameters.iter().flatten().for_each(|value| argument.put_lenenc_str(value.as_bytes()));
    argument
}

/// Decodes a row of the binary protocol whose columns are all strings.
fn decode_string_row(row: &[u8], column_count: usize) -> Option<TextRow> {
    // A zero byte, then a NULL bitmap that starts at its third bit, then the values.
    let (null_bitmap, values) = row.get(1..)?.split_at_checked((column_count + 2).div_ceil(8))?;
    let mut values = ParseBuf(values);
    let cells = (2..column_count + 2).map(|bit| match null_bitmap[bit / 8] >> (bit % 8) & 1 {
        1 => Some(None),
        _ => Some(Some(String::from_utf8_lossy(values.checked_eat_lenenc_str()?).into_owned())),
    });
    cells.collect()
}
