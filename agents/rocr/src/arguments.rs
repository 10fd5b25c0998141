//! Kernarg memory, from which dispatches read their arguments.
//!
//! It is where HIP puts it: in coarse-grained host memory, and on the MI300 series in video memory. The GPU caches
//! both. So a ring must acquire at system scope before it reads arguments that have taken the place of others.

use std::arch::x86_64::{_mm_mfence, _mm_sfence};
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_abi::MAX_ARGUMENT_BLOCK;
use ochre_agent::{Error, ErrorKind, Memory, Result};
use ochre_hsa_sys::*;

use crate::driver::Driver;
use crate::memory::Allocation;
use crate::topology::Node;

/// There is an array of slots for each of these sizes, allocated on first use. Most kernels' arguments fit the
/// small slots. No two slots share a cache line.
const SLOT_BYTES: [usize; 2] = [512, MAX_ARGUMENT_BLOCK];

/// Where one GPU's kernarg memory comes from.
#[derive(Clone, Copy)]
pub(crate) struct KernargPool {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    pool: hsa_amd_memory_pool_t,
    /// The host's agent, if the pool is video memory that the host writes over the bus.
    remote_writer: Option<hsa_agent_t>,
}

impl KernargPool {
    pub fn new(driver: &'static Driver, node: &Node) -> Self {
        let (pool, remote_writer) = match node.has_arguments_in_video_memory {
            true => (node.device_pool, Some(node.host.agent)),
            false => (node.host.coarse_pool, None),
        };
        Self { driver, gpu: node.agent, pool, remote_writer }
    }

    pub fn allocate(&self, len: usize) -> Result<KernargMemory> {
        static NEWEST: AtomicU64 = AtomicU64::new(0);
        let memory = match self.remote_writer {
            Some(host) => Allocation::on_device(self.driver, self.gpu, self.pool, len)?.mapped_on(host)?,
            None => Allocation::on_host(self.driver, self.gpu, self.pool, len)?,
        };
        let serial = NEWEST.fetch_add(1, Ordering::Relaxed) + 1;
        Ok(KernargMemory { memory, len, is_remote: self.remote_writer.is_some(), serial })
    }
}

pub(crate) struct KernargMemory {
    memory: Allocation,
    len: usize,
    is_remote: bool,
    /// A later allocation has a larger one. The GPU may still have lines of this memory from its earlier use.
    pub serial: u64,
}

impl KernargMemory {
    /// Copies an argument block to this offset, and returns its address.
    ///
    /// # Safety
    /// No packet that names those bytes is incomplete.
    pub unsafe fn write(&self, offset: usize, block: &[u8]) -> u64 {
        assert!(offset + block.len() <= self.len, "the arguments lie outside their memory");
        // SAFETY: the bytes are inside the allocation, and the caller knows that the GPU is done with them.
        unsafe {
            let start = self.memory.host().add(offset);
            start.copy_from_nonoverlapping(block.as_ptr(), block.len());
            if let (true, Some(&value)) = (self.is_remote, block.last()) {
                // The doorbell could overtake these stores on their way to video memory. A load cannot overtake
                // the store to its own byte, and the first fence puts all the others before that.
                let last = start.add(block.len() - 1);
                _mm_sfence();
                last.write_volatile(value);
                _mm_mfence();
                last.read_volatile();
            }
        }
        self.memory.address().0 + offset as u64
    }
}

/// A ring's kernarg memory. Each of its packets has one slot.
pub(crate) struct KernargSlots {
    pool: KernargPool,
    count: usize,
    arrays: [Option<KernargMemory>; SLOT_BYTES.len()],
}

impl KernargSlots {
    pub fn new(pool: KernargPool, count: usize) -> Self {
        Self { pool, count, arrays: Default::default() }
    }

    /// Copies `block` to packet `index`'s slot. Returns its address, and the serial number of its memory.
    ///
    /// # Safety
    /// The last packet that had this slot has completed.
    pub unsafe fn fill(&mut self, index: u64, block: &[u8]) -> Result<(u64, u64)> {
        let (stride, array) = (SLOT_BYTES.into_iter().zip(&mut self.arrays))
            .find(|&(stride, _)| block.len() <= stride)
            .ok_or(Error::new(ErrorKind::Refused, "the kernel's arguments are too large"))?;
        let array = match array {
            Some(array) => array,
            None => array.insert(self.pool.allocate(stride * self.count)?),
        };
        // SAFETY: the caller's promise.
        Ok((unsafe { array.write(index as usize % self.count * stride, block) }, array.serial))
    }
}
