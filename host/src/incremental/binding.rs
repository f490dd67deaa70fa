//! Binds a watermark to the source that it was read from and the destination that holds its rows.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::mysql::Connection;
use crate::problem::problem;

/// The serialized names are part of the watermark's stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BindingKey {
    Server,
    Database,
    Selection,
    TimeZone,
    Directory,
    DefaultFileSystem,
    Metastore,
    Zookeeper,
}

impl BindingKey {
    fn describe(self) -> &'static str {
        match self {
            Self::Server => "source server",
            Self::Database => "source database",
            Self::Selection => "source table or query",
            Self::TimeZone => "session time zone",
            Self::Directory => "destination directory",
            Self::DefaultFileSystem => "default file system",
            Self::Metastore => "Hive metastore",
            Self::Zookeeper => "HBase cluster",
        }
    }
}

/// Each key has equivalent values, such as the hosts of a cluster. One value in common is a match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding(BTreeMap<BindingKey, Vec<String>>);

impl Binding {
    pub fn add(&mut self, key: BindingKey, values: impl IntoIterator<Item = String>) {
        for value in values {
            self.0.entry(key).or_default().push(value);
        }
    }

    /// Adds an identifier by which the connected server is recognized under another address.
    pub(super) fn add_server_id(&mut self, connection: &mut Connection) -> Result<()> {
        let variables = connection.query(
            "SHOW VARIABLES WHERE Variable_name IN ('datadir', 'hostname', 'port', 'server_uid', 'server_uuid')",
        )?;
        let text: Vec<_> = variables.into_iter().flatten().flatten().collect();
        let digest = xxh3_64(text.join("\0").as_bytes());
        self.add(BindingKey::Server, (!text.is_empty()).then(|| format!("id {digest:016x}")));
        Ok(())
    }

    /// Returns this binding updated with the keys of `current`. Fails if one of them does not match.
    pub(super) fn check_and_update(mut self, current: Self) -> Result<Self> {
        for (key, values) in current.0 {
            if let Some(bound) = self.0.get(&key)
                && !values.iter().any(|value| bound.contains(value))
            {
                return Err(problem(
                    format!(
                        "the job's watermark is bound to the {} `{:.300}`, but this run uses `{:.300}`",
                        key.describe(),
                        bound.join(", "),
                        values.join(", ")
                    ),
                    "restore the earlier flags and configuration, such as HADOOP_CONF_DIR; if the change is intended, \
                     keep the watermark with `job --exec NAME --rebind`, or replace it with `-- --last-value VALUE`",
                ));
            }
            self.0.insert(key, values);
        }
        Ok(self)
    }
}
