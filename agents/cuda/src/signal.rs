//! Signals: words of pinned host memory that a stream writes and the host polls.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ochre_agent::{Error, ErrorKind, Memory, Result, Signal};
use ochre_os::{self as os, Mutex, rank};

use crate::clock::EventPair;
use crate::context::{Context, Current};
use crate::driver::CUdeviceptr;
use crate::host_memory::allocate_registered;

/// Each word has a cache line to itself.
const STRIDE: usize = 64;
const SLAB: usize = 64 << 10;

/// One context's signal words. There are only as many signals as packets in flight, so slabs are few,
/// and are kept until the context is destroyed.
#[derive(Default)]
pub(crate) struct SignalPool {
    free: Mutex<Vec<Word>, rank::AgentPool>,
    slabs: Mutex<Vec<os::Block>, rank::DriverObjects>,
}

/// A word's two addresses.
#[derive(Clone, Copy)]
struct Word {
    host: usize,
    device: CUdeviceptr,
}

impl SignalPool {
    fn take(&self, context: &Context) -> Result<Word> {
        let mut free = self.free.lock();
        if let Some(word) = free.pop() {
            return Ok(word);
        }
        let (slab, address) = allocate_registered(context, SLAB)?;
        let host = slab.host() as usize;
        self.slabs.lock().push(slab);
        let word_at = |offset| Word { host: host + offset, device: address + offset as u64 };
        free.extend((STRIDE..SLAB).step_by(STRIDE).map(word_at));
        Ok(word_at(0))
    }

    /// # Safety
    /// No signal is left, and no stream will write a word again.
    pub unsafe fn destroy(&self, cuda: &Current<'_>) {
        for slab in self.slabs.lock().drain(..) {
            // SAFETY: the caller's promise.
            unsafe { (cuda.cuMemHostUnregister)(slab.host() as usize) };
        }
    }
}

pub(crate) struct CudaSignal {
    context: Arc<Context>,
    word: Word,
    /// The events that are recorded before and after the work, if the signal is timed.
    pub events: Option<EventPair>,
}

impl CudaSignal {
    pub fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let resources = context.resources()?;
        let mut signal =
            Self { context: context.clone(), word: resources.signals.take(context)?, events: None };
        signal.atomic().store(1, Ordering::Release);
        if timed {
            signal.events = Some(resources.clock.take_events(context)?);
        }
        Ok(signal)
    }

    pub fn of(signal: &Arc<dyn Signal>) -> Result<&Self> {
        let signal: &dyn Any = &**signal;
        signal.downcast_ref().ok_or_else(|| Error::new(ErrorKind::Refused, "the signal is another agent's"))
    }

    /// The word's address on the device.
    pub fn address(&self) -> CUdeviceptr {
        self.word.device
    }

    fn atomic(&self) -> &AtomicI64 {
        // SAFETY: the word is aligned, and lies in a slab that lasts as long as the context.
        unsafe { AtomicI64::from_ptr(self.word.host as *mut i64) }
    }
}

// SAFETY: the stream writes the word after the packet, or the kernel does as its last store.
unsafe impl Signal for CudaSignal {
    fn value(&self) -> i64 {
        self.atomic().load(Ordering::Acquire)
    }

    fn lower(&self) {
        self.atomic().store(0, Ordering::Release);
    }

    fn span(&self) -> Option<Range<u64>> {
        let (events, cuda) = (self.events?, self.context.enter().ok()?);
        cuda.resources.clock.span(&cuda, events).ok()
    }
}

impl Drop for CudaSignal {
    fn drop(&mut self) {
        let Ok(resources) = self.context.resources() else { return };
        resources.signals.free.lock().push(self.word);
        if let Some(events) = self.events {
            resources.clock.return_events(events);
        }
    }
}
