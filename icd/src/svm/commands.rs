//! The commands that take pointers to shared memory.

use std::ffi::c_void;

use ochre_runtime::{BufferArea, HostArea, HostPtr, Mapping, Operand, Operation};
use opencl_sys::*;

use crate::abi::{List, Out, UserData};
use crate::command::EnqueueArgs;
use crate::error::{Result, entry, entry_without_tools, require};
use crate::event::Event;
use crate::flags::{MigrationFlags, map_flags};
use crate::object::Handle;
use crate::queue::Queue;
use crate::transfer;

type FreeCallback = unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void);

/// The `len` bytes at a pointer into an allocation. It returns `None` for ordinary host memory, if the device reaches that.
pub fn locate(queue: &Queue, start: *const c_void, len: usize) -> Result<Option<BufferArea>> {
    require!(!start.is_null(), CL_INVALID_VALUE, "the pointer is null");
    // SAFETY: an application keeps the memory that it names in a command.
    let found = unsafe { queue.context.runtime.address_space().find(HostPtr::new(start), len) }?;
    let usable = found.is_some() || queue.device.shares_host_memory();
    require!(usable, CL_INVALID_VALUE, "{start:p} is in no allocation of the context");
    Ok(found)
}

/// The `len` bytes at `start`: those that were `found` in an allocation, or else ordinary host memory.
///
/// # Safety
/// If nothing was found, the bytes meet the contract of [`HostArea::new`].
unsafe fn operand(found: Option<BufferArea>, start: *const c_void, len: usize) -> Operand {
    match found {
        Some(bytes) => bytes.into(),
        // SAFETY: nothing was found, so the caller guarantees the bytes.
        None => unsafe { HostArea::new(HostPtr::new(start), 0..len) }.into(),
    }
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
    let (pointers, args) = unsafe {
        (List::new("svm_pointers", pointer_count, pointers), EnqueueArgs::new(count, after, event))
    };
    entry("clEnqueueSVMFree", || {
        let queue = queue.get()?;
        let pointers = pointers.optional(CL_INVALID_VALUE)?;
        let mut addresses: Vec<_> = pointers.iter().map(|&pointer| UserData::new(pointer)).collect();
        let owner = queue.clone();
        let free_all = move |_: &[_]| match callback {
            // SAFETY: the application asked for this call. The list has `pointer_count` items, each of which
            // is a transparent wrapper of a pointer.
            Some(callback) => unsafe {
                callback(owner.handle(), pointer_count, addresses.as_mut_ptr().cast(), data.get());
            },
            None => {
                let address_space = owner.context.runtime.address_space();
                for address in addresses.iter().filter(|address| !address.get().is_null()) {
                    entry_without_tools("clEnqueueSVMFree", || {
                        Ok(address_space.free(HostPtr::new(address.get())).map(drop)?)
                    });
                }
            }
        };
        args.enqueue_with(&queue, CL_COMMAND_SVM_FREE, |when| {
            queue.runtime.call(when, &[], Box::new(free_all))
        })
    })
}

/// Checks a copy, each operand of which is in an allocation or in ordinary host memory.
///
/// # Safety
/// Those in ordinary memory have `size` bytes that meet the contract of [`HostArea::new`].
pub unsafe fn check_copy(
    queue: &Queue,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> Result<Operation> {
    require!(!to.is_null() && !from.is_null(), CL_INVALID_VALUE, "dst_ptr or src_ptr is null");
    let are_apart = to.addr().abs_diff(from.addr()) >= size;
    require!(are_apart, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    // SAFETY: the caller guarantees the operands that are in none of the context's allocations.
    let (from, to) = unsafe {
        let find =
            |start: *const c_void| queue.context.runtime.address_space().find(HostPtr::new(start), size);
        (operand(find(from)?, from, size), operand(find(to)?, to, size))
    };
    Ok(Operation::copy(from, to)?)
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
    // SAFETY: the application gives `count` events, and lends `size` bytes at both pointers.
    unsafe {
        let args = EnqueueArgs::new(count, after, event).blocking(blocking);
        args.entry_point("clEnqueueSVMMemcpy", &queue, CL_COMMAND_SVM_MEMCPY, |queue| {
            check_copy(queue, to, from, size)
        })
    }
}

/// Checks a fill.
///
/// # Safety
/// Unless it is null, `pattern` points to `pattern_size` bytes. If `start` is in no allocation, it has
/// `size` bytes that meet the contract of [`HostArea::new`].
pub unsafe fn check_fill(
    queue: &Queue,
    start: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
) -> Result<Operation> {
    // SAFETY: the caller guarantees the pattern.
    let pattern = unsafe { transfer::read_pattern(pattern, pattern_size, start.addr(), size) }?;
    // SAFETY: the caller guarantees the bytes if they are in no allocation.
    let to = unsafe { operand(locate(queue, start, size)?, start, size) };
    Ok(Operation::fill(to, pattern)?)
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
        EnqueueArgs::new(count, after, event).entry_point(
            "clEnqueueSVMMemFill",
            &queue,
            CL_COMMAND_SVM_MEMFILL,
            |queue| check_fill(queue, start, pattern, pattern_size, size),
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
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueSVMMap", || {
        let queue = queue.get()?;
        require!(size > 0, CL_INVALID_VALUE, "size is 0");
        let flags = map_flags(flags)?;
        let Some(bytes) = locate(&queue, start, size)? else {
            return args.marker(&queue, CL_COMMAND_SVM_MAP);
        };
        let appears_there = bytes.buffer().host_address()? == bytes.buffer().pointer()?;
        require!(
            appears_there,
            CL_INVALID_VALUE,
            "{start:p} is in a device allocation, which cannot be mapped"
        );
        let mapping = Mapping { bytes, flags };
        args.enqueue_with(&queue, CL_COMMAND_SVM_MAP, |when| queue.runtime.map(when, &mapping))?;
        queue.context.runtime.address_space().add_map(HostPtr::new(start), mapping);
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
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueSVMUnmap", || {
        let queue = queue.get()?;
        if locate(&queue, start, 0)?.is_none() {
            return args.marker(&queue, CL_COMMAND_SVM_UNMAP);
        }
        queue.context.runtime.address_space().close_map(HostPtr::new(start), |mapping| {
            args.enqueue_with(&queue, CL_COMMAND_SVM_UNMAP, |when| queue.runtime.unmap(when, mapping))
        })
    })
}

/// An allocation stays where it was made, so this checks its arguments and enqueues a marker.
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
    let (pointers, sizes, args) = unsafe {
        (
            List::new("svm_pointers", pointer_count, pointers),
            List::new("sizes", pointer_count, sizes),
            EnqueueArgs::new(count, after, event),
        )
    };
    entry("clEnqueueSVMMigrateMem", || {
        let queue = queue.get()?;
        for (index, &start) in pointers.required()?.iter().enumerate() {
            locate(&queue, start, sizes.or_empty().get(index).copied().unwrap_or(0))?;
        }
        MigrationFlags::check(flags)?;
        args.marker(&queue, CL_COMMAND_SVM_MIGRATE_MEM)
    })
}
