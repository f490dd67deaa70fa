//! Timeouts, retries and error messages for the calls to one HDFS cluster.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hdfs_native::HdfsError;
use log::warn;

use super::Transient;
use crate::hadoop::Config;
use crate::hadoop::kerberos::Login;
use crate::problem::{problem, with_hint};
use crate::remote_call::retry_with_backoff;
use crate::runtime::{self, Cancel, RUNTIME, SHUTDOWN};

const TIMEOUT_PROPERTY: &str = "ipc.client.rpc-timeout.ms";
/// Hadoop's default for that property.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Applies from a timeout until the next response, so that the cleanup does not wait as long again.
const STALLED_TIMEOUT: Duration = Duration::from_secs(3);
const WARNING_DELAY: Duration = Duration::from_secs(15);
/// How long calls are repeated while a server restarts, unless the call timeout is shorter.
pub const OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The same before the first response, when the cause may be a wrong address.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Calls {
    uri: String,
    timeout: Duration,
    has_responded: AtomicBool,
    /// True from a timeout until the next response.
    is_stalled: AtomicBool,
    /// When the first of the calls since the last response failed.
    outage_start: Mutex<Option<Instant>>,
}

impl Calls {
    pub fn new(uri: &str, config: &Config) -> Self {
        let milliseconds = config.get(TIMEOUT_PROPERTY).and_then(|text| text.trim().parse().ok());
        Self {
            uri: uri.to_owned(),
            timeout: milliseconds
                .filter(|&value| value > 0)
                .map_or(DEFAULT_TIMEOUT, Duration::from_millis),
            has_responded: AtomicBool::new(false),
            is_stalled: AtomicBool::new(false),
            outage_start: Mutex::default(),
        }
    }

    /// Runs a request that is safe to repeat, and repeats it during a short outage. A signal ends the
    /// retries but not a running request, since the cleanup needs these calls.
    pub fn retry<T, F: Future<Output = Result<T, HdfsError>>>(
        &self,
        mut request: impl FnMut() -> F,
    ) -> Result<T> {
        let outage_timeout = match self.has_responded.load(Ordering::Relaxed) {
            true => OUTAGE_TIMEOUT,
            false => FIRST_CONTACT_TIMEOUT,
        };
        let elapsed =
            self.outage_start.lock().unwrap().map(|start| start.elapsed()).unwrap_or_default();
        retry_transient(outage_timeout.min(self.timeout).saturating_sub(elapsed), || {
            let response = RUNTIME.block_on(self.limit_time(request()))?;
            response.map_err(|error| {
                if is_outage(&error) { advise(error).context(Transient) } else { advise(error) }
            })
        })
    }

    /// Runs one step of writing a file. If writing the file again may succeed, the error is [`Transient`].
    pub fn write<T>(
        &self,
        cancel: &Cancel,
        request: impl Future<Output = Result<T, HdfsError>>,
    ) -> Result<T> {
        runtime::wait(cancel, self.limit_time(request))??.map_err(|error| {
            let is_final = match &error {
                HdfsError::RPCError(class, _) => {
                    class.ends_with("ExceededException") || is_manual_safe_mode(&error)
                }
                HdfsError::PermissionDenied(_)
                | HdfsError::FileNotFound(_)
                | HdfsError::AlreadyExists(_)
                | HdfsError::UnsupportedFeature(_) => true,
                _ => false,
            };
            if is_final { advise(error) } else { advise(error).context(Transient) }
        })
    }

    async fn limit_time<T>(
        &self,
        request: impl Future<Output = Result<T, HdfsError>>,
    ) -> Result<Result<T, HdfsError>> {
        let is_stalled = self.is_stalled.load(Ordering::Relaxed);
        let timeout = if is_stalled { self.timeout.min(STALLED_TIMEOUT) } else { self.timeout };
        let mut request = std::pin::pin!(tokio::time::timeout(timeout, request));
        let response = match tokio::time::timeout(WARNING_DELAY, &mut request).await {
            Ok(response) => response,
            Err(_) => {
                warn!("Waiting up to {timeout:?} for a response from {}", self.uri);
                request.await
            }
        };
        let Ok(response) = response else {
            self.is_stalled.store(true, Ordering::Relaxed);
            return Err(problem(
                format!("{} did not respond within {:?}", self.uri, self.timeout),
                format!(
                    "check the NameNode and the DataNodes with `hdfs dfsadmin -report`, or raise {TIMEOUT_PROPERTY}"
                ),
            ));
        };
        let mut outage_start = self.outage_start.lock().unwrap();
        if response.as_ref().is_err_and(is_outage) {
            outage_start.get_or_insert_with(Instant::now);
        } else {
            *outage_start = None;
            self.has_responded.store(true, Ordering::Relaxed);
            self.is_stalled.store(false, Ordering::Relaxed);
        }
        Ok(response)
    }
}

/// Repeats `attempt` while it fails with [`Transient`], for up to `timeout` or until a signal.
pub fn retry_transient<T>(timeout: Duration, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry_with_backoff("HDFS", timeout, &SHUTDOWN, |error| error.is::<Transient>(), attempt)
}

/// Returns true for an error that a restarting NameNode or DataNode causes.
fn is_outage(error: &HdfsError) -> bool {
    const RESTART_EXCEPTIONS: [&str; 3] =
        ["SafeModeException", "RetriableException", "StandbyException"];
    match error {
        HdfsError::IOError(_) | HdfsError::DataTransferError(_) | HdfsError::BlocksNotFound(_) => {
            true
        }
        HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _) => {
            RESTART_EXCEPTIONS.iter().any(|name| class.ends_with(name))
                && !is_manual_safe_mode(error)
        }
        _ => false,
    }
}

fn is_manual_safe_mode(error: &HdfsError) -> bool {
    matches!(error, HdfsError::RPCError(_, message) if message.contains("turned on manually"))
}

fn advise(error: HdfsError) -> anyhow::Error {
    if let Some(Err(expired)) = Login::current().map(Login::time_left) {
        return expired;
    }
    let text = error.to_string();
    // A Java stack trace follows the first line.
    let message = anyhow!("{}", text.lines().next().unwrap_or_default());
    let hint = match &error {
        _ if text.contains("InvalidToken") => "the delegation token has expired; get a new one",
        _ if ["SASL", "GSS", "SIMPLE authentication"].iter().any(|word| text.contains(word)) => {
            "use the cluster's client configuration, with its principals and hadoop.security.authentication"
        }
        HdfsError::PermissionDenied(_) => return message.context(super::PermissionDenied),
        HdfsError::RPCError(class, _) if class.ends_with("QuotaExceededException") => {
            super::FULL_HINT
        }
        HdfsError::RPCError(class, _) if class.ends_with("SafeModeException") => {
            "run again once `hdfs dfsadmin -safemode wait` returns"
        }
        HdfsError::InvalidPath(_) | HdfsError::AlreadyExists(_) | HdfsError::FileNotFound(_) => {
            "check the path"
        }
        _ => {
            "check that the NameNode is running at this address and that its DataNodes are up and \
             have room: `hdfs dfsadmin -report`"
        }
    };
    with_hint(message, hint)
}
