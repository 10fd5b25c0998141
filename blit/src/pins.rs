//! The table of the host memory that a device can reach (R5, R6).
//!
//! Pins never overlap. A transfer shares those that others have made, and adds its own in the gaps.
//! Nothing is cached: a pin goes with its last user. The table is not locked while the driver pins or
//! unpins, so that delays only the transfers which need the same pages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Agent, Costs, DevicePtr, Error, ErrorKind, HostPtr, Memory, Result};
use ochre_os::{Condvar, Mutex, MutexGuard, contain, page_size};
use smallvec::SmallVec;

/// Each pin of a transfer costs a packet. With more than this, staging is the better way.
const MAX_PINS: usize = 64;

pub(crate) struct PinTable {
    agent: Arc<dyn Agent>,
    /// The most bytes in one pin, and in all of them.
    largest: usize,
    budget: usize,
    state: Mutex<State>,
    /// Notified when the driver has pinned or unpinned.
    changed: Condvar,
    /// The host memory that the agent itself allocated, by its first address.
    allocations: Mutex<BTreeMap<HostPtr, MappedRange>>,
}

#[derive(Default)]
struct State {
    /// By first address.
    pins: BTreeMap<HostPtr, Pin>,
    bytes: usize,
}

struct Pin {
    end: HostPtr,
    /// `None` while the driver is pinning or unpinning the pages.
    memory: Option<Box<dyn Memory>>,
    /// How many transfers use each range of its pages, by the range's start and end.
    users: BTreeMap<(HostPtr, HostPtr), usize>,
}

/// Host memory that the device reaches at consecutive addresses.
#[derive(Clone)]
pub(crate) struct MappedRange {
    pub host: Range<HostPtr>,
    /// The device address of the first byte.
    pub device: DevicePtr,
}

/// The memory that is pinned for one transfer.
pub(crate) struct PinnedMemory {
    table: Arc<PinTable>,
    ranges: SmallVec<[MappedRange; 1]>,
    /// For each range, the first address of its pin and the pages that it uses of that.
    uses: SmallVec<[(HostPtr, Range<HostPtr>); 1]>,
}

impl Pin {
    /// Whether transfers still use all these pages. If not, the application may have freed some and
    /// mapped others there, which the pin knows nothing of.
    fn is_in_use(&self, pages: &Range<HostPtr>) -> bool {
        let mut used_up_to = pages.start;
        for &(start, end) in self.users.keys() {
            if start > used_up_to || used_up_to >= pages.end {
                break;
            }
            used_up_to = used_up_to.max(end);
        }
        used_up_to >= pages.end
    }
}

impl State {
    fn remove(&mut self, start: HostPtr) {
        if let Some(pin) = self.pins.remove(&start) {
            self.bytes -= pin.end - start;
        }
    }
}

impl PinTable {
    pub fn new(agent: Arc<dyn Agent>, costs: &Costs) -> Arc<Self> {
        Arc::new(Self {
            agent,
            largest: costs.pin_piece,
            budget: costs.pin_budget,
            state: Mutex::default(),
            changed: Condvar::new(),
            allocations: Mutex::default(),
        })
    }

    /// Records host memory that the device reaches for as long as it exists, so that no transfer has
    /// to ask the driver (R8).
    pub fn add_allocation(&self, allocation: MappedRange) {
        self.allocations.lock().insert(allocation.host.start, allocation);
    }

    pub fn remove_allocation(&self, start: HostPtr) {
        self.allocations.lock().remove(&start);
    }

    /// The range with its device address, if it lies within one such allocation.
    pub fn find_allocation(&self, host: Range<HostPtr>) -> Option<MappedRange> {
        let allocations = self.allocations.lock();
        let (&start, allocation) = allocations.range(..=host.start).next_back()?;
        (host.end <= allocation.host.end)
            .then(|| MappedRange { device: allocation.device + (host.start - start), host })
    }

    /// Pins a range, or leaves the table as it was.
    ///
    /// # Safety
    /// The range stays mapped while the device touches it.
    pub unsafe fn pin(self: &Arc<Self>, host: Range<HostPtr>) -> Result<PinnedMemory> {
        let mut pinned = PinnedMemory { table: self.clone(), ranges: SmallVec::new(), uses: SmallVec::new() };
        // This is declared after `pinned`, so that it is unlocked before a partial result is dropped.
        let mut state = self.state.lock();
        let mut left = host.start.align_down(page_size())..host.end.align_up(page_size());
        // The first address of a pin that this call has just made, and that has no user yet.
        let mut new_pin = None;
        while !left.is_empty() {
            if pinned.ranges.len() == MAX_PINS {
                return Err(refusal("the range is in too many pieces"));
            }
            let covering =
                state.pins.range_mut(..=left.start).next_back().filter(|(_, pin)| left.start < pin.end);
            let Some((&start, pin)) = covering else {
                // SAFETY: the caller's promise.
                unsafe { self.add_pin(&mut state, left.clone()) }?;
                new_pin = Some(left.start);
                continue;
            };
            let Some(device_start) = pin.memory.as_ref().map(|memory| memory.address()) else {
                self.changed.wait(&mut state);
                continue;
            };
            let pages = left.start..pin.end.min(left.end);
            if new_pin != Some(start) && !pin.is_in_use(&pages) {
                return Err(refusal("an older pin covers pages that may have been replaced"));
            }
            *pin.users.entry((pages.start, pages.end)).or_default() += 1;
            let bytes = host.start.max(pages.start)..host.end.min(pages.end);
            pinned.ranges.push(MappedRange { device: device_start + (bytes.start - start), host: bytes });
            left.start = pages.end;
            pinned.uses.push((start, pages));
        }
        drop(state);
        Ok(pinned)
    }

    /// Pins as many of the first of these pages as one new pin can take. No pin covers the first page.
    ///
    /// # Safety
    /// As for [`Self::pin`].
    unsafe fn add_pin(&self, state: &mut MutexGuard<'_, State>, pages: Range<HostPtr>) -> Result<()> {
        let next_pin = state.pins.range(pages.clone()).next().map_or(pages.end, |(&start, _)| start);
        let (start, end) = (pages.start, next_pin.min(pages.start + self.largest));
        if state.bytes + (end - start) > self.budget {
            return Err(refusal("the pin budget is spent"));
        }
        state.bytes += end - start;
        state.pins.insert(start, Pin { end, memory: None, users: BTreeMap::new() });
        // SAFETY: the caller's promise; the new entry keeps every other pin off these pages.
        let pinned = MutexGuard::unlocked(state, || contain(|| unsafe { self.agent.pin(start..end) }));
        self.changed.notify_all();
        match pinned.unwrap_or_else(|| Err(Error::panicked())) {
            Ok(memory) => {
                state.pins.insert(start, Pin { end, memory: Some(memory), users: BTreeMap::new() });
                Ok(())
            }
            Err(error) => {
                state.remove(start);
                Err(error)
            }
        }
    }

    /// Ends one transfer's use of some pages of a pin, and unpins if that was its last user.
    fn release(&self, start: HostPtr, pages: Range<HostPtr>) {
        let mut state = self.state.lock();
        let Some(pin) = state.pins.get_mut(&start) else { return };
        let key = (pages.start, pages.end);
        match pin.users.get_mut(&key) {
            Some(users @ 2..) => *users -= 1,
            _ => _ = pin.users.remove(&key),
        }
        if pin.users.is_empty() {
            let memory = pin.memory.take();
            MutexGuard::unlocked(&mut state, || contain(|| drop(memory)));
            state.remove(start);
            self.changed.notify_all();
        }
    }
}

impl PinnedMemory {
    /// The transfer's bytes, in ascending order.
    pub fn ranges(&self) -> &[MappedRange] {
        &self.ranges
    }

    /// The first byte's device address, if all the others follow it there.
    pub fn consecutive_address(&self) -> Option<DevicePtr> {
        let first = self.ranges.first()?;
        let follows =
            |range: &MappedRange| range.device == first.device + (range.host.start - first.host.start);
        self.ranges.iter().all(follows).then_some(first.device)
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        for (start, pages) in self.uses.drain(..) {
            self.table.release(start, pages);
        }
    }
}

fn refusal(reason: &'static str) -> Error {
    Error::new(ErrorKind::Refused, reason)
}
