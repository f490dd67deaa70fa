//! Starts a tenant's process, and in that process gives up all else before the first of its words is read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use anyhow::Result;
use rustix::process::{
    DumpableBehavior, Pid, Resource, Rlimit, Signal, getrlimit, set_dumpable_behavior, setrlimit,
};
use serde::{Deserialize, Serialize};

use super::{Service, Workspace};
use crate::grant::{self, Grant};
use crate::saved::Definition;

/// They say where the site files and the trusted certificates are.
const INHERITED_PATHS: &str = "HADOOP_CONF_DIR HADOOP_HOME HIVE_CONF_DIR HIVE_HOME HBASE_CONF_DIR HBASE_HOME \
    SQOOP_CONF_DIR SQOOP_HOME SSL_CERT_FILE SSL_CERT_DIR";

/// It travels over standard input, where no other process sees the password.
#[derive(Serialize, Deserialize)]
pub struct Order {
    definition: Definition,
    grant: Grant,
    memory_bytes: u64,
    cpu_seconds: u64,
}

impl Order {
    /// The child's only argument.
    pub const ARGUMENT: &str = "--as-tenant";

    /// Confines this process for good, and returns what it is to do.
    pub fn take() -> Result<Definition> {
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let Self { definition, grant, memory_bytes, cpu_seconds } =
            serde_json::from_reader(io::stdin().lock())?;
        // Unlike the address space, the data leaves out what wasmtime only reserves.
        for (resource, soft, grace) in [
            (Resource::Data, memory_bytes, 0),
            (Resource::Cpu, cpu_seconds, 1),
            (Resource::Core, 0, 0),
        ] {
            let [current, maximum] = [soft, soft.saturating_add(grace)]
                .map(|limit| Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX))));
            setrlimit(resource, Rlimit { current, maximum })?;
        }
        // If the server dies while it holds us back, the kernel sends this and lets us go on.
        signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default())?;
        grant::confine(grant);
        Ok(definition)
    }
}

impl Service {
    /// Returns once the child has ended.
    pub(super) fn run_child(
        &self,
        tenant: &str,
        workspace: &Workspace,
        definition: Definition,
        grant: Grant,
    ) -> Result<()> {
        let (settings, home) = (&self.config.tenants[tenant], self.home(tenant));
        let (memory, cpu_seconds) = (settings.limits.memory, settings.limits.cpu_seconds.get());
        let order = serde_json::to_vec(&Order {
            definition,
            grant,
            memory_bytes: memory.as_u64(),
            cpu_seconds,
        })?;
        let log = workspace.open_log()?;
        log.lock()?;

        // This is still our own code after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("sqooner")
            .arg(Order::ARGUMENT)
            .current_dir(&workspace.0)
            .process_group(0)
            .env_clear();
        let inherited = INHERITED_PATHS
            .split(' ')
            .filter_map(|name| Some((name, std::path::absolute(std::env::var_os(name)?).ok()?)));
        command.envs(inherited).envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)));
        command.env("HADOOP_USER_NAME", settings.hadoop_user.as_deref().unwrap_or(tenant));
        command.env("TMPDIR", &workspace.0).env("XDG_CACHE_HOME", home.join("cache"));
        command.env("SQOONER_PLUGINS", home.join("plugins"));
        command
            .stdin(Stdio::piped())
            .stdout(File::create(workspace.file(Workspace::OUTPUT))?)
            .stderr(log);
        let mut child = command.spawn()?;
        // Our copy of the log would keep its lock.
        drop(command);

        // Without its order the child does nothing, so none runs that a later server cannot find.
        let mut input = child.stdin.take().expect("it is piped");
        let told = fs::write(workspace.file(Workspace::PID), child.id().to_string())
            .and_then(|()| input.write_all(&order));
        drop(input);
        self.supervise(tenant, workspace, Some(Pid::from_child(&child)))?;
        let cause = match child.wait()?.signal().and_then(Signal::from_named_raw) {
            None => return Ok(told?),
            Some(Signal::XCPU) => format!("it used its {cpu_seconds} seconds of CPU time"),
            Some(Signal::ABORT) => format!("it failed to get memory, of which it may use {memory}"),
            Some(signal) => format!("it got signal {}", signal.as_raw()),
        };
        Ok(workspace.tell(&format!("The job was ended: {cause}"))?)
    }

    /// Governs a child, which may be an earlier server's, until it ends.
    pub(super) fn supervise(
        &self,
        tenant: &str,
        workspace: &Workspace,
        pid: Option<Pid>,
    ) -> Result<()> {
        let log = workspace.open_log()?;
        if log.try_lock().is_err() {
            let _governed = pid.map(|pid| self.governor.govern(tenant, workspace, pid));
            log.lock()?;
        }
        // A child that another thread is starting holds a copy of this file for a moment.
        Ok(log.unlock()?)
    }
}
