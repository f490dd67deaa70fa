//! One attempt at one range, in a process that Spark started on a worker.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::order::{Answer, Order, shape};
use crate::fs::{FileSystems, Transient};
use crate::hadoop::Config;
use crate::hive::Table;
use crate::import::load::{Done, Reading, Workers};
use crate::import::{Plan, Purpose, read};
use crate::mysql::{self, Pool, Secret, Snapshot, Throttle};
use crate::plugin;
use crate::problem::{explain, problem};
use crate::progress::Progress;
use crate::runtime::Cancel;

/// The task's only argument.
pub const ARGUMENT: &str = "--as-spark-task";

/// Fails, for Spark to try again, only where that may help. It must be the process's first act.
pub fn run_task(program: &Path) -> Result<()> {
    // An executor that is killed must not leave a reader on the database.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let order: Order = serde_json::from_reader(io::stdin().lock())?;
    // The plugins were shipped beside the program.
    std::env::set_current_dir(program.with_file_name("."))?;
    let _tokens = take_identity(&order)?;
    let answer = match attempt(order) {
        Err(error)
            if mysql::is_connection_failure(&error)
                || mysql::Error::is_network(&error)
                || error.is::<Transient>() =>
        {
            return Err(error);
        }
        outcome => outcome.unwrap_or_else(|error| Answer::Failed(explain(&error))),
    };
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?)
}

/// The HDFS client reads its user and its tokens only from the environment.
#[allow(unsafe_code)]
fn take_identity(order: &Order) -> Result<File> {
    let mut file = File::from(memfd_create("tokens", MemfdFlags::CLOEXEC)?);
    file.write_all(order.secrets.tokens.as_deref().unwrap_or_default())?;
    // SAFETY: no other thread has been started.
    unsafe {
        std::env::set_var("HADOOP_USER_NAME", &order.hadoop_user);
        std::env::remove_var("HADOOP_PROXY_USER");
        std::env::remove_var("HADOOP_TOKEN_FILE_LOCATION");
        if order.secrets.tokens.is_some() {
            let path = format!("/proc/self/fd/{}", file.as_raw_fd());
            std::env::set_var("HADOOP_TOKEN_FILE_LOCATION", path);
        }
    }
    Ok(file)
}

fn attempt(order: Order) -> Result<Answer> {
    let Order { mut job, secrets, .. } = order;
    (job.endpoint.password, job.endpoint.tls.key) =
        (Secret(secrets.password), Secret(secrets.tls_key));
    plugin::secrets::provide(secrets.of_plugins);
    let mut config = Config::default();
    order.properties.iter().for_each(|(name, value)| config.set(name, value));
    let (file_systems, cancel) = (FileSystems::new(config, true), &Cancel::new());

    let attempts = file_systems.resolve(&order.attempts)?;
    if attempts.status()?.is_none() {
        return Err(problem(
            format!("a worker does not find {attempts}"),
            "import to HDFS, or to a directory that every worker has mounted",
        ));
    }
    let hive_table = order.hive_table.as_deref().map(Table::from_bytes).transpose()?;
    let mut plan = Plan::new(job, Purpose::Task(hive_table.as_ref()), &file_systems, cancel)?;
    let table = &mut plan.tables[0];
    if shape(table) != order.shape {
        return Err(problem(
            "the source table or its columns changed while the job ran",
            "run it again",
        ));
    }
    table.scan.statements = vec![order.statement];
    table.increment = serde_json::from_str(&order.increment)?;

    let (job, table) = (&plan.job, &plan.tables[0]);
    let (progress, throttle) = (&Progress::default(), &Throttle::new(job.pace, &job.endpoint));
    let workers = Workers { plan: &plan, progress, throttle, retries: &AtomicU32::new(0), cancel };
    let mut snapshot = Snapshot::open(&job.endpoint, 1, &plan.to_lock, false, cancel)?;
    snapshot.verify_schema(&plan.schema)?;
    let reading = Reading { workers, pool: Pool::new(snapshot.connections, 1), readers: 1 };
    let name = format!("{}-{}-{:016x}", order.numbers.0, std::process::id(), fastrand::u64(..));
    let directory = attempts.join(&name);
    directory.make_dirs()?;
    let tally = table.write_range(0, &directory, order.numbers, &reading)?;
    read::check_part(&reading, table, 0, &tally).context("cannot count the range")?;
    Ok(Answer::Done { attempt: name, part: Done::of(&tally) })
}
