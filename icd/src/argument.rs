//! `clSetKernelArg` and `clGetKernelArgInfo`.

use std::ffi::c_void;
use std::{ptr, slice};

use ochre_abi::{Access, ArgInfo, ArgKind};
use ochre_runtime::{self as runtime, Parameter};
use opencl_sys::*;

use crate::abi::Out;
use crate::context;
use crate::device_queue::DeviceQueue;
use crate::error::{Result, entry, require};
use crate::info::{self, InfoOut};
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::object::{Borrowed, Handle, Kind};
use crate::sampler::Sampler;

impl Kernel {
    /// Sets an argument of `target`, which is this kernel or a command buffer's copy of it.
    ///
    /// # Safety
    /// Unless it is null, `value` points to `size` bytes. If the parameter takes a handle, they hold one that
    /// is null or alive.
    #[inline]
    pub unsafe fn set_argument(
        &self,
        target: &runtime::Kernel,
        index: cl_uint,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        let parameter = target.parameter(index as usize)?;
        let name = &parameter.info().name;
        match parameter.info().kind {
            ArgKind::Value => parameter.set_value(size, |bytes| {
                require!(
                    !value.is_null(),
                    CL_INVALID_ARG_VALUE,
                    "the value of argument {index} ({name}) is null"
                );
                // SAFETY: `value` is not null, so the caller guarantees `size` bytes.
                bytes.copy_from_slice(unsafe { slice::from_raw_parts(value.cast(), size) });
                Ok(())
            })?,
            ArgKind::Local => {
                require!(
                    value.is_null(),
                    CL_INVALID_ARG_VALUE,
                    "local argument {index} ({name}) has a value"
                );
                parameter.set_local(size)?;
            }
            ArgKind::Global if parameter.info().is_pipe => {
                // SAFETY: this parameter takes a handle, so the caller guarantees what `read_handle` needs.
                let handle = unsafe { read_handle(&parameter, size, value) }?;
                let memory = self.memory_argument(&handle)?;
                require!(memory.is_pipe(), CL_INVALID_MEM_OBJECT, "argument {index} ({name}) must be a pipe");
                parameter.set_pipe(&memory.buffer)?;
            }
            ArgKind::Queue => {
                // SAFETY: as for a pipe.
                let handle = unsafe { read_handle::<DeviceQueue>(&parameter, size, value) }?;
                let queue = handle.get_or(CL_INVALID_DEVICE_QUEUE)?;
                context::require_same(&self.program.context, &queue.context, "the queue")?;
                parameter.set_queue(&queue.runtime)?;
            }
            ArgKind::Global | ArgKind::Constant => {
                // SAFETY: as for a pipe.
                let handle = unsafe { read_handle(&parameter, size, value) }?;
                if handle.is_null() {
                    parameter.set_null()?;
                } else {
                    let memory = self.memory_argument(&handle)?;
                    memory.require_buffer()?;
                    parameter.set_buffer(&memory.buffer, memory.flags.kernel_access())?;
                }
            }
            ArgKind::Image(_) => {
                // SAFETY: as for a pipe.
                let handle = unsafe { read_handle(&parameter, size, value) }?;
                let memory = self.memory_argument(&handle)?;
                parameter.set_image(memory.require_image()?, memory.flags.kernel_access())?;
            }
            ArgKind::Sampler => {
                // SAFETY: as for a pipe.
                let handle = unsafe { read_handle::<Sampler>(&parameter, size, value) }?;
                let sampler = handle.get()?;
                context::require_same(&self.program.context, &sampler.context, "the sampler")?;
                parameter.set_sampler(sampler.runtime)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn memory_argument<'a>(&self, handle: &'a Handle<Memory>) -> Result<Borrowed<'a, Memory>> {
        let memory = handle.get()?;
        context::require_same(&self.program.context, &memory.context, "the memory object")?;
        Ok(memory)
    }
}

/// Reads the handle that is an argument's value. A null `value` counts as a null handle.
///
/// # Safety
/// Unless it is null, `value` points to `size` bytes. If those are a handle, it is null or outlives the
/// result.
#[inline]
unsafe fn read_handle<T: Kind>(
    parameter: &Parameter<'_>,
    size: usize,
    value: *const c_void,
) -> Result<Handle<T>> {
    parameter.require_size(size, size_of::<cl_mem>())?;
    // SAFETY: `size` is that of a handle, so the caller guarantees both the bytes and the handle.
    unsafe {
        let raw = if value.is_null() { ptr::null_mut() } else { value.cast::<cl_mem>().read_unaligned() };
        Ok(Handle::from_raw(raw))
    }
}

pub unsafe extern "C" fn set(
    kernel: Handle<Kernel>,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    entry("clSetKernelArg", || {
        let kernel = kernel.get()?;
        // SAFETY: the application gives `size` bytes, which are a live handle where the parameter takes one.
        unsafe { kernel.set_argument(&kernel.runtime, index, size, value) }
    })
}

pub unsafe extern "C" fn get_info(
    kernel: Handle<Kernel>,
    index: cl_uint,
    name: cl_kernel_arg_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetKernelArgInfo", || {
        argument_info(kernel.get()?.runtime.parameter(index as usize)?.info(), name, out)
    })
}

fn argument_info(parameter: &ArgInfo, name: cl_kernel_arg_info, out: InfoOut) -> Result<()> {
    match name {
        CL_KERNEL_ARG_NAME => out.text(&parameter.name),
        CL_KERNEL_ARG_TYPE_NAME => out.text(&parameter.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => out.put::<cl_kernel_arg_address_qualifier>(match parameter.kind {
            ArgKind::Value | ArgKind::Sampler | ArgKind::Queue => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            ArgKind::Global | ArgKind::Image(_) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => out.put::<cl_kernel_arg_access_qualifier>(match parameter.access {
            Access::None => CL_KERNEL_ARG_ACCESS_NONE,
            Access::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            Access::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            Access::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let bit = |set: bool, bit| if set { cl_bitfield::from(bit) } else { 0 };
            out.put::<cl_bitfield>(
                bit(parameter.is_const, CL_KERNEL_ARG_TYPE_CONST)
                    | bit(parameter.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT)
                    | bit(parameter.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE)
                    | bit(parameter.is_pipe, CL_KERNEL_ARG_TYPE_PIPE),
            )
        }
        _ => info::unknown(name),
    }
}
