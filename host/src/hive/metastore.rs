//! The metastore's calls that Hive 2.3 to 4 all have. Numbers are those of `hive_metastore.thrift`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use log::warn;

use super::connection::{Connection, ServerException};
use super::thrift::{Struct, Value};
use super::{DefaultPartition, Partition, Table, TableName, login};
use crate::hadoop::Config;
use crate::hadoop::kerberos::Security;
use crate::problem::{OrHint, problem, summarise};
use crate::remote_call::retry_with_backoff;
use crate::runtime::Cancel;

/// The default of Hive's own clients.
const DEFAULT_SOCKET_TIMEOUT: Duration = Duration::from_secs(600);
/// With the delay, long enough for a metastore to restart.
const DEFAULT_RETRY_COUNT: u32 = 30;
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_CATALOG: &str = "hive";
const PARTITIONS_PER_CALL: usize = 300;

/// Settings that need another transport than plain binary Thrift.
const UNSUPPORTED: [(&str, &str, &str); 4] = [
    ("use.SSL", "true", "TLS"),
    ("thrift.framed.transport.enabled", "true", "framed Thrift"),
    ("thrift.compact.protocol.enabled", "true", "compact Thrift"),
    ("client.thrift.transport.mode", "http", "HTTP"),
];

/// Where to connect. A connection is kept only for a few calls, as an import can outlast it.
#[derive(Clone)]
pub struct Metastore {
    addresses: Vec<String>,
    security: Option<Security>,
    socket_timeout: Duration,
    /// How long an outage is retried for.
    retry_timeout: Duration,
    /// `metastore.catalog.default`, if it is set.
    catalog: Option<String>,
    pub default_partition: DefaultPartition,
}

/// Reconnects after an outage. It repeats only the calls that are idempotent.
pub struct Client {
    metastore: Metastore,
    cancel: Cancel,
    /// `None` after a failed call.
    connection: Option<Connection>,
    /// `None` for Hive 2, which has no catalogs.
    catalog: Option<String>,
}

impl Metastore {
    pub fn configured(config: &Config, home: Option<&Path>) -> Result<Self> {
        Self::read_settings(config, home)?.ok_or_else(|| {
            problem(
                "no hive-site.xml names a metastore in hive.metastore.uris",
                "set HIVE_CONF_DIR, or pass -D hive.metastore.uris=thrift://HOST:9083; start an embedded one as a service with `hive --service metastore`",
            )
        })
    }

    /// For diagnostics: an outage of this one is not retried.
    pub fn find(config: &Config, home: Option<&Path>) -> Result<Option<Self>> {
        let metastore = Self::read_settings(config, home)?;
        Ok(metastore.map(|metastore| Self { retry_timeout: Duration::ZERO, ..metastore }))
    }

    fn read_settings(config: &Config, home: Option<&Path>) -> Result<Option<Self>> {
        let config = config.over_site("hive", home)?;
        for (name, value, feature) in UNSUPPORTED {
            if ["hive.metastore", "metastore"]
                .iter()
                .any(|prefix| config.is(&format!("{prefix}.{name}"), value))
            {
                bail!(
                    "the Hive metastore needs {feature} ({name}={value}), which this version lacks"
                );
            }
        }
        let uris = config
            .get("hive.metastore.uris")
            .or(config.get("metastore.thrift.uris"))
            .unwrap_or_default();
        let addresses = uris
            .split(',')
            .map(|uri| uri.trim().trim_start_matches("thrift://").trim_end_matches('/'));
        let addresses: Vec<_> =
            addresses.filter(|address| !address.is_empty()).map(str::to_owned).collect();
        if addresses.is_empty() {
            return Ok(None);
        }
        let socket_timeout = get_duration(&config, "client.socket.timeout")?;
        let retry_delay = get_duration(&config, "client.connect.retry.delay")?;
        let retry_count = get_setting(&config, "connect.retries").map(|count| count.parse());
        let retry_count =
            retry_count.transpose().context("hive.metastore.connect.retries is not a number")?;
        let catalog = config.get("metastore.catalog.default").filter(|name| !name.is_empty());
        Ok(Some(Self {
            addresses,
            security: login::security(&config)?,
            socket_timeout: socket_timeout
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(DEFAULT_SOCKET_TIMEOUT),
            retry_timeout: retry_delay
                .unwrap_or(DEFAULT_RETRY_DELAY)
                .saturating_mul(retry_count.unwrap_or(DEFAULT_RETRY_COUNT)),
            catalog: catalog.map(|name| name.to_lowercase()),
            default_partition: DefaultPartition::from_site(&config),
        }))
    }

    /// Returns each `HOST:PORT`, followed by `/CATALOG` unless the catalog is the default one.
    pub fn get_addresses(&self) -> Vec<String> {
        let catalog = self.catalog.as_ref().filter(|catalog| *catalog != DEFAULT_CATALOG);
        let suffix = catalog.map(|catalog| format!("/{catalog}")).unwrap_or_default();
        self.addresses.iter().map(|address| format!("{address}{suffix}")).collect()
    }

    /// Connects to the first address that answers, and selects the catalog.
    pub fn connect(&self, cancel: &Cancel) -> Result<Client> {
        let mut client = Client {
            metastore: self.clone(),
            cancel: cancel.clone(),
            connection: None,
            catalog: None,
        };
        client.catalog = client.select_catalog()?;
        Ok(client)
    }

    fn open_connection(&self, cancel: &Cancel) -> Result<Connection> {
        let mut failures = Vec::new();
        for address in &self.addresses {
            match Connection::open(address, self.security.as_ref(), self.socket_timeout, cancel) {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(error),
            }
        }
        // One that refused us has more to say than one that is down.
        let failure = failures.into_iter().min_by_key(is_network_error);
        Err(failure.expect("there is an address"))
            .with_context(|| format!("cannot reach the Hive metastore at {}", self.addresses.join(" or ")))
            .hint("check that it runs, that hive.metastore.uris names its port, not HiveServer2's, and hive.metastore.sasl.enabled")
    }
}

/// Returns the property `hive.metastore.NAME`, or `metastore.NAME` as Hive 3 spells it.
pub(super) fn get_setting(config: &Config, name: &str) -> Option<String> {
    config.get(&format!("hive.metastore.{name}")).or(config.get(&format!("metastore.{name}")))
}

/// Parses a property such as `600`, `600s` or `10min`.
fn get_duration(config: &Config, name: &str) -> Result<Option<Duration>> {
    let Some(text) = get_setting(config, name) else { return Ok(None) };
    let unit = if text.ends_with(char::is_numeric) { "s" } else { "" };
    let duration = format!("{text}{unit}").to_lowercase().parse::<jiff::SignedDuration>();
    let duration = duration.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.map(Some).with_context(|| {
        format!("hive.metastore.{name}={text} is not a duration such as 600s, 10min or 1h")
    })
}

fn is_network_error(error: &Error) -> bool {
    error.is::<io::Error>()
}

impl Client {
    pub fn database_location(&mut self, name: &String) -> Result<String> {
        let arguments = Struct::default().with(1, &self.qualify_database(name));
        let found = self.find("get_database", arguments, 1)?;
        let missing = || {
            let catalog = self.metastore.catalog.as_ref().and(self.catalog.as_ref());
            let scope = catalog.map(|catalog| format!(" in the catalog `{catalog}`"));
            problem(
                format!("Hive has no database `{name}`{}", scope.unwrap_or_default()),
                format!("create it in Hive: CREATE DATABASE {name}"),
            )
        };
        Ok(found.ok_or_else(missing)?.text(3))
    }

    /// Returns the directory that the table `name` gets unless it is given another.
    pub fn get_default_location(&mut self, name: &TableName) -> Result<String> {
        let database_location = self.database_location(&name.database)?;
        Ok(format!("{}/{}", database_location.trim_end_matches('/'), name.table))
    }

    pub fn table(&mut self, name: &TableName) -> Result<Option<Table>> {
        let request = self.with_catalog(named(name), 4);
        let found = self.find("get_table_req", Struct::default().with(1, request), 2)?;
        Ok(found.map(|result| {
            let mut table = Table::from_thrift(result.child(1));
            table.default_partition = self.metastore.default_partition.clone();
            table
        }))
    }

    pub fn create_table(&mut self, table: &Table) -> Result<()> {
        let table = self.with_catalog(table.to_thrift(), 17);
        self.call_once("create_table", Struct::default().with(1, table))
    }

    /// Its files stay.
    pub fn forget_table(&mut self, name: &TableName) -> Result<()> {
        self.call_once("drop_table", self.qualify_table(name).with(3, Value::Bool(false)))
    }

    pub fn alter_table(&mut self, table: &Table) -> Result<()> {
        let arguments = self
            .qualify_table(&table.name)
            .with(3, self.with_catalog(table.to_thrift(), 17))
            .with(4, without_new_statistics());
        self.call_idempotent("alter_table_with_environment_context", arguments).map(drop)
    }

    pub fn partition_names(&mut self, table: &TableName) -> Result<Vec<String>> {
        let arguments = self.qualify_table(table).with(3, Value::Short(-1));
        Ok(self.query("get_partition_names", arguments)?.texts(0))
    }

    /// Those of `names` that exist.
    pub fn partitions(&mut self, table: &TableName, names: &[String]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(PARTITIONS_PER_CALL) {
            let arguments = self.qualify_table(table).with(3, Value::texts(names));
            let found = self.query("get_partitions_by_names", arguments)?;
            partitions.extend(found.children(0).map(Partition::from_thrift));
        }
        Ok(partitions)
    }

    /// Adds all at one moment, unless the metastore's database cannot take so many at once.
    pub fn add_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        match self.add_at_once(&table.name, partitions) {
            Err(error)
                if partitions.len() > PARTITIONS_PER_CALL && error.is::<ServerException>() =>
            {
                warn!("Adding the partitions in steps: {}", summarise(&error))
            }
            outcome => return outcome,
        }
        partitions
            .chunks(PARTITIONS_PER_CALL)
            .try_for_each(|some| self.add_at_once(&table.name, some))
    }

    /// Drops the partition `name` if it exists. Its files stay.
    pub fn drop_partition(&mut self, table: &TableName, name: &String) -> Result<()> {
        let arguments = self.qualify_table(table).with(3, name).with(4, Value::Bool(false));
        self.find("drop_partition_by_name", arguments, 1).map(drop)
    }

    fn add_at_once(&mut self, table: &TableName, partitions: &[Partition]) -> Result<()> {
        let request = named(table)
            .with(3, self.encode_partitions(table, partitions))
            .with(4, Value::Bool(false))
            .with(5, Value::Bool(false));
        let request = self.with_catalog(request, 6);
        self.call_once("add_partitions_req", Struct::default().with(1, request))
    }

    pub fn alter_partitions(&mut self, table: &TableName, partitions: &[Partition]) -> Result<()> {
        partitions.chunks(PARTITIONS_PER_CALL).try_for_each(|partitions| {
            let arguments = self
                .qualify_table(table)
                .with(3, self.encode_partitions(table, partitions))
                .with(4, without_new_statistics());
            self.call_idempotent("alter_partitions_with_environment_context", arguments).map(drop)
        })
    }

    /// Returns the catalog that each call names, as Hive's client does, so that the server's own
    /// default has no effect.
    fn select_catalog(&mut self) -> Result<Option<String>> {
        let configured = self.metastore.catalog.clone();
        let catalogs = match self.query("get_catalogs", Struct::default()) {
            Ok(response) => response.child(0).texts(1),
            Err(error) => {
                return match error.downcast_ref::<ServerException>() {
                    // Hive 2 lacks the method, and its client ignores the property.
                    Some(exception) if exception.is_unknown_method() => Ok(None),
                    Some(_) => Ok(configured),
                    None => Err(error),
                };
            }
        };
        match configured {
            Some(name) if !catalogs.contains(&name) => Err(problem(
                format!("the Hive metastore has no catalog `{name}`"),
                format!("set metastore.catalog.default to one of {}", catalogs.join(", ")),
            )),
            Some(name) => Ok(Some(name)),
            None => Ok(catalogs.into_iter().find(|name| name == DEFAULT_CATALOG)),
        }
    }

    /// Returns `@CATALOG#DATABASE`, the form for methods that have no parameter for the catalog.
    fn qualify_database(&self, database: &str) -> String {
        self.catalog.as_ref().map_or(database.into(), |catalog| format!("@{catalog}#{database}"))
    }

    fn qualify_table(&self, name: &TableName) -> Struct {
        named(name).with(1, &self.qualify_database(&name.database))
    }

    /// Sets the `catName` of `fields`, whose number is `field`.
    fn with_catalog(&self, fields: Struct, field: i16) -> Struct {
        match &self.catalog {
            Some(catalog) => fields.with(field, catalog),
            None => fields,
        }
    }

    fn encode_partitions(&self, table: &TableName, partitions: &[Partition]) -> Value {
        Value::structs(
            partitions.iter().map(|partition| self.with_catalog(partition.to_thrift(table), 9)),
        )
    }

    /// The call's result, unless it throws its exception number `missing`.
    fn find(&mut self, method: &str, arguments: Struct, missing: i16) -> Result<Option<Struct>> {
        let is_missing = |exception: &ServerException| exception.number == Some(missing);
        match self.query(method, arguments) {
            Err(error) if error.downcast_ref().is_some_and(is_missing) => Ok(None),
            response => Ok(Some(response?.child(0))),
        }
    }

    /// Calls a method that is safe to repeat. Field 0 of the response is its result.
    fn query(&mut self, method: &str, arguments: Struct) -> Result<Struct> {
        let response = self.call_idempotent(method, arguments)?;
        let has_result = matches!(
            response.0.get(&0),
            Some(Value::Struct(_) | Value::Items(..) | Value::Bool(_))
        );
        ensure!(has_result, "the Hive metastore's response to {method} has no result");
        Ok(response)
    }

    /// Repeats the call after a network failure.
    fn call_idempotent(&mut self, method: &str, arguments: Struct) -> Result<Struct> {
        let arguments = Value::from(arguments);
        self.retry(|client| {
            let connection = client.take_connection()?;
            client.send(connection, method, &arguments)
        })
    }

    /// Retries only the connection, since a call whose response is lost may have taken effect.
    fn call_once(&mut self, method: &str, arguments: Struct) -> Result<()> {
        let connection = self.retry(Self::take_connection)?;
        self.send(connection, method, &arguments.into()).map(drop)
    }

    fn retry<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let timeout = self.metastore.retry_timeout;
        let cancel = self.cancel.clone();
        retry_with_backoff("the Hive metastore", timeout, &cancel, is_network_error, || {
            attempt(self)
        })
    }

    fn take_connection(&mut self) -> Result<Connection> {
        let reusable = self.connection.take().filter(Connection::is_idle);
        reusable.map_or_else(|| self.metastore.open_connection(&self.cancel), Ok)
    }

    /// Keeps `connection` for the next call if the metastore answers.
    fn send(
        &mut self,
        mut connection: Connection,
        method: &str,
        arguments: &Value,
    ) -> Result<Struct> {
        let result = connection.call_method(method, arguments);
        if result.as_ref().err().is_none_or(Error::is::<ServerException>) {
            self.connection = Some(connection);
        }
        result
    }
}

fn named(name: &TableName) -> Struct {
    Struct::default().with(1, &name.database).with(2, &name.table)
}

/// The metastore would count the files that are about to be replaced.
fn without_new_statistics() -> Struct {
    Struct::default().with(1, &BTreeMap::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]))
}
