//! A signal: one atomic word, with a lock that only sleepers and watchers pay for.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Signal, Waker};

use crate::sync::{AtomicU8, AtomicU64, Condvar, Mutex, Ordering};

const DROPPED: u8 = 0;
const RAISED: u8 = 1;
/// Raised, and someone must be told when it drops.
const WANTED: u8 = 2;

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

    /// Records when the work ran. The signal has yet to drop.
    pub fn time(&self, span: Range<u64>) {
        if let Some([start, end]) = &self.span {
            start.store(span.start, Ordering::Relaxed);
            end.store(span.end, Ordering::Relaxed);
        }
    }

    /// Asks to be told. The caller holds the lock. Returns false if it is too late.
    fn want(&self) -> bool {
        self.state.compare_exchange(RAISED, WANTED, Ordering::Acquire, Ordering::Acquire) != Err(DROPPED)
    }
}

impl Signal for HostSignal {
    fn value(&self) -> i64 {
        (self.state.load(Ordering::Acquire) != DROPPED).into()
    }

    fn lower(&self) {
        if self.state.swap(DROPPED, Ordering::Release) == WANTED {
            let wakers = mem::take(&mut *self.wakers.lock());
            self.sleepers.notify_all();
            wakers.iter().for_each(|wake| wake());
        }
    }

    fn interrupts(&self) -> bool {
        true
    }

    fn sleep(&self, timeout: Duration) {
        let mut lock = self.wakers.lock();
        if self.want() {
            self.sleepers.wait_for(&mut lock, timeout);
        }
    }

    fn watch(self: Arc<Self>, waker: Waker) -> bool {
        let mut wakers = self.wakers.lock();
        if self.want() {
            wakers.push(waker)
        } else {
            waker()
        }
        true
    }

    fn span(&self) -> Option<Range<u64>> {
        self.span.as_ref().map(|[start, end]| start.load(Ordering::Relaxed)..end.load(Ordering::Relaxed))
    }
}
