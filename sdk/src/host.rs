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

/// The `column` of a counter that names a skipped rule. No batch has that many columns.
const SKIPPED_RULE_COLUMN: u32 = u32::MAX;

/// Reports, during a transform's `open`, that the option `key=value` names a column that this table
/// lacks. The job fails if every one of its tables skips that rule.
pub fn report_skipped_rule(key: &str, value: &str) {
    count(&format!("{key}={value}"), SKIPPED_RULE_COLUMN as usize, 1);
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
