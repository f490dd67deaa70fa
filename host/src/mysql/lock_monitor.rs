//! Closes snapshot connections whose leftover metadata locks block another client's DDL.
//!
//! With the binary log on, MariaDB keeps metadata locks after `ROLLBACK TO SAVEPOINT`, unless the
//! session may set `sql_log_bin = 0`. Only the end of the transaction releases them. A waiting DDL
//! statement shows without any privilege, because it blocks new readers of its table.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use log::{debug, warn};

use super::ddl_probes::Probes;
use super::wire::Request;
use super::{Connection, Endpoint, Error};
use crate::problem::summarise;
use crate::runtime::{self, Cancel};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The metadata locks of one connection, as indexes of probes.
pub struct HeldLocks {
    /// Closes the connection.
    pub cancel: Cancel,
    indexes: Mutex<LockIndexes>,
}

#[derive(Default)]
struct LockIndexes {
    acquired: BTreeSet<usize>,
    in_use: BTreeSet<usize>,
}

impl HeldLocks {
    pub fn new(cancel: Cancel) -> Self {
        Self { cancel, indexes: Mutex::default() }
    }

    /// Records that the connection now needs exactly the locks in `in_use`.
    pub fn set_in_use(&self, in_use: BTreeSet<usize>) {
        let mut indexes = self.indexes.lock().unwrap();
        indexes.acquired.extend(&in_use);
        indexes.in_use = in_use;
    }

    fn get_unused(&self) -> BTreeSet<usize> {
        let indexes = self.indexes.lock().unwrap();
        &indexes.acquired - &indexes.in_use
    }
}

pub struct LockMonitor {
    pub endpoint: Endpoint,
    pub probes: Arc<Probes>,
    pub holders: Vec<Weak<HeldLocks>>,
    pub cancel: Cancel,
}

impl LockMonitor {
    /// Polls on a thread of its own, until `cancel` or until all `holders` are dropped.
    pub fn spawn(self) {
        thread::spawn(move || {
            let mut connection = None;
            while runtime::sleep(&self.cancel, POLL_INTERVAL).is_ok()
                && self.get_open_holders().next().is_some()
            {
                if let Err(error) = self.close_blocking_connections(&mut connection) {
                    debug!("Cannot check for waiting DDL: {}", summarise(&error));
                    connection = None;
                }
            }
        });
    }

    fn get_open_holders(&self) -> impl Iterator<Item = Arc<HeldLocks>> {
        self.holders.iter().filter_map(Weak::upgrade).filter(|locks| !locks.cancel.is_cancelled())
    }

    /// Opens `connection` if it is `None` and there is a lock to check.
    fn close_blocking_connections(&self, connection: &mut Option<Connection>) -> Result<()> {
        let unused: BTreeSet<_> =
            self.get_open_holders().flat_map(|locks| locks.get_unused()).collect();
        if unused.is_empty() {
            return Ok(());
        }
        let connection = match connection {
            Some(connection) => connection,
            None => {
                let connection =
                    connection.insert(Connection::open_once(&self.endpoint, &self.cancel)?);
                connection.execute("SET lock_wait_timeout = 0")?;
                connection
            }
        };
        let requests: Vec<_> =
            unused.iter().map(|&index| Request::Query(&self.probes.statements[index])).collect();
        let replies = unused.into_iter().zip(connection.try_pipeline(&requests)?);
        let contended: BTreeSet<_> = replies
            .filter(|(_, reply)| reply.as_ref().is_err_and(Error::is_lock_timeout))
            .map(|(index, _)| index)
            .collect();
        for locks in
            self.get_open_holders().filter(|locks| !locks.get_unused().is_disjoint(&contended))
        {
            warn!(
                "Closing a connection, as another client waits for a metadata lock that it no longer needs. \
                 With the BINLOG ADMIN privilege, MariaDB releases such locks within the snapshot"
            );
            locks.cancel.cancel();
        }
        Ok(())
    }
}
