//! Finds a cluster's servers through ZooKeeper, and waits while the cluster settles.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use prost::Message;
use zookeeper_client::{Client, Error};

use super::TableName;
use super::messages::{AboutTable, Descriptors, ServerNode};
use super::regions::Regions;
use super::rpc::{self, Connection, Service, Unsettled};
use crate::hadoop::Config;
use crate::hadoop::kerberos::{self, Security};
use crate::problem::{OrHint, problem, with_hint};
use crate::remote_call::{self, timeout_error};
use crate::runtime::{self, Cancel};

/// Long enough for a dead server's regions to be recovered.
const DEFAULT_OPERATION_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_RPC_TIMEOUT: Duration = Duration::from_secs(60);
/// A quorum that has never answered is more likely misconfigured than restarting.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(15);
const ZOOKEEPER_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Cluster {
    quorum: String,
    parent_node: String,
    /// Bounds an operation with its retries.
    pub(super) operation_timeout: Duration,
    /// Bounds the wait for one response.
    rpc_timeout: Duration,
    has_reached_zookeeper: AtomicBool,
    /// The master's, and the region servers'.
    security: Option<[Security; 2]>,
}

impl Cluster {
    pub fn configured(config: &Config) -> Result<Self> {
        Self::find(config)?.ok_or_else(|| {
            problem(
                "no hbase-site.xml says where HBase is",
                "set HBASE_CONF_DIR, or pass -D hbase.zookeeper.quorum=HOST,HOST",
            )
        })
    }

    pub fn find(config: &Config) -> Result<Option<Self>> {
        let config = config.over_site("hbase", None)?;
        let port = config.get("hbase.zookeeper.property.clientPort");
        // A standalone HBase's file names only its directory.
        let is_known = port.is_some()
            || config.get("hbase.rootdir").is_some()
            || config.get("hbase.tmp.dir").is_some();
        let Some(hosts) =
            config.get("hbase.zookeeper.quorum").or(is_known.then(|| "localhost".into()))
        else {
            return Ok(None);
        };
        let hosts = hosts.split(',').map(str::trim).map(|host| match host.contains(':') {
            true => host.to_owned(),
            false => format!("{host}:{}", port.as_deref().unwrap_or("2181")),
        });
        let get_timeout = |name: &str, default| {
            let millis = config.get(name).map(|millis| millis.parse()).transpose();
            let millis =
                millis.with_context(|| format!("{name} is not a number of milliseconds"))?;
            anyhow::Ok(millis.map_or(default, Duration::from_millis))
        };
        // A socket cannot have a timeout of 0.
        let rpc_timeout = Some(get_timeout("hbase.rpc.timeout", DEFAULT_RPC_TIMEOUT)?)
            .filter(|timeout| !timeout.is_zero());
        let security = |server: &str| {
            let principal =
                [server, "regionserver"].map(|name| format!("hbase.{name}.kerberos.principal"));
            let token = kerberos::tokens("HBASE_AUTH_TOKEN")?.into_iter().next();
            Security::new(&config, &[&principal[0], &principal[1]], "hbase.rpc.protection", token)
        };
        Ok(Some(Self {
            security: match config.is("hbase.security.authentication", "kerberos") {
                true => Some([security("master")?, security("regionserver")?]),
                false => None,
            },
            quorum: hosts.collect::<Vec<_>>().join(","),
            parent_node: config.get("zookeeper.znode.parent").unwrap_or("/hbase".into()),
            operation_timeout: get_timeout(
                "hbase.client.operation.timeout",
                DEFAULT_OPERATION_TIMEOUT,
            )?,
            rpc_timeout: rpc_timeout.unwrap_or(DEFAULT_RPC_TIMEOUT),
            has_reached_zookeeper: false.into(),
        }))
    }

    /// Returns each ZooKeeper server's `HOST:PORT`, followed by HBase's parent znode.
    pub fn get_addresses(&self) -> Vec<String> {
        let parent_node = self.parent_node.trim_end_matches('/');
        self.quorum.split(',').map(|server| format!("{server}{parent_node}")).collect()
    }

    /// Asks once, without waiting for a cluster that is settling.
    pub fn greet(&self, cancel: &Cancel) -> Result<()> {
        let table = "sqooner".parse::<TableName>()?;
        let about = AboutTable { table: table.message() };
        let asked = self.master(cancel)?.call::<Descriptors>("GetTableDescriptors", &about);
        asked.and_then(|_| Regions::of(&table, self, cancel)).map(drop)
    }

    pub(super) fn open(
        &self,
        address: &str,
        service: Service,
        cancel: &Cancel,
    ) -> Result<Connection> {
        let security = self.security.as_ref().map(|[master, region_server]| {
            if matches!(service, Service::Master) { master } else { region_server }
        });
        Connection::open(address, service, security.cloned(), self.rpc_timeout, cancel)
    }

    pub(super) fn master(&self, cancel: &Cancel) -> Result<Connection> {
        self.open(&self.address_in("master", cancel)?, Service::Master, cancel)
    }

    pub(super) fn meta_server(&self, cancel: &Cancel) -> Result<Connection> {
        self.open(&self.address_in("meta-region-server", cancel)?, Service::Reading, cancel)
    }

    /// Repeats `attempt` while it fails with a transient error, up to the operation timeout.
    pub(super) fn retry_with_backoff<T>(
        &self,
        cancel: &Cancel,
        attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let start_time = Instant::now();
        let is_retryable = |error: &anyhow::Error| {
            rpc::is_retryable(error)
                && (self.has_reached_zookeeper.load(Ordering::Relaxed)
                    || start_time.elapsed() < FIRST_CONTACT_TIMEOUT)
        };
        let timeout = self.operation_timeout;
        remote_call::retry_with_backoff("HBase", timeout, cancel, is_retryable, attempt).map_err(|error| {
            let hint = "check the cluster; -D hbase.client.operation.timeout=MILLISECONDS waits longer";
            if is_retryable(&error) { with_hint(error, hint) } else { error }
        })
    }

    fn address_in(&self, node: &str, cancel: &Cancel) -> Result<String> {
        let path = format!("{}/{node}", self.parent_node.trim_end_matches('/'));
        let read = async {
            let client = Client::connector().with_fail_eagerly().connect(&self.quorum).await?;
            match client.get_data(&path).await {
                // The parent outlives its servers.
                Err(Error::NoNode) => {
                    client.get_data(self.parent_node.trim_end_matches('/')).await.map(|_| None)
                }
                other => other.map(|(data, _)| Some(data)),
            }
        };
        let timeout = ZOOKEEPER_TIMEOUT.min(self.rpc_timeout);
        let data = runtime::wait(cancel, async { tokio::time::timeout(timeout, read).await })?
            .map_err(|_| anyhow::Error::from(timeout_error(timeout)))
            .and_then(|result| result.map_err(convert_zookeeper_error))
            .with_context(|| format!("cannot read {path} from ZooKeeper at {}", self.quorum))
            .hint("check that HBase runs, and hbase.zookeeper.quorum and zookeeper.znode.parent")?;
        self.has_reached_zookeeper.store(true, Ordering::Relaxed);
        let data = data.ok_or_else(|| Unsettled(format!("HBase has no {node} at present")))?;
        // The message follows the writer's name and a magic word.
        let start = memchr::memmem::find(&data, b"PBUF")
            .with_context(|| format!("{path} is not HBase's"))?;
        let server = ServerNode::decode(&data[start + 4..])?.server;
        Ok(format!("{}:{}", server.host, server.port))
    }
}

/// Makes connection failures [`io::Error`]s, which are retried.
fn convert_zookeeper_error(error: Error) -> anyhow::Error {
    match error {
        Error::NoNode | Error::NoAuth | Error::AuthFailed | Error::BadArguments(_) => error.into(),
        _ => io::Error::other(error.to_string()).into(),
    }
}
