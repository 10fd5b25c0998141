//! How the completion thread falls asleep without missing work, and without a lock for enqueuers.

#[cfg(not(all(test, feature = "loom")))]
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(all(test, feature = "loom"))]
use ochre_test_support::interleavings::atomic::{AtomicBool, Ordering};

/// Work is added under a hardware queue's lock, and the thread looks for work under the same lock
/// after it has cleared this flag. So either the thread finds the work, or the enqueuer finds the
/// flag cleared and wakes the thread.
#[derive(Default)]
pub(super) struct SleepFlag {
    /// The thread will look at every device again by itself.
    awake: AtomicBool,
}

impl SleepFlag {
    /// Asked by a thread that has added work, and has released the lock under which it did.
    pub fn must_be_woken(&self) -> bool {
        !self.awake.load(Ordering::Relaxed)
    }

    /// Clears the flag, and then asks `is_idle` whether the thread may sleep until it is woken.
    pub fn may_sleep(&self, is_idle: impl FnOnce() -> bool) -> bool {
        self.awake.store(false, Ordering::Relaxed);
        is_idle()
    }

    /// Only the completion thread itself calls this.
    pub fn set_awake(&self) {
        self.awake.store(true, Ordering::Relaxed);
    }
}

#[cfg(all(test, feature = "loom"))]
mod interleavings {
    use ochre_test_support::interleavings::{Arc, Mutex, model, thread};

    use super::*;

    #[test]
    fn a_packet_never_slips_past_a_completion_thread_that_is_falling_asleep() {
        model(|| {
            let shared = Arc::new((SleepFlag::default(), Mutex::new(false)));
            shared.0.set_awake();
            let enqueuer = shared.clone();
            let enqueuer = thread::spawn(move || {
                let (flag, in_flight) = &*enqueuer;
                *in_flight.lock() = true;
                flag.must_be_woken()
            });
            let (flag, in_flight) = &*shared;
            let sleeps = flag.may_sleep(|| !*in_flight.lock());
            assert!(enqueuer.join().unwrap() || !sleeps);
        });
    }
}
