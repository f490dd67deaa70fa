//! Reads the small text files that users write by hand.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::problem::OrHint;

pub fn read(path: &Path) -> Result<String> {
    let read = || decode(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let check = || {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed && !text.contains('\0'), "it is not UTF-8 text");
        Ok(text.into_owned())
    };
    check().hint("save the file as UTF-8")
}
