//! The cluster, the login and the signals of one run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use log::{error, warn};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::flags::{Common, Hadoop};
use super::logging;
use super::login::Login;
use crate::fs::FileSystems;
use crate::grant;
use crate::hadoop::Config;
use crate::hadoop::kerberos;
use crate::runtime::{Cancel, Interrupted, SHUTDOWN};
use crate::service::Workspace;

/// What every tool that talks to a database starts with.
pub struct Session {
    pub file_systems: FileSystems,
    pub login: Login,
    pub cancel: Cancel,
}

impl Session {
    pub fn start(common: &Common, as_sqoop: bool) -> Result<Self> {
        logging::set_verbose(common.general.verbose);
        let file_systems = file_systems(&common.hadoop, as_sqoop)?;
        // The prompt for a password must come first, to keep the terminal's own Ctrl-C.
        let login = log_in(common, &file_systems)?;
        Ok(Self { file_systems, login, cancel: cancel_on_signal()? })
    }
}

pub fn log_in(common: &Common, file_systems: &FileSystems) -> Result<Login> {
    let granted = grant::current().and_then(|grant| grant.password.clone());
    Login::new(&common.connection, granted.or(std::env::var("SQOONER_PASSWORD").ok()), file_systems)
}

pub fn file_systems(flags: &Hadoop, as_sqoop: bool) -> Result<FileSystems> {
    let mut config = Config::discover()?;
    for file in &flags.conf {
        config.load(file)?;
    }
    if let Some(uri) = &flags.fs {
        config.set("fs.defaultFS", uri);
    }
    if let Some(file) = &flags.keytab {
        config.set(kerberos::Login::KEYTAB, &file.display().to_string());
    }
    if let Some(name) = &flags.principal {
        config.set(kerberos::Login::PRINCIPAL, name);
    }
    for (name, value) in flags.define.iter().filter_map(|property| property.split_once('=')) {
        config.set(name.trim(), value);
    }
    Ok(FileSystems::new(config, !as_sqoop))
}

/// How long a job may clean up after a signal.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);
/// How much longer it may take to finish a commit that it has begun.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(50);

static IS_COMMITTING: AtomicBool = AtomicBool::new(false);

/// Marks the start of the commit. A service must not simply rerun a job that is killed after it.
pub fn before_commit() -> Result<()> {
    IS_COMMITTING.store(true, Ordering::Relaxed);
    Ok(grant::current().map_or(Ok(()), |_| Workspace::own().note_publishing())?)
}

/// Returns a token that SIGINT and SIGTERM cancel. The process exits at a second signal, or if a
/// stalled server keeps it from ending in time.
pub fn cancel_on_signal() -> Result<Cancel> {
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    std::thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        std::thread::spawn(exit_after_timeout);
        warn!("Stopping and cleaning up; a second signal ends the process at once");
        SHUTDOWN.cancel();
        signals.next();
        exit_without_cleanup();
    });
    Ok(SHUTDOWN.child_token())
}

fn exit_after_timeout() {
    std::thread::sleep(CLEANUP_TIMEOUT);
    if IS_COMMITTING.load(Ordering::Relaxed) {
        std::thread::sleep(COMMIT_TIMEOUT);
    }
    exit_without_cleanup();
}

fn exit_without_cleanup() {
    let (sender, receiver) = std::sync::mpsc::channel();
    // The report and standard error may be pipes that nobody reads.
    std::thread::spawn(move || {
        let message = format!("{Interrupted}, and the next run finishes its cleanup");
        super::report_file::finish(Some(&message));
        error!("Exiting: {message}");
        sender.send(())
    });
    let _ = receiver.recv_timeout(Duration::from_secs(2));
    signal_hook::low_level::exit(1);
}

/// After a signal, whatever failed did so because we closed its socket.
pub fn blame_signal<T>(result: Result<T>, cancel: &Cancel) -> Result<T> {
    result.map_err(|error| {
        if cancel.is_cancelled() && !error.is::<Interrupted>() { Interrupted.into() } else { error }
    })
}
