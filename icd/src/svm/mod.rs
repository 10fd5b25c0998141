//! Shared virtual memory, and its allocation.

mod commands;
mod kernel;

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ochre_runtime::{Buffer, MAX_SHARED_ALIGN, SharedMemory};
use ochre_sync::Mutex;
use opencl_sys::*;

pub use self::commands::{copy, copying, enqueue_free, fill, filling, map, migrate, unmap};
pub use self::kernel::{argument, check_reach, set_argument, set_reach};
use crate::abi::Out;
use crate::context::Context;
use crate::device::{BASE_ALIGN, Device};
use crate::error::{Result, creating, entry, reject, require};
use crate::flags::MemFlags;
use crate::object::Handle;
use crate::open_maps::OpenMaps;

/// A context's allocations, and their open maps.
#[derive(Default)]
pub struct Svm {
    memory: SharedMemory,
    /// The key is a map's address.
    maps: Mutex<OpenMaps<usize, Mapping>>,
}

struct Mapping {
    len: usize,
    writable: bool,
}

impl Svm {
    /// The allocation that `len` bytes start in, if any, and their place in it. If they go beyond
    /// it, the call gets `code`.
    pub fn find(
        &self,
        start: usize,
        len: usize,
        code: cl_int,
    ) -> Result<Option<(Arc<Buffer>, Range<usize>)>> {
        let Some((buffer, rest)) = self.memory.find(start) else { return Ok(None) };
        require!(
            len <= rest.len(),
            code,
            "the SVM allocation has {} bytes at {start:#x}, not {len}",
            rest.len()
        );
        Ok(Some((buffer, rest.start..rest.start + len)))
    }

    fn free(&self, address: usize) -> Result<()> {
        let Some(buffer) = self.memory.remove(address) else {
            reject!(CL_INVALID_VALUE, "{address:#x} is not an SVM allocation of the context")
        };
        self.maps.lock().take_all(address..=address + buffer.len() - 1);
        Ok(())
    }
}

/// The answer to `CL_DEVICE_SVM_CAPABILITIES`.
pub fn capabilities(device: &Device) -> cl_device_svm_capabilities {
    let fine = CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS;
    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | if device.shares_host_memory() { fine } else { 0 }
}

pub extern "C" fn allocate(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    creating("clSVMAlloc", Out::NOWHERE, || {
        let (context, align) = (context.get()?, align as usize);
        let flags = MemFlags::from_bits_retain(flags);
        let grain = flags & (MemFlags::SVM_FINE_GRAIN_BUFFER | MemFlags::SVM_ATOMICS);
        (flags - grain).check(MemFlags::KERNEL_ACCESS)?;
        require!(grain != MemFlags::SVM_ATOMICS, CL_INVALID_VALUE, "SVM atomics need a fine-grained buffer");
        let supported = grain.is_empty() || context.devices.iter().any(|device| device.shares_host_memory());
        require!(supported, CL_INVALID_VALUE, "only the CPU has fine-grained SVM");
        let most = context.devices.iter().map(|device| device.max_allocation()).min().unwrap_or(0);
        require!(
            (1..=most).contains(&(size as u64)),
            CL_INVALID_VALUE,
            "size {size} is not from 1 to {most}"
        );
        let valid = align == 0 || align.is_power_of_two() && align <= MAX_SHARED_ALIGN;
        require!(valid, CL_INVALID_VALUE, "alignment {align} is not a power of two up to {MAX_SHARED_ALIGN}");
        let address = context.svm.memory.allocate(&context.runtime, size, align.max(BASE_ALIGN));
        Ok(context.runtime.witness(address)? as *mut c_void)
    })
}

pub extern "C" fn free(context: Handle<Context>, pointer: *mut c_void) {
    if !pointer.is_null() {
        entry("clSVMFree", || context.get()?.svm.free(pointer.addr()));
    }
}
