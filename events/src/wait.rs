//! Waiting. A waiter finds the command that holds everything up, and works on it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ochre_agent::Signal;
use ochre_sync::spin;

use crate::bell::{self, Bell};
use crate::command::{Obstacle, Slot};
use crate::event::Place;
use crate::lane::Lane;
use crate::{Device, Event, Failure};

/// How long a waiter spins for another thread.
const SPIN: Duration = Duration::from_micros(200);
/// How often a sleeping waiter asks whether the device still works.
const FAULT_CHECK: Duration = Duration::from_millis(20);

impl Event {
    /// Waits until the event has ended.
    pub fn wait(self: &Arc<Self>) -> Result<(), Failure> {
        self.work_until(Self::has_ended);
        self.failure.get().map_or(Ok(()), |&failure| Err(failure))
    }

    pub(crate) fn work_until(self: &Arc<Self>, done: fn(&Self) -> bool) {
        // The way from this event down its obstacles, kept so that a long chain is walked once.
        let mut path: Vec<Arc<Self>> = Vec::new();
        while !done(self) {
            let (parent, front) = match &path[..] {
                [] => (None, self),
                [front] => (Some(self), front),
                [.., parent, front] => (Some(parent), front),
            };
            if parent.is_some_and(|parent| front.is_settled() || parent.has_left_hold()) {
                path.pop();
            } else if let Some(place) = front.place.get().filter(|place| !place.is_parked()) {
                place.device.wait(place, front);
            } else {
                front.advance();
                path.extend(front.follow(self, done));
            }
        }
    }

    pub(crate) fn has_left_hold(&self) -> bool {
        self.is_settled() || self.place.get().is_some()
    }

    /// Returns the event that holds this one up, or else waits a while for this one to move.
    fn follow(&self, goal: &Self, done: fn(&Self) -> bool) -> Option<Arc<Self>> {
        let mut inner = self.inner.lock();
        match &inner.slot {
            Slot::Held(_, Obstacle::Event(obstacle)) => return Some(obstacle.clone()),
            Slot::Held(_, Obstacle::Effort) => return None,
            &Slot::Held(ref command, Obstacle::Room(lane)) => {
                let device = command.queue.device().clone();
                drop(inner);
                device.wait_for_room(lane);
                return None;
            }
            _ if self.is_settled() || self.place.get().is_some_and(|place| !place.is_parked()) => {
                return None;
            }
            _ => {}
        }
        let bell = Arc::new(Bell::default());
        inner.sleepers.push(bell.clone());
        drop(inner);
        // The goal can fail by another way while this event stays as it is.
        goal.inner.lock().sleepers.push(bell.clone());
        if !spin(SPIN, || bell.has_rung() || done(goal)) {
            bell.sleep(None);
        }
        for event in [self, goal] {
            event.inner.lock().sleepers.retain(|other| !Arc::ptr_eq(other, &bell));
        }
        None
    }
}

impl Device {
    /// Waits for a command that is on the device, and retires it.
    fn wait(&self, place: &Place, event: &Event) {
        if !self.wait_for_flight(place.lane, |lane| lane.find(place.sequence)) && !event.is_settled() {
            thread::yield_now();
        }
    }

    /// Waits until a full lane has drained by half.
    pub(crate) fn wait_for_room(&self, lane: usize) {
        let middle = |lane: &Lane| (!lane.flights.is_empty()).then(|| (lane.flights.len() - 1) / 2);
        if !self.wait_for_flight(lane, middle) {
            thread::sleep(bell::poll_interval(Duration::ZERO));
        }
    }

    /// Returns false if there was no such flight to wait for.
    fn wait_for_flight(&self, lane: usize, choose: impl FnOnce(&Lane) -> Option<usize>) -> bool {
        let mut state = self.state.lock();
        let lane = &mut state.lanes[lane];
        lane.waits_for_each = lane.flights.len() == 1;
        let covered = choose(lane).map(|index| lane.cover(index, &**self.agent()));
        let ring = lane.ring().cloned();
        let strandings = state.strandings;
        drop(state);
        let found = match covered {
            Some(Ok((signal, _))) => {
                ring.inspect(|ring| ring.assist(&*signal));
                self.wait_for_signal(&*signal, strandings);
                true
            }
            Some(Err(_)) => {
                self.check_faults();
                false
            }
            None => false,
        };
        self.retire();
        found
    }

    /// Spins, then sleeps, until the signal drops or a fault may have stranded it.
    fn wait_for_signal(&self, signal: &dyn Signal, strandings: u64) {
        let dropped = || signal.value() < 1;
        if spin(self.capabilities.spin, dropped) {
            return;
        }
        let start = Instant::now();
        let mut checked = start;
        while !dropped() {
            if signal.interrupts() {
                signal.sleep(FAULT_CHECK);
            } else {
                thread::sleep(bell::poll_interval(self.capabilities.spin + start.elapsed()));
            }
            if checked.elapsed() >= FAULT_CHECK {
                checked = Instant::now();
                self.check_faults();
                if self.state.lock().strandings != strandings {
                    return;
                }
            }
        }
    }
}
