//! Lets our blocking threads use asynchronous libraries, and be interrupted while they wait.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
pub use tokio_util::sync::CancellationToken as Cancel;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.expect("a process can start threads")
});

/// Cancelled by the first SIGINT or SIGTERM. It ends the waits that no job's own token reaches.
pub static SHUTDOWN: LazyLock<Cancel> = LazyLock::new(Cancel::new);

#[derive(Debug, thiserror::Error)]
#[error("the job was interrupted")]
pub struct Interrupted;

pub fn check(cancel: &Cancel) -> Result<()> {
    if cancel.is_cancelled() { Err(Interrupted.into()) } else { Ok(()) }
}

pub fn wait<T>(cancel: &Cancel, future: impl Future<Output = T>) -> Result<T> {
    Ok(RUNTIME.block_on(cancel.run_until_cancelled(future)).ok_or(Interrupted)?)
}

pub fn sleep(cancel: &Cancel, duration: Duration) -> Result<()> {
    wait(cancel, async { tokio::time::sleep(duration).await })
}

/// The pause before another attempt: none at first, and then ever longer.
pub fn back_off(cancel: &Cancel, failures: u32) -> Result<()> {
    sleep(cancel, Duration::from_millis(250) * ((1 << failures) - 1))
}

/// Keeps freed buffers for the next batch. By default they go back to the kernel, and each page
/// costs a fault again.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for setting in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointer, and any value is valid.
        #[allow(unsafe_code)]
        unsafe {
            libc::mallopt(setting, 32 << 20)
        };
    }
}
