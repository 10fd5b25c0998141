//! Mapping memory objects into the host's memory, and migrating them.

use std::collections::BTreeMap;
use std::ffi::c_void;

use ochre_runtime::{Area, Offset};
use ochre_sync::Mutex;
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::Order;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::flags::MigrationFlags;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::open_maps::{DisjointAreas, OpenMaps};
use crate::queue::Queue;

/// The open maps of a memory object, and of those that are made from it.
#[derive(Default)]
pub struct Mappings(Mutex<MappingsState>);

#[derive(Default)]
struct MappingsState {
    /// The key is the [`Memory::id`] of the object that was mapped, and then the map's address.
    open: OpenMaps<(usize, usize), Mapping>,
    /// The number of open maps for each [`Memory::id`].
    counts: BTreeMap<usize, usize>,
    /// The bytes that are mapped for writing.
    writable: DisjointAreas,
}

struct Mapping {
    /// The bytes, at their host addresses.
    area: Area,
    writable: bool,
}

impl Mappings {
    pub fn count(&self, owner: &Memory) -> usize {
        self.0.lock().counts.get(&owner.id()).copied().unwrap_or(0)
    }

    /// Forgets the maps that a released object left open.
    pub fn forget(&self, owner: &Memory) {
        let mut state = self.0.lock();
        state.counts.remove(&owner.id());
        for mapping in state.open.take_all((owner.id(), 0)..=(owner.id(), usize::MAX)) {
            if mapping.writable {
                state.writable.remove(mapping.area);
            }
        }
    }

    /// Claims the bytes of a map, if it is for writing.
    fn claim(&self, mapping: &Mapping) -> Result<()> {
        let free = !mapping.writable || self.0.lock().writable.insert(mapping.area);
        require!(free, CL_INVALID_OPERATION, "some of the range is already mapped for writing");
        Ok(())
    }

    /// Undoes [`Self::claim`].
    fn release(&self, mapping: &Mapping) {
        if mapping.writable {
            self.0.lock().writable.remove(mapping.area);
        }
    }

    fn add(&self, owner: &Memory, mapping: Mapping) {
        let mut state = self.0.lock();
        *state.counts.entry(owner.id()).or_default() += 1;
        state.open.add((owner.id(), mapping.area.side.start.0), mapping);
    }

    /// Removes the latest map at this address. Its bytes stay claimed.
    fn take(&self, owner: &Memory, address: usize) -> Option<Mapping> {
        let mut state = self.0.lock();
        let mapping = state.open.take_latest((owner.id(), address))?;
        *state.counts.entry(owner.id()).or_default() -= 1;
        Some(mapping)
    }
}

/// Checks the flags of a map, and says whether it must show what the memory holds.
pub fn needs_contents(flags: cl_map_flags) -> Result<bool> {
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    let valid = discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    require!(valid, CL_INVALID_VALUE, "{flags:#x} is not a set of map flags");
    Ok(!discards)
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
        memory.flags.require_host_read()?;
    }
    if flags & !CL_MAP_READ != 0 {
        memory.flags.require_host_write()?;
    }
    let (start, mappings) = (memory.buffer.host_address()?, &memory.root().mappings);
    let address = start.wrapping_add(area.side.start.0);
    let mapping = Mapping { area: area.rebase(Offset(start.addr())), writable: flags != CL_MAP_READ };
    mappings.claim(&mapping)?;
    let submitted =
        order.submit(queue, command, |when| queue.runtime.map(when, &memory.buffer, area, needs_contents));
    match submitted {
        Ok(()) => mappings.add(memory, mapping),
        Err(_) => mappings.release(&mapping),
    }
    submitted?;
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
            area.side.start.0 -= memory.buffer.host_address()?.addr();
            queue.runtime.unmap(when, &memory.buffer, area, mapping.writable)
        });
        match submitted {
            Ok(()) => mappings.release(&mapping),
            Err(_) => mappings.add(&memory, mapping),
        }
        submitted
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
        let flags = MigrationFlags::check(flags)?;
        let to_host = flags.contains(MigrationFlags::HOST);
        let keep_contents = !flags.contains(MigrationFlags::CONTENT_UNDEFINED);
        order.submit(&queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, |when| {
            queue.runtime.migrate(when, &buffers, to_host, keep_contents)
        })
    })
}
