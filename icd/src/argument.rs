//! A kernel's arguments: setting them, and asking about them.

use std::ffi::c_void;
use std::{ptr, slice};

use ochre_abi::{Access, ArgInfo, ArgKind};
use ochre_runtime::Argument;
use opencl_sys::*;
use smallvec::SmallVec;

use crate::abi::Out;
use crate::error::{Result, entry, reject, require};
use crate::info::{self, Answer};
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::object::{Borrowed, Handle, Kind};
use crate::sampler::Sampler;
use crate::{context, image};

impl Kernel {
    #[inline]
    pub fn parameter(&self, index: cl_uint) -> Result<&ArgInfo> {
        let info = self.runtime.info();
        match info.args.get(index as usize) {
            Some(parameter) => Ok(parameter),
            None => reject!(CL_INVALID_ARG_INDEX, "{} has no argument {index}", info.name),
        }
    }

    /// Checks a value for an argument.
    ///
    /// # Safety
    /// Unless it is null, `value` points to `size` bytes.
    #[inline]
    pub unsafe fn argument(&self, index: cl_uint, size: usize, value: *const c_void) -> Result<Argument> {
        let parameter @ &ArgInfo { kind, ref name, .. } = self.parameter(index)?;
        let fits = match kind {
            ArgKind::Value => size == parameter.size as usize,
            ArgKind::Local => true,
            _ => size == size_of::<cl_mem>(),
        };
        require!(fits, CL_INVALID_ARG_SIZE, "argument {index} ({name}) cannot have {size} bytes");
        Ok(match kind {
            ArgKind::Value => {
                require!(
                    !value.is_null(),
                    CL_INVALID_ARG_VALUE,
                    "the value of argument {index} ({name}) is null"
                );
                // SAFETY: the application gives `size` bytes.
                Argument::Value(SmallVec::from_slice(unsafe { slice::from_raw_parts(value.cast(), size) }))
            }
            ArgKind::Local => {
                require!(
                    value.is_null(),
                    CL_INVALID_ARG_VALUE,
                    "local argument {index} ({name}) has a value"
                );
                // More than any device has, yet too little for a sum of sizes to overflow.
                Argument::Local(size.min(u32::MAX as usize))
            }
            ArgKind::Global | ArgKind::Constant => {
                // SAFETY: unless it is null, the application gives one handle.
                let handle = unsafe { handle_at(value) };
                let memory = (!handle.is_null()).then(|| self.memory_argument(&handle)).transpose()?;
                memory.as_ref().map(|memory| memory.require_buffer()).transpose()?;
                let writable = kind == ArgKind::Global
                    && memory.as_ref().is_some_and(|memory| memory.kernels_may_write());
                Argument::Buffer { buffer: memory.map(|memory| memory.buffer.clone()), writable }
            }
            ArgKind::Image(_) => {
                // SAFETY: as above.
                let handle = unsafe { handle_at(value) };
                let memory = self.memory_argument(&handle)?;
                image::check_argument(&memory, parameter)?;
                let writable = matches!(parameter.access, Access::WriteOnly | Access::ReadWrite);
                Argument::Buffer { buffer: Some(memory.buffer.clone()), writable }
            }
            ArgKind::Sampler => {
                // SAFETY: as above.
                let handle = unsafe { handle_at::<Sampler>(value) };
                let sampler = handle.get()?;
                context::same(&self.program.context, &sampler.context, "the sampler")?;
                Argument::Value(SmallVec::from_slice(&sampler.runtime.argument().to_ne_bytes()))
            }
        })
    }

    #[inline]
    fn memory_argument<'a>(&self, handle: &'a Handle<Memory>) -> Result<Borrowed<'a, Memory>> {
        let memory = handle.get()?;
        context::same(&self.program.context, &memory.context, "the memory object")?;
        Ok(memory)
    }
}

/// The handle that is an argument's value. No value counts as a null handle.
///
/// # Safety
/// Unless it is null, `value` points to a handle, which is null or outlives the result.
#[inline]
unsafe fn handle_at<T: Kind>(value: *const c_void) -> Handle<T> {
    // SAFETY: the caller vouches for both.
    unsafe {
        Handle::from_raw(if value.is_null() {
            ptr::null_mut()
        } else {
            value.cast::<cl_mem>().read_unaligned()
        })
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
        // SAFETY: the application gives `size` bytes.
        let argument = unsafe { kernel.argument(index, size, value) }?;
        kernel.runtime.set(index as usize, argument);
        Ok(())
    })
}

pub unsafe extern "C" fn get_info(
    kernel: Handle<Kernel>,
    index: cl_uint,
    name: cl_kernel_arg_info,
    room: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `room` bytes at `value`.
    let out = unsafe { Answer::new(room, value, size) };
    entry("clGetKernelArgInfo", || argument_info(kernel.get()?.parameter(index)?, name, out))
}

fn argument_info(parameter: &ArgInfo, name: cl_kernel_arg_info, out: Answer) -> Result<()> {
    match name {
        CL_KERNEL_ARG_NAME => out.text(&parameter.name),
        CL_KERNEL_ARG_TYPE_NAME => out.text(&parameter.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => out.put::<cl_kernel_arg_address_qualifier>(match parameter.kind {
            ArgKind::Value | ArgKind::Sampler => CL_KERNEL_ARG_ADDRESS_PRIVATE,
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
                    | bit(parameter.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
            )
        }
        _ => info::unknown(name),
    }
}
