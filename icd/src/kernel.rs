//! Creating kernels, and their info queries.

use std::ffi::c_void;

use ochre_runtime::{self as runtime, DeviceProperties, KernelCode};
use opencl_sys::*;

use crate::abi::{Out, Text};
use crate::device::{self, Device};
use crate::error::{Result, creating, entry, reject, require};
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};
use crate::program::Program;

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
    /// The index in the program of the device whose code runs on `device`.
    #[inline]
    pub fn index_for(&self, device: &Ref<Device>) -> Option<usize> {
        device::index_or_ancestors(&self.program.devices, device, |index| self.runtime.code(index).is_some())
    }

    /// The code and the device that a query is about. A program with one device needs no handle for it.
    pub fn code_for_query(&self, device: &Handle<Device>) -> Result<(&KernelCode, &DeviceProperties)> {
        let device = match &self.program.devices[..] {
            [only] if device.is_null() => only,
            _ => self.program.context.device(device)?,
        };
        let Some(code) = self.index_for(device).and_then(|index| self.runtime.code(index)) else {
            reject!(CL_INVALID_DEVICE, "the kernel is not built for the device")
        };
        Ok((code, device.properties()))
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
    capacity: cl_uint,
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
            require!(capacity >= found, CL_INVALID_VALUE, "the program has {found} kernels, not {capacity}");
            for (index, runtime) in kernels.into_iter().enumerate() {
                // SAFETY: the application gives an array of `capacity` items.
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

pub unsafe extern "C" fn get_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_work_group_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetKernelWorkGroupInfo", || {
        let kernel = kernel.get()?;
        let (code, properties) = kernel.code_for_query(&device)?;
        match name {
            CL_KERNEL_WORK_GROUP_SIZE => out.put::<usize>(code.group_size()? as usize),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => out.put::<usize>(properties.lanes as usize),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                out.put::<[usize; 3]>(code.info().required_group_size.unwrap_or_default().map(|n| n as usize))
            }
            CL_KERNEL_LOCAL_MEM_SIZE => out.put::<cl_ulong>(kernel.runtime.local_memory(code)?),
            // Spills are part of the private memory, and no target tells them apart.
            CL_KERNEL_PRIVATE_MEM_SIZE | CL_KERNEL_SPILL_MEM_SIZE_INTEL => {
                out.put::<cl_ulong>(code.compiled_info()?.private_size)
            }
            _ => info::unknown(name),
        }
    })
}

impl Query for Kernel {
    const QUERY: &str = "clGetKernelInfo";

    fn query(kernel: &Ref<Self>, name: cl_kernel_info, out: InfoOut) -> Result<()> {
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
