//! How a failure reaches every command that depends on it (R3).
//!
//! A failure is first *marked* on an event, on its dependents, on theirs, and so on. Only then does
//! any of their statuses show it. Each marked command is terminated when it is next advanced or, if
//! it is on the device, when its packets have completed.
//!
//! A command that is enqueued behind one that has failed runs as usual. It is a *survivor* of that
//! failure, but still fails with any later failure of a command before it in its queue. The way from
//! that command to the survivor may lead through any number of failed commands. To keep the cost in
//! proportion, marking stops at a command that has failed before, and finds survivors in a table.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use ochre_os::{Mutex, rank};

use super::{Event, Worklist};
use crate::Failure;

/// The failures of one platform. Its lock is held while a failure is marked.
#[derive(Default)]
pub(super) struct Failures {
    survivors: Mutex<Survivors, rank::Failures>,
}

type Survivors = BTreeMap<Survivor, Weak<Event>>;

/// A command's key in the table of survivors: the number of its queue, and its index there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Survivor(u64, u64);

/// A command's place in its queue. It is written once, before any other thread knows of the command.
#[derive(Default)]
pub(super) struct QueuePosition {
    /// The queue's number if all its later commands follow this one, and otherwise 0.
    ordered_queue: AtomicU64,
    index: AtomicU64,
}

impl QueuePosition {
    pub fn set(&self, ordered_queue: Option<u64>, index: u64) {
        self.ordered_queue.store(ordered_queue.unwrap_or(0), Ordering::Relaxed);
        self.index.store(index, Ordering::Relaxed);
    }

    fn index(&self) -> u64 {
        self.index.load(Ordering::Relaxed)
    }
}

impl Failures {
    /// Marks an event and all that depend on it now, unless it has failed before. The dependents
    /// are added to `next`.
    pub fn mark_failed(&self, event: &Event, failure: Failure, next: &mut Worklist) {
        let mut survivors = self.survivors.lock();
        if let Some(dependents) = event.mark_failed(failure) {
            mark_dependents(event, dependents.into_vec(), &mut survivors, next);
        }
    }

    /// The same, for a command that [`Event::mark_device_failure`] has marked already.
    pub fn spread(&self, event: &Event, next: &mut Worklist) {
        let mut survivors = self.survivors.lock();
        mark_dependents(event, event.dependents().into_vec(), &mut survivors, next);
    }

    /// Returns once any failure that another thread is marking has reached all its dependents.
    pub fn wait_for_marking(&self) {
        drop(self.survivors.lock());
    }

    /// Lists a command of the queue with this number, which follows one that has failed.
    pub fn add_survivor(&self, queue: u64, event: &Arc<Event>) -> Survivor {
        let survivor = Survivor(queue, event.queue_position().index());
        self.survivors.lock().insert(survivor, Arc::downgrade(event));
        survivor
    }

    pub fn remove_survivor(&self, survivor: Survivor) {
        self.survivors.lock().remove(&survivor);
    }
}

fn mark_dependents(
    failed: &Event,
    mut unvisited: Vec<Arc<Event>>,
    survivors: &mut Survivors,
    next: &mut Worklist,
) {
    take_survivors_behind(failed, survivors, &mut unvisited);
    while let Some(event) = unvisited.pop() {
        take_survivors_behind(&event, survivors, &mut unvisited);
        if let Some(dependents) = event.mark_failed(Failure::Dependency) {
            unvisited.extend(dependents);
            next.push_back(event);
        }
    }
}

fn take_survivors_behind(event: &Event, survivors: &mut Survivors, taken: &mut Vec<Arc<Event>>) {
    let position = event.queue_position();
    let queue = position.ordered_queue.load(Ordering::Relaxed);
    if queue == 0 || event.is_done() {
        return;
    }
    let behind = Survivor(queue, position.index() + 1)..=Survivor(queue, u64::MAX);
    taken.extend(survivors.extract_if(behind, |_, _| true).filter_map(|(_, survivor)| survivor.upgrade()));
}
