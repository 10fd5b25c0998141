//! Memory that a device can reach, and copies within it.

use std::sync::Arc;

use ochre_os::Block;

use crate::{Agent, DevicePtr, HostPtr, Result};

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// The device's own memory. The host does not touch it.
    Device,
    /// Pinned host memory that the device may cache: for staging, buffers and shared virtual memory.
    Host,
    /// Pinned host memory for guard words and printf. The device does not cache it, unless its atomics work only in
    /// its caches. So it needs the same fences as [`Self::Host`].
    FineGrained,
}

/// An allocation or a pin. Dropping it gives it back, and never waits for the device.
///
/// # Safety
/// The core reads and writes through both addresses. They never change, and they stay valid for the
/// length that the memory was made with until it is dropped.
pub unsafe trait Memory: Send + Sync {
    /// The first byte's address on the device, which may differ from its address on the host.
    fn address(&self) -> DevicePtr;

    /// The first byte's address on the host; null in [`Pool::Device`].
    fn host(&self) -> *mut u8;

    /// Lets another agent use this memory at the same address. For device memory, that agent has a
    /// [`Link`](crate::Link) to this one. Earlier users keep their access.
    fn share_with(&self, _reader: &dyn Agent) -> Result<()> {
        Ok(())
    }
}

/// Whose memory a copy reads and writes, as the agent that makes it sees them.
#[derive(Clone)]
pub enum Direction {
    /// From pinned host memory to the device.
    ToDevice,
    /// From the device to pinned host memory.
    ToHost,
    /// Within the device.
    Local,
    /// From another agent's memory to the device.
    FromPeer(Arc<dyn Agent>),
}

/// A copy between two ranges that do not overlap.
#[derive(Clone)]
pub struct MemoryCopy {
    /// The device address written.
    pub to: DevicePtr,
    /// The device address read.
    pub from: DevicePtr,
    /// The number of bytes; never 0.
    pub len: usize,
    /// Who owns each side.
    pub direction: Direction,
}

// SAFETY: the block owns its bytes and never moves them, and the CPU is the device that uses them.
unsafe impl Memory for Block {
    fn address(&self) -> DevicePtr {
        DevicePtr::same_as_host(HostPtr::new(self.host()))
    }

    fn host(&self) -> *mut u8 {
        self.start()
    }
}
