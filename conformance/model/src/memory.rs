//! What each GPU has mapped.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Agent, DevicePtr, Memory, Pool};
use ochre_os as os;

use crate::Machine;

/// A GPU reaches memory this far from its host address, so a host address on the device faults.
pub(crate) const DISTANCE: u64 = 1 << 52;

/// The ranges that one GPU can reach, as host addresses.
#[derive(Default)]
pub(crate) struct Map {
    /// The end of each, by its start.
    ends: BTreeMap<usize, usize>,
    /// The starts of those that the GPU reaches at the host's own address.
    pub unshifted: BTreeSet<usize>,
    /// One access may go on from a range into the next, as through an integrated GPU's page tables. CUDA refuses that.
    pub joins_neighbours: bool,
}

impl Map {
    /// Returns false if the range overlaps one that is mapped.
    pub fn insert(&mut self, range: &Range<usize>) -> bool {
        let free = self.ends.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start);
        self.ends.insert(range.start, range.end);
        free
    }

    pub fn remove(&mut self, range: &Range<usize>) {
        self.ends.remove(&range.start);
        self.unshifted.remove(&range.start);
    }

    /// How far an access can go that starts in the range with this end.
    fn reach(&self, mut end: usize) -> usize {
        while let Some(&next) = self.ends.get(&end).filter(|&&next| self.joins_neighbours && next > end) {
            end = next;
        }
        end
    }

    /// The bytes at a device address, if one mapping has them all.
    pub fn resolve(&self, address: u64, len: usize) -> Result<*mut u8, String> {
        let unshifted = address < DISTANCE;
        let start = if unshifted { address } else { address - DISTANCE } as usize;
        match self.ends.range(..=start).next_back() {
            Some((first, &end))
                if start.saturating_add(len) <= self.reach(end)
                    && unshifted == self.unshifted.contains(first) =>
            {
                Ok(start as *mut u8)
            }
            _ => Err(format!("{len} bytes at {address:#x} are not allocated or pinned")),
        }
    }
}

/// An allocation or a pin.
pub(crate) struct Mapping {
    pub machine: Arc<Machine>,
    pub gpu: usize,
    pub range: Range<usize>,
    /// Its device address, less its host address.
    pub distance: u64,
    /// `None` for a pin.
    pub owned: Option<(Pool, os::Block)>,
}

// SAFETY: it keeps its block, or the caller of `Agent::pin` keeps the pages.
unsafe impl Memory for Mapping {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.range.start as u64 + self.distance)
    }

    fn host(&self) -> *mut u8 {
        if matches!(self.owned, Some((Pool::Device, _))) {
            std::ptr::null_mut()
        } else {
            self.range.start as _
        }
    }

    fn share_with(&self, _reader: &dyn Agent) -> ochre_agent::Result<()> {
        self.machine.state.lock().gpus[1 - self.gpu].map.insert(&self.range);
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let mut state = self.machine.state.lock();
        state.call_driver(self.gpu);
        let in_device = matches!(self.owned, Some((Pool::Device, _)));
        if state.gpus[self.gpu].cache.discard_writes(self.address().0, self.range.len()) && !in_device {
            state.violate("host memory was unmapped with writes still in the cache".into());
        }
        state.gpus[self.gpu].map.remove(&self.range);
        if in_device {
            state.gpus[1 - self.gpu].map.remove(&self.range);
        }
        match self.owned {
            Some(_) => state.tally.allocations -= 1,
            None => state.tally.pinned -= self.range.len(),
        }
    }
}
