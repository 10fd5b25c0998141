//! Mapping memory objects into the host's memory, and migrating them.

use std::ffi::c_void;

use ochre_runtime::Area;
use ochre_sync::Mutex;
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::Order;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;

/// The open maps of a memory object, and of those that are made from it.
#[derive(Default)]
pub struct Mappings(Mutex<Vec<Mapping>>);

struct Mapping {
    /// The [`Memory::id`] of the object that was mapped.
    owner: usize,
    /// The bytes, at their host addresses.
    area: Area,
    writable: bool,
}

impl Mappings {
    pub fn count(&self, owner: &Memory) -> usize {
        self.0.lock().iter().filter(|mapping| mapping.owner == owner.id()).count()
    }

    /// Forgets the maps that a released object left open.
    pub fn forget(&self, owner: &Memory) {
        self.0.lock().retain(|mapping| mapping.owner != owner.id());
    }

    fn add(&self, new: Mapping) -> Result<()> {
        let mut open = self.0.lock();
        let clashes = |old: &Mapping| old.writable && old.area.overlaps(new.area);
        let free = !new.writable || !open.iter().any(clashes);
        require!(free, CL_INVALID_OPERATION, "some of the range is already mapped for writing");
        open.push(new);
        Ok(())
    }

    /// Removes the latest map at this address.
    fn take(&self, owner: &Memory, address: usize) -> Option<Mapping> {
        let mut open = self.0.lock();
        let index =
            open.iter().rposition(|open| (open.owner, open.area.side.offset) == (owner.id(), address))?;
        Some(open.remove(index))
    }
}

/// Checks the flags of a map, and says whether it must show what the memory holds.
pub fn needs_contents(flags: cl_map_flags) -> Result<bool> {
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    let valid = discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    require!(valid, CL_INVALID_VALUE, "{flags:#x} is not a set of map flags");
    Ok(!discards)
}

pub fn check_migration(flags: cl_mem_migration_flags) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    require!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} is not a set of migration flags");
    Ok(())
}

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
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    creating("clEnqueueMapBuffer", code, || {
        let queue = queue.get()?;
        let memory = memory.on(&queue)?;
        require!(size > 0, CL_INVALID_VALUE, "size is 0");
        open(&queue, &memory, memory.range(offset, size)?.into(), flags, CL_COMMAND_MAP_BUFFER, order)
    })
}

/// Maps an area of a buffer or an image, and returns the address of its first byte.
pub fn open(
    queue: &Ref<Queue>,
    memory: &Memory,
    area: Area,
    flags: cl_map_flags,
    command: cl_command_type,
    order: Order<'_>,
) -> Result<*mut c_void> {
    let needs_contents = needs_contents(flags)?;
    if flags & CL_MAP_READ != 0 {
        memory.allow_host_read()?;
    }
    if flags & !CL_MAP_READ != 0 {
        memory.allow_host_write()?;
    }
    let (start, mappings) = (memory.buffer.host_address()?, &memory.root().mappings);
    let address = start.wrapping_add(area.side.offset);
    mappings.add(Mapping {
        owner: memory.id(),
        area: area.after(start.addr()),
        writable: flags != CL_MAP_READ,
    })?;
    let submitted =
        order.submit(queue, command, |when| queue.runtime.map(when, &memory.buffer, area, needs_contents));
    submitted.inspect_err(|_| _ = mappings.take(memory, address.addr()))?;
    Ok(address.cast())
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
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueUnmapMemObject", || {
        let queue = queue.get()?;
        let memory = memory.any_on(&queue)?;
        let mappings = &memory.root().mappings;
        let Some(mapping) = mappings.take(&memory, address.addr()) else {
            reject!(CL_INVALID_VALUE, "{address:p} is not a map of this object")
        };
        let submitted = order.submit(&queue, CL_COMMAND_UNMAP_MEM_OBJECT, |when| {
            let mut area = mapping.area;
            area.side.offset -= memory.buffer.host_address()?.addr();
            queue.runtime.unmap(when, &memory.buffer, area, mapping.writable)
        });
        submitted.inspect_err(|_| mappings.0.lock().push(mapping))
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
    let (memories, order) =
        unsafe { (List::new("mem_objects", memory_count, memories), Order::new(count, after, event)) };
    entry("clEnqueueMigrateMemObjects", || {
        let queue = queue.get()?;
        let buffers = memories.required()?.iter().map(|memory| Ok(memory.any_on(&queue)?.buffer.clone()));
        let buffers: Vec<_> = buffers.collect::<Result<_>>()?;
        check_migration(flags)?;
        let to_host = flags & CL_MIGRATE_MEM_OBJECT_HOST != 0;
        let keep_contents = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0;
        order.submit(&queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, |when| {
            queue.runtime.migrate(when, &buffers, to_host, keep_contents)
        })
    })
}
