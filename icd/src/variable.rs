//! `cl_intel_global_variable_access`: reading and writing a program's variables by name.

use std::ffi::c_void;

use ochre_runtime::{BufferArea, BuildStatus, HostArea, HostPtr, Operation};
use opencl_sys::*;

use crate::abi::{Out, Text};
use crate::command::EnqueueArgs;
use crate::error::{Result, reject, require};
use crate::event::Event;
use crate::object::Handle;
use crate::program::Program;
use crate::queue::Queue;
use crate::{context, device};

const CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL: cl_command_type = 0x418E;
const CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL: cl_command_type = 0x418F;

/// The two sides of a transfer.
///
/// # Safety
/// Unless it is null, `host` points to `size` bytes that meet the contract of [`HostArea::new`].
unsafe fn sides(
    queue: &Queue,
    program: &Handle<Program>,
    name: &Text,
    size: usize,
    offset: usize,
    host: *const c_void,
) -> Result<(BufferArea, HostArea)> {
    let program = program.get()?;
    context::require_same(&queue.context, &program.context, "the program")?;
    let Some(name) = name.string() else { reject!(CL_INVALID_VALUE, "name is null") };
    require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
    let is_built = |index| program.runtime.status_for(index) == BuildStatus::Succeeded;
    let Some(index) = device::index_or_ancestors(&program.devices, &queue.device, is_built) else {
        reject!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built for the queue's device")
    };
    let bytes = program.runtime.variable(&queue.context.runtime, index, &name)?.range(offset, size)?;
    // SAFETY: the caller's promise.
    Ok((bytes, unsafe { HostArea::new(HostPtr::new(host), 0..size) }))
}

pub unsafe extern "C" fn read(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: cl_bool,
    size: usize,
    offset: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and lends `size` bytes.
    unsafe {
        let args = EnqueueArgs::new(count, after, event).blocking(blocking);
        args.entry_point(
            "clEnqueueReadGlobalVariableINTEL",
            &queue,
            CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL,
            |queue| {
                let (variable, host) = sides(queue, &program, &name, size, offset, host)?;
                Ok(Operation::copy(variable, host)?)
            },
        )
    }
}

pub unsafe extern "C" fn write(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: cl_bool,
    size: usize,
    offset: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and lends `size` bytes.
    unsafe {
        let args = EnqueueArgs::new(count, after, event).blocking(blocking);
        args.entry_point(
            "clEnqueueWriteGlobalVariableINTEL",
            &queue,
            CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL,
            |queue| {
                let (variable, host) = sides(queue, &program, &name, size, offset, host)?;
                Ok(Operation::copy(host, variable)?)
            },
        )
    }
}
