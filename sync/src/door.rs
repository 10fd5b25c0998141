//! The way into a driver, which closes when the process exits (R23).

use std::thread;
use std::time::{Duration, Instant};

#[cfg(not(all(test, feature = "loom")))]
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(all(test, feature = "loom"))]
use ochre_test_support::interleavings::atomic::{AtomicUsize, Ordering};

const CLOSED: usize = 1 << (usize::BITS - 1);

/// Counts the threads inside. A thread may enter again while it is inside.
#[derive(Default)]
pub struct Door(AtomicUsize);

/// One stay inside a [`Door`].
pub struct Visit<'a>(&'a Door);

impl Door {
    /// Enters, unless the door has been closed.
    pub fn enter(&self) -> Option<Visit<'_>> {
        let admit = |state: usize| (state & CLOSED == 0).then_some(state + 1);
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, admit).ok().map(|_| Visit(self))
    }

    /// Admits nobody from now on, and waits at most `grace` for those inside. Says whether they left.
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

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Release);
    }
}

#[cfg(all(test, feature = "loom"))]
mod interleavings {
    use ochre_test_support::interleavings::{Arc, Plain, model, thread};

    use super::*;

    #[test]
    fn nobody_is_in_the_driver_once_its_door_has_closed() {
        model(|| {
            let shared = Arc::new((Door::default(), Plain::default()));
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
