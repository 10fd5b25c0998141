//! A signal on the CPU. It is one atomic word, and its lock is taken only if a thread sleeps on it or watches it.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Signal, Waker};

use crate::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use crate::sync::{Condvar, Mutex};

const LOWERED: u8 = 0;
const RAISED: u8 = 1;
/// The signal is raised, and `lower` must wake a sleeper or call a waker.
const RAISED_WITH_WAITERS: u8 = 2;

pub(crate) struct HostSignal {
    state: AtomicU8,
    wakers: Mutex<Vec<Waker>>,
    sleepers: Condvar,
    span: Option<[AtomicU64; 2]>,
}

impl HostSignal {
    pub fn new(timed: bool) -> Self {
        let span = timed.then(Default::default);
        Self { state: AtomicU8::new(RAISED), wakers: Mutex::default(), sleepers: Condvar::new(), span }
    }

    /// Records when the work ran. It is called before the signal is lowered.
    pub fn time(&self, span: Range<u64>) {
        if let Some([start, end]) = &self.span {
            start.store(span.start, Ordering::Relaxed);
            end.store(span.end, Ordering::Relaxed);
        }
    }

    /// Makes `lower` take the lock and notify. The caller holds the lock. Returns false if the signal is already
    /// lowered.
    fn register_waiter(&self) -> bool {
        self.state.compare_exchange(RAISED, RAISED_WITH_WAITERS, Ordering::Acquire, Ordering::Acquire)
            != Err(LOWERED)
    }
}

// SAFETY: a ring lowers the signal only after its task has ended.
unsafe impl Signal for HostSignal {
    fn value(&self) -> i64 {
        (self.state.load(Ordering::Acquire) != LOWERED).into()
    }

    fn lower(&self) {
        if self.state.swap(LOWERED, Ordering::Release) == RAISED_WITH_WAITERS {
            let wakers = mem::take(&mut *self.wakers.lock());
            self.sleepers.notify_all();
            for wake in wakers {
                wake();
            }
        }
    }

    fn interrupts(&self) -> bool {
        true
    }

    fn sleep(&self, timeout: Duration) {
        let mut lock = self.wakers.lock();
        if self.register_waiter() {
            self.sleepers.wait_for(&mut lock, timeout);
        }
    }

    fn watch(self: Arc<Self>, waker: Waker) -> bool {
        let mut wakers = self.wakers.lock();
        if self.register_waiter() {
            wakers.push(waker);
        } else {
            drop(wakers);
            waker();
        }
        true
    }

    fn span(&self) -> Option<Range<u64>> {
        self.span.as_ref().map(|[start, end]| start.load(Ordering::Relaxed)..end.load(Ordering::Relaxed))
    }
}
