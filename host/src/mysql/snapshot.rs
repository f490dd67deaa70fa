//! Opens connections that all see the same moment.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, ensure};
use log::warn;
use serde::Serialize;

use super::ddl_probes::Probes;
use super::lock_monitor::LockMonitor;
use super::snapshot_connection::SnapshotConnection;
use super::snapshot_proof::begin_proven;
use super::{Connection, Endpoint, Error, Schema, TableName};
use crate::problem::summarise;
use crate::runtime::Cancel;

/// Writers queue behind our request for the lock, so it must not wait long.
const LOCK_WAIT_SECONDS: u32 = 1;
/// The server ends the session that holds the lock if the client stops for this long.
const LOCK_IDLE_SECONDS: u32 = 3;
const LOCK_ATTEMPTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consistency {
    /// The binary log shows that nothing committed while the readers began.
    ProvenSnapshot,
    /// The tables were locked against writes while the readers began.
    LockedSnapshot,
    OneReader,
    /// Each reader has its own moment, and ranges of a unique key.
    Relaxed,
    /// Some ranges of a unique key are from an earlier run.
    Resumed,
}

impl Consistency {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ProvenSnapshot => "one snapshot, proven by the binary log",
            Self::LockedSnapshot => "one snapshot, begun under a brief read lock",
            Self::OneReader => "one snapshot, on one connection",
            Self::Relaxed => "each key once, but each reader at its own moment",
            Self::Resumed => {
                "each key once, but the kept parts are as the table was when they were read"
            }
        }
    }
}

pub struct Snapshot {
    /// Each is in a read-only transaction. Those beyond the readers asked for are spares.
    pub connections: Vec<SnapshotConnection>,
    pub consistency: Consistency,
    /// How many connections the server allowed.
    pub opened: usize,
}

impl Snapshot {
    /// Falls back on one reader where the server allows neither a proof nor a lock on `tables`.
    pub fn open(
        endpoint: &Endpoint,
        readers: usize,
        tables: &BTreeSet<TableName>,
        relaxed: bool,
        cancel: &Cancel,
    ) -> Result<Self> {
        // A spare, and one connection to hold the lock.
        let connection_count = if readers > 1 { readers + 2 } else { 1 };
        let (mut connections, probes) = connect(endpoint, connection_count, tables, cancel)?;
        let opened = connections.len();
        let consistency = begin_snapshot(&mut connections, tables, relaxed)?;
        probes.check_snapshot_start(&mut connections[0].connection)?;
        if connections[0].retains_locks {
            let holders = connections.iter().map(SnapshotConnection::get_held_locks).collect();
            LockMonitor { endpoint: endpoint.clone(), probes, holders, cancel: cancel.clone() }
                .spawn();
        }
        Ok(Self { connections, consistency, opened })
    }

    /// Fails with [`super::SchemaChanged`] if the snapshot's tables differ from `schema`.
    pub fn verify_schema(&mut self, schema: &Schema) -> Result<()> {
        self.connections[0].verify_schema(schema)
    }
}

/// Opens as many connections as the server allows, up to `count`, each with probes for `tables`.
fn connect(
    endpoint: &Endpoint,
    count: usize,
    tables: &BTreeSet<TableName>,
    cancel: &Cancel,
) -> Result<(Vec<SnapshotConnection>, Arc<Probes>)> {
    let first_cancel = cancel.child_token();
    let mut first = Connection::open(endpoint, &first_cancel)?;
    let server = first.server.clone();
    let probes = Arc::new(Probes::new(tables, count, &mut first)?);
    let open_another = || {
        let cancel = cancel.child_token();
        let connection = Connection::open_once(endpoint, &cancel)?;
        ensure!(connection.server == server, "another server answered");
        SnapshotConnection::new(connection, &probes, cancel)
    };
    let (first, others) = thread::scope(|scope| {
        let threads: Vec<_> = (1..count).map(|_| scope.spawn(open_another)).collect();
        let first = SnapshotConnection::new(first, &probes, first_cancel);
        let others = threads.into_iter().map(|thread| thread.join().expect("it does not panic"));
        (first, others.collect::<Vec<_>>())
    });
    let mut connections = vec![first?];
    if let Some(Err(error)) = others.iter().find(|other| other.is_err()) {
        warn!("Going on with fewer connections: {}", summarise(error));
    }
    connections.extend(others.into_iter().flatten());
    Ok((connections, probes))
}

/// Leaves in `connections` only those that are in the snapshot.
fn begin_snapshot(
    connections: &mut Vec<SnapshotConnection>,
    tables: &BTreeSet<TableName>,
    relaxed: bool,
) -> Result<Consistency> {
    if connections.len() > 1 {
        let mut control = connections.pop().expect("there are several").connection;
        let mut readers: Vec<_> =
            connections.iter_mut().map(|reader| &mut reader.connection).collect();
        let shared = match relaxed {
            true => begin_transactions(&mut readers).map(|()| Consistency::Relaxed),
            false => share_snapshot(&mut control, &mut readers, tables),
        };
        match shared {
            Err(error) if !Error::is_network(&error) && !Error::is_outage(&error) => warn!(
                "Reading with one connection, as several cannot share a snapshot: {}. To read in parallel, \
                 grant LOCK TABLES, turn on gtid_mode and grant REPLICATION CLIENT, or pass --relaxed-isolation",
                summarise(&error)
            ),
            result => return result,
        }
    }
    connections.truncate(1);
    begin_transactions(&mut [&mut connections[0].connection])?;
    Ok(Consistency::OneReader)
}

/// Ends any earlier transaction. All are sent before any is awaited, to keep the moment short.
pub(super) fn begin_transactions(connections: &mut [&mut Connection]) -> Result<()> {
    for connection in connections.iter_mut() {
        connection.send("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")?;
    }
    connections.iter_mut().try_for_each(|connection| connection.next_reply().map(drop))
}

fn share_snapshot(
    control: &mut Connection,
    readers: &mut [&mut Connection],
    tables: &BTreeSet<TableName>,
) -> Result<Consistency> {
    // Without the variables or the privilege for a proof, the lock may still be allowed.
    if begin_proven(control, readers).unwrap_or(false) {
        return Ok(Consistency::ProvenSnapshot);
    }
    ensure!(!tables.is_empty(), "the query names no table to lock");
    let list: Vec<_> = tables.iter().map(|table| format!("{table} READ")).collect();
    let lock = format!("LOCK TABLES {}", list.join(", "));
    control.execute(&format!(
        "SET lock_wait_timeout = {LOCK_WAIT_SECONDS}, wait_timeout = {LOCK_IDLE_SECONDS}, \
         net_read_timeout = {LOCK_IDLE_SECONDS}"
    ))?;
    for attempt in 1.. {
        match control.execute(&lock) {
            Err(error) if Error::is_lock_timeout(&error) && attempt < LOCK_ATTEMPTS => {}
            result => {
                result?;
                break;
            }
        }
    }
    begin_transactions(readers)?;
    // That this works also shows that the lock held until now.
    control.execute("UNLOCK TABLES")?;
    Ok(Consistency::LockedSnapshot)
}
