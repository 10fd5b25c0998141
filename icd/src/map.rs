//! Mapping memory objects into the host's memory, and migrating them.

use std::ffi::c_void;

use ochre_runtime::{BufferArea, HostPtr, MapFlags, Mapping};
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::EnqueueArgs;
use crate::error::{Result, creating, entry, require};
use crate::event::Event;
use crate::flags::{MigrationFlags, map_flags};
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;

pub unsafe extern "C" fn map(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
    code: Out<cl_int>,
) -> *mut c_void {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    creating("clEnqueueMapBuffer", code, || {
        let queue = queue.get()?;
        let memory = memory.buffer_for(&queue)?;
        require!(size > 0, CL_INVALID_VALUE, "size is 0");
        open(&queue, &memory, memory.buffer.range(offset, size)?, flags, CL_COMMAND_MAP_BUFFER, args)
    })
}

/// Maps an area of a buffer or an image, and returns the address of its first byte.
pub fn open(
    queue: &Ref<Queue>,
    memory: &Memory,
    bytes: BufferArea,
    flags: cl_map_flags,
    command: cl_command_type,
    args: EnqueueArgs<'_>,
) -> Result<*mut c_void> {
    let flags = map_flags(flags)?;
    if flags.contains(MapFlags::READ) {
        memory.flags.require_host_read()?;
    }
    if flags.intersects(MapFlags::WRITE | MapFlags::WRITE_INVALIDATE_REGION) {
        memory.flags.require_host_write()?;
    }
    let mapping = Mapping { bytes, flags };
    let address =
        mapping.open(|| args.enqueue_with(queue, command, |when| queue.runtime.map(when, &mapping)))?;
    Ok(address.as_ptr().cast())
}

pub unsafe extern "C" fn unmap(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    address: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueUnmapMemObject", || {
        let queue = queue.get()?;
        let memory = memory.any_for(&queue)?;
        memory.buffer.close_map(HostPtr::new(address), |mapping| {
            args.enqueue_with(&queue, CL_COMMAND_UNMAP_MEM_OBJECT, |when| queue.runtime.unmap(when, mapping))
        })
    })
}

pub unsafe extern "C" fn migrate(
    queue: Handle<Queue>,
    memory_count: cl_uint,
    memories: *const Handle<Memory>,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many buffers and events as it says.
    let (memories, args) =
        unsafe { (List::new("mem_objects", memory_count, memories), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueMigrateMemObjects", || {
        let queue = queue.get()?;
        let buffers = memories.required()?.iter().map(|memory| Ok(memory.any_for(&queue)?.buffer.clone()));
        let buffers: Vec<_> = buffers.collect::<Result<_>>()?;
        let flags = MigrationFlags::check(flags)?;
        let to_host = flags.contains(MigrationFlags::HOST);
        let keep_contents = !flags.contains(MigrationFlags::CONTENT_UNDEFINED);
        args.enqueue_with(&queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, |when| {
            queue.runtime.migrate(when, &buffers, to_host, keep_contents)
        })
    })
}
