//! Device memory with ordinary host memory at the same address.
//!
//! The driver reserves device addresses in the process's own address space, and maps device memory
//! only in the GPU's page tables. So the host's tables are free to hold other pages there.

use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Memory, Result};

use crate::driver::{AccessRight, Address, AllocationProperties, call};
use crate::gpu::Gpu;

pub(crate) struct Shadowed {
    gpu: Arc<Gpu>,
    address: Address,
    len: usize,
}

impl Shadowed {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let (cuda, properties) = (gpu.enter()?, AllocationProperties::on(gpu.ordinal));
        // SAFETY: each call gets valid pointers, and the range or the handle that the one before made.
        let memory = unsafe {
            let len = len.next_multiple_of(call!(cuda, granularity(out, &properties, 0))?);
            let memory = Self { gpu: gpu.clone(), address: call!(cuda, reserve(out, len, 0, 0, 0))?, len };
            let pages = call!(cuda, create_pages(out, len, &properties, 0))?;
            let mapped = call!(cuda, map(memory.address, len, 0, pages, 0));
            // The mapping keeps the pages.
            (cuda.release_pages)(pages);
            mapped?;
            call!(cuda, set_access(memory.address, len, &AccessRight::of(gpu.ordinal), 1))?;
            memory
        };
        if !memory.replace_host_pages(libc::PROT_READ | libc::PROT_WRITE) {
            return Err(Error::new(ErrorKind::OutOfMemory, format!("no host memory for {len} bytes")));
        }
        Ok(memory)
    }

    fn replace_host_pages(&self, access: libc::c_int) -> bool {
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
        // SAFETY: the range is reserved for this object, and the driver keeps nothing there.
        unsafe { libc::mmap(self.host().cast(), self.len, access, kind, -1, 0) != libc::MAP_FAILED }
    }
}

impl Memory for Shadowed {
    fn address(&self) -> u64 {
        self.address
    }

    fn host(&self) -> *mut u8 {
        self.address as *mut u8
    }
}

impl Drop for Shadowed {
    fn drop(&mut self) {
        self.replace_host_pages(libc::PROT_NONE);
        let (address, len) = (self.address, self.len);
        // SAFETY: the device is done with the range. If it was never mapped, the first call only fails.
        self.gpu.later(0..0, move |cuda| unsafe {
            (cuda.unmap)(address, len);
            (cuda.free_reservation)(address, len);
        });
    }
}
