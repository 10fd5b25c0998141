//! SVM pointers as kernel arguments, and `clSetKernelExecInfo`.

use std::ffi::c_void;
use std::ptr;

use ochre_runtime::{self as runtime, HostPtr};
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
    Ok(target.parameter(index as usize)?.set_svm_pointer(HostPtr::new(pointer), address_space)?)
}

pub extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: *const c_void) -> cl_int {
    entry("clSetKernelArgSVMPointer", || {
        let kernel = kernel.get()?;
        set_pointer(&kernel, &kernel.runtime, index, pointer)
    })
}

/// Checks the arguments of `clSetKernelExecInfo`. Nothing is stored, because every kernel can reach every
/// allocation of its context.
///
/// # Safety
/// Unless it is null, `value` points to `size` bytes.
pub unsafe fn check_exec_info(
    kernel: &Kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    require!(!value.is_null() || size == 0, CL_INVALID_VALUE, "param_value is null");
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS if size.is_multiple_of(size_of::<usize>()) => {}
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if size == size_of::<cl_bool>() => {
            // SAFETY: `value` is not null, so the caller guarantees the bytes of a `cl_bool`.
            let wanted = unsafe { ptr::read_unaligned(value.cast::<cl_bool>()) } != CL_FALSE;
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
    // SAFETY: the application gives `size` bytes.
    entry("clSetKernelExecInfo", || unsafe { check_exec_info(&*kernel.get()?, name, size, value) })
}
