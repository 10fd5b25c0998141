//! Host memory that every device of a context reaches at the host's own address.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Address, DevicePtr, Error, ErrorKind, HostPtr, Memory, Pool, Result};
use ochre_os as os;

use crate::TransferManager;
use crate::pins::MappedRange;

pub(crate) struct SharedHostMemory {
    managers: Arc<[Arc<TransferManager>]>,
    start: HostPtr,
    // Fields drop in this order, so the pins go before the memory.
    _pins: Vec<Box<dyn Memory>>,
    _memory: Box<dyn Memory>,
}

impl SharedHostMemory {
    /// Some drivers reach host memory at its own address only if they allocated it. So each GPU in
    /// turn is tried as the one that allocates.
    pub fn new(managers: &Arc<[Arc<TransferManager>]>, len: usize) -> Result<Self> {
        let len = len.next_multiple_of(os::page_size());
        let mut last_error = None;
        for allocator in gpus(managers) {
            let memory = allocator.agent().allocate(Pool::Host, len);
            match memory.and_then(|memory| Self::share(managers, memory, len, Some(allocator))) {
                Ok(shared) => return Ok(shared),
                Err(error) => last_error = Some(error),
            }
        }
        match last_error {
            Some(error) => Err(error),
            None => Self::share(managers, Box::new(os::Block::new(len, os::page_size())?), len, None),
        }
    }

    /// Lets every GPU but the `allocator` reach the memory too.
    fn share(
        managers: &Arc<[Arc<TransferManager>]>,
        memory: Box<dyn Memory>,
        len: usize,
        allocator: Option<&Arc<TransferManager>>,
    ) -> Result<Self> {
        let start = HostPtr::new(memory.host());
        let (pages, device): (Range<HostPtr>, _) = (start.range(len), DevicePtr::same_as_host(start));
        let mut pins = Vec::new();
        for manager in gpus(managers) {
            let is_allocator = allocator.is_some_and(|allocator| Arc::ptr_eq(allocator, manager));
            if !is_allocator && memory.share_with(&**manager.agent()).is_err() {
                // SAFETY: the result keeps the pages until the pins have gone.
                pins.push(unsafe { manager.agent().pin(pages.clone()) }?);
            }
        }
        if pins.iter().chain([&memory]).any(|mapping| mapping.address() != device) {
            return Err(Error::new(ErrorKind::Refused, "a device reaches host memory at other addresses"));
        }
        for manager in gpus(managers) {
            manager.pins.add_allocation(MappedRange { host: pages.clone(), device });
        }
        Ok(Self { managers: managers.clone(), start, _pins: pins, _memory: memory })
    }
}

fn gpus(managers: &[Arc<TransferManager>]) -> impl Iterator<Item = &Arc<TransferManager>> {
    managers.iter().filter(|manager| !manager.planner.host_memory)
}

// SAFETY: it keeps the memory and its pins, and `share` checked that every device has the same address.
unsafe impl Memory for SharedHostMemory {
    fn address(&self) -> DevicePtr {
        DevicePtr::same_as_host(self.start)
    }

    fn host(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for SharedHostMemory {
    fn drop(&mut self) {
        for manager in gpus(&self.managers) {
            manager.pins.remove_allocation(self.start);
        }
    }
}
