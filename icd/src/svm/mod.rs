//! The entry points for shared virtual memory (SVM).

mod commands;
mod kernel;

use std::ffi::c_void;

use ochre_runtime::HostPtr;
use opencl_sys::*;

pub use self::commands::{check_copy, check_fill, copy, enqueue_free, fill, locate, map, migrate, unmap};
pub use self::kernel::{apply_exec_info, set_argument, set_device_address, set_exec_info, set_pointer};
use crate::abi::Out;
use crate::context::Context;
use crate::device::Device;
use crate::error::{creating, entry, require};
use crate::flags::MemFlags;
use crate::object::Handle;

/// The answer to `CL_DEVICE_SVM_CAPABILITIES`.
pub fn capabilities(device: &Device) -> cl_device_svm_capabilities {
    let of_cpu = CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS;
    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
        | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
        | if device.shares_host_memory() { of_cpu } else { 0 }
}

pub extern "C" fn allocate(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    creating("clSVMAlloc", Out::NOWHERE, || {
        let context = context.get()?;
        let flags = MemFlags::from_bits_retain(flags);
        let grain = flags & (MemFlags::SVM_FINE_GRAIN_BUFFER | MemFlags::SVM_ATOMICS);
        (flags - grain).check(MemFlags::KERNEL_ACCESS)?;
        require!(grain != MemFlags::SVM_ATOMICS, CL_INVALID_VALUE, "SVM atomics need a fine-grained buffer");
        let supported = !grain.contains(MemFlags::SVM_ATOMICS)
            || context.devices.iter().any(|device| device.shares_host_memory());
        require!(supported, CL_INVALID_VALUE, "only the CPU has SVM atomics");
        Ok(context.runtime.allocate_svm(size, align as usize, !grain.is_empty())?.as_ptr().cast())
    })
}

pub extern "C" fn free(context: Handle<Context>, pointer: *mut c_void) {
    if !pointer.is_null() {
        entry("clSVMFree", || {
            Ok(context.get()?.runtime.address_space().free(HostPtr::new(pointer)).map(drop)?)
        });
    }
}
