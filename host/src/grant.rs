//! What a tenant's job may reach. Each such job is a process of its own, so the grant is global, and
//! is asked wherever a name becomes a path, a table, a plugin or a secret.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::problem::problem;

static GRANT: OnceLock<Grant> = OnceLock::new();

#[derive(Default, Serialize, Deserialize)]
pub struct Grant {
    /// Each one's scheme and authority, and its path without a closing slash.
    pub paths: Vec<(String, String)>,
    pub hive_databases: Vec<String>,
    pub hbase_namespaces: Vec<String>,
    /// The operator's plugin store, and the names in it that the tenant may use.
    pub shared_plugins: Option<(PathBuf, Vec<String>)>,
    pub has_own_plugins: bool,
    /// The only plugin file that may be read.
    pub upload: Option<PathBuf>,
    pub password: Option<String>,
    pub secrets: BTreeMap<String, String>,
}

/// `None` unless this process is a tenant's.
pub fn current() -> Option<&'static Grant> {
    GRANT.get()
}

pub fn confine(grant: Grant) {
    assert!(GRANT.set(grant).is_ok(), "a process is confined once");
}

pub fn refusal<'a>(what: &str, granted: impl IntoIterator<Item = &'a String>) -> anyhow::Error {
    let granted: Vec<_> = granted.into_iter().map(String::as_str).collect();
    let hint = match granted.is_empty() {
        true => "ask the service's operator".to_owned(),
        false => format!("you are granted {}", granted.join(", ")),
    };
    problem(format!("{what} is not granted"), hint)
}

/// Passes if there is no grant.
pub fn check(what: &str, name: &str, granted: fn(&Grant) -> &Vec<String>) -> Result<()> {
    match current().map(granted) {
        Some(names) if !names.iter().any(|known| known == name) => {
            Err(refusal(&format!("{what} `{name}`"), names))
        }
        _ => Ok(()),
    }
}

impl Grant {
    /// `path` must hold no `..`.
    pub fn has_path(&self, root: &str, path: &str) -> bool {
        self.paths.iter().any(|(known, prefix)| {
            let rest = path.strip_prefix(prefix);
            known == root && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    pub fn path_refusal(&self, what: &str) -> anyhow::Error {
        let granted: Vec<_> =
            self.paths.iter().map(|(root, path)| format!("what is below {root}{path}")).collect();
        refusal(what, &granted)
    }
}
