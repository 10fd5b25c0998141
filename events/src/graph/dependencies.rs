//! The events that a command waits for, and who can wait for each.

use std::sync::Arc;

use smallvec::SmallVec;

use super::command::{Command, Role};
use super::decide::Dependencies;
use super::{Event, GateSignal, Queue, Worklist};
use crate::Failure;
use crate::device::GateState;

/// With more dependencies than this on the device, waiting on the host is cheaper than barriers.
const MAX_ON_DEVICE: usize = 16;

/// The dependencies of one command that were not done when it last looked.
#[derive(Default)]
pub(super) struct DependencyList {
    entries: SmallVec<[Dependency; 2]>,
    /// Each of them has the command in its list of dependents.
    registered: bool,
    /// When the last of those that are done ended, if the command has timestamps.
    latest_end: u64,
}

struct Dependency {
    event: Arc<Event>,
    edge: Edge,
}

/// Why a command depends on an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    /// The event is in its wait list. It fails if the event fails, or has failed.
    WaitList,
    /// The event comes before it in its queue. It fails only if the event fails after the enqueue.
    Order,
}

/// The result of a look at a command's dependencies.
pub(super) struct DependencyStatus {
    pub summary: Dependencies,
    /// The index of the one to wait for on the host, counted from the end of the list.
    obstacle: usize,
    /// The gate, for [`Dependencies::BehindGate`].
    pub gate: Option<Arc<GateSignal>>,
}

/// Who can wait for one dependency.
enum WaitKind<'a> {
    Device,
    Gate(&'a Arc<GateSignal>),
    Host,
}

/// A command that its dependencies know of, so that they will advance it when they change and fail
/// it if they fail. Only such a command can wait on the host, or be parked.
pub(super) struct Registered(Box<Command>);

impl Registered {
    /// Returns the command as an error if it had to be registered first. Its dependencies may have
    /// changed before they knew of it, so the caller must then look at them again.
    pub fn new(
        mut command: Box<Command>,
        event: &Arc<Event>,
        next: &mut Worklist,
    ) -> Result<Self, Box<Command>> {
        let list = &mut command.dependencies;
        if list.registered || list.entries.is_empty() {
            return Ok(Self(command));
        }
        list.registered = true;
        let (mut fails, mut follows_a_failure) = (false, false);
        for dependency in &list.entries {
            let has_failed = dependency.event.add_dependent(event);
            fails |= has_failed && dependency.edge == Edge::WaitList;
            follows_a_failure |= has_failed && dependency.edge == Edge::Order;
        }
        let failures = event.scheduler().failures();
        if fails {
            failures.mark_failed(event, Failure::Dependency, next);
        } else if follows_a_failure && matches!(command.role, Role::Ordinary | Role::Join { .. }) {
            command.survivor = Some(failures.add_survivor(command.queue.number(), event));
        }
        Err(command)
    }

    pub fn get(&self) -> &Command {
        &self.0
    }

    pub fn get_mut(&mut self) -> &mut Command {
        &mut self.0
    }

    pub fn into_inner(self) -> Box<Command> {
        self.0
    }
}

impl DependencyList {
    pub fn add(&mut self, event: Arc<Event>, edge: Edge) {
        self.entries.push(Dependency { event, edge });
        self.registered = false;
    }

    pub fn events(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.entries.iter().map(|dependency| &dependency.event)
    }

    /// The dependency to wait for on the host. The list has not changed since it gave this status.
    pub fn obstacle(&self, status: &DependencyStatus) -> Option<&Arc<Event>> {
        Some(&self.entries.iter().nth_back(status.obstacle)?.event)
    }

    pub fn latest_end(&self) -> u64 {
        self.latest_end
    }

    /// For a command that has failed: it goes on waiting for its wait list only if it `must_outlast` that.
    pub fn drop_wait_list(&mut self, must_outlast: bool) {
        self.entries.retain(|dependency| must_outlast || dependency.edge == Edge::Order);
        for dependency in &mut self.entries {
            dependency.edge = Edge::Order;
        }
    }

    /// Forgets the dependencies that are done, and sums up the rest for a command on `queue`.
    ///
    /// It goes from the last to the first, and stops at one that the host must wait for. So a long
    /// list costs little each time that one of its events ends.
    pub fn check(&mut self, queue: &Queue, keeps_times: bool) -> DependencyStatus {
        let mut status = DependencyStatus { summary: Dependencies::Done, obstacle: 0, gate: None };
        let mut pending = 0;
        for index in (0..self.entries.len()).rev() {
            let Dependency { event, edge } = &self.entries[index];
            // An event is marked as failed before it is done, so it is asked in this order.
            let is_done = event.is_done();
            if *edge == Edge::WaitList && event.failure().is_some() {
                return DependencyStatus { summary: Dependencies::Failed, ..status };
            }
            if is_done {
                if keeps_times && let Some(timestamps) = event.timestamps() {
                    self.latest_end = self.latest_end.max(timestamps.get().ended);
                }
                // Most often it is the last, and then nothing needs to move.
                if index + 1 == self.entries.len() {
                    self.entries.pop();
                } else {
                    self.entries.remove(index);
                }
                continue;
            }
            let on_host = |obstacle| DependencyStatus { summary: Dependencies::OnHost, obstacle, gate: None };
            match wait_kind(event, queue) {
                WaitKind::Host => return on_host(pending),
                _ if pending == MAX_ON_DEVICE => return on_host(status.obstacle),
                // A ring is parked behind only one gate at a time.
                WaitKind::Gate(gate)
                    if status.gate.as_ref().is_some_and(|other| !Arc::ptr_eq(gate, other)) =>
                {
                    return on_host(pending);
                }
                WaitKind::Gate(gate) => {
                    let gate = Some(gate.clone());
                    status = DependencyStatus { summary: Dependencies::BehindGate, obstacle: pending, gate };
                }
                WaitKind::Device if pending == 0 => status.summary = Dependencies::OnDevice,
                WaitKind::Device => {}
            }
            pending += 1;
        }
        status
    }
}

/// Who can wait for an event that is not done, on behalf of a command on `queue`.
fn wait_kind<'a>(event: &'a Event, queue: &Queue) -> WaitKind<'a> {
    let device = queue.device();
    if event.failure().is_some() {
        return WaitKind::Host;
    }
    if let Some(gate) = event.gate_signal().filter(|gate| gate.is_on(device.hardware())) {
        return WaitKind::Gate(gate);
    }
    let Some((its_device, placement)) = event.submission() else { return WaitKind::Host };
    if !Arc::ptr_eq(its_device, device) || placement.finishes_on_host {
        return WaitKind::Host;
    }
    let on_same_ring = queue.ring().is(placement.position.queue());
    match placement.position.gate().filter(|gate| gate.state() != GateState::Open) {
        Some(gate) if on_same_ring => WaitKind::Gate(gate),
        None if on_same_ring || device.hardware().capabilities().ring_waits => WaitKind::Device,
        _ => WaitKind::Host,
    }
}
