//! Device memory with ordinary host memory at the same address.
//!
//! The driver reserves device addresses in the process's own address space, and maps device memory
//! only in the GPU's page tables. So the host's tables are free to hold other pages there.

use std::sync::Arc;

use ochre_agent::{DevicePtr, Error, ErrorKind, Memory, Result};

use crate::context::Context;
use crate::mapping::Mapping;

pub(crate) struct Shadowed {
    context: Arc<Context>,
    mapping: Mapping,
}

impl Shadowed {
    pub fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        if context.device.is_under_windows {
            return Err(Error::new(ErrorKind::Refused, "device addresses may not be reserved on the host"));
        }
        let cuda = context.enter()?;
        let mapping = Mapping::new(&cuda, len.next_multiple_of(Mapping::granularity(cuda.device())?))?;
        let memory = Self { context: context.clone(), mapping };
        if !memory.replace_host_pages(libc::PROT_READ | libc::PROT_WRITE) {
            return Err(Error::new(ErrorKind::OutOfMemory, format!("no host memory for {len} bytes")));
        }
        Ok(memory)
    }

    fn replace_host_pages(&self, access: libc::c_int) -> bool {
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
        // SAFETY: the range is reserved for this object, and the driver keeps nothing there.
        unsafe { libc::mmap(self.host().cast(), self.mapping.len, access, kind, -1, 0) != libc::MAP_FAILED }
    }
}

// SAFETY: both mappings last until this is dropped.
unsafe impl Memory for Shadowed {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.mapping.address)
    }

    fn host(&self) -> *mut u8 {
        self.mapping.address as *mut u8
    }
}

impl Drop for Shadowed {
    fn drop(&mut self) {
        self.replace_host_pages(libc::PROT_NONE);
        let mapping = self.mapping;
        // SAFETY: the device is done with the range.
        self.context.defer(move |cuda| unsafe { mapping.unmap(cuda) });
    }
}
