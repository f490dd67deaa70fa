//! `--server`: has a service run the command, and shows its log, output and progress as if it ran here.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use log::warn;

use super::{AlreadyShown, cancel_on_signal, logging, progress, report_file};
use crate::problem::{summarise, with_hint};
use crate::progress::Progress;
use crate::remote_call::run_with_timeout;
use crate::runtime::{Cancel, Interrupted};
use crate::saved::{Definition, State};
use crate::service::Workspace;
use crate::service::client::{Client, Status, Unreachable};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Long enough for the server to restart.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(120);
/// Of each request once the user has asked to stop.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Takes a flag's value out of normalised arguments.
pub fn take(arguments: &mut Vec<String>, flag: &str) -> Option<String> {
    let prefix = format!("--{flag}=");
    let index = arguments.iter().position(|word| word.starts_with(&prefix))?;
    Some(arguments.remove(index).split_off(prefix.len()))
}

pub fn run(url: &str, tool: &str, mut arguments: Vec<String>) -> Result<()> {
    take(&mut arguments, "report").map_or(Ok(()), |path| report_file::begin(Path::new(&path)))?;
    let client = Client::new(url)?;
    let cancel = cancel_on_signal()?;
    let id = client.submit(&Definition { tool: tool.to_owned(), arguments }, &cancel)?.id;
    let mut watcher = Watcher { client, id: &id, cancel, has_cancelled: false, shown: [0, 0] };
    let status = progress::showing(|progress| watcher.follow(progress));
    let status =
        status.map_err(|error| with_hint(error, format!("the job may go on; its id is {id}")))?;
    if let Some(report) = status.report.filter(serde_json::Value::is_object) {
        report_file::set_content(&report);
    }
    match status.job.state {
        State::Succeeded => Ok(()),
        State::Cancelled => bail!("the job was cancelled"),
        _ => bail!(AlreadyShown::default()),
    }
}

struct Watcher<'a> {
    client: Client,
    id: &'a str,
    cancel: Cancel,
    has_cancelled: bool,
    /// The bytes of the log and of the output.
    shown: [u64; 2],
}

impl Watcher<'_> {
    fn follow(&mut self, progress: &Progress) -> Result<Status> {
        let mut lost_at = None;
        loop {
            match self.look() {
                Ok(status) if status.job.state.is_final() => return Ok(status),
                Ok(status) => {
                    progress.set(status.progress.unwrap_or_default());
                    lost_at = None;
                }
                // The next round cancels the job.
                Err(error) if error.is::<Interrupted>() => {}
                Err(error)
                    if error.is::<Unreachable>()
                        && !self.cancel.is_cancelled()
                        && lost_at
                            .is_none_or(|time: Instant| time.elapsed() < RECONNECT_TIMEOUT) =>
                {
                    if lost_at.is_none() {
                        warn!("Waiting for the service: {}", summarise(&error));
                        lost_at = Some(Instant::now());
                    }
                    std::thread::sleep(LOOK_EVERY);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Calls `send` with the client and the job's id. The first signal interrupts it.
    fn request<T: Send + 'static>(
        &self,
        send: impl FnOnce(&Client, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let client = self.client.clone();
        let id = self.id.to_owned();
        let call = move || send(&client, &id);
        if self.cancel.is_cancelled() {
            run_with_timeout(CANCEL_TIMEOUT, &Cancel::new(), call)
        } else {
            run_with_timeout(RECONNECT_TIMEOUT, &self.cancel, call)
        }
    }

    fn look(&mut self) -> Result<Status> {
        if self.cancel.is_cancelled() && !self.has_cancelled {
            self.request(Client::cancel)?;
            self.has_cancelled = true;
        }
        let status = self.request(|client, id| client.watch(id, LOOK_EVERY))?;
        let files = [(Workspace::LOG, status.log_bytes), (Workspace::OUTPUT, status.output_bytes)];
        for (index, (file, length)) in files.into_iter().enumerate() {
            while self.shown[index] < length {
                let offset = self.shown[index];
                let bytes = self.request(move |client, id| client.printed(id, file, offset))?;
                self.shown[index] =
                    if bytes.is_empty() { length } else { offset + bytes.len() as u64 };
                match file {
                    Workspace::LOG => logging::print(&bytes),
                    _ => io::stdout().write_all(&bytes)?,
                }
            }
        }
        Ok(status)
    }
}
