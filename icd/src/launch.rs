//! Enqueuing kernels.

use std::{array, ptr};

use ochre_abi::KernelInfo;
use ochre_runtime::{self as runtime, Arguments, Facts, NdRange, Operation, local_memory};
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::Order;
use crate::context;
use crate::error::{Result, entry, reject, require};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::object::Handle;
use crate::queue::Queue;

/// A range as the application gives it.
pub struct Request<'a> {
    pub dimensions: cl_uint,
    /// The offset, the size and the group. A list is empty where its pointer was null.
    pub lists: [&'a [usize]; 3],
}

impl Request<'_> {
    /// # Safety
    /// Each list is null, or has a number for each dimension and outlives the result.
    #[inline]
    pub unsafe fn new(dimensions: cl_uint, lists: [*const usize; 3]) -> Self {
        let axes = if dimensions <= 3 { dimensions } else { 0 };
        // SAFETY: the caller's promise.
        Self { dimensions, lists: lists.map(|list| unsafe { List::new("a size", axes, list) }.or_empty()) }
    }

    /// Checks a launch of `kernel` with the arguments of `set`, which is itself or a copy.
    pub fn check(&self, queue: &Queue, kernel: &Kernel, set: &runtime::Kernel) -> Result<Operation> {
        let mut operation = Operation::Nothing;
        self.check_into(&mut operation, queue, kernel, set).map(|()| operation)
    }

    /// The same, in place. Moving an operation from call to call would cost a tenth of a launch.
    #[inline]
    fn check_into(
        &self,
        operation: &mut Operation,
        queue: &Queue,
        kernel: &Kernel,
        set: &runtime::Kernel,
    ) -> Result<()> {
        context::same(&queue.context, &kernel.program.context, "the kernel")?;
        let Some(entry) = kernel.on(&queue.device) else {
            reject!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built for the queue's device")
        };
        let dimensions = self.dimensions;
        require!(
            (1..=3).contains(&dimensions),
            CL_INVALID_WORK_DIMENSION,
            "work_dim {dimensions} is not 1, 2 or 3"
        );
        let (info, device) = (entry.info(), queue.device.facts());
        match self.range(info, device) {
            Ok(Some(range)) => *operation = Operation::Launch(entry.clone(), Arguments::new(), range),
            // A missing argument is the first thing to report.
            other => return set.arguments().map_err(Into::into).and(other.map(drop)),
        }
        let Operation::Launch(_, arguments, _) = operation else { return Ok(()) };
        set.capture(arguments)?;
        let (local, most) = (local_memory(info, arguments), device.local_memory);
        require!(
            local <= most.into(),
            CL_OUT_OF_RESOURCES,
            "{} needs {local} bytes of local memory, of {most}",
            info.name
        );
        Ok(())
    }

    /// The checked range, or none if it has no work-item.
    #[inline]
    fn range(&self, kernel: &KernelInfo, device: &Facts) -> Result<Option<NdRange>> {
        let [offsets, sizes, groups] = self.lists;
        let padded =
            |given: &[usize], rest| array::from_fn(|axis| given.get(axis).map_or(rest, |&n| n as u64));
        let (offset, size): ([u64; 3], _) = (padded(offsets, 0), padded(sizes, 1));
        if sizes.is_empty() || size.contains(&0) {
            return Ok(None);
        }
        let items = size[0].checked_mul(size[1]).and_then(|area| area.checked_mul(size[2]));
        require!(items.is_some(), CL_INVALID_GLOBAL_WORK_SIZE, "{size:?} has too many work-items");
        let fits = (0..3).all(|axis| offset[axis].checked_add(size[axis]).is_some());
        require!(fits, CL_INVALID_GLOBAL_OFFSET, "offset {offset:?} takes {size:?} past the largest ID");
        let required = kernel.required_group_size.map(|size| size.map(u64::from));
        let counted =
            || Some([u64::from(kernel.required_sub_groups?) * u64::from(kernel.sub_group_size), 1, 1]);
        let group = if groups.is_empty() { required.or_else(counted) } else { Some(padded(groups, 1)) };
        let agrees = required.is_none() || group == required;
        require!(
            agrees,
            CL_INVALID_WORK_GROUP_SIZE,
            "{} requires groups of {:?}",
            kernel.name,
            required.unwrap_or_default()
        );
        let group = group.map(|group| check_group(group, size, kernel, device)).transpose()?;
        Ok(Some(NdRange { dimensions: self.dimensions, offset, size, group }))
    }
}

#[inline]
fn check_group(group: [u64; 3], size: [u64; 3], kernel: &KernelInfo, device: &Facts) -> Result<[u32; 3]> {
    let (most, extent) = (device.max_group_size, device.max_group_extent);
    let fits = (0..3).all(|axis| group[axis] <= extent[axis].into());
    require!(fits, CL_INVALID_WORK_ITEM_SIZE, "a group of {group:?} does not fit in {extent:?}");
    let items: u64 = group.iter().product();
    require!(
        (1..=most.into()).contains(&items),
        CL_INVALID_WORK_GROUP_SIZE,
        "a group of {group:?} is not 1 to {most} items"
    );
    let divides = !kernel.uniform_groups || (0..3).all(|axis| size[axis].is_multiple_of(group[axis]));
    require!(divides, CL_INVALID_WORK_GROUP_SIZE, "a group of {group:?} does not divide {size:?}");
    if let Some(count) = kernel.required_sub_groups {
        let agrees = kernel.sub_groups_in(group, &device.target) == count.into();
        require!(agrees, CL_INVALID_WORK_GROUP_SIZE, "a group of {group:?} does not have {count} sub-groups");
    }
    Ok(group.map(|n| n as u32))
}

fn launching(queue: &Queue, kernel: &Handle<Kernel>, request: Request<'_>) -> Result<Operation> {
    let kernel = kernel.get()?;
    request.check(queue, &kernel, &kernel.runtime)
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
    let (request, order) =
        unsafe { (Request::new(dimensions, [offset, size, group]), Order::new(count, after, event)) };
    entry("clEnqueueNDRangeKernel", || {
        let (queue, kernel, mut operation) = (queue.get()?, kernel.get()?, Operation::Nothing);
        request.check_into(&mut operation, &queue, &kernel, &kernel.runtime)?;
        // SAFETY: a launch names none of the application's memory.
        unsafe { order.perform(&queue, CL_COMMAND_NDRANGE_KERNEL, &operation) }
    })
}

pub unsafe extern "C" fn task(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let request = Request { dimensions: 1, lists: [&[], &[1], &[1]] };
    // SAFETY: the application gives `count` events.
    unsafe {
        Order::new(count, after, event)
            .enqueue("clEnqueueTask", &queue, CL_COMMAND_TASK, |queue| launching(queue, &kernel, request))
    }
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
    let request = unsafe { Request::new(dimensions, [offset, size, ptr::null()]) };
    entry("clGetKernelSuggestedLocalWorkSize", || {
        let queue = queue.get()?;
        let Operation::Launch(entry, _, range) = launching(&queue, &kernel, request)? else {
            reject!(CL_INVALID_GLOBAL_WORK_SIZE, "the range has no work-item")
        };
        require!(!group.is_null(), CL_INVALID_VALUE, "suggested_local_work_size is null");
        let chosen = range.group_for(&entry).map(|n| n as usize);
        // SAFETY: the application gives a place for each dimension, and there are 3 at most.
        unsafe { ptr::copy_nonoverlapping(chosen.as_ptr(), group, dimensions as usize) };
        Ok(())
    })
}
