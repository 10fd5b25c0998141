//! What each GPU has mapped.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Agent, DevicePtr, Error, ErrorKind, Memory, Pool};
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
    /// The starts of those that are the other GPU's memory.
    pub of_peer: BTreeSet<usize>,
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
        self.of_peer.remove(&range.start);
    }

    /// Whether a device address is in the other GPU's memory.
    pub fn is_peers(&self, address: DevicePtr) -> bool {
        let nearest = self.ends.range(..=(address.0 % DISTANCE) as usize).next_back();
        nearest.is_some_and(|(start, _)| self.of_peer.contains(start))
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
        if !matches!(self.owned, Some((Pool::Device, _))) {
            return Err(Error::new(ErrorKind::Refused, "host memory is mapped for one GPU"));
        }
        let map = &mut self.machine.state.lock().gpus[1 - self.gpu].map;
        map.insert(&self.range);
        map.of_peer.insert(self.range.start);
        Ok(())
    }
}

/// Device memory that an export and its imports keep together.
pub(crate) struct SharedMapping(pub Arc<Mapping>);

// SAFETY: it keeps the mapping.
unsafe impl Memory for SharedMapping {
    fn address(&self) -> DevicePtr {
        self.0.address()
    }

    fn host(&self) -> *mut u8 {
        self.0.host()
    }

    fn share_with(&self, reader: &dyn Agent) -> ochre_agent::Result<()> {
        self.0.share_with(reader)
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
            state.gpus[1 - self.gpu].cache.discard_writes(self.address().0, self.range.len());
            state.gpus[1 - self.gpu].map.remove(&self.range);
        }
        match self.owned {
            Some(_) => state.tally.allocations -= 1,
            None => state.tally.pinned -= self.range.len(),
        }
    }
}
