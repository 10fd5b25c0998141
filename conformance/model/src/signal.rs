//! Signals. Reading one is what makes the machine move.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use ochre_agent::{Signal, Waker};
use ochre_os::{Mutex, rank};

use crate::Machine;

pub(crate) struct ModelSignal {
    pub machine: Arc<Machine>,
    pub shared: Arc<Shared>,
    pub interrupts: bool,
}

/// What packets name. They hold it weakly, and so notice if it is destroyed too soon.
pub(crate) struct Shared {
    pub value: AtomicI64,
    /// A packet or copy will lower it.
    pub produced: AtomicBool,
    pub span: OnceLock<Range<u64>>,
    pub wakers: Mutex<Vec<Waker>, rank::SignalWaiters>,
}

impl Shared {
    pub fn of(signal: &Arc<dyn Signal>) -> Weak<Self> {
        (&**signal as &dyn Any)
            .downcast_ref::<ModelSignal>()
            .map_or_else(Weak::new, |own| Arc::downgrade(&own.shared))
    }

    pub fn is_down(&self) -> bool {
        self.value.load(Ordering::Acquire) == 0
    }

    pub fn drop_to(&self, value: i64) {
        self.value.store(value, Ordering::Release);
        for wake in std::mem::take(&mut *self.wakers.lock()).iter() {
            wake();
        }
    }
}

// SAFETY: the machine lowers a signal after it has run the packet.
unsafe impl Signal for ModelSignal {
    fn value(&self) -> i64 {
        if !self.shared.is_down() {
            self.machine.stir();
        }
        self.shared.value.load(Ordering::Acquire)
    }

    fn lower(&self) {
        self.shared.drop_to(0);
    }

    fn interrupts(&self) -> bool {
        self.interrupts
    }

    fn sleep(&self, timeout: Duration) {
        std::thread::sleep(timeout.min(Duration::from_micros(50)));
    }

    fn watch(self: Arc<Self>, waker: Waker) -> bool {
        let mut wakers = self.shared.wakers.lock();
        if self.shared.is_down() {
            waker()
        } else {
            wakers.push(waker)
        }
        true
    }

    fn span(&self) -> Option<Range<u64>> {
        self.shared.span.get().cloned()
    }
}

impl Drop for ModelSignal {
    fn drop(&mut self) {
        self.machine.signals.fetch_sub(1, Ordering::Relaxed);
    }
}
