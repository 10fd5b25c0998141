//! The memory that a GPU can reach. Device memory is host memory that is only touched by copies.

use std::sync::Arc;

use ochre_agent::Memory;
use ochre_os as os;

use crate::call::{Code, Outcome};
use crate::state::{MIB, State};

/// A pool takes and gives back memory in blocks of this size, as the real driver's does.
const POOL_BLOCK: usize = 32 * MIB;

/// An allocation, a mapping or a registration.
pub(crate) struct Range {
    pub len: usize,
    /// The host address of its bytes.
    pub bytes: usize,
    /// Those bytes, unless they are the application's or a pool's.
    pub owned: Option<Arc<os::Block>>,
}

#[derive(Default)]
pub(crate) struct Pool {
    pub threshold: usize,
    blocks: Vec<PoolBlock>,
}

/// Allocations are cut from a block in order, and its room is used again once all are freed.
struct PoolBlock {
    memory: os::Block,
    used: usize,
    allocations: usize,
}

pub(crate) fn new_block(len: usize) -> os::Block {
    os::Block::new(len, os::page_size()).expect("address space for the simulated GPU")
}

impl Pool {
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.memory.size()).sum()
    }

    /// The address of a new allocation. It may take a new block of at most `free` bytes.
    pub fn allocate(&mut self, len: usize, free: usize) -> Option<usize> {
        let len = len.next_multiple_of(256);
        let fits = |block: &PoolBlock| block.used + len <= block.memory.size();
        if !self.blocks.iter().any(fits) {
            let size = len.next_multiple_of(POOL_BLOCK);
            if size > free {
                return None;
            }
            self.blocks.push(PoolBlock { memory: new_block(size), used: 0, allocations: 0 });
        }
        let block = self.blocks.iter_mut().find(|block| fits(block))?;
        block.used += len;
        block.allocations += 1;
        Some(block.memory.host() as usize + block.used - len)
    }

    /// Frees an allocation, if it is this pool's.
    pub fn free(&mut self, address: usize) {
        for block in &mut self.blocks {
            if address.wrapping_sub(block.memory.host() as usize) < block.memory.size() {
                block.allocations -= 1;
                if block.allocations == 0 {
                    block.used = 0;
                }
            }
        }
    }

    /// Gives back empty blocks while the pool is larger than its threshold.
    pub fn trim(&mut self) {
        while self.size() > self.threshold {
            let Some(empty) = self.blocks.iter().position(|block| block.allocations == 0) else { return };
            self.blocks.remove(empty);
        }
    }
}

impl State {
    /// The bytes at a device address, which must all lie in one range.
    pub fn resolve(&mut self, address: u64, len: usize) -> Result<*mut u8, Code> {
        match self.ranges.range(..=address).next_back() {
            Some((start, range)) if (address - start) as usize + len <= range.len => {
                Ok((range.bytes + (address - start) as usize) as *mut u8)
            }
            _ => Err(self.violate(format!("{len} bytes at {address:#x} are not allocated or registered"))),
        }
    }

    pub fn remove_range(&mut self, address: u64) -> Outcome {
        match self.ranges.remove(&address) {
            Some(_) => Ok(()),
            None => Err(self.violate(format!("{address:#x} is freed, and is not the start of a range"))),
        }
    }
}
