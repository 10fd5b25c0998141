//! Kernels and their arguments.

use std::ffi::c_void;
use std::{ptr, slice};

use ochre_abi::{Access, ArgInfo, ArgKind};
use ochre_runtime::{self as runtime, Argument, Entry, Facts};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::abi::{Out, Text};
use crate::device::{self, Device};
use crate::error::{Result, creating, entry, reject, require};
use crate::info::{self, Answer, Query};
use crate::memory::Memory;
use crate::object::{Borrowed, Counted, Handle, Kind, Object, Ref};
use crate::program::Program;
use crate::sampler::Sampler;
use crate::{context, image};

pub struct Kernel {
    pub runtime: runtime::Kernel,
    pub program: Ref<Program>,
}

impl Kind for Kernel {
    const NAME: &str = "cl_kernel";
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

impl Counted for Kernel {
    const RETAIN: &str = "clRetainKernel";
    const RELEASE: &str = "clReleaseKernel";
}

impl Kernel {
    /// The code for a device, if the program was built for it.
    #[inline]
    pub fn on(&self, device: &Ref<Device>) -> Option<&Entry> {
        self.runtime.on(device::index_in(&self.program.devices, device)?)
    }

    /// The code and the device that a query is about. It need not name the only device.
    pub fn asked_about(&self, device: &Handle<Device>) -> Result<(&Entry, &Facts)> {
        let device = match &self.program.devices[..] {
            [only] if device.is_null() => only,
            devices => &devices[self.program.index_of(device)?],
        };
        let Some(entry) = self.on(device) else {
            reject!(CL_INVALID_DEVICE, "the kernel is not built for the device")
        };
        Ok((entry, device.facts()))
    }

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
                Argument::Value(SmallVec::from_slice(&sampler.flags().to_ne_bytes()))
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

pub extern "C" fn create(program: Handle<Program>, name: Text, code: Out<cl_int>) -> cl_kernel {
    creating("clCreateKernel", code, || {
        let program = program.get()?.clone();
        let Some(name) = name.string() else { reject!(CL_INVALID_VALUE, "kernel_name is null") };
        Ok(Object::publish(Kernel { runtime: runtime::Kernel::new(&program.runtime, &name)?, program }))
    })
}

pub unsafe extern "C" fn create_all(
    program: Handle<Program>,
    room: cl_uint,
    out: *mut cl_kernel,
    count: Out<cl_uint>,
) -> cl_int {
    entry("clCreateKernelsInProgram", || {
        let program = program.get()?;
        // A kernel that differs between devices is left out.
        let names = program.runtime.kernel_names()?;
        let kernels: Vec<_> =
            names.iter().flat_map(|name| runtime::Kernel::new(&program.runtime, name)).collect();
        let found = kernels.len() as cl_uint;
        if !out.is_null() {
            require!(room >= found, CL_INVALID_VALUE, "the program has {found} kernels, not {room}");
            for (index, runtime) in kernels.into_iter().enumerate() {
                // SAFETY: the application gives `room` places.
                unsafe {
                    out.add(index).write(Object::publish(Kernel { runtime, program: program.clone() }))
                };
            }
        }
        count.set(found);
        Ok(())
    })
}

pub extern "C" fn clone(kernel: Handle<Kernel>, code: Out<cl_int>) -> cl_kernel {
    creating("clCloneKernel", code, || {
        let kernel = kernel.get()?;
        Ok(Object::publish(Kernel { runtime: kernel.runtime.clone(), program: kernel.program.clone() }))
    })
}

pub unsafe extern "C" fn set_argument(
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

pub unsafe extern "C" fn get_argument_info(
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

pub unsafe extern "C" fn get_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_work_group_info,
    room: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `room` bytes at `value`.
    let out = unsafe { Answer::new(room, value, size) };
    entry("clGetKernelWorkGroupInfo", || {
        let kernel = kernel.get()?;
        let (entry, facts) = kernel.asked_about(&device)?;
        match name {
            CL_KERNEL_WORK_GROUP_SIZE => out.put::<usize>(facts.max_group_size as usize),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => out.put::<usize>(facts.lanes as usize),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => out
                .put::<[usize; 3]>(entry.info().required_group_size.unwrap_or_default().map(|n| n as usize)),
            CL_KERNEL_LOCAL_MEM_SIZE => out.put::<cl_ulong>(kernel.runtime.local_memory(entry)),
            CL_KERNEL_PRIVATE_MEM_SIZE => out.put::<cl_ulong>(entry.info().private_size),
            _ => info::unknown(name),
        }
    })
}

impl Query for Kernel {
    const QUERY: &str = "clGetKernelInfo";

    fn query(kernel: &Ref<Self>, name: cl_kernel_info, out: Answer) -> Result<()> {
        let info = kernel.runtime.info();
        match name {
            CL_KERNEL_FUNCTION_NAME => out.text(&info.name),
            CL_KERNEL_NUM_ARGS => out.put::<cl_uint>(info.args.len() as cl_uint),
            CL_KERNEL_REFERENCE_COUNT => out.put::<cl_uint>(kernel.references()),
            CL_KERNEL_CONTEXT => out.put::<cl_context>(kernel.program.context.handle()),
            CL_KERNEL_PROGRAM => out.put::<cl_program>(kernel.program.handle()),
            CL_KERNEL_ATTRIBUTES if kernel.program.runtime.source().is_none() => out.text(""),
            CL_KERNEL_ATTRIBUTES => out.text(&info.attributes),
            _ => info::unknown(name),
        }
    }
}
