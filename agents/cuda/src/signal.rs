//! Signals: words of pinned host memory that a stream writes and the host polls.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ochre_agent::{Error, ErrorKind, Memory, Result, Signal};
use ochre_sync::Mutex;

use crate::driver::{Address, Handle};
use crate::gpu::Gpu;
use crate::memory::HostMemory;

/// One word to a cache line.
const STRIDE: usize = 64;
const SLAB: usize = 64 << 10;

/// The words that no signal uses.
pub(crate) type Words = Mutex<Vec<Word>>;

#[derive(Clone, Copy)]
pub(crate) struct Word {
    value: &'static AtomicI64,
    pub address: Address,
}

pub(crate) struct CudaSignal {
    gpu: Arc<Gpu>,
    pub word: Word,
    /// The driver's events before and after timed work.
    pub stamps: Option<[Handle; 2]>,
}

impl CudaSignal {
    pub fn new(gpu: &Arc<Gpu>, timed: bool) -> Result<Self> {
        let mut signal = Self { gpu: gpu.clone(), word: take_word(gpu)?, stamps: None };
        signal.word.value.store(1, Ordering::Release);
        signal.stamps = timed.then(|| gpu.take_stamps()).transpose()?;
        Ok(signal)
    }

    pub fn of(signal: &Arc<dyn Signal>) -> Result<&Self> {
        let signal: &dyn Any = &**signal;
        signal.downcast_ref().ok_or_else(|| Error::new(ErrorKind::Refused, "the signal is another agent's"))
    }
}

fn take_word(gpu: &Arc<Gpu>) -> Result<Word> {
    let mut free = gpu.words.lock();
    loop {
        if let Some(word) = free.pop() {
            return Ok(word);
        }
        // There are only as many signals as packets in flight, so slabs are few, and are kept.
        let slab = Box::leak(Box::new(HostMemory::new(gpu, SLAB)?));
        free.extend((0..SLAB).step_by(STRIDE).map(|offset| Word {
            // SAFETY: the word is aligned, is inside the slab, and is never freed.
            value: unsafe { AtomicI64::from_ptr(slab.host().add(offset).cast()) },
            address: slab.address() + offset as u64,
        }));
    }
}

impl Signal for CudaSignal {
    fn value(&self) -> i64 {
        self.word.value.load(Ordering::Acquire)
    }

    fn lower(&self) {
        self.word.value.store(0, Ordering::Release);
    }

    fn span(&self) -> Option<Range<u64>> {
        self.gpu.span(self.stamps?).ok()
    }
}

impl Drop for CudaSignal {
    fn drop(&mut self) {
        self.gpu.words.lock().push(self.word);
        self.stamps.into_iter().for_each(|stamps| self.gpu.return_stamps(stamps));
    }
}
