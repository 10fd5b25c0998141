//! Retirement: turning dropped signals into ended events, and what to do when none will drop.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ochre_agent::{Error, ErrorKind};
use ochre_sync::MutexGuard;
use smallvec::SmallVec;

use crate::advance::{Effort, advance_all};
use crate::completion::Attention;
use crate::device::State;
use crate::event::{Place, Worklist};
use crate::lane::{Flight, Track};
use crate::scheduler::discard;
use crate::{Device, Failure, rules};

/// How long the end of the process waits for work in flight.
const LAST_WAIT: Duration = Duration::from_secs(1);

impl Device {
    /// Retires what has completed, and advances what that lets go. Says whether there was any.
    pub(crate) fn retire(&self) -> bool {
        self.retire_holding(self.retiring.lock())
    }

    /// The same, unless another thread is at it.
    pub(crate) fn try_retire(&self) -> bool {
        self.retiring.try_lock().is_some_and(|retiring| self.retire_holding(retiring))
    }

    fn retire_holding(&self, retiring: MutexGuard<'_, ()>) -> bool {
        let mut landed = SmallVec::new();
        let mut state = self.state.lock();
        let sound = state.collect(&mut landed);
        let starving = state.lanes.iter().any(|lane| !lane.starved.is_empty());
        drop(state);
        let any = !landed.is_empty();
        let mut next = Worklist::new();
        landed.into_iter().for_each(|flight| flight.land(&mut next));
        drop(retiring);
        advance_all(next, Effort::Brief);
        if !sound {
            self.lose(Error::new(ErrorKind::Lost, "the device reported a failed packet"), true);
        }
        if starving {
            self.feed();
        }
        any
    }

    /// Advances the commands that found a lane full, for as long as they fit.
    fn feed(&self) {
        loop {
            let mut state = self.state.lock();
            let fits = |&lane: &usize| {
                let oldest = state.lanes[lane].starved.front();
                oldest.is_some_and(|&(_, packets)| state.has_room(lane, packets, &self.capabilities))
            };
            let Some(lane) = (0..state.lanes.len()).find(fits) else { return };
            let next = state.lanes[lane].starved.pop_front().map(|(event, _)| event);
            drop(state);
            advance_all(next.into_iter().collect(), Effort::Brief);
        }
    }

    /// Looks after a command whose status the application asks for.
    pub(crate) fn poll(&self, place: &Place) {
        self.try_retire();
        let mut state = self.state.lock();
        let lane = &mut state.lanes[place.lane];
        if let Some(index) = lane.find(place.sequence) {
            _ = lane.cover(index, &**self.agent());
            lane.ring().inspect(|ring| ring.flush());
        }
    }

    /// The completion thread's visit. At a tick it also sees to it that unflushed work ends.
    pub(crate) fn attend(&self, tick: bool) -> (Attention, bool) {
        if !rules::holds(17) {
            return (Attention::None, false);
        }
        let retired = self.try_retire();
        let mut state = self.state.lock();
        let mut attention = if state.ticked == state.sequence { Attention::None } else { Attention::Tick };
        let ticked = state.ticked;
        let mut waiting = false;
        for lane in &mut state.lanes {
            let Some(oldest) = lane.flights.front().filter(|oldest| !oldest.is_parked()) else { continue };
            attention =
                attention.max(if oldest.sequence <= lane.urgent { Attention::Poll } else { Attention::Tick });
            // Work that is younger than a tick is left to the thread that may be about to wait for it.
            if tick && oldest.sequence <= ticked {
                waiting = true;
                lane.push_on(&**self.agent());
            }
        }
        if tick {
            state.ticked = state.sequence;
        }
        drop(state);
        if waiting && !retired {
            self.check_faults();
        }
        (attention, retired)
    }

    /// Fails the commands of a ring or a device that has stopped.
    pub(crate) fn check_faults(&self) {
        if let Some(error) = self.agent().fault() {
            return self.lose(error, true);
        }
        let mut state = self.state.lock();
        let faulty =
            state.lanes.iter().enumerate().find_map(|(index, lane)| Some((index, lane.ring()?.fault()?)));
        let Some((index, error)) = faulty.filter(|_| state.lost.is_none()) else { return };
        // A lane that waits for another's signal might wait for this one's, and so for ever.
        let entangled = (state.lanes.iter().enumerate()).any(|(other, lane)| {
            other != index && lane.flights.iter().any(|flight| !flight.named.is_empty())
        });
        match (self.agent().ring(), &mut state.lanes[index].track) {
            (Ok(fresh), Track::Ring { ring, .. }) if !entangled => *ring = fresh,
            _ => {
                drop(state);
                return self.lose(error, true);
            }
        }
        tracing::error!("a ring of {} has stopped: {error}", self.agent().facts().name);
        let stranded = state.strand(index..index + 1);
        drop(state);
        // The host's own rings stop between tasks, and so touch nothing afterwards.
        self.fail_stranded(stranded, Some(&error), self.capabilities.host_memory);
    }

    /// Takes no more work, and fails all that is in flight. Queues `report` it at their next finish.
    fn lose(&self, error: Error, report: bool) {
        let mut state = self.state.lock();
        if state.lost.replace(error.clone()).is_none() && report {
            tracing::error!("{} is lost: {error}", self.agent().facts().name);
        }
        let lanes = state.lanes.len();
        let stranded = state.strand(0..lanes);
        drop(state);
        self.fail_stranded(stranded, report.then_some(&error), false);
    }

    /// Unless the device is known to be `at_rest`, it may still touch what these flights keep alive.
    fn fail_stranded(&self, mut stranded: Vec<Flight>, error: Option<&Error>, at_rest: bool) {
        let mut next = Worklist::new();
        let mut events = Vec::new();
        for (event, command) in stranded.iter_mut().filter_map(|flight| flight.owner.as_mut()) {
            error.inspect(|&error| command.queue.report(error.clone()));
            event.spread_failure(&mut next);
            command.conclude(event);
            events.push(event.clone());
        }
        if at_rest {
            discard(stranded)
        } else {
            mem::forget(stranded)
        }
        events.iter().for_each(|event| event.settle(&mut next));
        advance_all(next, Effort::Submit);
        self.feed();
    }

    /// Whether a fault has ever made the device give up commands, and with them what they hold.
    pub fn has_stranded(&self) -> bool {
        self.state.lock().strandings > 0
    }

    /// Gives the work that runs, here or on a helper, a moment to end before the process does.
    pub fn drain(&self) {
        let start = Instant::now();
        let running = || {
            let mut state = self.state.lock();
            state.lanes.iter_mut().for_each(|lane| lane.push_on(&**self.agent()));
            state.lanes.iter().any(|lane| lane.flights.front().is_some_and(|oldest| !oldest.is_parked()))
        };
        // A command is in neither place while a retiring thread passes it from one to the other.
        let mut quiet = 0;
        while quiet < 2 && start.elapsed() < LAST_WAIT {
            self.try_retire();
            quiet = if running() || !self.scheduler().helpers.is_idle() { 0 } else { quiet + 1 };
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Prepares for the end of the process: drains, fails the rest, and leaves the driver alone from
    /// then on (R22, R23).
    pub fn shut_down(&self) {
        self.drain();
        let exiting = Error::new(ErrorKind::Lost, "the process is exiting");
        self.state.lock().exiting = true;
        self.lose(exiting, false);
        if rules::holds(23) {
            self.agent().shut_down();
        }
    }
}

impl State {
    /// Takes the completed flights, oldest first. Returns false if the device reports a failure.
    fn collect(&mut self, landed: &mut SmallVec<[Flight; 2]>) -> bool {
        let mut sound = true;
        loop {
            // A flight can complete, with one that it waited for, after the other's lane was swept.
            // Sweeping again means that no event ever ends before its dependencies.
            let mut again = false;
            for (index, lane) in self.lanes.iter_mut().enumerate() {
                sound &= lane.collect(|flight| {
                    again |= !flight.named.is_empty();
                    self.caches.retired(index, flight.effect);
                    landed.push(flight);
                });
            }
            if !again {
                landed.sort_unstable_by_key(|flight| flight.sequence);
                return sound;
            }
        }
    }

    fn strand(&mut self, lanes: Range<usize>) -> Vec<Flight> {
        self.strandings += 1;
        let emptied = self.lanes[lanes].iter_mut().flat_map(|lane| {
            lane.packets = 0;
            mem::take(&mut lane.flights)
        });
        let stranded: Vec<_> = emptied.collect();
        // Under the lock, so that no command is submitted after one of these as if that had completed.
        for (event, _) in stranded.iter().filter_map(|flight| flight.owner.as_ref()) {
            event.failure.get_or_init(|| Failure::Device);
        }
        stranded
    }
}

impl Flight {
    /// Finishes the work, lets go of its pins and buffers, and only then ends the event (R5, R7).
    fn land(self, next: &mut Worklist) {
        let Some((event, mut command)) = self.owner else { return };
        if let (None, Some(work)) = (event.failure.get(), &mut command.work) {
            work.finish();
        }
        // Asking a driver is dear, and mostly one packet has both ends.
        let span = self.first_signal.zip(self.signal).filter(|_| event.timed).and_then(|(first, last)| {
            let Range { start, end } = first.span()?;
            Some(start..if Arc::ptr_eq(&first, &last) { end } else { last.span()?.end })
        });
        event.stamp_end(span, command.dependencies.iter().map(|dependency| &*dependency.event));
        command.conclude(&event);
        discard(command);
        event.settle(next);
    }
}
