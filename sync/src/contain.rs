//! Keeping a panic inside the piece of work that raised it.

use std::panic::{self, AssertUnwindSafe};

/// Runs `body`, and turns a panic into `None` and a log line.
#[inline]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    if outcome.is_err() {
        tracing::error!("a thread of the runtime panicked");
    }
    outcome.ok()
}
