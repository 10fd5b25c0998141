//! The shared memory that a kernel is given, or is said to reach.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ochre_runtime::Argument;
use opencl_sys::*;

use crate::error::{Result, entry, reject, require};
use crate::kernel::Kernel;
use crate::object::Handle;

/// Checks a pointer for a kernel's argument.
pub fn argument(kernel: &Kernel, index: cl_uint, pointer: *const c_void) -> Result<Argument> {
    let parameter = kernel.parameter(index)?;
    let fits = matches!(parameter.kind, ochre_abi::ArgKind::Global | ochre_abi::ArgKind::Constant);
    require!(fits, CL_INVALID_ARG_VALUE, "argument {index} ({}) takes no SVM pointer", parameter.name);
    let allocation = kernel.program.context.svm.memory.find(pointer.addr());
    Ok(Argument::Shared(
        pointer.addr(),
        allocation.map(|(buffer, _)| Arc::downgrade(&buffer)).unwrap_or_default(),
    ))
}

pub extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: *const c_void) -> cl_int {
    entry("clSetKernelArgSVMPointer", || {
        let kernel = kernel.get()?;
        kernel.runtime.set(index as usize, argument(&kernel, index, pointer)?);
        Ok(())
    })
}

/// Checks what a kernel is said to reach. It can reach every allocation anyway.
///
/// # Safety
/// Unless it is null, `value` points to `size` bytes.
pub unsafe fn check_reach(
    kernel: &Kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    require!(!value.is_null() || size == 0, CL_INVALID_VALUE, "param_value is null");
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS if size.is_multiple_of(size_of::<usize>()) => {}
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if size == size_of::<cl_bool>() => {
            // SAFETY: the caller's promise.
            let wanted = unsafe { ptr::read_unaligned(value.cast::<cl_bool>()) } != CL_FALSE;
            let possible = kernel.program.context.devices.iter().any(|device| device.shares_host_memory());
            require!(possible || !wanted, CL_INVALID_OPERATION, "only the CPU reaches all host memory");
        }
        _ => reject!(CL_INVALID_VALUE, "{name:#x} is not execution information of {size} bytes"),
    }
    Ok(())
}

pub unsafe extern "C" fn set_reach(
    kernel: Handle<Kernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: the application gives `size` bytes.
    entry("clSetKernelExecInfo", || unsafe { check_reach(&*kernel.get()?, name, size, value) })
}
