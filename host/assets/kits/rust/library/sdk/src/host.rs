//! The log and the report's counters. In native tests both go to standard error.

use crate::bindings::host;
pub use crate::bindings::host::Level;

pub fn log(level: Level, message: &str) {
    if cfg!(target_family = "wasm") {
        host::log(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}

/// Adds to a counter of the report. `what` is a plural phrase: "zero dates imported as NULL".
pub fn count(what: &str, column: usize, amount: u64) {
    if amount == 0 {
        return;
    }
    if cfg!(target_family = "wasm") {
        host::count(what, column as u32, amount);
    } else {
        eprintln!("column {column}: {amount} {what}");
    }
}
