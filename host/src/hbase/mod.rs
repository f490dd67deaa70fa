//! Writes to HBase over its own RPC, as its Java client does.

mod admin;
mod cluster;
mod messages;
mod regions;
mod rpc;
mod writer;

use std::fmt;
use std::num::NonZeroU16;

pub use admin::Admin;
use anyhow::Result;
pub use cluster::Cluster;
use serde::{Deserialize, Serialize};
pub use writer::Writer;

use crate::grant;
use crate::plugin::PluginRef;
use crate::problem::problem;

const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub table: TableName,
    pub family: String,
    /// Empty for the source's own key.
    pub key: Vec<String>,
    pub row_key: PluginRef,
    /// Whether the key's columns get cells too.
    pub stores_key: bool,
    /// Whether a missing table or family is created.
    pub creates: bool,
    /// How many regions a new table starts with.
    pub regions: NonZeroU16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableName {
    namespace: String,
    name: String,
}

impl std::str::FromStr for TableName {
    type Err = anyhow::Error;

    fn from_str(typed: &str) -> Result<Self> {
        let (namespace, name) = typed.split_once(':').unwrap_or((DEFAULT_NAMESPACE, typed));
        let is_made_of = |text: &str, marks: &str| {
            !text.is_empty()
                && text
                    .chars()
                    .all(|character| character.is_alphanumeric() || marks.contains(character))
        };
        if !is_made_of(namespace, "_")
            || !is_made_of(name, "_-.")
            || name.starts_with(['-', '.'])
            || namespace == "hbase"
        {
            return Err(problem(
                format!("HBase cannot hold a table named {typed:?}"),
                "write [NAMESPACE:]NAME, with letters, digits and _ - .",
            ));
        }
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            DEFAULT_NAMESPACE => self.name.fmt(out),
            namespace => write!(out, "{namespace}:{}", self.name),
        }
    }
}

impl TableName {
    pub fn check_is_granted(&self) -> Result<()> {
        grant::check("the HBase namespace", &self.namespace, |grant| &grant.hbase_namespaces)
    }

    fn message(&self) -> messages::TableName {
        messages::TableName { namespace: self.namespace.clone(), qualifier: self.name.clone() }
    }
}
