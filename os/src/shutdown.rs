//! Keeping threads out of a driver once the process has begun to exit (R23).

use std::thread;
use std::time::{Duration, Instant};

#[cfg(not(all(test, feature = "loom")))]
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(all(test, feature = "loom"))]
use ochre_test_support::interleavings::atomic::{AtomicUsize, Ordering};

const CLOSED: usize = 1 << (usize::BITS - 1);

/// Any number of threads hold it while they call the driver, and one may take it again while it holds it.
#[derive(Default)]
pub struct ShutdownLock(AtomicUsize);

/// One thread's hold on a [`ShutdownLock`].
pub struct ShutdownGuard<'a>(&'a ShutdownLock);

impl ShutdownLock {
    /// Takes the lock, unless it has been closed.
    pub fn enter(&self) -> Option<ShutdownGuard<'_>> {
        let admit = |state: usize| (state & CLOSED == 0).then_some(state + 1);
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, admit).ok().map(|_| ShutdownGuard(self))
    }

    /// Refuses the lock from now on, and waits at most `grace` for its holders. Says whether all have left.
    pub fn close(&self, grace: Duration) -> bool {
        let start = Instant::now();
        while self.0.fetch_or(CLOSED, Ordering::Acquire) & !CLOSED != 0 {
            if start.elapsed() >= grace {
                return false;
            }
            thread::sleep(Duration::from_micros(100));
        }
        true
    }
}

impl Drop for ShutdownGuard<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Release);
    }
}

#[cfg(all(test, feature = "loom"))]
mod interleavings {
    use ochre_test_support::interleavings::{Arc, Plain, model, thread};

    use super::*;

    #[test]
    fn nobody_is_in_the_driver_once_the_lock_has_closed() {
        model(|| {
            let shared = Arc::new((ShutdownLock::default(), Plain::default()));
            let caller = shared.clone();
            let caller = thread::spawn(move || caller.0.enter().map(|_inside| caller.1.add(1)));
            if shared.0.close(Duration::ZERO) {
                shared.1.add(10);
            }
            assert!(shared.0.enter().is_none());
            assert!(matches!(caller.join().unwrap(), None | Some(1)));
        });
    }
}
