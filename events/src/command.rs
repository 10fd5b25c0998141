//! A command on the host, and where its dependencies stand.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::gate::Latch;
use crate::hooks::Span;
use crate::{Event, Queue, Work};

/// With more dependencies than this on the device, waiting on the host is cheaper than barriers.
const MAX_PENDING: usize = 16;

pub(crate) struct Command {
    pub queue: Arc<Queue>,
    /// `None` once the command has failed. It then only keeps its place in the queue's order.
    pub work: Option<Box<dyn Work>>,
    pub dependencies: SmallVec<[Dependency; 2]>,
    /// Someone is likely to wait for this very command.
    pub observed: bool,
    /// Set while tools are waiting to hear of its end.
    pub span: Option<Span>,
    /// Even if it fails, it settles only after its whole wait list.
    pub outlasts: bool,
    /// The marker that opened the bracket which it closes. If that has failed, nothing inside has run.
    pub opening: Option<Arc<Event>>,
    /// It is in its dependencies' lists of dependents.
    pub registered: bool,
    /// Its work has been told that it is gated.
    pub prepared: bool,
}

pub(crate) struct Dependency {
    pub event: Arc<Event>,
    /// It is in the wait list, and not just earlier in the queue.
    pub named: bool,
}

/// Who has an event's command.
pub(crate) enum Slot {
    /// Nobody: it is a user event, and not yet set.
    Unset,
    /// The event, until the obstacle goes.
    Held(Box<Command>, Obstacle),
    /// A thread. If `again` is set, something changed meanwhile and that thread looks once more.
    Claimed { again: bool },
    /// The device, or nobody any more.
    Gone,
}

/// Why a command is held.
#[derive(Clone)]
pub(crate) enum Obstacle {
    Event(Arc<Event>),
    /// The lane with this index is full.
    Room(usize),
    /// It needs more effort than the last thread could give.
    Effort,
}

/// Where dependencies stand.
pub(crate) enum Survey {
    Settled,
    /// The device can wait for all that are left, of which this is the last.
    Pending(Arc<Event>),
    /// The same, but this one is a gate with this latch, or is parked behind it.
    Gated(Arc<Event>, Arc<Latch>),
    /// Only the host can wait for this one.
    Blocked(Arc<Event>),
    /// One in the wait list has failed.
    Failed,
}

impl Command {
    /// Forgets settled dependencies and judges the rest. It looks from the back and stops at the
    /// first that blocks, so a long list costs little each time that one of its events ends.
    pub fn survey(&mut self) -> Survey {
        let mut survey = Survey::Settled;
        let mut pending = 0;
        for index in (0..self.dependencies.len()).rev() {
            let Dependency { event, named } = &self.dependencies[index];
            let settled = event.is_settled();
            if *named && event.failure.get().is_some() {
                return Survey::Failed;
            }
            if settled {
                self.dependencies.remove(index);
                continue;
            }
            pending += 1;
            survey = match (self.standing(event), survey) {
                (Standing::Host, _) => return Survey::Blocked(event.clone()),
                (_, Survey::Pending(last) | Survey::Gated(last, _)) if pending > MAX_PENDING => {
                    return Survey::Blocked(last);
                }
                (Standing::Gate(latch), Survey::Gated(_, other)) if !Arc::ptr_eq(latch, &other) => {
                    return Survey::Blocked(event.clone());
                }
                (Standing::Gate(latch), _) => Survey::Gated(event.clone(), latch.clone()),
                (Standing::Device, Survey::Settled) => Survey::Pending(event.clone()),
                (Standing::Device, survey) => survey,
            };
        }
        survey
    }

    fn standing<'a>(&self, event: &'a Event) -> Standing<'a> {
        let device = self.queue.device();
        if event.failure.get().is_some() {
            return Standing::Host;
        }
        if let Some(latch) = event.latch.as_ref().filter(|latch| latch.is_on(device)) {
            return Standing::Gate(latch);
        }
        let Some(place) = event.place.get() else { return Standing::Host };
        if !Arc::ptr_eq(&place.device, device) || place.finishes_on_host {
            return Standing::Host;
        }
        let same_ring = self.queue.ring.get() == Some(&place.lane);
        match place.latch.as_ref().filter(|latch| !latch.is_open()) {
            Some(latch) if same_ring => Standing::Gate(latch),
            None if same_ring || device.capabilities.ring_waits => Standing::Device,
            _ => Standing::Host,
        }
    }

    /// Asks the dependencies to advance `event` whenever they move, and to fail it if they fail.
    /// Returns false if one in the wait list has failed already. An earlier command that has
    /// failed already only delays it.
    pub fn register(&mut self, event: &Arc<Event>) -> bool {
        self.registered = true;
        self.dependencies.iter().fold(true, |sound, dependency| {
            let mut inner = dependency.event.inner.lock();
            if !dependency.event.is_settled() {
                inner.dependents.push(event.clone());
            }
            sound && !(dependency.named && dependency.event.failure.get().is_some())
        })
    }
}

/// Who can wait for one dependency.
enum Standing<'a> {
    Device,
    Gate(&'a Arc<Latch>),
    Host,
}
