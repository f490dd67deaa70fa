//! Converts a decoding library's panic on damaged input into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::Result;
use log::debug;

use crate::problem::problem;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, and returns its panic as an error without printing a panic message.
///
/// After an error the caller must drop the decoder, whose state may be inconsistent.
pub fn catch_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                previous_hook(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    result.unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let detail = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        debug!("The decoder stopped: {detail}");
        Err(problem(
            "the decoder failed on damaged data",
            "restore the file from a backup, or write it again",
        ))
    })
}
