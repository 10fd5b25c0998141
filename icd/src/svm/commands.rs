//! The commands that take pointers to shared memory.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ochre_runtime::{Buffer, End, HostPtr, Offset, Operation, Rect};
use opencl_sys::*;

use super::Mapping;
use crate::abi::{List, Out, UserData};
use crate::command::Order;
use crate::error::{Result, entry, reject, require, unwatched};
use crate::event::Event;
use crate::flags::MigrationFlags;
use crate::object::Handle;
use crate::queue::Queue;
use crate::{map, transfer};

type FreeCallback = unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void);

/// The allocation that a command's bytes are in. They are in none if the device takes any address.
fn locate(queue: &Queue, start: *const c_void, len: usize) -> Result<Option<(Arc<Buffer>, Range<usize>)>> {
    require!(!start.is_null(), CL_INVALID_VALUE, "an SVM pointer is null");
    let found = queue.context.svm.find(start.addr(), len, CL_INVALID_VALUE)?;
    let usable = found.is_some() || queue.device.shares_host_memory();
    require!(usable, CL_INVALID_VALUE, "{start:p} is in no SVM allocation of the context");
    Ok(found)
}

pub unsafe extern "C" fn enqueue_free(
    queue: Handle<Queue>,
    pointer_count: cl_uint,
    pointers: *mut *mut c_void,
    callback: Option<FreeCallback>,
    data: UserData,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many pointers and events as it says.
    let (pointers, order) =
        unsafe { (List::new("svm_pointers", pointer_count, pointers), Order::new(count, after, event)) };
    entry("clEnqueueSVMFree", || {
        let queue = queue.get()?;
        let mut addresses: Vec<_> = pointers.optional(CL_INVALID_VALUE)?.iter().map(|p| p.addr()).collect();
        let owner = queue.clone();
        let free_all = move |_: &[_]| match callback {
            // SAFETY: the application asked for this call, and the list has `pointer_count` pointers.
            Some(callback) => unsafe {
                callback(owner.handle(), pointer_count, addresses.as_mut_ptr().cast(), data.get());
            },
            None => addresses.iter().filter(|&&address| address != 0).for_each(|&address| {
                unwatched("clEnqueueSVMFree", || owner.context.svm.free(address));
            }),
        };
        order.submit(&queue, CL_COMMAND_SVM_FREE, |when| queue.runtime.call(when, &[], Box::new(free_all)))
    })
}

/// Checks a copy, each end of which is in an allocation or in ordinary memory.
pub fn copying(queue: &Queue, to: *mut c_void, from: *const c_void, size: usize) -> Result<Operation> {
    require!(!to.is_null() && !from.is_null(), CL_INVALID_VALUE, "dst_ptr or src_ptr is null");
    let (to, from) = (to.addr(), from.addr());
    require!(to.abs_diff(from) >= size, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    let end = |address| -> Result<_> {
        Ok(match queue.context.svm.find(address, size, CL_INVALID_VALUE)? {
            Some((buffer, range)) => (End::Buffer(buffer), range.start),
            None => (End::Host(HostPtr::new(address as *const u8)), 0),
        })
    };
    let ((from, from_offset), (to, to_offset)) = (end(from)?, end(to)?);
    Ok(Operation::copy(from, to, Rect::linear(Offset(from_offset), Offset(to_offset), size)))
}

pub unsafe extern "C" fn copy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and lends `size` bytes at both ends.
    unsafe {
        let order = Order::new(count, after, event).blocking(blocking);
        order.enqueue("clEnqueueSVMMemcpy", &queue, CL_COMMAND_SVM_MEMCPY, |queue| {
            copying(queue, to, from, size)
        })
    }
}

/// Checks a fill.
///
/// # Safety
/// Unless it is null, `pattern` points to `pattern_size` bytes.
pub unsafe fn filling(
    queue: &Queue,
    start: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
) -> Result<Operation> {
    // SAFETY: the caller's promise.
    let pattern = unsafe { transfer::pattern(pattern, pattern_size, start.addr(), size) }?;
    let (to, range) = match locate(queue, start, size)? {
        Some((buffer, range)) => (End::Buffer(buffer), range),
        None => (End::Host(HostPtr::new(start)), 0..size),
    };
    Ok(Operation::fill(to, range, pattern))
}

pub unsafe extern "C" fn fill(
    queue: Handle<Queue>,
    start: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events and the pattern, and lends `size` bytes.
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueSVMMemFill",
            &queue,
            CL_COMMAND_SVM_MEMFILL,
            |queue| filling(queue, start, pattern, pattern_size, size),
        )
    }
}

pub unsafe extern "C" fn map(
    queue: Handle<Queue>,
    blocking: cl_bool,
    flags: cl_map_flags,
    start: *mut c_void,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueSVMMap", || {
        let queue = queue.get()?;
        require!(size > 0, CL_INVALID_VALUE, "size is 0");
        let needs_contents = map::needs_contents(flags)?;
        let Some((buffer, range)) = locate(&queue, start, size)? else {
            return order.marker(&queue, CL_COMMAND_SVM_MAP);
        };
        order.submit(&queue, CL_COMMAND_SVM_MAP, |when| {
            queue.runtime.map(when, &buffer, range, needs_contents)
        })?;
        queue
            .context
            .svm
            .maps
            .lock()
            .add(start.addr(), Mapping { len: size, writable: flags != CL_MAP_READ });
        Ok(())
    })
}

pub unsafe extern "C" fn unmap(
    queue: Handle<Queue>,
    start: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueSVMUnmap", || {
        let queue = queue.get()?;
        let Some((buffer, Range { start: offset, .. })) = locate(&queue, start, 0)? else {
            return order.marker(&queue, CL_COMMAND_SVM_UNMAP);
        };
        let maps = &queue.context.svm.maps;
        let Some(mapping) = maps.lock().take_latest(start.addr()) else {
            reject!(CL_INVALID_VALUE, "{start:p} is not mapped")
        };
        let submitted = order.submit(&queue, CL_COMMAND_SVM_UNMAP, |when| {
            queue.runtime.unmap(when, &buffer, offset..offset + mapping.len, mapping.writable)
        });
        if submitted.is_err() {
            maps.lock().add(start.addr(), mapping);
        }
        submitted
    })
}

/// An allocation stays where it was made, so there is nothing to move.
pub unsafe extern "C" fn migrate(
    queue: Handle<Queue>,
    pointer_count: cl_uint,
    pointers: *mut *const c_void,
    sizes: *const usize,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: each list has as many items as its count says.
    let (pointers, sizes, order) = unsafe {
        (
            List::new("svm_pointers", pointer_count, pointers),
            List::new("sizes", pointer_count, sizes),
            Order::new(count, after, event),
        )
    };
    entry("clEnqueueSVMMigrateMem", || {
        let queue = queue.get()?;
        for (index, &start) in pointers.required()?.iter().enumerate() {
            locate(&queue, start, sizes.or_empty().get(index).copied().unwrap_or(0))?;
        }
        MigrationFlags::check(flags)?;
        order.marker(&queue, CL_COMMAND_SVM_MIGRATE_MEM)
    })
}
