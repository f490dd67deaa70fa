//! Holds a job's rows back, to spare the server.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use log::info;
use serde::{Deserialize, Serialize};

use super::{Connection, Endpoint, retry};
use crate::runtime::{self, Cancel};

/// How long the job works between two looks at the server, and the most that it may catch up.
const STINT: Duration = Duration::from_millis(250);
/// The job never stops for good: the others may be waiting for its transaction to end.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    pub rows_per_second: Option<NonZeroU64>,
    pub bytes_per_second: Option<NonZeroU64>,
    /// With more running statements of others, the server is busy.
    pub threads_running: Option<NonZeroU32>,
}

pub struct Throttle {
    pace: Pace,
    endpoint: Endpoint,
    /// When the rows so far will have been paid for.
    due: Mutex<Option<Instant>>,
    watch: Mutex<Watch>,
}

#[derive(Default)]
struct Watch {
    connection: Option<Connection>,
    next_look: Option<Instant>,
    pause: Duration,
}

impl Throttle {
    pub fn new(pace: Pace, endpoint: &Endpoint) -> Self {
        Self { pace, endpoint: endpoint.clone(), due: Mutex::default(), watch: Mutex::default() }
    }

    /// Keeps the server from ending `connection` while a rate limit leaves its rows unread.
    pub fn extend_timeouts(&self, connection: &mut Connection) -> Result<()> {
        if self.pace.rows_per_second.or(self.pace.bytes_per_second).is_none() {
            return Ok(());
        }
        connection.execute("SET net_write_timeout = 86400, wait_timeout = 604800")
    }

    /// Waits until these rows may pass. `own` connections of the job may be running a statement.
    pub fn admit(&self, rows: usize, bytes: usize, own: usize, cancel: &Cancel) -> Result<()> {
        if let Some(most) = self.pace.threads_running {
            self.yield_if_busy(most.get() as usize + own, cancel)?;
        }
        let limits = [(rows, self.pace.rows_per_second), (bytes, self.pace.bytes_per_second)];
        let costs = limits.map(|(amount, rate)| {
            Some(Duration::from_secs_f64(amount as f64 / rate?.get() as f64))
        });
        let Some(cost) = costs.into_iter().flatten().max() else { return Ok(()) };
        let (now, mut due) = (Instant::now(), self.due.lock().unwrap());
        let paid = due.map_or(now, |due| due.max(now - STINT)) + cost;
        *due = Some(paid);
        drop(due);
        runtime::sleep(cancel, paid.saturating_duration_since(now))
    }

    /// The pause is made under the lock, so that it holds all threads.
    fn yield_if_busy(&self, most: usize, cancel: &Cancel) -> Result<()> {
        let mut watch = self.watch.lock().unwrap();
        if watch.next_look.is_some_and(|due| Instant::now() < due) {
            return Ok(());
        }
        let running = retry(cancel, || self.others_running(&mut watch, cancel));
        if running.context("cannot see how busy the server is")? > most {
            if watch.pause.is_zero() {
                info!("The server is busy; slowing down");
            }
            watch.pause = (watch.pause * 2).clamp(STINT, LONGEST_PAUSE);
            runtime::sleep(cancel, watch.pause)?;
        } else if !std::mem::take(&mut watch.pause).is_zero() {
            info!("The server is calm again");
        }
        watch.next_look = Some(Instant::now() + STINT);
        Ok(())
    }

    /// A connection that fails is not kept.
    fn others_running(&self, watch: &mut Watch, cancel: &Cancel) -> Result<usize> {
        let open = || Connection::open(&self.endpoint, cancel);
        let mut connection = watch.connection.take().map_or_else(open, Ok)?;
        let status = connection.row("SHOW GLOBAL STATUS LIKE 'Threads\\_running'")?;
        watch.connection = Some(connection);
        Ok(status[1].as_deref().unwrap_or_default().parse::<usize>()?.saturating_sub(1))
    }
}
