//! A context's address space: its allocations that have one address on the host and on every device.

use std::collections::BTreeMap;
use std::sync::Arc;

use ochre_agent::HostPtr;
use ochre_os::Mutex;

use super::open_maps::OpenMaps;
use super::{Buffer, BufferArea, DeviceSet, Mapping};
use crate::error::{Error, ErrorKind, Result, reject, require};

/// The size of a slab. A GPU's driver is slow to map memory, and maps no less than this at a time.
const SLAB_SIZE: usize = 2 << 20;
/// Allocations up to this size are cut from a slab.
const MAX_SUBALLOCATION: usize = SLAB_SIZE / 16;

/// The shared virtual memory (SVM) of one context. No memory is allocated or freed under its lock.
pub struct AddressSpace {
    state: Mutex<State>,
    devices: Arc<DeviceSet>,
}

#[derive(Default)]
struct State {
    /// By first address.
    allocations: BTreeMap<HostPtr, Allocation>,
    /// The open maps, by address.
    maps: OpenMaps<HostPtr, Mapping>,
    /// The slab that small allocations are cut from. An older slab is freed with its last allocation.
    newest_slab: Option<Slab>,
}

/// What the address space knows of one allocation.
struct Allocation {
    buffer: Arc<Buffer>,
}

struct Slab {
    buffer: Arc<Buffer>,
    /// The bytes before this offset have been given out.
    used: usize,
}

impl AddressSpace {
    pub(crate) fn new(devices: &Arc<DeviceSet>) -> Self {
        Self { state: Mutex::default(), devices: devices.clone() }
    }

    /// Allocates `len` bytes, which is not 0. `align` is a power of two up to the size of a page.
    pub(crate) fn allocate(&self, len: usize, align: usize) -> Result<HostPtr> {
        let buffer = if len <= MAX_SUBALLOCATION {
            self.suballocate(len, align)?
        } else {
            Buffer::at_one_address(&self.devices, len)?
        };
        let address = buffer.host_address()?;
        self.state.lock().allocations.insert(address, Allocation { buffer });
        Ok(address)
    }

    fn suballocate(&self, len: usize, align: usize) -> Result<Arc<Buffer>> {
        let mut state = self.state.lock();
        if let Some(buffer) = state.newest_slab.as_mut().and_then(|slab| slab.cut(len, align)) {
            return Ok(buffer);
        }
        drop(state);
        let slab = Buffer::at_one_address(&self.devices, SLAB_SIZE)?;
        let buffer = slab.range(0, len)?.to_svm_buffer();
        // If another thread has made a slab meanwhile, that one becomes an older slab. Dropping it may free
        // it, so that happens after the lock is released.
        let older = self.state.lock().newest_slab.replace(Slab { buffer: slab, used: len });
        drop(older);
        Ok(buffer)
    }

    /// Frees the allocation that starts at an address, and forgets its open maps. The memory stays until
    /// the commands that use it are done.
    pub fn free(&self, address: HostPtr) -> Result<()> {
        let mut state = self.state.lock();
        let Some(allocation) = state.allocations.remove(&address) else {
            reject!(InvalidValue, "{:#x} is not an SVM allocation of the context", address.addr())
        };
        let maps = state.maps.take_all(address..=address + (allocation.buffer.len() - 1));
        drop(state);
        drop((maps, allocation));
        Ok(())
    }

    /// The `len` bytes at an address, or `None` if the address is in no allocation. It is an error if they
    /// start in an allocation and go beyond it.
    pub fn find(&self, address: HostPtr, len: usize) -> Result<Option<BufferArea>> {
        let Some((buffer, offset)) = self.allocation_at(address) else { return Ok(None) };
        let rest = buffer.len() - offset;
        require!(
            len <= rest,
            InvalidValue,
            "the SVM allocation has {rest} bytes at {:#x}, not {len}",
            address.addr()
        );
        Ok(Some(BufferArea::already_checked(&buffer, (offset..offset + len).into())))
    }

    /// The allocation that holds an address, and the address's offset in it.
    pub(crate) fn allocation_at(&self, address: HostPtr) -> Option<(Arc<Buffer>, usize)> {
        let state = self.state.lock();
        let (start, Allocation { buffer }) = state.allocations.range(..=address).next_back()?;
        let offset = address - *start;
        (offset < buffer.len()).then(|| (buffer.clone(), offset))
    }

    /// Records a map that has been enqueued. Unlike a buffer's, SVM maps for writing may overlap.
    pub fn add_map(&self, address: HostPtr, mapping: Mapping) {
        self.state.lock().maps.add(address, mapping);
    }

    /// Closes the latest open map at this address, as [`Buffer::close_map`] does.
    pub fn close_map<E: From<Error>>(
        &self,
        address: HostPtr,
        enqueue: impl FnOnce(&Mapping) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(mapping) = self.state.lock().maps.take_latest(address) else {
            return Err(
                Error::new(ErrorKind::InvalidValue, format!("{:#x} is not mapped", address.addr())).into()
            );
        };
        let outcome = enqueue(&mapping);
        if outcome.is_err() {
            self.add_map(address, mapping);
        }
        outcome
    }
}

impl Slab {
    /// Gives out the next `len` bytes, if the slab has that many left.
    fn cut(&mut self, len: usize, align: usize) -> Option<Arc<Buffer>> {
        // Each allocation holds a reference to its slab. Once they are all gone, the slab is used again.
        let is_unused = Arc::strong_count(&self.buffer) == 1;
        let start = if is_unused { 0 } else { self.used.next_multiple_of(align) };
        let bytes = self.buffer.range(start, len).ok()?;
        self.used = start + len;
        Some(bytes.to_svm_buffer())
    }
}
