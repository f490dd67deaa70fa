//! The values of plugins' secret options, which name only where to find them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::problem::problem;
use crate::{grant, text_file};

/// By their place. A task on another machine gets those that its client read.
static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn known() -> BTreeMap<String, String> {
    KNOWN.lock().unwrap().clone()
}

pub fn provide(secrets: BTreeMap<String, String>) {
    *KNOWN.lock().unwrap() = secrets;
}

pub(super) fn get(place: &str) -> Result<String> {
    let mut known = KNOWN.lock().unwrap();
    if !known.contains_key(place) {
        known.insert(place.to_owned(), read_secret(place)?);
    }
    Ok(known[place].clone())
}

/// White space at its ends, such as an editor's line break, is no part of it.
fn read_secret(place: &str) -> Result<String> {
    if let Some(grant) = grant::current() {
        let granted = place.strip_prefix("env:").and_then(|name| grant.secrets.get(name));
        let what = "a secret is named as env:NAME here, and that one";
        return granted
            .map(|secret| secret.trim().to_owned())
            .ok_or_else(|| grant::refusal(what, grant.secrets.keys()));
    }
    let secret = match place.split_once(':') {
        Some(("env", name)) => std::env::var(name)
            .ok()
            .with_context(|| format!("the variable {name} is not set to text"))?,
        Some(("file", path)) => text_file::read(path.strip_prefix("//").unwrap_or(path).as_ref())?,
        _ => {
            return Err(problem(
                "a secret cannot stand on the command line, where other users see it",
                "write env:VARIABLE or file:PATH",
            ));
        }
    };
    ensure!(!secret.trim().is_empty(), "{place} is empty");
    Ok(secret.trim().to_owned())
}
