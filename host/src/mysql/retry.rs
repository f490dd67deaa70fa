//! Retries after a server outage or concurrent DDL.

use std::time::{Duration, Instant};

use anyhow::Result;
use log::warn;

use super::{Error, Lost, SchemaChanged};
use crate::problem::summarise;
use crate::runtime::{self, Cancel};

/// How long a server may refuse connections, as during a restart.
const CONNECT_RETRY_PERIOD: Duration = Duration::from_secs(30);
const MIN_CONNECT_DELAY: Duration = Duration::from_millis(100);
const MAX_CONNECT_DELAY: Duration = Duration::from_secs(2);
const MAX_ATTEMPTS: u32 = 5;

/// Marks an error that a retry loop has given up on, so that no outer loop repeats those attempts.
#[derive(Debug, thiserror::Error)]
#[error("giving up after {attempt_count} attempt(s)")]
pub struct RetriesExhausted {
    attempt_count: u32,
}

/// Returns true if `error` is the loss of the server or of a snapshot connection.
pub fn is_connection_failure(error: &anyhow::Error) -> bool {
    error.is::<Lost>() || Error::is_outage(error)
}

/// Repeats an idempotent `attempt` after a connection failure or concurrent DDL.
pub fn retry<T>(cancel: &Cancel, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let is_retryable =
        |error: &anyhow::Error| is_connection_failure(error) || error.is::<SchemaChanged>();
    retry_if(cancel, "Starting again", is_retryable, attempt)
}

/// Repeats `attempt` with exponential backoff while `is_retryable` accepts its error. Each retry
/// logs `log_prefix` and that error.
pub fn retry_if<T>(
    cancel: &Cancel,
    log_prefix: &str,
    is_retryable: impl Fn(&anyhow::Error) -> bool,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut attempt_count = 0;
    loop {
        attempt_count += 1;
        let error = match attempt() {
            Err(error) if is_retryable(&error) && !error.is::<RetriesExhausted>() => error,
            result => return result,
        };
        runtime::check(cancel)?;
        if attempt_count == MAX_ATTEMPTS {
            return Err(error.context(RetriesExhausted { attempt_count }));
        }
        warn!("{log_prefix}: {}", summarise(&error));
        runtime::back_off(cancel, attempt_count - 1)?;
    }
}

/// Repeats `connect` for up to [`CONNECT_RETRY_PERIOD`] while the server is unavailable.
pub(super) fn retry_connect<T>(
    cancel: &Cancel,
    mut connect: impl FnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + CONNECT_RETRY_PERIOD;
    let mut delay = MIN_CONNECT_DELAY;
    let mut attempt_count = 0;
    loop {
        attempt_count += 1;
        let error = match connect() {
            Err(error) if Error::is_outage(&error) => error,
            result => return result,
        };
        runtime::check(cancel)?;
        if Instant::now() >= deadline {
            return Err(error.context(RetriesExhausted { attempt_count }));
        }
        if attempt_count == 1 {
            warn!("Retrying for up to {CONNECT_RETRY_PERIOD:?}: {}", summarise(&error));
        }
        runtime::sleep(cancel, delay)?;
        delay = (delay * 2).min(MAX_CONNECT_DELAY);
    }
}
