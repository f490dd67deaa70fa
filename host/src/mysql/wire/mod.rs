//! A blocking connection that streams rows without copying them.

mod connect;
mod login;
mod packets;
mod pipeline;
mod prepared;
mod session;
mod socket;
mod text;
mod tls;

use std::io::ErrorKind;

use anyhow::{Context, Result};
use log::debug;
use mysql_common::constants::{Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use self::packets::Packets;
pub use self::pipeline::Request;
use self::session::Session;
use super::Error;
use super::error::network;
use crate::network::Interrupter;
use crate::problem::problem;
use crate::runtime::Cancel;

pub type TextRow = Vec<Option<String>>;

pub enum Reply {
    Rows(Vec<Column>),
    Done(Done),
}

#[derive(Clone, Copy, Default)]
pub struct Done {
    pub affected: u64,
    /// The first two numbers of the server's summary: an UPDATE's matched and changed rows, or the
    /// rows of an INSERT of several and those of them that changed an existing one.
    pub matched: u64,
    pub changed: u64,
    pub warnings: u16,
}

pub struct Connection {
    packets: Packets,
    pub is_mariadb: bool,
    /// Tells the servers behind a load balancer apart.
    pub server: TextRow,
    /// `None` before the login has finished, and once the session has been killed.
    session: Option<Session>,
    state: State,
    cancel: Cancel,
    _interrupter: Interrupter,
}

#[derive(Default)]
struct State {
    /// The server has more to send for the last command.
    busy: bool,
    broken: bool,
    more_replies: bool,
    warnings: u16,
    prepared: Option<u32>,
}

impl Connection {
    /// Starts a statement, whose replies come from [`Self::next_reply`].
    pub fn send(&mut self, sql: &str) -> Result<()> {
        debug!("{sql}");
        self.command(Command::COM_QUERY, sql.as_bytes())
    }

    pub fn next_reply(&mut self) -> Result<Option<Reply>> {
        if !std::mem::take(&mut self.state.more_replies) {
            return Ok(None);
        }
        let mut packet = ParseBuf(receive(&mut self.packets, &mut self.state)?);
        let count = packet.checked_eat_lenenc_int().context(MALFORMED)?;
        if count > 0 {
            return Ok(Some(Reply::Rows(self.columns(count as usize)?)));
        }
        let affected = packet.checked_eat_lenenc_int().context(MALFORMED)?;
        let _last_insert_id = packet.checked_eat_lenenc_int();
        let [status, warnings] = [(); 2].map(|()| packet.checked_eat_u16_le().unwrap_or(0));
        let summary = String::from_utf8_lossy(packet.checked_eat_lenenc_str().unwrap_or_default());
        let mut numbers = summary.split_whitespace().filter_map(|word| word.parse().ok());
        let [matched, changed] = [(); 2].map(|()| numbers.next().unwrap_or(0));
        self.state.end_reply(status, warnings);
        Ok(Some(Reply::Done(Done { affected, matched, changed, warnings })))
    }

    #[inline]
    pub fn next_row(&mut self) -> Result<Option<&[u8]>> {
        match receive(&mut self.packets, &mut self.state)? {
            // A row can start with 0xfe too, but only if it is 16 MiB long.
            &[0xfe, warnings_low, warnings_high, status_low, status_high] => {
                let status = u16::from_le_bytes([status_low, status_high]);
                self.state.end_reply(status, u16::from_le_bytes([warnings_low, warnings_high]));
                Ok(None)
            }
            row => Ok(Some(row)),
        }
    }

    /// Stops a stream but keeps the transaction. Returns whether the connection still works.
    pub fn recover(&mut self) -> bool {
        if self.state.busy && !self.state.broken {
            self.session.iter().for_each(Session::kill_query);
            while self.state.busy && !self.state.broken {
                let _ = self.next_row();
            }
        }
        !self.state.broken && self.execute("DO 0").is_ok()
    }

    /// Ends the session, with its transaction and any commands that are still queued.
    pub fn abandon(&mut self) {
        self.session.take().iter().for_each(Session::kill);
        self.state = State { broken: true, ..State::default() };
    }

    fn command(&mut self, command: Command, argument: &[u8]) -> Result<()> {
        let sent = self.packets.send_command(&[&[command as u8], argument].concat());
        self.state = State { busy: true, more_replies: true, broken: sent.is_err(), ..self.state };
        sent.map_err(network)
    }

    fn columns(&mut self, count: usize) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for _ in 0..count {
            columns.push(ParseBuf(receive(&mut self.packets, &mut self.state)?).parse(())?);
        }
        if count > 0 {
            let _end_of_columns = receive(&mut self.packets, &mut self.state)?;
        }
        Ok(columns)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let State { busy, broken, .. } = self.state;
        // A server that is sorting or waiting does not notice a closed socket, and a session
        // behind a failed network path keeps its locks.
        match &self.session {
            Some(session) if broken && !self.cancel.is_cancelled() => session.kill_if_orphaned(),
            Some(session) if busy => session.kill_query(),
            _ if !broken => drop(self.command(Command::COM_QUIT, &[])),
            _ => {}
        }
    }
}

impl State {
    fn end_reply(&mut self, status: u16, warnings: u16) {
        self.more_replies =
            StatusFlags::from_bits_retain(status).contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS);
        self.busy = self.more_replies;
        self.warnings = warnings;
    }
}

pub const MALFORMED: &str = "the server sent a malformed packet";

#[inline]
fn receive<'a>(packets: &'a mut Packets, state: &mut State) -> Result<&'a [u8]> {
    answer(packets).inspect_err(|error| match error.downcast_ref() {
        Some(Error::Server { .. }) => state.end_reply(0, 0),
        Some(Error::Network(_)) => state.broken = true,
        None => {}
    })
}

/// The next packet, unless it reports an error.
#[inline]
fn answer(packets: &mut Packets) -> Result<&[u8]> {
    let limit = packets.limit;
    match packets.receive() {
        Ok([0xff, low, high, rest @ ..]) => {
            // An error before the login has no state.
            let (state, message) = rest
                .strip_prefix(b"#")
                .and_then(|rest| rest.split_at_checked(5))
                .unwrap_or((&[], rest));
            let [state, message] =
                [state, message].map(|text| String::from_utf8_lossy(text).into_owned());
            Err(Error::Server { code: u16::from_le_bytes([*low, *high]), state, message }.advised())
        }
        Ok(packet) => Ok(packet),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(problem(
            format!("a row is larger than {} MiB", limit >> 20),
            "raise --plugin-memory, which must be 8 times the largest row, or leave the column out",
        )),
        Err(error) => Err(network(error)),
    }
}
