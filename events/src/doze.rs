//! How the completion thread falls asleep without missing work, and without a lock for enqueuers.

use crate::atomic::{AtomicBool, Ordering};

/// Work is added under a device's lock, and the thread looks for it under the same lock. That
/// orders the two, so either the look finds the work or the enqueuer finds the flag down.
#[derive(Default)]
pub(crate) struct Doze {
    /// The thread will look at every device again by itself.
    awake: AtomicBool,
}

impl Doze {
    /// For a thread that has added work, and has let go of the device's lock.
    pub fn must_be_woken(&self) -> bool {
        !self.awake.load(Ordering::Relaxed)
    }

    /// Takes a last look, and says whether the thread may sleep until it is woken.
    pub fn begin(&self, idle: impl FnOnce() -> bool) -> bool {
        self.awake.store(false, Ordering::Relaxed);
        idle()
    }

    /// Only the thread itself calls this.
    pub fn rouse(&self) {
        self.awake.store(true, Ordering::Relaxed);
    }
}
