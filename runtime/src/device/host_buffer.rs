//! Host memory that a device can reach, lent to one launch at a time: for what it prints, or for large arguments.

use std::sync::Arc;

use ochre_abi::{MAX_ARGUMENT_BYTES, PrintfHeader};
use ochre_agent::{DevicePtr, HostPtr, Memory, Pool, Result};
use ochre_os::Mutex;

use super::{OpenDevice, PRINTF_BUFFER};

/// The number of buffers that a device keeps for later launches.
const SPARES: usize = 4;

pub(super) type SpareBuffers = Mutex<Vec<Box<dyn Memory>>>;

pub(crate) struct HostBuffer {
    device: Arc<OpenDevice>,
    /// `None` once it has gone back to the device's spares.
    memory: Option<Box<dyn Memory>>,
    host: HostPtr,
    /// Where the kernel finds it.
    pub address: DevicePtr,
}

impl HostBuffer {
    pub const LEN: usize = size_of::<PrintfHeader>() + PRINTF_BUFFER;

    /// A buffer that starts with these bytes.
    pub fn starting_with(device: &Arc<OpenDevice>, bytes: &[u8]) -> Result<Self> {
        const { assert!(MAX_ARGUMENT_BYTES <= Self::LEN) };
        let spare = device.spare_buffers.lock().pop();
        let memory = match spare {
            Some(memory) => memory,
            None => device.agent().allocate(Pool::FineGrained, Self::LEN)?,
        };
        // SAFETY: the host can write memory from that pool, and no other launch uses it.
        unsafe {
            std::slice::from_raw_parts_mut(memory.host(), Self::LEN)[..bytes.len()].copy_from_slice(bytes)
        };
        let (host, address) = (HostPtr::new(memory.host()), memory.address());
        Ok(Self { device: device.clone(), host, address, memory: Some(memory) })
    }

    /// Its first byte. It is aligned to at least 256.
    pub fn host(&self) -> HostPtr {
        self.host
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        let mut spares = self.device.spare_buffers.lock();
        if spares.len() < SPARES {
            spares.extend(self.memory.take());
        }
    }
}
