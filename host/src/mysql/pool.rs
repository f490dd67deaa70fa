//! Lends out a snapshot's connections, never more at once than the job allows.

use std::sync::{Condvar, Mutex};

use anyhow::Result;

use super::catalog::Tables;
use super::snapshot_connection::SnapshotConnection;
use super::{Connection, Error, SchemaChanged};

/// Marks an error after which the connection was gone.
#[derive(Debug, thiserror::Error)]
#[error("the connection to MySQL was lost")]
pub struct Lost;

pub struct Pool {
    state: Mutex<State>,
    returned: Condvar,
    max_lent: usize,
}

struct State {
    idle: Vec<SnapshotConnection>,
    lent: usize,
}

impl Pool {
    pub fn new(connections: Vec<SnapshotConnection>, max_lent: usize) -> Self {
        Self {
            state: State { idle: connections, lent: 0 }.into(),
            returned: Condvar::new(),
            max_lent,
        }
    }

    /// Returns true if at least one snapshot connection is open.
    pub fn has_connections(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.lent > 0 || state.idle.iter().any(|connection| !connection.is_closed())
    }

    /// Runs `read` on an idle connection, which holds the metadata locks of `tables` for just that
    /// long. Fails with [`SchemaChanged`] if DDL has changed one of them since the snapshot began.
    pub fn read_tables<T>(
        &self,
        tables: &Tables,
        read: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let must_wait = |state: &mut State| {
            state.idle.retain(|connection| !connection.is_closed());
            state.lent == self.max_lent || (state.idle.is_empty() && state.lent > 0)
        };
        let mut state = self.returned.wait_while(self.state.lock().unwrap(), must_wait).unwrap();
        let mut loan = Loan { pool: self, connection: None };
        state.lent += 1;
        let reader = state.idle.pop();
        drop(state);
        let mut reader = reader.ok_or(Lost)?;

        let result = reader.read_tables(tables, read);
        let result = match result {
            Ok(value) => match reader.release_locks() {
                Ok(()) => Ok(value),
                Err(error) => return Err(error.context(Lost)),
            },
            Err(error) if reader.connection.recover() && reader.release_locks().is_ok() => {
                Err(error)
            }
            Err(error) if error.is::<Error>() && !error.is::<SchemaChanged>() => {
                return Err(error.context(Lost));
            }
            Err(error) => return Err(error),
        };
        loan.connection = Some(reader);
        result
    }
}

/// Gives the permit back, with or without the connection, even after a panic.
struct Loan<'a> {
    pool: &'a Pool,
    connection: Option<SnapshotConnection>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock().unwrap();
        state.lent -= 1;
        state.idle.extend(self.connection.take());
        self.pool.returned.notify_all();
    }
}
