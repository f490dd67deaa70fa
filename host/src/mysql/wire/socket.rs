//! A socket whose calls time out when the server stalls, but not while a long statement runs.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use log::debug;

use super::session::Session;
use crate::problem::summarise;
use crate::runtime::Cancel;

/// A blocked call fails after this many consecutive failed liveness checks.
const MAX_FAILED_CHECKS: u32 = 3;
/// The checks of a statement that keeps running become less frequent, down to this.
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Socket {
    stream: Arc<TcpStream>,
    /// The session that a blocked call checks. Without one, the first timeout fails the call.
    monitored_session: Arc<OnceLock<Session>>,
    cancel: Cancel,
}

impl Socket {
    pub fn new(stream: TcpStream, cancel: &Cancel) -> Self {
        Self { stream: stream.into(), monitored_session: Arc::default(), cancel: cancel.clone() }
    }

    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.stream.set_read_timeout(Some(timeout))?;
        self.stream.set_write_timeout(Some(timeout))
    }

    /// Makes a call block for as long as the server reports that `session` runs a statement.
    pub fn monitor_session(&self, session: Session) -> io::Result<()> {
        self.set_timeout(self.monitored_session.get_or_init(|| session).check_timeout())
    }

    #[inline]
    fn run_operation(
        &self,
        mut operation: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        // With a timeout set, a signal interrupts a call even under `SA_RESTART`.
        let mut operation = |stream: &TcpStream| loop {
            match operation(stream) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result,
            }
        };
        match operation(&self.stream) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.repeat_while_alive(operation)
            }
            result => result,
        }
    }

    /// Repeats an `operation` that has timed out once, until it ends or the liveness checks fail.
    #[cold]
    fn repeat_while_alive(
        &self,
        mut operation: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let session = self.monitored_session.get().ok_or(ErrorKind::TimedOut)?;
        let start_time = Instant::now();
        let mut next_check_time = start_time;
        let mut failure_count = 0;
        loop {
            if Instant::now() >= next_check_time {
                match session.check_liveness(&self.cancel) {
                    Ok(()) => {
                        failure_count = 0;
                        next_check_time =
                            Instant::now() + start_time.elapsed().min(MAX_CHECK_INTERVAL);
                    }
                    Err(error) => {
                        failure_count += 1;
                        let reason = format!("the server is not responding: {}", summarise(&error));
                        if failure_count == MAX_FAILED_CHECKS {
                            return Err(io::Error::new(ErrorKind::TimedOut, reason));
                        }
                        debug!("Liveness check {failure_count} failed, {reason}");
                    }
                }
            }
            match operation(&self.stream) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.run_operation(|mut stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.run_operation(|mut stream| stream.write(buffer))
    }

    fn write_vectored(&mut self, buffers: &[io::IoSlice]) -> io::Result<usize> {
        self.run_operation(|mut stream| stream.write_vectored(buffers))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
