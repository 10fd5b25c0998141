//! Putting a thread to sleep, and waking it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ochre_os::{Condvar, Mutex};

/// Lets one thread sleep until another wakes it. A wake-up that comes before the sleep is not lost.
#[derive(Default)]
pub(crate) struct Sleeper {
    woken: AtomicBool,
    lock: Mutex<()>,
    wake_up: Condvar,
}

impl Sleeper {
    pub fn wake(&self) {
        let _lock = self.lock.lock();
        self.woken.store(true, Ordering::Release);
        self.wake_up.notify_one();
    }

    pub fn is_woken(&self) -> bool {
        self.woken.load(Ordering::Acquire)
    }

    /// Sleeps until a wake-up or the timeout, and says whether there was a wake-up.
    pub fn sleep(&self, timeout: Option<Duration>) -> bool {
        let mut lock = self.lock.lock();
        if !self.is_woken() {
            match timeout {
                Some(timeout) => _ = self.wake_up.wait_for(&mut lock, timeout),
                None => self.wake_up.wait(&mut lock),
            }
        }
        self.woken.swap(false, Ordering::Acquire)
    }
}

/// How long to sleep between polls after `waited`. It adds about one percent to the wait at most.
pub(crate) fn poll_interval(waited: Duration) -> Duration {
    (waited / 100).clamp(Duration::from_micros(10), Duration::from_millis(1))
}
