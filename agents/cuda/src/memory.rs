//! Device memory and pinned host memory.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Agent, Error, ErrorKind, Memory, Result, os};

use crate::Cuda;
use crate::driver::{self, AccessRight, Address, call};
use crate::gpu::Gpu;

/// How long a pin waits for an old pin of the same pages to be undone. The caller then stages.
const UNPIN_PATIENCE: Duration = Duration::from_millis(10);

pub(crate) struct DeviceMemory {
    gpu: Arc<Gpu>,
    address: Address,
    len: usize,
}

impl DeviceMemory {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let cuda = gpu.enter()?;
        let stream = cuda.context.idle_stream;
        // SAFETY: the pool and the stream are the context's.
        let address = unsafe {
            match cuda.context.pool {
                Some(pool) => {
                    let address = call!(cuda, allocate_from_pool(out, len, pool, stream))?;
                    call!(cuda, finish_stream(stream))?;
                    address
                }
                None => call!(cuda, allocate(out, len))?,
            }
        };
        Ok(Self { gpu: gpu.clone(), address, len })
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn host(&self) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        let cuda = self.gpu.enter()?;
        let Some((pool, reader)) = cuda.context.pool.zip((reader as &dyn Any).downcast_ref::<Cuda>()) else {
            return Err(Error::new(ErrorKind::Refused, "only pooled memory is shared, and only with CUDA"));
        };
        // SAFETY: the pool is the context's, and one right is passed.
        unsafe { call!(cuda, set_pool_access(pool, &AccessRight::of(reader.gpu.ordinal), 1)) }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let (Ok(cuda), address) = (self.gpu.enter(), self.address) else { return };
        if cuda.context.pool.is_some() {
            // SAFETY: the address came from the pool, and the device is done with it.
            unsafe { (cuda.free_to_pool)(address, cuda.context.idle_stream) };
            self.gpu.note_freed(self.len);
        } else {
            // SAFETY: the device is done with the allocation.
            self.gpu.later(0..0, move |cuda| _ = unsafe { (cuda.free)(address) });
        }
    }
}

/// Registered host pages. Ochre allocates its own, so they stay mapped after the driver has gone.
pub(crate) struct HostMemory {
    gpu: Arc<Gpu>,
    pages: Range<usize>,
    address: Address,
    block: Option<os::Block>,
}

impl HostMemory {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let block = os::Block::new(len, os::PAGE)?;
        let start = block.host() as usize;
        // SAFETY: the result keeps the block.
        let mut memory = unsafe { Self::pin(gpu, start..start + block.size(), Duration::from_secs(60)) }?;
        memory.block = Some(block);
        Ok(memory)
    }

    /// # Safety
    /// The pages are mapped.
    pub unsafe fn borrow(gpu: &Arc<Gpu>, pages: Range<usize>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::pin(gpu, pages, UNPIN_PATIENCE) }
    }

    /// # Safety
    /// The pages are mapped.
    unsafe fn pin(gpu: &Arc<Gpu>, pages: Range<usize>, patience: Duration) -> Result<Self> {
        if !gpu.await_unpinned(&pages, patience) {
            return Err(Error::new(
                ErrorKind::Refused,
                "an earlier pin of these pages is still being undone",
            ));
        }
        let cuda = gpu.enter()?;
        let flags = driver::REGISTER_PORTABLE | driver::REGISTER_DEVICE_MAP;
        // SAFETY: the caller's promise.
        unsafe { call!(cuda, register(pages.start, pages.len(), flags)) }?;
        let mut memory = Self { gpu: gpu.clone(), pages, address: 0, block: None };
        // SAFETY: the pages are registered.
        memory.address = unsafe { call!(cuda, registered_address(out, memory.pages.start, 0)) }?;
        Ok(memory)
    }
}

impl Memory for HostMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn host(&self) -> *mut u8 {
        self.pages.start as *mut u8
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        // Portable pages are registered with every context.
        let cuda = (reader as &dyn Any).downcast_ref::<Cuda>();
        cuda.map(drop).ok_or_else(|| Error::new(ErrorKind::Refused, "a pin serves only NVIDIA GPUs"))
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let (start, block) = (self.pages.start, self.block.take());
        self.gpu.later(self.pages.clone(), move |cuda| {
            // SAFETY: `pin` registered this address, and the device is done with it.
            unsafe { (cuda.unregister)(start) };
            drop(block);
        });
    }
}
