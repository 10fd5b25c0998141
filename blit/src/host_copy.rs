//! A buffer's copy in host memory, and the GPU that can reach it.

use std::sync::Arc;

use ochre_agent::{Address, DevicePtr, HostPtr, Memory, Pool, Result};
use ochre_os as os;

use crate::TransferManager;
use crate::pins::{MappedRange, PinnedMemory};

/// The alignment of host memory, as of any agent's allocation.
const ALIGN: usize = 256;

/// Placing a block on a NUMA node takes system calls, and a smaller one than this stays in the caches anyway.
const MIN_PLACED: usize = 64 << 10;

/// A GPU works in the application's memory only if that is aligned as `malloc` aligns it.
const BORROWED_ALIGN: usize = 16;

pub(crate) struct HostCopy {
    pub start: HostPtr,
    /// The index of the context's GPU that reaches it, and the first byte's address there.
    on_gpu: Option<(usize, DevicePtr)>,
    owner: Owner,
}

/// What keeps the bytes, or keeps them within a GPU's reach.
enum Owner {
    /// They are the application's, or part of a device's copy.
    Other {
        _pins: Option<PinnedMemory>,
    },
    Memory {
        _memory: Box<dyn Memory>,
    },
    /// This device allocated them, and has them in its table of pins.
    Device {
        manager: Arc<TransferManager>,
        _memory: Box<dyn Memory>,
    },
}

impl HostCopy {
    /// Memory that something else owns.
    pub fn at(start: HostPtr) -> Self {
        Self { start, on_gpu: None, owner: Owner::Other { _pins: None } }
    }

    /// The application's memory, pinned for a GPU for as long as the result lives. If that cannot be done, no
    /// GPU reaches the result.
    ///
    /// # Safety
    /// The `len` bytes stay mapped while the GPU touches them.
    pub unsafe fn pinning(start: HostPtr, len: usize, manager: &TransferManager, device: usize) -> Self {
        if !start.addr().is_multiple_of(BORROWED_ALIGN) {
            return Self::at(start);
        }
        // SAFETY: the caller's promise.
        let pinned = unsafe { manager.pins.pin(start.range(len)) };
        let pins = pinned.inspect_err(|error| tracing::debug!("copying instead of pinning: {error}")).ok();
        match pins.as_ref().and_then(PinnedMemory::consecutive_address) {
            Some(address) => {
                Self { start, on_gpu: Some((device, address)), owner: Owner::Other { _pins: pins } }
            }
            None => Self::at(start),
        }
    }

    pub fn owning(memory: Box<dyn Memory>) -> Self {
        Self { start: HostPtr::new(memory.host()), on_gpu: None, owner: Owner::Memory { _memory: memory } }
    }

    /// Ordinary memory. If all the devices are on one NUMA node, a large block lies there too.
    pub fn pageable(managers: &[Arc<TransferManager>], len: usize) -> Result<Self> {
        let is_common =
            |node: &u32| managers.iter().all(|manager| manager.agent().numa_node() == Some(*node));
        let block = match managers[0].agent().numa_node().filter(is_common) {
            Some(node) if len >= MIN_PLACED => os::Block::on_node(len, node)?,
            _ => os::Block::new(len, ALIGN)?,
        };
        Ok(Self::owning(Box::new(block)))
    }

    /// Pinned memory from the GPU that has this index in the context.
    pub fn allocated_by(manager: &Arc<TransferManager>, device: usize, len: usize) -> Result<Self> {
        let memory = manager.agent().allocate(Pool::Host, len)?;
        let (start, address) = (HostPtr::new(memory.host()), memory.address());
        manager.pins.add_allocation(MappedRange { host: start.range(len), device: address });
        let owner = Owner::Device { manager: manager.clone(), _memory: memory };
        Ok(Self { start, on_gpu: Some((device, address)), owner })
    }

    /// The first byte's address on the context's device with this index, if it was pinned for that device.
    pub fn address_on(&self, device: usize) -> Option<DevicePtr> {
        self.on_gpu.and_then(|(gpu, address)| (gpu == device).then_some(address))
    }
}

impl Drop for HostCopy {
    fn drop(&mut self) {
        if let Owner::Device { manager, .. } = &self.owner {
            manager.pins.remove_allocation(self.start);
        }
    }
}
