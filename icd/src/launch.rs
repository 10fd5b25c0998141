//! Enqueuing kernels.

use std::ptr;

use ochre_runtime::{self as runtime, Operation, RangeRequest};
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::EnqueueArgs;
use crate::context;
use crate::error::{Result, entry, reject, require};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::object::Handle;
use crate::queue::Queue;

/// Reads the offset, the size and the group of a range.
///
/// # Safety
/// Each list is null, or has a number for each dimension and outlives the result.
#[inline]
pub unsafe fn read_range<'a>(dimensions: cl_uint, lists: [*const usize; 3]) -> RangeRequest<'a> {
    // With too many dimensions the launch is refused, and the lists are not read.
    let len = if dimensions <= 3 { dimensions } else { 0 };
    // SAFETY: the caller guarantees each list that is not null.
    let [offset, size, group] = lists.map(|list| unsafe { List::new("a size", len, list) }.or_empty());
    RangeRequest { dimensions, offset, size, group }
}

/// Makes `operation` a launch of `kernel` on the queue's device. It has the arguments of `with_arguments`,
/// which is the kernel itself or a command buffer's copy of it.
///
/// # Safety
/// As for [`Operation::set_launch`]. OpenCL makes the application responsible for this when it enqueues the
/// launch.
#[inline]
pub unsafe fn check(
    operation: &mut Operation,
    queue: &Queue,
    kernel: &Kernel,
    with_arguments: &runtime::Kernel,
    range: &RangeRequest<'_>,
) -> Result<()> {
    context::require_same(&queue.context, &kernel.program.context, "the kernel")?;
    let Some(device_index) = kernel.index_for(&queue.device) else {
        reject!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built for the queue's device")
    };
    // SAFETY: `set_launch` has the same contract as this function.
    Ok(unsafe { operation.set_launch(with_arguments, device_index, range) }?)
}

pub unsafe extern "C" fn range(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group: *const usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives one number for each dimension, and `count` events.
    let (request, args) =
        unsafe { (read_range(dimensions, [offset, size, group]), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueNDRangeKernel", || {
        let (queue, kernel, mut operation) = (queue.get()?, kernel.get()?, Operation::NOTHING);
        // SAFETY: the application answers for what its kernel does, and for the memory behind SVM pointers.
        unsafe { check(&mut operation, &queue, &kernel, &kernel.runtime, &request) }?;
        args.enqueue_with(&queue, CL_COMMAND_NDRANGE_KERNEL, |when| queue.runtime.enqueue(when, &operation))
    })
}

pub unsafe extern "C" fn task(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let request = RangeRequest { dimensions: 1, offset: &[], size: &[1], group: &[1] };
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueTask", &queue, CL_COMMAND_TASK, |queue| {
        let (kernel, mut operation) = (kernel.get()?, Operation::NOTHING);
        // SAFETY: the application answers for what its kernel does, and for the memory behind SVM pointers.
        unsafe { check(&mut operation, queue, &kernel, &kernel.runtime, &request) }?;
        Ok(operation)
    })
}

/// `clGetKernelSuggestedLocalWorkSize`: the group that a launch would get if it named none.
pub unsafe extern "C" fn suggest_group(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group: *mut usize,
) -> cl_int {
    // SAFETY: the application gives one number for each dimension.
    let request = unsafe { read_range(dimensions, [offset, size, ptr::null()]) };
    entry("clGetKernelSuggestedLocalWorkSize", || {
        let (queue, kernel, mut operation) = (queue.get()?, kernel.get()?, Operation::NOTHING);
        // SAFETY: this launch is never enqueued.
        unsafe { check(&mut operation, &queue, &kernel, &kernel.runtime, &request) }?;
        let Some(chosen) = operation.group_size() else {
            reject!(CL_INVALID_GLOBAL_WORK_SIZE, "the range has no work-item")
        };
        require!(!group.is_null(), CL_INVALID_VALUE, "suggested_local_work_size is null");
        let chosen = chosen.map(|n| n as usize);
        // SAFETY: the application gives a `size_t` for each dimension, and the check allows 3 at most.
        unsafe { ptr::copy_nonoverlapping(chosen.as_ptr(), group, dimensions as usize) };
        Ok(())
    })
}
