//! HSA signals, and the pool that recycles them.

use std::ffi::c_void;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{ptr, thread};

use ochre_agent::{Error, ErrorKind, MAX_WAITS, Result, Signal, SignalKind, Waker};
use ochre_hsa_sys::*;
use ochre_os::Mutex;

use crate::downcast;
use crate::driver::{Driver, call};

/// The most signals that can interrupt the host. Linux gives a process 4,096 interrupt events, and other users of
/// ROCr need some.
const MAX_INTERRUPTING: usize = 1024;

/// The idle signals kept of each kind.
const MAX_IDLE: usize = 4096;

/// How long a waiter sleeps between polls once ROCr cannot be called, as during exit.
const POLL: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(crate) struct SignalPool {
    interrupting: Mutex<Vec<hsa_signal_t>>,
    polled: Mutex<Vec<hsa_signal_t>>,
    /// How many interrupting signals have been made. None is ever destroyed.
    interrupting_made: AtomicUsize,
}

impl SignalPool {
    fn take(&self, hsa: &Hsa, interrupts: bool) -> Result<hsa_signal_t> {
        if interrupts {
            if let Some(signal) = self.interrupting.lock().pop() {
                return Ok(signal);
            }
            if self.interrupting_made.load(Ordering::Relaxed) < MAX_INTERRUPTING {
                self.interrupting_made.fetch_add(1, Ordering::Relaxed);
                return create(hsa, 0);
            }
        }
        let idle = self.polled.lock().pop();
        idle.map_or_else(|| create(hsa, HSA_AMD_SIGNAL_AMD_GPU_ONLY), Ok)
    }

    fn recycle(&self, hsa: &Hsa, signal: hsa_signal_t, interrupts: bool) {
        let mut idle = if interrupts { self.interrupting.lock() } else { self.polled.lock() };
        if idle.len() < MAX_IDLE {
            idle.push(signal);
            return;
        }
        drop(idle);
        // SAFETY: the signal's owner is gone, so no packet or copy names it.
        unsafe { (hsa.hsa_signal_destroy)(signal) };
    }
}

fn create(hsa: &Hsa, attributes: u64) -> Result<hsa_signal_t> {
    let mut signal = hsa_signal_t::default();
    // SAFETY: no list of consumers means all of them, and `signal` is writable.
    unsafe { call!(hsa.hsa_amd_signal_create(1, 0, ptr::null(), attributes, &mut signal)) }?;
    Ok(signal)
}

/// What lowers a signal, which decides where ROCr keeps its timestamps.
#[derive(Clone, Copy)]
pub(crate) enum Producer {
    Ring(hsa_agent_t),
    Engine,
}

pub(crate) struct HsaSignal {
    driver: &'static Driver,
    handle: hsa_signal_t,
    interrupts: bool,
    pub timed: bool,
    producer: OnceLock<Producer>,
}

impl HsaSignal {
    pub fn new(driver: &'static Driver, kind: SignalKind) -> Result<Self> {
        let hsa = driver.enter()?;
        let handle = driver.signals.take(&hsa, kind.interrupts)?;
        // SAFETY: a handle is the address of an `amd_signal_t`, whose mailbox never changes.
        let interrupts = unsafe { (*(handle.handle as *const amd_signal_t)).event_mailbox_ptr } != 0;
        let signal = Self { driver, handle, interrupts, timed: kind.timed, producer: OnceLock::new() };
        signal.word().store(1, Ordering::Relaxed);
        Ok(signal)
    }

    /// Records what will lower this signal, and returns the handle for its packet or copy.
    pub fn handle_for(&self, producer: Producer) -> hsa_signal_t {
        self.producer.get_or_init(|| producer);
        self.handle
    }

    /// The handles of a wait list, padded with nulls.
    pub fn handles(waits: &[Arc<dyn Signal>]) -> Result<[hsa_signal_t; MAX_WAITS]> {
        let mut handles = [hsa_signal_t::default(); MAX_WAITS];
        let used = handles.get_mut(..waits.len()).ok_or(Error::new(ErrorKind::Refused, "too many waits"))?;
        for (handle, wait) in used.iter_mut().zip(waits) {
            *handle = downcast::<Self>(&**wait)?.handle;
        }
        Ok(handles)
    }

    /// The value itself. Reading it needs no call, so it works while the process exits.
    fn word(&self) -> &AtomicI64 {
        // SAFETY: a handle is the address of an `amd_signal_t`, which lives as long as `self` and
        // whose value everyone accesses atomically.
        unsafe { AtomicI64::from_ptr(&raw mut (*(self.handle.handle as *mut amd_signal_t)).value) }
    }

    fn ticks(&self, hsa: &Hsa, producer: Producer) -> Result<Range<u64>> {
        match producer {
            Producer::Ring(agent) => {
                let mut time = Default::default();
                // SAFETY: a packet on this agent lowered the signal, and `time` is writable.
                unsafe { call!(hsa.hsa_amd_profiling_get_dispatch_time(agent, self.handle, &mut time)) }?;
                Ok(time.start..time.end)
            }
            Producer::Engine => {
                let mut time = Default::default();
                // SAFETY: a copy lowered the signal, and `time` is writable.
                unsafe { call!(hsa.hsa_amd_profiling_get_async_copy_time(self.handle, &mut time)) }?;
                Ok(time.start..time.end)
            }
        }
    }
}

// SAFETY: the packet processor or the engine lowers the signal after the packet or copy has completed.
unsafe impl Signal for HsaSignal {
    fn value(&self) -> i64 {
        if Driver::forked() { -1 } else { self.word().load(Ordering::Acquire) }
    }

    fn lower(&self) {
        match self.driver.enter() {
            // SAFETY: the signal is live.
            Ok(hsa) => unsafe { (hsa.hsa_signal_store_screlease)(self.handle, 0) },
            Err(_) if Driver::forked() => {}
            Err(_) => self.word().store(0, Ordering::Release),
        }
    }

    fn interrupts(&self) -> bool {
        self.interrupts
    }

    fn sleep(&self, timeout: Duration) {
        let Ok(hsa) = self.driver.enter_to_sleep() else { return thread::sleep(timeout.min(POLL)) };
        let ticks = self.driver.clock.ticks(timeout);
        // SAFETY: the signal is live.
        unsafe {
            (hsa.hsa_signal_wait_scacquire)(
                self.handle,
                HSA_SIGNAL_CONDITION_LT,
                1,
                ticks,
                HSA_WAIT_STATE_BLOCKED,
            )
        };
    }

    fn watch(self: Arc<Self>, waker: Waker) -> bool {
        let (true, Ok(hsa)) = (self.interrupts, self.driver.enter()) else { return false };
        let handle = self.handle;
        let watch = Box::into_raw(Box::new(Watch { waker, _signal: self }));
        // SAFETY: the handler takes the box, which keeps the signal alive until then. If ROCr
        // refuses the handler, the box is still ours.
        unsafe {
            let registered = call!(hsa.hsa_amd_signal_async_handler(
                handle,
                HSA_SIGNAL_CONDITION_LT,
                1,
                on_lowered,
                watch.cast()
            ));
            if registered.is_err() {
                drop(Box::from_raw(watch));
            }
            registered.is_ok()
        }
    }

    fn span(&self) -> Option<Range<u64>> {
        let producer = *self.producer.get().filter(|_| self.timed && self.value() == 0)?;
        let hsa = self.driver.enter().ok()?;
        self.driver.clock.span(&hsa, self.ticks(&hsa, producer).ok()?).ok()
    }
}

impl Drop for HsaSignal {
    fn drop(&mut self) {
        if let Ok(hsa) = self.driver.enter() {
            self.driver.signals.recycle(&hsa, self.handle, self.interrupts);
        }
    }
}

struct Watch {
    waker: Waker,
    _signal: Arc<HsaSignal>,
}

/// Runs once, on ROCr's thread.
unsafe extern "C" fn on_lowered(_value: i64, watch: *mut c_void) -> bool {
    // SAFETY: `watch` gave this box away, and returning false disarms the handler.
    let watch = unsafe { Box::from_raw(watch.cast::<Watch>()) };
    let _ = panic::catch_unwind(AssertUnwindSafe(|| (watch.waker)()));
    false
}
