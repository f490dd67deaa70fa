//! One connection of a snapshot, which holds a table's metadata lock only while it reads the table.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use anyhow::Result;

use super::catalog::Tables;
use super::ddl_probes::{PreparedProbes, Probes};
use super::lock_monitor::HeldLocks;
use super::wire::Request;
use super::{Connection, Error, Schema, SchemaChanged};
use crate::runtime::Cancel;

const SET_SAVEPOINT: &str = "SAVEPOINT before_read";
/// Releases the metadata locks that were taken after the savepoint, and keeps the snapshot. It
/// fails if the server has ended the transaction.
const RELEASE_LOCKS: &str = "ROLLBACK TO SAVEPOINT before_read";
/// The server ends the session, and so its locks, if the client is suspended during a read.
const SET_READ_TIMEOUTS: &str = "SET net_write_timeout = 3600, wait_timeout = 3600";
const SET_IDLE_TIMEOUT: &str = "SET wait_timeout = 604800";

pub struct SnapshotConnection {
    pub(super) connection: Connection,
    /// Whether the server ignores [`RELEASE_LOCKS`] for this session's metadata locks.
    pub(super) retains_locks: bool,
    probes: Arc<Probes>,
    prepared_probes: PreparedProbes,
    held_locks: Arc<HeldLocks>,
}

impl SnapshotConnection {
    /// Sets up `connection` for a snapshot that has not begun yet. `cancel` must close only it.
    pub(super) fn new(
        mut connection: Connection,
        probes: &Arc<Probes>,
        cancel: Cancel,
    ) -> Result<Self> {
        let mut requests =
            vec![Request::Query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")];
        if connection.is_mariadb {
            requests.extend([
                "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'wsrep_on') AND Value = 'ON'",
                // The transaction is read-only, so this changes nothing but the release of locks.
                "SET sql_log_bin = 0",
            ].map(Request::Query));
        }
        let mut replies = connection.try_pipeline(&requests)?.into_iter();
        replies.next().transpose()?;
        let has_binlog = replies.next().transpose()?.is_some_and(|rows| !rows.is_empty());
        let retains_locks = has_binlog && replies.any(|reply| reply.is_err());
        Ok(Self {
            prepared_probes: probes.prepare(&mut connection)?,
            connection,
            retains_locks,
            probes: probes.clone(),
            held_locks: HeldLocks::new(cancel).into(),
        })
    }

    pub(super) fn get_held_locks(&self) -> Weak<HeldLocks> {
        Arc::downgrade(&self.held_locks)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.held_locks.cancel.is_cancelled()
    }

    pub(super) fn verify_schema(&mut self, schema: &Schema) -> Result<()> {
        self.connection.execute(SET_SAVEPOINT)?;
        schema.verify(&mut self.connection)?;
        self.connection.execute(RELEASE_LOCKS)
    }

    /// Locks `tables`, checks that DDL has not changed them, and runs `read`. The caller must then
    /// call [`Self::release_locks`].
    pub(super) fn read_tables<T>(
        &mut self,
        tables: &Tables,
        read: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let Self { connection, probes, prepared_probes, held_locks, .. } = self;
        held_locks.set_in_use(probes.find_indexes(tables));
        probes.lock_and_check(
            &[SET_SAVEPOINT, SET_READ_TIMEOUTS],
            tables,
            prepared_probes,
            connection,
        )?;
        read(connection).map_err(|error| match Error::is_ddl_conflict(&error) {
            true => SchemaChanged::attach_to(error),
            false => error,
        })
    }

    /// Fails if the connection or its transaction is gone.
    pub(super) fn release_locks(&mut self) -> Result<()> {
        self.connection.run_pipeline(&[RELEASE_LOCKS, SET_IDLE_TIMEOUT].map(Request::Query))?;
        self.held_locks.set_in_use(BTreeSet::new());
        Ok(())
    }
}
