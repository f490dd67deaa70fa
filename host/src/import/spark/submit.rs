//! Runs `driver.py` under `spark-submit`, and talks to it over a socket that only our user can open.

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use log::info;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::order::{Answer, Order};
use crate::hadoop::Config;
use crate::problem::{OrHint, with_hint};
use crate::runtime::{self, Cancel};

const PROGRAM: &str = "sqooner-task";
const POLL: Duration = Duration::from_millis(50);
const TIME_TO_STOP: Duration = Duration::from_secs(20);

pub struct Driver {
    child: Child,
    socket: Option<BufReader<UnixStream>>,
    log: PathBuf,
    cancel: Cancel,
}

impl Driver {
    /// The files in `shipment` go to the workers, with this program.
    pub fn start(
        config: &Config,
        shipment: &Path,
        readers: NonZeroUsize,
        cancel: &Cancel,
    ) -> Result<Self> {
        static SECRET: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(?i)secret|password|token|access[.]?key").unwrap());
        fs::copy("/proc/self/exe", shipment.join(PROGRAM))?;
        let files = fs::read_dir(shipment)?.map(|entry| Ok(entry?.path()));
        let files = files.collect::<Result<Vec<_>>>()?;
        let private = shipment.join("private");
        DirBuilder::new().mode(0o700).create(&private)?;
        let [script, socket, log] = ["sqooner.py", "socket", "log"].map(|name| private.join(name));
        fs::write(&script, include_str!("driver.py"))?;
        let listener = UnixListener::bind(&socket)?;
        listener.set_nonblocking(true)?;

        let properties = config.all().filter(|(name, _)| name.starts_with("spark."));
        let (secret, open): (Vec<_>, _) = properties.partition(|(name, _)| SECRET.is_match(name));
        let home = std::env::var_os("SPARK_HOME").map(|home| Path::new(&home).join("bin"));
        let mut submit = Command::new(home.unwrap_or_default().join("spark-submit"));
        submit.args(
            open.iter().flat_map(|(name, value)| ["--conf".into(), format!("{name}={value}")]),
        );
        submit.args(["--deploy-mode", "client"]).arg(script).arg(socket);
        // Spark shows its driver's environment, and hands parts of it on.
        submit.env_remove("SQOONER_PASSWORD").env_remove("SQOONER_TOKEN").process_group(0);
        submit.stdin(Stdio::null());
        let file = File::create(&log)?;
        if log::max_level() == log::LevelFilter::Debug {
            submit.stdout(std::io::stderr());
        } else {
            submit.stdout(file.try_clone()?).stderr(file);
        }
        let child = submit.spawn().context("cannot run spark-submit");
        let child = child.hint("set SPARK_HOME, or put spark-submit on PATH")?;

        let mut driver = Self { child, socket: None, log, cancel: cancel.clone() };
        let stream = loop {
            match listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => driver.check_is_running()?,
                accepted => break accepted?.0,
            }
            runtime::sleep(cancel, POLL)?;
        };
        stream.set_read_timeout(Some(POLL))?;
        let command = [PROGRAM, super::ARGUMENT];
        let settings =
            json!({"files": files, "command": command, "readers": readers, "secret": secret});
        writeln!(&stream, "{settings}")?;
        driver.socket = Some(BufReader::new(stream));
        info!("Spark runs it as {}", driver.next_line()?.trim_end());
        Ok(driver)
    }

    pub fn send<'a>(&mut self, orders: impl Iterator<Item = &'a Order>) -> Result<()> {
        let lines = orders.map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let socket = self.socket.as_mut().expect("it is connected").get_mut();
        Ok(socket.write_all((serde_json::to_string(&lines)? + "\n").as_bytes())?)
    }

    /// With its order's number.
    pub fn next_answer(&mut self) -> Result<(usize, Answer)> {
        Ok(serde_json::from_str(&self.next_line()?)?)
    }

    fn next_line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            runtime::check(&self.cancel)?;
            match self.socket.as_mut().expect("it is connected").read_until(b'\n', &mut line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return Err(self.failure()),
                Ok(_) => {}
            }
        }
        Ok(String::from_utf8(line)?)
    }

    fn check_is_running(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_some() { Err(self.failure()) } else { Ok(()) }
    }

    fn failure(&mut self) -> anyhow::Error {
        self.stop();
        let log = String::from_utf8_lossy_owned(fs::read(&self.log).unwrap_or_default());
        let is_telling = |line: &&str| line.contains("Error") || line.contains("Exception");
        let mut lines = log.lines().filter(|line| !line.starts_with(char::is_whitespace));
        let cause = lines.clone().rfind(is_telling).or(lines.next_back()).unwrap_or("see above");
        with_hint(
            anyhow!("Spark gave up: {cause:.500}"),
            "--verbose shows its log; a task's own is in its executor's stderr",
        )
    }

    /// The driver ends its application once the socket closes.
    fn stop(&mut self) {
        let patience = if self.socket.take().is_some() { TIME_TO_STOP } else { Duration::ZERO };
        let began = Instant::now();
        while let Ok(None) = self.child.try_wait() {
            if began.elapsed() >= patience {
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.stop();
    }
}
