//! Inspects or kills a connection's server session through a second connection.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use log::debug;

use super::{Connection, TextRow};
use crate::mysql::{Endpoint, Error};
use crate::problem::summarise;
use crate::runtime::Cancel;

const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// The process list's states of a session that is blocked on its socket.
const NETWORK_STATES: [&str; 4] =
    ["Sending to client", "Writing to net", "Receiving from client", "Reading from net"];

#[derive(Clone)]
pub struct Session {
    pub endpoint: Endpoint,
    pub server: TextRow,
    pub id: String,
    /// False behind a proxy that multiplexes sessions, where `id` may run other clients' statements.
    pub is_direct: bool,
    pub start_time: Instant,
}

impl Session {
    /// Returns both the idle time before a liveness check and the timeout of that check.
    pub fn check_timeout(&self) -> Duration {
        self.endpoint.connect_timeout.clamp(MIN_CHECK_TIMEOUT, MAX_CHECK_TIMEOUT)
    }

    /// Fails if the server is unreachable, or is not working on a statement of this session.
    pub fn check_liveness(&self, cancel: &Cancel) -> Result<()> {
        let id = &self.id;
        let check = || {
            let mut connection = self.connect(self.check_timeout(), cancel)?;
            if !self.is_direct || connection.server != self.server {
                return Ok(());
            }
            let sql = format!(
                "SELECT command, state FROM information_schema.processlist WHERE id = {id}"
            );
            let Some(row) = connection.query(&sql)?.pop() else { bail!("session {id} has ended") };
            let [command, state] = [0, 1].map(|index| row[index].as_deref().unwrap_or_default());
            ensure!(
                command != "Sleep" && !NETWORK_STATES.contains(&state),
                "session {id} is waiting for the client, but no packet arrives"
            );
            Ok(())
        };
        // An error reply, such as "too many connections", shows that the server is running.
        check().or_else(|error| if Error::code(&error).is_some() { Ok(()) } else { Err(error) })
    }

    pub fn kill_query(&self) {
        self.send_kill("QUERY", |_| Ok(true));
    }

    pub fn kill(&self) {
        self.send_kill("CONNECTION", |_| Ok(true));
    }

    /// Kills the session of a broken connection, unless the server may have restarted and given
    /// its id to another client.
    pub fn kill_if_orphaned(&self) {
        if !self.is_direct {
            return;
        }
        self.send_kill("CONNECTION", |connection| {
            let status = connection.row("SHOW GLOBAL STATUS LIKE 'Uptime'")?;
            let uptime_seconds: u64 = status[1].as_deref().unwrap_or_default().parse()?;
            // The server's value is a difference of whole seconds, so it can be one too high.
            Ok(Duration::from_secs(uptime_seconds.saturating_sub(1)) > self.start_time.elapsed())
        });
    }

    fn send_kill(&self, scope: &str, is_safe: impl FnOnce(&mut Connection) -> Result<bool>) {
        let kill = || {
            let mut connection = self.connect(KILL_TIMEOUT, &Cancel::new())?;
            ensure!(connection.server == self.server, "another server answered");
            ensure!(is_safe(&mut connection)?, "the server has restarted");
            connection.execute(&format!("KILL {scope} {}", self.id))
        };
        if let Err(error) = kill() {
            debug!("KILL {scope} {} failed: {}", self.id, summarise(&error));
        }
    }

    /// Opens a connection whose calls fail after `timeout`, and which is never killed itself.
    fn connect(&self, timeout: Duration, cancel: &Cancel) -> Result<Connection> {
        let endpoint = Endpoint {
            connect_timeout: timeout,
            read_timeout: Some(timeout),
            ..self.endpoint.clone()
        };
        let mut connection = Connection::open_once(&endpoint, cancel)?;
        connection.session = None;
        Ok(connection)
    }
}
