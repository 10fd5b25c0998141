//! A context's address space: its allocations that an application names by pointer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ochre_agent::HostPtr;
use ochre_os::Mutex;

use super::allocation::{Allocation, AllocationKind, AllocationRequest, Allocator};
use super::open_maps::OpenMaps;
use super::{Buffer, BufferArea, DeviceSet, Mapping};
use crate::error::{Error, ErrorKind, Result, reject, require};

/// The shared virtual memory (SVM) and unified shared memory (USM) of one context. No memory is allocated or freed
/// under its lock.
pub struct AddressSpace {
    state: Mutex<State>,
    allocator: Allocator,
    /// Whether it has ever had an allocation of USM.
    has_usm: AtomicBool,
    devices: Arc<DeviceSet>,
}

#[derive(Default)]
struct State {
    /// By first address.
    allocations: BTreeMap<HostPtr, Allocation>,
    /// The open maps, by address.
    maps: OpenMaps<HostPtr, Mapping>,
}

impl AddressSpace {
    pub(crate) fn new(devices: &Arc<DeviceSet>) -> Self {
        Self {
            state: Mutex::default(),
            allocator: Allocator::new(devices),
            has_usm: AtomicBool::new(false),
            devices: devices.clone(),
        }
    }

    pub(crate) fn allocate(&self, request: AllocationRequest) -> Result<Allocation> {
        let allocation = self.allocator.allocate(request)?;
        if allocation.is_usm() {
            self.has_usm.store(true, Ordering::Relaxed);
        }
        self.state.lock().allocations.insert(allocation.start, allocation.clone());
        Ok(allocation)
    }

    /// Takes out the allocation that starts at an address, and forgets its open maps. The memory stays until the
    /// result is dropped and the commands that name it are done.
    pub fn free(&self, address: HostPtr) -> Result<Allocation> {
        let mut state = self.state.lock();
        let Some(allocation) = state.allocations.remove(&address) else {
            reject!(
                InvalidValue,
                "{:#x} is not the start of a live allocation of the context",
                address.addr()
            )
        };
        let maps = state.maps.take_all(address..=address + (allocation.buffer.len() - 1));
        drop(state);
        drop(maps);
        Ok(allocation)
    }

    /// The allocation that holds an address.
    pub fn allocation_at(&self, address: HostPtr) -> Option<Allocation> {
        let state = self.state.lock();
        let (start, allocation) = state.allocations.range(..=address).next_back()?;
        (address - *start < allocation.buffer.len()).then(|| allocation.clone())
    }

    /// The bytes of each allocation.
    pub(crate) fn buffers(&self) -> Vec<Arc<Buffer>> {
        self.state.lock().allocations.values().map(|allocation| allocation.buffer.clone()).collect()
    }

    /// As [`Self::allocation_at`], if that is one of USM. It is cheap in a context that has no such memory.
    #[inline]
    pub(crate) fn usm_allocation_at(&self, address: HostPtr) -> Option<Allocation> {
        if !self.has_usm.load(Ordering::Relaxed) {
            return None;
        }
        self.allocation_at(address).filter(Allocation::is_usm)
    }

    /// The `len` bytes at an address, or `None` if the address is in no allocation. It is an error if they
    /// start in an allocation and go beyond it.
    ///
    /// # Safety
    /// As for [`Self::allocation_anywhere`].
    pub unsafe fn find(&self, address: HostPtr, len: usize) -> Result<Option<BufferArea>> {
        // SAFETY: the caller's promise.
        unsafe { self.allocation_anywhere(address) }?
            .map(|allocation| allocation.bytes_at(address, len))
            .transpose()
    }

    /// As [`Self::allocation_at`], but it also finds device memory that CUDA or HIP has allocated. Nothing tells Ochre
    /// when such memory is freed, so the driver is asked each time.
    ///
    /// # Safety
    /// If the memory is another API's, that keeps it for as long as commands use the result.
    pub unsafe fn allocation_anywhere(&self, address: HostPtr) -> Result<Option<Allocation>> {
        if let Some(own) = self.allocation_at(address) {
            return Ok(Some(own));
        }
        let mut devices = self.devices.open.iter();
        let Some(found) = devices.find_map(|device| device.agent().find_allocation(address)) else {
            return Ok(None);
        };
        let owner = self.devices.open.iter().position(|device| device.properties().uuid == found.owner);
        let Some(owner) = owner else {
            reject!(
                InvalidValue,
                "{:#x} is in the memory of a GPU that is not in the context",
                address.addr()
            )
        };
        let (start, whole_len) = (found.range.start, found.range.end - found.range.start);
        require!(whole_len > 0, InvalidValue, "the driver knows no allocation at {:#x}", address.addr());
        // SAFETY: the driver has given the range, and the caller keeps it.
        let buffer = unsafe { Buffer::borrowing(&self.devices, owner, start, whole_len, Box::new(())) };
        Ok(Some(Allocation {
            kind: AllocationKind::Device(owner),
            flags: 0,
            start: start.as_pointer(),
            buffer,
        }))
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
