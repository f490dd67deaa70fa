//! Errors in our voice: what failed, why, and what to do about it.

use std::fmt::{self, Display};

use anyhow::{Error, Result};

const HINT: &str = "hint: ";

struct Hint(String);

impl Display for Hint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{HINT}{}", self.0)
    }
}

pub fn problem(message: impl Display, hint: impl Display) -> Error {
    with_hint(Error::msg(message.to_string()), hint)
}

pub fn with_hint(error: impl Into<Error>, hint: impl Display) -> Error {
    error.into().context(Hint(hint.to_string()))
}

pub trait OrHint<T> {
    fn hint(self, hint: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> OrHint<T> for Result<T, E> {
    fn hint(self, hint: impl Display) -> Result<T> {
        self.map_err(|error| with_hint(error, hint))
    }
}

fn causes_and_hints(error: &Error) -> (Vec<String>, Vec<String>) {
    let links = error.chain().map(ToString::to_string);
    let (mut causes, hints): (Vec<_>, _) = links.partition(|link| !link.starts_with(HINT));
    // Many libraries repeat their cause in their own message.
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    (causes, hints)
}

/// The error with its causes, one a line, and then its hints.
pub fn explain(error: &Error) -> String {
    let (causes, hints) = causes_and_hints(error);
    let hints: String = hints.iter().rev().map(|hint| format!("\n{hint}")).collect();
    causes.join("\n  caused by: ") + &hints
}

/// The error and its causes on one line, for a failure that we get over.
pub fn summarise(error: &Error) -> String {
    causes_and_hints(error).0.join(": ")
}

/// The known word that `typed` most likely stands for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored =
        known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored
        .filter(|&(score, _)| score > 0.82)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}
