//! Device memory.
//!
//! `cuMemFree` waits for the GPU, and stalls every other thread's launches meanwhile, so it is only
//! the last resort. Small allocations come from a stream-ordered pool. A pool gives memory back only
//! in blocks of 32 MiB, which one live buffer can hold, so larger allocations are each a [`Mapping`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ochre_agent::{Agent, DevicePtr, Error, ErrorKind, Memory, Result};
use ochre_os::{Mutex, rank};

use crate::agent::device_of;
use crate::context::{Context, Current};
use crate::device::Device;
use crate::driver::{
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUdeviceptr, Handle, MemAccessDesc, MemPoolProps, call,
};
use crate::mapping::Mapping;

/// The pool gives back its unused blocks while it holds more than this.
const POOL_THRESHOLD: u64 = 64 << 20;
/// The most bytes of freed mappings that are kept for later buffers of the same sizes.
const CACHE_LIMIT: usize = 192 << 20;
/// How long after a free the excess goes back to the driver. One trim serves all the frees in that time.
const TRIM_DELAY: Duration = Duration::from_millis(20);

/// One context's sources of device memory.
pub(crate) struct Allocator {
    /// `None` if the GPU has no stream-ordered pools.
    pool: Option<Handle>,
    /// `None` if the GPU has no virtual memory management.
    granularity: Option<usize>,
    /// Freed mappings, oldest first.
    cache: Mutex<VecDeque<Mapping>>,
    /// Held during a trim, so that whoever trims next finds that memory back with the driver.
    trimming: Mutex<(), rank::AgentPool>,
    trim_is_due: AtomicBool,
}

#[derive(Clone, Copy)]
enum Allocation {
    Pooled {
        pool: Handle,
        address: CUdeviceptr,
    },
    Mapped(Mapping),
    /// From `cuMemAlloc`.
    Plain(CUdeviceptr),
}

impl Allocator {
    /// # Safety
    /// A context of the device is current.
    pub unsafe fn new(device: &Device) -> Self {
        let (driver, threshold) = (device.driver, POOL_THRESHOLD);
        // SAFETY: the caller's promise.
        let pool = unsafe { call!(driver, cuMemPoolCreate(out, &MemPoolProps::on(device.handle))) }.ok();
        if let Some(pool) = pool {
            let value = (&raw const threshold).cast();
            // SAFETY: the value of this attribute is a `u64`.
            unsafe { (driver.cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, value) };
        }
        Self {
            pool,
            granularity: Mapping::granularity(device).ok(),
            cache: Mutex::default(),
            trimming: Mutex::new(()),
            trim_is_due: AtomicBool::new(false),
        }
    }

    fn allocate(&self, cuda: &Current<'_>, len: usize) -> Result<Allocation> {
        if let Some(granularity) = self.granularity
            && len >= granularity
            && let Some(len) = len.checked_next_multiple_of(granularity)
        {
            match self.take_cached(len).map_or_else(|| Mapping::new(cuda, len), Ok) {
                Ok(mapping) => return Ok(Allocation::Mapped(mapping)),
                // The GPU cannot map memory after all.
                Err(error) if error.kind == ErrorKind::Refused => {}
                Err(error) => return Err(error),
            }
        }
        let stream = cuda.resources.idle_stream;
        // SAFETY: the pool and the stream are the context's. After the wait, any stream may use the memory.
        unsafe {
            let Some(pool) = self.pool else {
                return call!(cuda, cuMemAlloc_v2(out, len)).map(Allocation::Plain);
            };
            let address = call!(cuda, cuMemAllocFromPoolAsync(out, len, pool, stream))?;
            if let Err(error) = call!(cuda, cuStreamSynchronize(stream)) {
                (cuda.cuMemFreeAsync)(address, stream);
                return Err(error);
            }
            Ok(Allocation::Pooled { pool, address })
        }
    }

    fn take_cached(&self, len: usize) -> Option<Mapping> {
        let mut cache = self.cache.lock();
        let newest = cache.iter().rposition(|mapping| mapping.len == len)?;
        cache.remove(newest)
    }

    /// Gives the driver the pool's excess, and the oldest freed mappings until `keep` bytes are left.
    fn trim(&self, cuda: &Current<'_>, keep: usize) {
        let _trimming = self.trimming.lock();
        let mut cache = self.cache.lock();
        let mut cached: usize = cache.iter().map(|mapping| mapping.len).sum();
        let mut evicted = Vec::new();
        while let Some(oldest) = cache.pop_front_if(|_| cached > keep) {
            cached -= oldest.len;
            evicted.push(oldest);
        }
        drop(cache);
        for mapping in evicted {
            // SAFETY: the device was done with it when it was freed, and it has left the cache.
            unsafe { mapping.unmap(cuda) };
        }
        // SAFETY: the stream is the context's. A pool applies its threshold at such a wait.
        unsafe { (cuda.cuStreamSynchronize)(cuda.resources.idle_stream) };
    }

    /// # Safety
    /// All allocations have been freed, and the allocator is not used again.
    pub unsafe fn destroy(&self, cuda: &Current<'_>) {
        self.trim(cuda, 0);
        if let Some(pool) = self.pool {
            // SAFETY: the caller's promise.
            unsafe { (cuda.cuMemPoolDestroy)(pool) };
        }
    }
}

pub(crate) struct DeviceMemory {
    context: Arc<Context>,
    allocation: Allocation,
}

impl DeviceMemory {
    pub fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        let cuda = context.enter()?;
        let allocator = &cuda.resources.allocator;
        let allocation = match allocator.allocate(&cuda, len) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => {
                allocator.trim(&cuda, 0);
                allocator.allocate(&cuda, len)?
            }
            outcome => outcome?,
        };
        Ok(Self { context: context.clone(), allocation })
    }

    fn trim_soon(&self, allocator: &Allocator) {
        if allocator.trim_is_due.swap(true, Ordering::AcqRel) {
            return;
        }
        let job = self.context.job(|cuda| {
            let allocator = &cuda.resources.allocator;
            allocator.trim_is_due.swap(false, Ordering::AcqRel);
            allocator.trim(cuda, CACHE_LIMIT);
        });
        self.context.device.deferred.defer_by(TRIM_DELAY, job);
    }
}

// SAFETY: the allocation goes back to the driver only when this is dropped.
unsafe impl Memory for DeviceMemory {
    fn address(&self) -> DevicePtr {
        match self.allocation {
            Allocation::Pooled { address, .. } | Allocation::Plain(address) => DevicePtr(address),
            Allocation::Mapped(mapping) => DevicePtr(mapping.address),
        }
    }

    fn host(&self) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        let cuda = self.context.enter()?;
        match (self.allocation, device_of(reader)) {
            (Allocation::Mapped(mapping), Some(reader)) => mapping.allow(&cuda, reader),
            // SAFETY: the pool is the context's, and one description is passed.
            (Allocation::Pooled { pool, .. }, Some(reader)) => unsafe {
                call!(cuda, cuMemPoolSetAccess(pool, &MemAccessDesc::read_write(reader), 1))
            },
            _ => Err(Error::new(
                ErrorKind::Refused,
                "only pooled or mapped memory is shared, and only with CUDA",
            )),
        }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let Ok(cuda) = self.context.enter() else { return };
        let allocator = &cuda.resources.allocator;
        match self.allocation {
            Allocation::Pooled { address, .. } => {
                // SAFETY: the address came from the pool, and the device is done with it.
                unsafe { (cuda.cuMemFreeAsync)(address, cuda.resources.idle_stream) };
                self.trim_soon(allocator);
            }
            Allocation::Mapped(mapping) => {
                allocator.cache.lock().push_back(mapping);
                self.trim_soon(allocator);
            }
            Allocation::Plain(address) => self.context.defer(move |cuda| {
                // SAFETY: the device is done with the allocation.
                unsafe { (cuda.cuMemFree_v2)(address) };
            }),
        }
    }
}
