//! Timeouts, interruption and retries for blocking calls to the metastore, HBase, the KDC and the service.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use log::{debug, warn};

use crate::problem::summarise;
use crate::runtime::{self, Cancel, RUNTIME};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);
/// Retries after a shorter delay are logged only with `--verbose`.
const MIN_LOGGED_DELAY: Duration = Duration::from_secs(1);

/// Runs a blocking `call` that cannot be interrupted, such as a DNS lookup, on another thread. Stops
/// waiting for it after `timeout`, with an [`io::Error`], or when `cancel` is triggered.
pub fn run_with_timeout<T: Send + 'static>(
    timeout: Duration,
    cancel: &Cancel,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let task = RUNTIME.spawn_blocking(call);
    match runtime::wait(cancel, async { tokio::time::timeout(timeout, task).await })? {
        Ok(joined) => joined?,
        Err(_) => Err(timeout_error(timeout).into()),
    }
}

pub fn timeout_error(timeout: Duration) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, format!("timed out after {timeout:?} without a response"))
}

/// Replaces the operating system's message for an expired socket timeout, which does not name one.
pub fn describe_timeout(error: io::Error, timeout: Duration) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { timeout_error(timeout) } else { error }
}

/// Repeats `attempt`, with growing delays, while it fails with an error that `is_retryable` accepts.
/// Returns the last error once `timeout` has passed since the first attempt began.
pub fn retry_with_backoff<T>(
    server_name: &str,
    timeout: Duration,
    cancel: &Cancel,
    is_retryable: impl Fn(&Error) -> bool,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let start_time = Instant::now();
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        let error = match attempt() {
            Err(error) if is_retryable(&error) => error,
            result => return result,
        };
        runtime::check(cancel)?;
        let Some(remaining) = timeout.checked_sub(start_time.elapsed()) else { return Err(error) };
        if delay < MIN_LOGGED_DELAY {
            debug!("Asking {server_name} again: {}", summarise(&error));
        } else {
            warn!("Waiting for {server_name}: {}", summarise(&error));
        }
        runtime::sleep(cancel, delay.min(remaining))?;
        delay = (delay * 3 / 2).min(MAX_RETRY_DELAY);
    }
}
