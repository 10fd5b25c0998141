//! Host memory that is registered with the driver, and so pinned.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Agent, DevicePtr, Error, ErrorKind, Memory, Result};
use ochre_os as os;

use crate::agent::device_of;
use crate::context::Context;
use crate::driver::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE, CUdeviceptr, call};

/// How long a pin of the application's memory waits for an earlier pin of the same pages to be undone.
/// After that the caller stages its transfer.
const BORROWED_TIMEOUT: Duration = Duration::from_millis(10);
/// The same for a new allocation, for which the caller has no alternative. Its addresses can be
/// those of application memory that was pinned and has since been unmapped.
const ALLOCATED_TIMEOUT: Duration = Duration::from_secs(60);

/// Registered host pages. Ochre allocates its own, so they stay mapped after the driver has gone.
pub(crate) struct HostMemory {
    context: Arc<Context>,
    pages: Range<usize>,
    address: CUdeviceptr,
    /// `None` if the pages are the application's.
    block: Option<os::Block>,
}

impl HostMemory {
    pub fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        let (block, address) = allocate_registered(context, len)?;
        Ok(Self { context: context.clone(), pages: pages_of(&block), address, block: Some(block) })
    }

    /// # Safety
    /// The pages are mapped.
    pub unsafe fn borrow(context: &Arc<Context>, pages: Range<usize>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let address = unsafe { register(context, &pages, BORROWED_TIMEOUT) }?;
        Ok(Self { context: context.clone(), pages, address, block: None })
    }
}

/// Returns registered pages and their device address. The caller unregisters them.
pub(crate) fn allocate_registered(context: &Context, len: usize) -> Result<(os::Block, CUdeviceptr)> {
    let block = os::Block::new(len, os::page_size())?;
    // SAFETY: the block's pages are mapped.
    let address = unsafe { register(context, &pages_of(&block), ALLOCATED_TIMEOUT) }?;
    Ok((block, address))
}

fn pages_of(block: &os::Block) -> Range<usize> {
    let start = block.host() as usize;
    start..start + block.size()
}

/// Registers pages, and returns their device address.
///
/// # Safety
/// The pages are mapped.
unsafe fn register(context: &Context, pages: &Range<usize>, timeout: Duration) -> Result<CUdeviceptr> {
    if !context.device.deferred.wait_until_unregistered(pages, timeout) {
        return Err(Error::new(ErrorKind::Refused, "an earlier pin of these pages is still being undone"));
    }
    let cuda = context.enter()?;
    let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    // SAFETY: the caller's promise. No work can use the pages before their address is known.
    unsafe {
        call!(cuda, cuMemHostRegister_v2(pages.start, pages.len(), flags))?;
        let address = call!(cuda, cuMemHostGetDevicePointer_v2(out, pages.start, 0));
        if address.is_err() {
            (cuda.cuMemHostUnregister)(pages.start);
        }
        address
    }
}

// SAFETY: the pages stay mapped and registered until this is dropped.
unsafe impl Memory for HostMemory {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.address)
    }

    fn host(&self) -> *mut u8 {
        self.pages.start as *mut u8
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        // Portable pages are registered with every CUDA context.
        match device_of(reader) {
            Some(_) => Ok(()),
            None => Err(Error::new(ErrorKind::Refused, "a pin serves only NVIDIA GPUs")),
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let (start, block) = (self.pages.start, self.block.take());
        let job = self.context.job(move |cuda| {
            // SAFETY: this address was registered, and the device is done with it.
            unsafe { (cuda.cuMemHostUnregister)(start) };
            drop(block);
        });
        self.context.device.deferred.defer_unregister(self.pages.clone(), job);
    }
}
