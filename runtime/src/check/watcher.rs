//! Serves the calls that a kernel on the CPU makes while it runs: for races, barriers and `printf`.
//!
//! One thread runs a whole group, and every work-item of it reaches a barrier before any goes past. So a group's state
//! needs no lock, and two accesses in a group are ordered exactly if they are one work-item's or a barrier lies between.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{array, ptr, slice};

use ochre_abi::{
    Action, ArgKind, Checks, FIRST_ALLOCATION, GroupState, HostCalls, KernelInfo, Space, UNKNOWN_OBJECT,
    WatchedAccess,
};
use ochre_os::{self as os, Mutex};
use rustc_hash::FxHashMap;

use super::FindingKind;
use super::description::Place;
use super::shadow::{Outcome, PAGE, Page, Stamp, Touch};
use crate::code::Variant;
use crate::device::{Module, PrintBuffer, Printer};

/// The pages of global memory are spread over so many locks.
const SHARDS: usize = 64;

/// The most bytes of global memory that one launch has shadow memory for. That takes 4 to 10 times as much.
const MAX_WATCHED: u64 = 256 << 20;

/// One launch's state. `calls` must stay first, because kernels get this address as a `*const HostCalls`.
#[repr(C)]
pub struct Watcher {
    calls: HostCalls,
    module: Arc<Module>,
    printer: Option<Printer>,
    checks: Checks,
    /// By object number. It is `None` where no race is possible.
    spaces: Vec<Option<Space>>,
    groups: Mutex<Groups>,
    global: [Mutex<Pages>; SHARDS],
    sightings: Mutex<Sightings>,
}

/// By kind and by the two sites.
type Sightings = BTreeMap<(FindingKind, u16, Option<u16>), Sighting>;

type Pages = FxHashMap<u64, Page>;

/// The first time that a mistake was made at one site, or at one pair of them.
#[derive(Clone)]
pub struct Sighting {
    pub kind: FindingKind,
    pub later: Stamp,
    pub earlier: Option<Stamp>,
    pub place: Option<Place>,
    pub count: u64,
}

#[derive(Default)]
struct Groups {
    /// Each is from `Box::into_raw`, because a running kernel has its address.
    running: Vec<(u64, usize)>,
    #[expect(clippy::vec_box, reason = "a group is boxed while it runs")]
    spare: Vec<Box<Group>>,
}

#[derive(Default)]
struct Group {
    id: u64,
    items: Vec<Item>,
    /// The work-items that have not returned.
    live: usize,
    /// The first work-item to reach the end of the present epoch.
    first_arrival: Option<Stamp>,
    /// A work-item has used the result of an atomic operation on global memory, and so may have waited for another group.
    may_have_synchronised: bool,
    local: Pages,
}

#[derive(Clone, Copy, Default)]
struct Item {
    epoch: u32,
    /// It has used the result of an atomic operation since the last barrier, and so may hold a lock.
    may_have_synchronised: bool,
}

impl Watcher {
    /// `may_race` says of each argument whether the launch may write it.
    pub fn new(variant: &Variant, print_buffer: Option<&PrintBuffer>, may_race: Vec<bool>) -> Box<Self> {
        let KernelInfo { args, checks, .. } = variant.info();
        let checks = checks.as_deref().cloned().unwrap_or_default();
        let arguments = args.iter().zip(may_race).map(|(argument, may_race)| match argument.kind {
            ArgKind::Local => Some(Space::Local),
            ArgKind::Global | ArgKind::Constant if may_race => Some(Space::Global),
            _ => None,
        });
        let is_shared = |space: &Space| matches!(space, Space::Local | Space::Global);
        let variables = checks.variables.iter().map(|variable| Some(variable.space).filter(is_shared));
        Box::new(Self {
            calls: HostCalls { print, begin, access, arrive },
            module: variant.module().clone(),
            printer: print_buffer.map(PrintBuffer::printer),
            spaces: arguments.chain(variables).collect(),
            checks,
            groups: Mutex::default(),
            global: array::from_fn(|_| Mutex::default()),
            sightings: Mutex::default(),
        })
    }

    pub fn address(&self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }

    pub fn has_sightings(&self) -> bool {
        !self.sightings.lock().is_empty()
    }

    pub fn sightings(&self) -> Vec<Sighting> {
        self.sightings.lock().values().cloned().collect()
    }

    fn begin(&self, id: u64, items: usize) -> *mut Group {
        let mut groups = self.groups.lock();
        if let Some(&(_, address)) = groups.running.iter().find(|&&(running, _)| running == id) {
            return ptr::with_exposed_provenance_mut(address);
        }
        let mut group = groups.spare.pop().unwrap_or_default();
        group.local.values_mut().for_each(Page::clear);
        *group = Group {
            id,
            items: vec![Item::default(); items],
            live: items,
            local: group.local,
            ..Group::default()
        };
        let group = Box::into_raw(group);
        groups.running.push((id, group.expose_provenance()));
        group
    }

    fn access(&self, group: &mut Group, access: &WatchedAccess, value: Option<&[u8]>) {
        let &WatchedAccess { item, site, object, address, offset, size, length, .. } = access;
        let space = match object {
            UNKNOWN_OBJECT if access.is_local != 0 => Some(Space::Local),
            FIRST_ALLOCATION..UNKNOWN_OBJECT => Some(Space::Global),
            _ => self.spaces.get(object as usize).copied().flatten(),
        };
        let Some(is_local) = space.map(|space| space == Space::Local) else { return };
        let (me, action) = (group.stamp(item, site), self.checks.sites[site as usize].action);
        let mut outcome = Outcome::default();
        for page in address / PAGE..(address + length).div_ceil(PAGE) {
            let (start, end) = (address.max(page * PAGE), (address + length).min((page + 1) * PAGE));
            let bytes = (start - page * PAGE) as usize..(end - page * PAGE) as usize;
            let touch =
                Touch { stamp: me, bytes, value: value.map(|value| &value[(start - address) as usize..]) };
            let found = if is_local {
                group.local.entry(page).or_default().touch(&touch, &self.checks.sites)
            } else {
                self.touch_global(page, &touch)
            };
            outcome = Outcome {
                rival: outcome.rival.or(found.rival),
                was_written: outcome.was_written | found.was_written,
            };
        }

        let (place, state) =
            (Some(Place { object, offset: offset as i64, size, length }), &mut group.items[item as usize]);
        let may_be_ordered = |rival: &Stamp| {
            if rival.group == me.group { state.may_have_synchronised } else { group.may_have_synchronised }
        };
        if let Some(rival) = outcome.rival.filter(|rival| !may_be_ordered(rival)) {
            self.note(FindingKind::Race, me, Some(rival), place);
        }
        let needs_value = matches!(action, Action::Read | Action::AtomicRead | Action::AtomicUpdate { .. });
        if is_local && needs_value && length > 0 && !outcome.was_written {
            self.note(FindingKind::Uninitialised, me, None, place);
        }
        if matches!(action, Action::AtomicRead | Action::AtomicUpdate { uses_result: true }) {
            state.may_have_synchronised = true;
            group.may_have_synchronised |= !is_local;
        }
    }

    fn touch_global(&self, page: u64, touch: &Touch<'_>) -> Outcome {
        let mut pages = self.global[page as usize % SHARDS].lock();
        if pages.len() >= (MAX_WATCHED / PAGE) as usize / SHARDS && !pages.contains_key(&page) {
            return Outcome::default();
        }
        pages.entry(page).or_default().touch(touch, &self.checks.sites)
    }

    /// Says whether the whole group has ended.
    fn arrive(&self, group: &mut Group, item: u32, site: u32) -> bool {
        let (me, returns) = (group.stamp(item, site), |site: u16| {
            self.checks.sites[usize::from(site)].action == Action::Return
        });
        match group.first_arrival.filter(|first| first.epoch == me.epoch) {
            Some(first) if first.site != me.site && !(returns(first.site) && returns(me.site)) => {
                // The barrier is the place to show first.
                let [later, earlier] = if returns(me.site) { [first, me] } else { [me, first] };
                self.note(FindingKind::DivergentBarrier, later, Some(earlier), None);
            }
            Some(_) => {}
            None => group.first_arrival = Some(me),
        }
        group.items[item as usize] = Item { epoch: me.epoch.wrapping_add(1), may_have_synchronised: false };
        group.live -= usize::from(returns(me.site));
        group.live == 0
    }

    fn note(&self, kind: FindingKind, later: Stamp, earlier: Option<Stamp>, place: Option<Place>) {
        let key = (kind, later.site, earlier.map(|stamp| stamp.site));
        self.sightings
            .lock()
            .entry(key)
            .or_insert(Sighting { kind, later, earlier, place, count: 0 })
            .count += 1;
    }
}

impl Group {
    fn stamp(&self, item: u32, site: u32) -> Stamp {
        Stamp {
            group: self.id as u32,
            epoch: self.items[item as usize].epoch,
            item: item as u16,
            site: site as u16,
        }
    }
}

impl Drop for Groups {
    /// A group is left here if one of its work-items has trapped.
    fn drop(&mut self) {
        for &(_, address) in &self.running {
            // SAFETY: the address is from `Box::into_raw`, and the kernel has ended.
            drop(unsafe { Box::from_raw(ptr::with_exposed_provenance_mut::<Group>(address)) });
        }
    }
}

unsafe extern "C" fn print(calls: *const HostCalls, record: *const u32) {
    // SAFETY: the kernel passes the address of its watcher, and a record whose first word is its size.
    let (watcher, record) =
        unsafe { (&*calls.cast::<Watcher>(), slice::from_raw_parts(record.cast(), *record as usize)) };
    if let Some(printer) = &watcher.printer {
        // SAFETY: the launch keeps its buffer while the kernel runs.
        os::contain(|| unsafe { printer.print_one(&watcher.module.strings, record) });
    }
}

unsafe extern "C" fn begin(calls: *const HostCalls, group: u64, items: u32) -> GroupState {
    // SAFETY: the kernel passes the address of its watcher.
    unsafe { &*calls.cast::<Watcher>() }.begin(group, items as usize).cast()
}

unsafe extern "C" fn access(calls: *const HostCalls, group: GroupState, access: *const WatchedAccess) {
    // SAFETY: the kernel passes its watcher, the state of a group that only this thread runs, and an access whose value
    // is null or has its length.
    unsafe {
        let (watcher, group, access) = (&*calls.cast::<Watcher>(), &mut *group.cast(), &*access);
        let value =
            (!access.value.is_null()).then(|| slice::from_raw_parts(access.value, access.length as usize));
        os::contain(|| watcher.access(group, access, value));
    }
}

unsafe extern "C" fn arrive(calls: *const HostCalls, group: GroupState, item: u32, site: u32) {
    // SAFETY: as in `access`. Once its last work-item has returned, the kernel no longer uses the group's state.
    os::contain(|| unsafe {
        let watcher = &*calls.cast::<Watcher>();
        if watcher.arrive(&mut *group.cast(), item, site) {
            let mut groups = watcher.groups.lock();
            groups.running.retain(|&(_, address)| address != group.addr());
            groups.spare.push(Box::from_raw(group.cast()));
        }
    });
}
