//! The driver's requests, as of version 1.12 of its interface. Each struct here is the start of
//! the kernel's, which grows from release to release.

use std::ffi::{c_int, c_void};
use std::slice;
use std::time::Duration;

use super::events::{self, Awaited};
use super::file::Extent;
use super::{dma_buf, svm};
use crate::device::memory::{Allocation, Backing};
use crate::device::{self, Machine, QueueKind};
use crate::log::log;
use crate::setup::{self, LOCAL_APERTURE, PRIVATE_APERTURE, SETUP};

/// The error is an `errno`.
type Result<T = ()> = std::result::Result<T, c_int>;

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const GET_DMA_BUF_INFO: u8 = 0x1c;
const IMPORT_DMA_BUF: u8 = 0x1d;
const SVM: u8 = 0x20;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMA_BUF: u8 = 0x24;

/// # Safety
/// `argument` points to the struct of request `number`, and so do the pointers in it.
pub unsafe fn handle(number: u8, argument: *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match number {
            GET_VERSION => *argument.cast() = [1u32, 12],
            GET_CLOCK_COUNTERS => {
                let now = device::clock();
                *argument.cast() = [now, now, now, 1_000_000_000u64];
            }
            GET_PROCESS_APERTURES => (*argument.cast::<ApertureList>()).fill(),
            SET_XNACK_MODE => *argument.cast() = 0i32,
            AVAILABLE_MEMORY => {
                let Available { bytes, gpu_id } = &mut *argument.cast();
                *bytes = free_video_memory(gpu(*gpu_id)?);
            }
            ALLOC_MEMORY => allocate(&mut *argument.cast())?,
            FREE_MEMORY => free(*argument.cast())?,
            EXPORT_DMA_BUF => (*argument.cast::<dma_buf::Export>()).apply().ok_or(libc::EINVAL)?,
            GET_DMA_BUF_INFO => (*argument.cast::<dma_buf::Info>()).fill().ok_or(libc::EINVAL)?,
            IMPORT_DMA_BUF => (*argument.cast::<dma_buf::Import>()).apply().ok_or(libc::EINVAL)?,
            SVM => svm::handle(argument.cast())?,
            GET_TILE_CONFIG => {
                let config: &mut TileConfig = &mut *argument.cast();
                (config.counts, config.address_config) = ([0; 2], TileConfig::PLAUSIBLE);
            }
            MAP_MEMORY => (*argument.cast::<Mapping>()).apply(true)?,
            UNMAP_MEMORY => (*argument.cast::<Mapping>()).apply(false)?,
            CREATE_EVENT => create_event(&mut *argument.cast())?,
            DESTROY_EVENT => events::destroy(*argument.cast()),
            SET_EVENT => events::set(*argument.cast()),
            WAIT_EVENTS => {
                let Wait { list, count, timeout_ms, timed_out, .. } = &mut *argument.cast();
                let list = slice::from_raw_parts_mut(*list, *count as usize);
                *timed_out = (!events::wait(list, Duration::from_millis((*timeout_ms).into()))).into();
            }
            CREATE_QUEUE => create_queue(&mut *argument.cast())?,
            DESTROY_QUEUE => Machine::lock().remove_queue(*argument.cast()),
            ACQUIRE_VM | SET_MEMORY_POLICY | SET_SCRATCH_BACKING_VA | SET_TRAP_HANDLER | UPDATE_QUEUE => {}
            _ => return Err(libc::EINVAL),
        }
    }
    Ok(())
}

fn gpu(id: u32) -> Result<usize> {
    setup::gpu_index(id).ok_or(libc::EINVAL)
}

fn free_video_memory(gpu: usize) -> u64 {
    SETUP.gpus[gpu].video_memory() - Machine::lock().memory.video_bytes(gpu)
}

/// How images are laid out. No kernel here uses one, but ROCr asks as soon as its image extension is loaded.
#[repr(C)]
struct TileConfig {
    tables: [u64; 2],
    counts: [u32; 2],
    gpu_id: u32,
    address_config: u32,
}

impl TileConfig {
    const PLAUSIBLE: u32 = 0x444;
}

#[repr(C)]
struct Available {
    bytes: u64,
    gpu_id: u32,
}

#[repr(C)]
struct Wait {
    list: *mut Awaited,
    count: u32,
    for_all: u32,
    timeout_ms: u32,
    timed_out: u32,
}

/// The first and last address of each.
#[repr(C)]
struct Apertures {
    local: [u64; 2],
    private: [u64; 2],
    global: [u64; 2],
    gpu_id: u32,
}

#[repr(C)]
struct ApertureList {
    first: *mut Apertures,
    count: u32,
}

impl ApertureList {
    /// # Safety
    /// The list has room for `count` elements.
    unsafe fn fill(&mut self) {
        let span = |base| [base, base + u64::from(u32::MAX)];
        self.count = self.count.min(SETUP.gpus.len() as u32);
        for gpu in 0..self.count as usize {
            let (local, private, global) =
                (span(LOCAL_APERTURE), span(PRIVATE_APERTURE), [1 << 24, (1 << 47) - 1]);
            // SAFETY: the caller's promise.
            unsafe {
                self.first.add(gpu).write(Apertures { local, private, global, gpu_id: setup::gpu_id(gpu) })
            };
        }
    }
}

#[repr(C)]
struct NewMemory {
    address: u64,
    size: u64,
    handle: u64,
    /// For the process's own pages, the caller gives their host address. For any other memory, the driver
    /// returns its offset in the device file.
    backing: u64,
    gpu_id: u32,
    flags: u32,
}

fn allocate(request: &mut NewMemory) -> Result {
    const VIDEO: u32 = 1 << 0;
    const USER_POINTER: u32 = 1 << 2;
    const UNCACHED: u32 = 1 << 25;
    const COHERENT: u32 = 1 << 26;
    const WRITABLE: u32 = 1 << 31;
    let (gpu, size, writable) = (gpu(request.gpu_id)?, request.size, request.flags & WRITABLE != 0);
    if Machine::lock().refuses_allocations {
        return Err(libc::ENOMEM);
    }
    let video = (request.flags & VIDEO != 0).then_some(gpu);
    if video.is_some() && size > free_video_memory(gpu) {
        return Err(libc::ENOMEM);
    }
    let backing = if request.flags & USER_POINTER != 0 {
        // The kernel refuses pages that are not mapped, or that it may not write.
        let advice = if writable { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
        // SAFETY: populating pages does not change their contents.
        if unsafe { libc::madvise(request.backing as *mut c_void, size as usize, advice) } != 0 {
            return Err(libc::EFAULT);
        }
        Backing::User(request.backing as usize)
    } else {
        let extent = Extent::new(size).or(Err(libc::ENOMEM))?;
        request.backing = extent.offset;
        Backing::File(extent)
    };
    request.handle = request.address;
    let fine_grained = request.flags & (COHERENT | UNCACHED) != 0;
    let allocation = Allocation { size, backing, writable, fine_grained, video, mapped_on: 0 };
    if allocation.is_lock(request.address) {
        log!("lock host={:#x} bytes={size} address={:#x}", allocation.host_range().start, request.address);
    } else {
        let memory = if video.is_some() { "video" } else { "host" };
        let grain = if fine_grained { "fine" } else { "coarse" };
        log!("allocate address={:#x} bytes={size} memory={memory} grain={grain}", request.address);
    }
    Machine::lock().memory.insert(request.address, allocation);
    Ok(())
}

fn free(address: u64) -> Result {
    let allocation = Machine::lock().free(address).ok_or(libc::EINVAL)?;
    log!("{} address={address:#x}", if allocation.is_lock(address) { "unlock" } else { "free" });
    Ok(())
}

#[repr(C)]
struct Mapping {
    handle: u64,
    gpu_ids: *const u32,
    count: u32,
    done: u32,
}

impl Mapping {
    /// # Safety
    /// `gpu_ids` has `count` elements.
    unsafe fn apply(&mut self, mapped: bool) -> Result {
        let mut machine = Machine::lock();
        let allocation = machine.memory.get_mut(self.handle).ok_or(libc::EINVAL)?;
        // SAFETY: the caller's promise.
        for &id in unsafe { slice::from_raw_parts(self.gpu_ids, self.count as usize) } {
            let bit = 1 << gpu(id)?;
            allocation.mapped_on =
                if mapped { allocation.mapped_on | bit } else { allocation.mapped_on & !bit };
        }
        self.done = self.count;
        Ok(())
    }
}

#[repr(C)]
struct NewEvent {
    page_offset: u64,
    trigger_data: u32,
    kind: u32,
    auto_reset: u32,
    node: u32,
    id: u32,
    slot: u32,
}

fn create_event(request: &mut NewEvent) -> Result {
    let id = events::create(request.kind, request.auto_reset != 0).ok_or(libc::ENOMEM)?;
    // ROCr brings its own page of mailboxes, and only asks that the offset is not 0.
    *request = NewEvent { page_offset: 1, trigger_data: id, id, slot: id, ..*request };
    Ok(())
}

#[repr(C)]
struct NewQueue {
    ring: u64,
    write_pointer: u64,
    read_pointer: u64,
    doorbell_offset: u64,
    ring_size: u32,
    gpu_id: u32,
    kind: u32,
    percentage: u32,
    priority: u32,
    id: u32,
}

fn create_queue(request: &mut NewQueue) -> Result {
    let kind = match request.kind {
        1 => QueueKind::Sdma,
        2 => QueueKind::Aql,
        _ => return Err(libc::EINVAL),
    };
    let ring = request.ring..request.ring + u64::from(request.ring_size);
    (request.id, request.doorbell_offset) = Machine::lock()
        .add_queue(gpu(request.gpu_id)?, kind, ring, [request.read_pointer, request.write_pointer])
        .ok_or(libc::ENOMEM)?;
    Ok(())
}
