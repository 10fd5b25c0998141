//! Placing a command on a ring or a copy engine, with the waits and fences that it needs.

use std::sync::Arc;

use ochre_agent::{Error, Fences, MAX_WAITS, Result, Signal, SignalKind};

use crate::command::Command;
use crate::device::State;
use crate::event::Place;
use crate::fence::{Debt, Effect, Inherited};
use crate::gate::Latch;
use crate::lane::{Flight, Track};
use crate::port::Live;
use crate::{Batch, Device, Event, Failure, Port, SERIAL, Unit, rules};

/// Where signals are costly, at most this many flights in a row go without one (R17).
const MAX_UNSIGNALLED: usize = 64;

pub(crate) enum Submission {
    Placed,
    /// Only some packets are out. The command is bound to fail, once they have drained.
    CutShort,
    /// This lane has no room, or cannot park.
    Full(Box<Command>, usize),
    /// It must first depend on this kernel.
    Behind(Box<Command>, Arc<Event>),
    /// A dependency has failed since the command last looked.
    Stale(Box<Command>),
    Refused(Box<Command>, Error),
}

/// What a command's dependencies in flight ask of it.
#[derive(Default)]
struct Waits {
    signals: Vec<Arc<dyn Signal>>,
    inherited: Inherited,
}

/// A flight before its packets are written.
struct Plan {
    lane: usize,
    waits: Waits,
    batch: Batch,
    signal: Option<SignalKind>,
    guard: u64,
}

impl Device {
    /// Places a command on its queue's ring, or on `engine`. With a latch, it is parked.
    pub(crate) fn submit(
        self: &Arc<Self>,
        event: &Arc<Event>,
        mut command: Box<Command>,
        engine: Option<u32>,
        batch: Batch,
        latch: Option<&Arc<Latch>>,
    ) -> Submission {
        let mut state = self.state.lock();
        if command.dependencies.iter().any(|dependency| dependency.event.failure.get().is_some()) {
            return Submission::Stale(command);
        }
        let serial = self.scheduler().hooks.wanted(SERIAL) && command.is_kernel();
        if serial {
            let follows =
                |last: &Arc<Event>| command.dependencies.iter().any(|known| Arc::ptr_eq(&known.event, last));
            match state.last_kernel.upgrade().filter(|last| !last.is_settled() && !follows(last)) {
                // Every later kernel would wait for the gate of one that was parked.
                _ if latch.is_some() => return Submission::Full(command, 0),
                Some(last) => return Submission::Behind(command, last),
                None => {}
            }
        }
        let planned = match (state.lost.clone(), engine) {
            (Some(error), _) => Err(error),
            (None, Some(engine)) => self.plan_engine(&mut state, event, &command, engine, batch),
            (None, None) => self.plan_ring(&mut state, event, &command, batch, latch),
        };
        let plan = match planned {
            Ok(Ok(plan)) => plan,
            Ok(Err(lane)) => return Submission::Full(command, lane),
            Err(error) => return Submission::Refused(command, error),
        };
        event.stamp_submission();
        let lane = plan.lane;
        let (mut flight, written) = self
            .write(&mut state, plan, |port| command.work.as_mut().map_or(Ok(()), |work| work.submit(port)));
        let submission = match written {
            Ok(()) => Submission::Placed,
            Err(error) if flight.packets == 0 => return Submission::Refused(command, error),
            Err(error) => {
                tracing::warn!("a command was cut short: {error}");
                event.failure.get_or_init(|| Failure::Device);
                command.queue.report(error);
                Submission::CutShort
            }
        };
        if !rules::holds(22) {
            command.work = None;
        }
        let (sequence, finishes_on_host) = (flight.sequence, batch.finishes_on_host);
        event.place.get_or_init(|| Place {
            device: self.clone(),
            lane,
            unit: engine.map_or(Unit::Ring(lane as u32), Unit::Engine),
            sequence,
            latch: latch.cloned(),
            finishes_on_host,
        });
        if serial {
            state.last_kernel = Arc::downgrade(event);
        }
        flight.owner = Some((event.clone(), command));
        state.lanes[lane].push(flight);
        drop(state);
        self.scheduler().completion.keep_ticking();
        submission
    }

    /// Returns the plan, or the lane that has no room for it.
    fn plan_ring(
        &self,
        state: &mut State,
        event: &Arc<Event>,
        command: &Command,
        mut batch: Batch,
        latch: Option<&Arc<Latch>>,
    ) -> Result<std::result::Result<Plan, usize>> {
        let lane = state.ring_of(&command.queue)?;
        if latch.is_some() && !matches!(state.lanes[lane].track, Track::Ring { private: true, .. }) {
            return Ok(Err(lane));
        }
        let mut waits = self.waits(state, command, Some(lane))?;
        let mut guard = 0;
        if let Some(latch) = latch {
            let ring = &mut state.lanes[lane];
            if !ring.flights.back().is_some_and(|newest| newest.is_behind(latch)) {
                // Nothing can be slipped in later, so the earlier work needs its signal now.
                ring.seal(&**self.agent())?;
                waits.signals.push(latch.signal.clone());
            }
            guard = latch.guard()?;
            batch.reads_outside |= batch.packets > 0;
        }
        let packets = batch.packets.max(1) + waits.signals.len().div_ceil(MAX_WAITS) as u32;
        if !state.has_room(lane, packets, &self.capabilities) {
            return Ok(Err(if latch.is_some() { lane } else { self.starve(state, lane, event, packets)? }));
        }
        let awaited = command.observed || batch.finishes_on_host;
        let free = !self.capabilities.costly_signals && batch.packets > 0;
        let signalled = free
            || awaited
            || state.lanes[lane].waits_for_each && state.lanes[lane].flights.is_empty() && batch.packets > 0
            || latch.is_some()
            || event.timed
            || state.lanes[lane].unsignalled()
                >= MAX_UNSIGNALLED.min(self.capabilities.ring_packets as usize / 4);
        let kind = SignalKind { interrupts: awaited && latch.is_none(), timed: event.timed };
        Ok(Ok(Plan { lane, waits, batch, signal: signalled.then_some(kind), guard }))
    }

    /// As [`Self::plan_ring`]. An engine neither fences nor takes many waits, so where it would
    /// need to, a barrier on the queue's ring does that first.
    fn plan_engine(
        &self,
        state: &mut State,
        event: &Arc<Event>,
        command: &Command,
        engine: u32,
        batch: Batch,
    ) -> Result<std::result::Result<Plan, usize>> {
        let lane = state.engine(engine);
        if !state.has_room(lane, batch.packets, &self.capabilities) {
            return self.starve(state, lane, event, batch.packets).map(Err);
        }
        let mut waits = self.waits(state, command, None)?;
        let ring = command.queue.ring.get().copied();
        let oldest = ring.and_then(|ring| Some(state.lanes[ring].flights.front()?.sequence));
        let debt = state.caches.debt(ring, oldest, waits.inherited);
        if let (Debt::PaidBy(sequence), Some(ring)) = (&debt, ring) {
            self.wait_on(state, &mut waits, ring, *sequence)?;
        }
        if matches!(debt, Debt::Unpaid) || waits.signals.len() > MAX_WAITS || !rules::holds(13) {
            let ring = state.ring_of(&command.queue)?;
            let barrier = Plan {
                lane: ring,
                waits: self.waits(state, command, Some(ring))?,
                batch: Batch { writes_outside: true, ..Batch::default() },
                signal: Some(SignalKind::default()),
                guard: 0,
            };
            let packets = barrier.waits.signals.len().div_ceil(MAX_WAITS).max(1) as u32;
            if !state.has_room(ring, packets, &self.capabilities) {
                return self.starve(state, ring, event, packets).map(Err);
            }
            let (flight, written) = self.write(state, barrier, |_| Ok(()));
            waits.signals = flight.signal.iter().cloned().collect();
            state.lanes[ring].push(flight);
            written?;
        }
        if !rules::holds(14) {
            waits.signals.clear();
        }
        let signal = SignalKind { interrupts: command.observed, timed: event.timed };
        Ok(Ok(Plan { lane, waits, batch, signal: Some(signal), guard: 0 }))
    }

    /// Lists a command to be advanced when a full lane has room, and returns that lane.
    fn starve(&self, state: &mut State, index: usize, event: &Arc<Event>, packets: u32) -> Result<usize> {
        let lane = &mut state.lanes[index];
        lane.seal(&**self.agent())?;
        lane.starved.push_back((event.clone(), packets));
        Ok(index)
    }

    /// Collects the signals and cache effects of the dependencies still in flight. Those on the
    /// command's own ring need no wait (R13).
    fn waits(&self, state: &mut State, command: &Command, ring: Option<usize>) -> Result<Waits> {
        let mut waits = Waits::default();
        for place in command.dependencies.iter().filter_map(|dependency| dependency.event.place.get()) {
            if Some(place.lane) == ring && rules::holds(13) {
                continue;
            }
            if let Some(effect) = self.wait_on(state, &mut waits, place.lane, place.sequence)? {
                waits.inherited.add(effect, command.queue.ring.get() == Some(&place.lane));
            }
        }
        Ok(waits)
    }

    fn wait_on(
        &self,
        state: &mut State,
        waits: &mut Waits,
        lane: usize,
        sequence: u64,
    ) -> Result<Option<Effect>> {
        let lane = &mut state.lanes[lane];
        let Some(index) = lane.find(sequence) else { return Ok(None) };
        let (signal, _) = lane.cover(index, &**self.agent())?;
        if !waits.signals.iter().any(|known| Arc::ptr_eq(known, &signal)) {
            waits.signals.push(signal);
        }
        Ok(Some(lane.flights[index].effect))
    }

    /// Writes a flight's packets. The caller adds the flight to its lane if it has any.
    fn write(
        &self,
        state: &mut State,
        plan: Plan,
        body: impl FnOnce(&mut Port<'_>) -> Result<()>,
    ) -> (Flight, Result<()>) {
        let Plan { lane, waits, batch, signal, guard } = plan;
        let track = &state.lanes[lane].track;
        let (fences, effect) = match track {
            _ if self.capabilities.coherent => (Fences::NONE, Effect::Clean),
            Track::Engine(_) if batch.writes_outside && !waits.inherited.bypassed => {
                (Fences::NONE, Effect::Clean)
            }
            Track::Engine(_) => (Fences::NONE, Effect::Bypassed),
            Track::Ring { .. } => state.caches.fences(lane, batch, waits.inherited),
        };
        state.sequence += 1;
        let mut flight =
            Flight { sequence: state.sequence, named: waits.signals, effect, ..Flight::default() };
        let agent = &**self.agent();
        let live = Live { agent, track, flight: &mut flight, left: batch.packets, fences, signal, guard };
        let written = live.open().and_then(|mut port| body(&mut port));
        match (&written, effect) {
            (Ok(()), _) => state.caches.submitted(lane, flight.sequence, fences, effect),
            (Err(_), Effect::Released(_)) => flight.effect = Effect::Dirty,
            (Err(_), _) => {}
        }
        (flight, written)
    }
}
