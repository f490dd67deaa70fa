//! Processes and folders that cannot outlive their owner.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Asks again and again, for up to two minutes.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
    Ok(())
}

/// A shell that acts when its input closes. That happens on drop, but also when a static is
/// never dropped or our process is killed.
struct Watchdog(Child);

impl Watchdog {
    fn spawn(shell: &mut Command) -> Result<Self> {
        // In a group of its own, Ctrl-C does not end it before it has cleaned up.
        Ok(Self(shell.stdin(Stdio::piped()).process_group(0).spawn()?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.wait();
    }
}

pub struct Scratch {
    pub path: PathBuf,
    _remover: Watchdog,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let path = tempfile::tempdir()?.keep();
        let mut shell = Command::new("sh");
        let script = r#"read _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;
        shell.args(["-c", script]).arg(&path).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { _remover: Watchdog::spawn(&mut shell)?, path })
    }
}

pub struct Server {
    _killer: Watchdog,
}

impl Server {
    /// Starts `command`, and waits until its log holds `ready`.
    pub fn start(command: &Command, log: &Path, ready: &str) -> Result<Self> {
        Self::start_until(command, log, |logged| logged.contains(ready))
    }

    pub fn start_until(
        command: &Command,
        log: &Path,
        is_ready: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let file = File::create(log)?;
        let script = r#"exec 3<&0; "$@" 3<&- & server=$!
                        { read _ <&3; kill -9 $server; } & wait $server; kill $!"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(command.get_program()).args(command.get_args());
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut watchdog = Watchdog::spawn(shell.stdout(file.try_clone()?).stderr(file))?;
        let logged = || fs::read_to_string(log).unwrap_or_default();
        let mut has_ended = || !matches!(watchdog.0.try_wait(), Ok(None));
        let waited = wait_until("the server is ready", || is_ready(&logged()) || has_ended());
        ensure!(waited.is_ok() && !has_ended(), "the server did not start:\n{}", logged());
        Ok(Self { _killer: watchdog })
    }
}
