//! Opens a connection: retries, failover and the session's settings.

use std::time::Instant;

use anyhow::{Context, Result};
use log::warn;

use super::packets::Packets;
use super::session::Session;
use super::socket::Socket;
use super::{Connection, Request, State, login};
use crate::mysql::error::network;
use crate::mysql::retry::retry_connect;
use crate::mysql::{Endpoint, sql};
use crate::network::{Interrupter, dial_interruptibly};
use crate::problem::summarise;
use crate::runtime::{self, Cancel};

/// A slow sink or an idle spare connection must not look like a dead client. The default wait for
/// a metadata lock is up to a year. Sorting must compare the whole of a split key.
const SESSION_SETTINGS: &str = "net_write_timeout = 86400, wait_timeout = 604800, \
    lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, 3600) AS UNSIGNED), \
    max_sort_length = 8192, autocommit = 1";

impl Connection {
    /// Connects to the first address of `endpoint`, and retries during a short outage.
    ///
    /// `cancel` closes the socket. Dropping a busy connection then stops its query.
    pub fn open(endpoint: &Endpoint, cancel: &Cancel) -> Result<Self> {
        retry_connect(cancel, || Self::open_once(endpoint, cancel))
    }

    /// Like [`Self::open`], without retries.
    pub fn open_once(endpoint: &Endpoint, cancel: &Cancel) -> Result<Self> {
        Self::open_session(endpoint, cancel)
            .with_context(|| format!("cannot connect to {endpoint}"))
    }

    /// Like [`Self::open`], but tries every address, and leaves only the one that answered in
    /// `endpoint`. It must not be used for writes: a secondary host may be a replica.
    pub fn open_with_failover(endpoint: &mut Endpoint, cancel: &Cancel) -> Result<Self> {
        retry_connect(cancel, || Self::open_once_with_failover(endpoint, cancel))
    }

    /// Like [`Self::open_with_failover`], without retries.
    pub fn open_once_with_failover(endpoint: &mut Endpoint, cancel: &Cancel) -> Result<Self> {
        let mut candidate = endpoint.clone();
        loop {
            match Self::open_once(&candidate, cancel) {
                Ok(connection) => {
                    endpoint.addresses = vec![candidate.addresses.swap_remove(0)];
                    return Ok(connection);
                }
                Err(error) if candidate.addresses.len() > 1 => {
                    runtime::check(cancel)?;
                    warn!("Trying the next host: {}", summarise(&error));
                    candidate.addresses.remove(0);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn open_session(endpoint: &Endpoint, cancel: &Cancel) -> Result<Self> {
        let start_time = Instant::now();
        let stream = dial_interruptibly(&endpoint.addresses[0], endpoint.connect_timeout, cancel)?
            .map_err(network)?;
        let interrupter = Interrupter::of(&stream, cancel)?;
        let socket = Socket::new(stream, cancel);
        socket.set_timeout(endpoint.connect_timeout)?;
        let mut packets = Packets::new(socket.clone());
        let handshake = login::log_in(&mut packets, &socket, endpoint)?;
        let mut connection = Self {
            packets,
            is_mariadb: handshake.is_mariadb,
            server: Vec::new(),
            session: None,
            state: State::default(),
            cancel: cancel.clone(),
            _interrupter: interrupter,
        };

        let user_settings: String =
            endpoint.session_variables.iter().map(|variables| format!("{variables},\n")).collect();
        let settings = format!(
            "SET {SESSION_SETTINGS}, {user_settings}NAMES utf8mb4, {}",
            sql::NO_SELECT_LIMIT
        );
        let identity = "SELECT @@hostname, @@port, @@server_id, CONNECTION_ID()";
        let mut replies =
            connection.run_pipeline(&[Request::Query(&settings), Request::Query(identity)])?;
        connection.server = replies[1].pop().context("the server did not identify itself")?;
        let id = connection.server.pop().flatten().unwrap_or_default();
        let session = Session {
            endpoint: endpoint.clone(),
            server: connection.server.clone(),
            is_direct: id == handshake.connection_id.to_string(),
            id,
            start_time,
        };
        match endpoint.read_timeout {
            Some(timeout) => socket.set_timeout(timeout)?,
            None => socket.monitor_session(session.clone())?,
        }
        connection.session = Some(session);
        Ok(connection)
    }
}
