//! Putting a thread to sleep, and waking it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ochre_sync::{Condvar, Mutex};

/// Wakes one sleeper. A ring that comes before the sleep is not lost.
#[derive(Default)]
pub(crate) struct Bell {
    rung: AtomicBool,
    lock: Mutex<()>,
    sleeper: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        let _lock = self.lock.lock();
        self.rung.store(true, Ordering::Release);
        self.sleeper.notify_one();
    }

    pub fn has_rung(&self) -> bool {
        self.rung.load(Ordering::Acquire)
    }

    /// Sleeps until the bell rings or the time is up, and says whether it rang.
    pub fn sleep(&self, timeout: Option<Duration>) -> bool {
        let mut lock = self.lock.lock();
        match timeout {
            _ if self.has_rung() => {}
            Some(timeout) => _ = self.sleeper.wait_for(&mut lock, timeout),
            None => self.sleeper.wait(&mut lock),
        }
        self.rung.swap(false, Ordering::Acquire)
    }
}

/// How long to sleep between polls after `waited`: little enough to add about one percent at most.
pub(crate) fn poll_interval(waited: Duration) -> Duration {
    (waited / 100).clamp(Duration::from_micros(10), Duration::from_millis(1))
}
