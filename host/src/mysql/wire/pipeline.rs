//! Runs several small commands in one round trip.

use anyhow::Result;
use log::debug;
use mysql_common::constants::Command;

use super::prepared::encode_execution;
use super::{Connection, TextRow};
use crate::mysql::Error;
use crate::mysql::error::network;

/// The replies of this many commands fit the socket buffers, so both sides cannot block on a write.
const MAX_PIPELINE_LENGTH: usize = 128;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Query(&'a str),
    /// Executes the prepared statement with this id, which must return no rows.
    Execute(u32),
}

impl Connection {
    /// Returns the rows of each request, or the first error. All requests run in any case.
    pub fn run_pipeline(&mut self, requests: &[Request]) -> Result<Vec<Vec<TextRow>>> {
        self.try_pipeline(requests)?.into_iter().collect()
    }

    /// Returns the rows or the server's error for each request.
    pub fn try_pipeline(&mut self, requests: &[Request]) -> Result<Vec<Result<Vec<TextRow>>>> {
        let commands = requests.iter().map(|&request| match request {
            Request::Query(sql) => encode_sql_command(Command::COM_QUERY, sql),
            Request::Execute(id) => {
                [&[Command::COM_STMT_EXECUTE as u8], &encode_execution(id, &[])[..]].concat()
            }
        });
        self.run_commands(commands.collect(), |connection| {
            let mut rows = Vec::new();
            connection.read_text_rows(|_, row| rows.push(row)).map(|()| rows)
        })
    }

    /// Returns the statement id or the server's error for each of `statements`.
    pub fn prepare_all(&mut self, statements: &[String]) -> Result<Vec<Result<u32>>> {
        let commands =
            statements.iter().map(|sql| encode_sql_command(Command::COM_STMT_PREPARE, sql));
        self.run_commands(commands.collect(), |connection| Ok(connection.read_prepare_reply()?.0))
    }

    fn run_commands<T>(
        &mut self,
        commands: Vec<Vec<u8>>,
        mut read_reply: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let mut replies = Vec::new();
        for chunk in commands.chunks(MAX_PIPELINE_LENGTH) {
            chunk.iter().for_each(|command| self.queue(command));
            self.packets.flush().map_err(network).inspect_err(|_| self.state.broken = true)?;
            for _ in chunk {
                self.state.busy = true;
                self.state.more_replies = true;
                match read_reply(self) {
                    Err(error) if Error::code(&error).is_none() => {
                        self.state.broken = true;
                        return Err(error);
                    }
                    reply => replies.push(reply),
                }
            }
        }
        Ok(replies)
    }
}

fn encode_sql_command(command: Command, sql: &str) -> Vec<u8> {
    debug!("{sql}");
    [&[command as u8], sql.as_bytes()].concat()
}
