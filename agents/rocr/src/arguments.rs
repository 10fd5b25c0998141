//! A ring's kernarg memory, from which its dispatches read their arguments. Each packet has one slot.

use ochre_abi::MAX_ARGUMENT_BLOCK;
use ochre_agent::{Error, ErrorKind, Memory, Result};
use ochre_hsa_sys::*;

use crate::driver::Driver;
use crate::gpu::Gpu;
use crate::memory::Allocation;

/// There is an array of slots for each of these sizes, allocated on first use. Most kernels' arguments fit the
/// small slots.
const SLOT_BYTES: [usize; 2] = [512, MAX_ARGUMENT_BLOCK];

pub(crate) struct KernargSlots {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    pool: hsa_amd_memory_pool_t,
    count: usize,
    arrays: [Option<Allocation>; SLOT_BYTES.len()],
}

impl KernargSlots {
    pub fn new(gpu: &Gpu, count: usize) -> Self {
        let (driver, pool) = (gpu.driver, gpu.node.host.kernarg_pool);
        Self { driver, gpu: gpu.node.agent, pool, count, arrays: Default::default() }
    }

    /// Copies `block` to packet `index`'s slot, and returns its address.
    ///
    /// # Safety
    /// The last packet that had this slot has completed.
    pub unsafe fn fill(&mut self, index: u64, block: &[u8]) -> Result<u64> {
        let (stride, array) = (SLOT_BYTES.into_iter().zip(&mut self.arrays))
            .find(|&(stride, _)| block.len() <= stride)
            .ok_or(Error::new(ErrorKind::Refused, "the kernel's arguments are too large"))?;
        let array = match array {
            Some(array) => array,
            None => array.insert(Allocation::on_host(self.driver, self.gpu, self.pool, stride * self.count)?),
        };
        let offset = index as usize % self.count * stride;
        // SAFETY: the slot is inside the array, and the caller knows that the GPU is done with it.
        unsafe { array.host().add(offset).copy_from_nonoverlapping(block.as_ptr(), block.len()) };
        Ok(array.address().0 + offset as u64)
    }
}
