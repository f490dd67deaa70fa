//! One Sqooner for many tenants. The server only keeps the queue; all that a tenant's words or code
//! can steer runs in a child process.

mod api;
mod child;
pub mod client;
mod config;
mod governor;
mod jobs;
mod listener;
mod plugins;
mod workspace;

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

use anyhow::{Context, Result, anyhow};
pub use child::Order;
pub use config::{Config, Tenant};
pub use workspace::Workspace;

use self::governor::Governor;
use crate::runtime::RUNTIME;
use crate::saved::{Definition, Place, Store};

/// A tenant's command as it is to run.
pub struct Admitted {
    pub definition: Definition,
    pub connection: Option<String>,
}

/// Refuses what the tenant's flags alone show to be wrong or not granted.
pub type Admit = fn(&Tenant, &Definition) -> Result<Admitted>;

struct Service {
    config: Config,
    admit: Admit,
    store: Mutex<Store>,
    /// Goes with `store`.
    submitted: Condvar,
    ended: tokio::sync::Notify,
    governor: Governor,
    /// One upload or removal at a time for each tenant.
    plugin_turns: BTreeMap<String, Arc<tokio::sync::Mutex<()>>>,
}

impl Service {
    fn home(&self, tenant: &str) -> PathBuf {
        self.config.state_directory.join("tenants").join(tenant)
    }
}

/// Runs until the process is ended. Running jobs outlive it, and the next server takes them over.
pub fn serve(config: Config, address: SocketAddr, admit: Admit) -> Result<()> {
    let listener = listener::Listener::bind(address, config.tls.as_ref())?;
    let state = &config.state_directory;
    let open = || {
        DirBuilder::new().recursive(true).mode(0o700).create(state)?;
        let lock = File::create(state.join("lock"))?;
        lock.try_lock().map_err(|_| anyhow!("another server is using it"))?;
        anyhow::Ok((lock, Store::open(Place::File(state.join("jobs.db")))?))
    };
    let (_lock, store) =
        open().with_context(|| format!("cannot keep the state in {}", state.display()))?;
    let service = Arc::new(Service {
        plugin_turns: config.tenants.keys().map(|name| (name.clone(), Arc::default())).collect(),
        config,
        admit,
        store: store.into(),
        submitted: Condvar::new(),
        ended: Default::default(),
        governor: Governor::default(),
    });
    let governed = service.clone();
    std::thread::spawn(move || governed.governor.run());
    jobs::start_workers(&service)?;
    RUNTIME.block_on(listener.serve(api::routes(service)))
}
