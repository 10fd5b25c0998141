//! Signals: how a device reports completion, and what it waits for.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Wakes a thread of the core. It is quick and never blocks, so a driver's thread may call it.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// What a signal will be used for.
#[derive(Clone, Copy, Debug, Default)]
pub struct SignalKind {
    /// The host would like to sleep on it. Such signals may be scarce, so this is only a wish.
    pub interrupts: bool,
    /// It records when its packet or copy ran.
    pub timed: bool,
}

/// A 64-bit value that starts at 1 and is lowered once: to 0, or below if the device failed.
///
/// # Safety
/// The core frees memory on the word of [`value`](Self::value). A completion signal reads 0 only once
/// the device has finished with its packet or copy.
pub unsafe trait Signal: Any + Send + Sync {
    /// The value, read with acquire order.
    fn value(&self) -> i64;

    /// Sets the value to 0 from the host, with release order.
    fn lower(&self);

    /// Whether [`sleep`](Self::sleep) and [`watch`](Self::watch) work. If not, the core polls.
    fn interrupts(&self) -> bool {
        false
    }

    /// Sleeps until the value is lowered or the time is up. It may return early.
    fn sleep(&self, _timeout: Duration) {}

    /// Calls `waker` once the value has been lowered, perhaps before this call returns. The signal keeps
    /// itself alive until then. Returns false if it cannot.
    fn watch(self: Arc<Self>, _waker: Waker) -> bool {
        false
    }

    /// When a timed signal's completed work began and ended, by [`os::now`](ochre_os::now).
    fn span(&self) -> Option<Range<u64>> {
        None
    }
}
