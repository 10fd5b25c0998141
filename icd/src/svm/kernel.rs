//! Pointers and device addresses as kernel arguments, and `clSetKernelExecInfo`.

use std::ffi::c_void;
use std::ptr;

use ochre_runtime::{self as runtime, DevicePtr, HostPtr};
use opencl_sys::*;

use crate::error::{Result, entry, reject, require};
use crate::kernel::Kernel;
use crate::object::Handle;

/// Sets an argument of `target`, which is the kernel itself or a command buffer's copy of it.
pub fn set_pointer(
    kernel: &Kernel,
    target: &runtime::Kernel,
    index: cl_uint,
    pointer: *const c_void,
) -> Result<()> {
    let address_space = kernel.program.context.runtime.address_space();
    Ok(target.parameter(index as usize)?.set_pointer(HostPtr::new(pointer), address_space)?)
}

pub extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: *const c_void) -> cl_int {
    entry("clSetKernelArgSVMPointer", || {
        let kernel = kernel.get()?;
        set_pointer(&kernel, &kernel.runtime, index, pointer)
    })
}

pub extern "C" fn set_device_address(kernel: Handle<Kernel>, index: cl_uint, address: cl_ulong) -> cl_int {
    entry("clSetKernelArgDevicePointerEXT", || {
        let kernel = kernel.get()?;
        let table = kernel.program.context.runtime.device_addresses();
        Ok(kernel.runtime.parameter(index as usize)?.set_device_address(DevicePtr(address), table)?)
    })
}

/// Does what `clSetKernelExecInfo` does, to `target`. That keeps only a list of buffers, because every kernel can reach
/// every allocation of its context.
///
/// # Safety
/// Unless it is null, `value` points to `size` bytes.
pub unsafe fn apply_exec_info(
    kernel: &Kernel,
    target: &runtime::Kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    require!(!value.is_null() || size == 0, CL_INVALID_VALUE, "param_value is null");
    let context = &kernel.program.context.runtime;
    let (is_list, is_flag) = (size.is_multiple_of(size_of::<u64>()), size == size_of::<cl_bool>());
    // SAFETY: if `value` has the size of a `cl_bool` it is not null, so the caller guarantees those bytes.
    let wanted = is_flag && unsafe { ptr::read_unaligned(value.cast::<cl_bool>()) } != CL_FALSE;
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL if is_list => {
            context.note_indirect_access()
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL
            if is_flag =>
        {
            if wanted {
                context.note_indirect_access();
            }
        }
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT if is_list => {
            // SAFETY: the caller guarantees `size` bytes.
            let read = |index| DevicePtr(unsafe { ptr::read_unaligned(value.cast::<u64>().add(index)) });
            target.set_indirect_buffers((0..size / size_of::<u64>()).map(read), context.device_addresses());
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if is_flag => {
            let possible = kernel.program.context.devices.iter().any(|device| device.shares_host_memory());
            require!(possible || !wanted, CL_INVALID_OPERATION, "only the CPU reaches all host memory");
        }
        _ => reject!(CL_INVALID_VALUE, "{name:#x} is not execution information of {size} bytes"),
    }
    Ok(())
}

pub unsafe extern "C" fn set_exec_info(
    kernel: Handle<Kernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    entry("clSetKernelExecInfo", || {
        let kernel = kernel.get()?;
        // SAFETY: the application gives `size` bytes.
        unsafe { apply_exec_info(&kernel, &kernel.runtime, name, size, value) }
    })
}
