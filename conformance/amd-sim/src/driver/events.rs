//! Interrupt events, on which ROCr's threads sleep.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ochre_os::{Condvar, Mutex};

use crate::setup;

const SIGNAL: u32 = 0;
const MEMORY: u32 = 8;

/// A signal event's ID is also its mailbox slot, of which a process has this many.
const SLOTS: u32 = 4096;

/// What a memory event reports.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct MemoryException {
    failure: [u32; 4],
    address: u64,
    gpu_id: u32,
    error_type: u32,
}

/// One element of the list that a waiter passes.
#[repr(C)]
pub struct Awaited {
    exception: MemoryException,
    extension: u64,
    id: u32,
}

#[derive(Default)]
struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    waiters: usize,
    /// A waiter wakes when this changes, so setting the event once wakes all those that are already waiting.
    times_set: u64,
    exception: MemoryException,
}

impl Event {
    fn set(&mut self) {
        self.signalled = !self.auto_reset || self.waiters == 0;
        self.times_set += 1;
        if self.waiters > 0 {
            CHANGED.notify_all();
        }
    }
}

static EVENTS: Mutex<BTreeMap<u32, Event>> = Mutex::new(BTreeMap::new());
static CHANGED: Condvar = Condvar::new();

/// Returns the new event's ID, unless all are taken.
pub fn create(kind: u32, auto_reset: bool) -> Option<u32> {
    let mut events = EVENTS.lock();
    let mut ids = if kind == SIGNAL { 1..SLOTS } else { SLOTS..u32::MAX };
    let id = ids.find(|id| !events.contains_key(id))?;
    events.insert(id, Event { kind, auto_reset, ..Event::default() });
    Some(id)
}

pub fn destroy(id: u32) {
    EVENTS.lock().remove(&id);
    CHANGED.notify_all();
}

pub fn set(id: u32) {
    if let Some(event) = EVENTS.lock().get_mut(&id) {
        event.set();
    }
}

pub fn report_memory_fault(gpu: usize, address: u64) {
    const NOT_PRESENT: [u32; 4] = [1, 0, 0, 0];
    for event in EVENTS.lock().values_mut().filter(|event| event.kind == MEMORY) {
        event.exception =
            MemoryException { failure: NOT_PRESENT, address, gpu_id: setup::gpu_id(gpu), error_type: 0 };
        event.set();
    }
}

/// Waits until any of the events is set or destroyed. Returns false if the time ran out.
pub fn wait(list: &mut [Awaited], timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    let mut events = EVENTS.lock();
    let (mut woken, mut counts_before) = (false, Vec::with_capacity(list.len()));
    for awaited in &*list {
        counts_before.push(events.get_mut(&awaited.id).map_or(0, |event| {
            woken |= event.signalled;
            event.signalled &= !event.auto_reset;
            event.waiters += 1;
            event.times_set
        }));
    }
    while !woken && Instant::now() < deadline {
        CHANGED.wait_for(&mut events, deadline.saturating_duration_since(Instant::now()));
        let changed = |(awaited, &times_set): (&Awaited, _)| {
            events.get(&awaited.id).is_none_or(|event| event.times_set != times_set)
        };
        woken = list.iter().zip(&counts_before).any(changed);
    }
    for awaited in list {
        if let Some(event) = events.get_mut(&awaited.id) {
            event.waiters = event.waiters.saturating_sub(1);
            awaited.exception = event.exception;
        }
    }
    woken
}
