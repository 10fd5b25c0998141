//! The commands in flight on one ring or copy engine.

use std::collections::VecDeque;
use std::sync::Arc;

use ochre_agent::{Agent, Fences, Packet, Result, Ring, Signal, SignalKind};

use crate::Event;
use crate::command::Command;
use crate::fence::Effect;
use crate::gate::Latch;

pub(crate) struct Lane {
    pub track: Track,
    /// Oldest first.
    pub flights: VecDeque<Flight>,
    /// The packets or copies of all its flights.
    pub packets: u32,
    /// Commands that found it full, and the room that each needs.
    pub starved: VecDeque<(Arc<Event>, u32)>,
    /// The completion thread polls until the flight with this sequence number has retired.
    pub urgent: u64,
    /// The last wait was for a lone flight. The next lone one will be waited for too, most likely, and
    /// ends sooner if it has its signal from the start.
    pub waits_for_each: bool,
}

pub(crate) enum Track {
    Ring { ring: Arc<dyn Ring>, private: bool, queues: usize },
    Engine(u32),
}

/// One command's packets, and all that they need kept alive (R22).
#[derive(Default)]
pub(crate) struct Flight {
    /// Its place among all flights of the device.
    pub sequence: u64,
    /// `None` for a barrier that the core added.
    pub owner: Option<(Arc<Event>, Box<Command>)>,
    pub packets: u32,
    /// Drops when the last packet completes. Without one, a later flight's signal vouches for it.
    pub signal: Option<Arc<dyn Signal>>,
    /// The first packet's signal, if several are timed.
    pub first_signal: Option<Arc<dyn Signal>>,
    /// The other signals that its packets name.
    pub named: Vec<Arc<dyn Signal>>,
    pub effect: Effect,
    /// The signal will wake the completion thread.
    pub watched: bool,
}

impl Flight {
    fn latch(&self) -> Option<&Arc<Latch>> {
        self.owner.as_ref()?.0.place.get()?.latch.as_ref()
    }

    pub fn is_parked(&self) -> bool {
        self.latch().is_some_and(|latch| latch.is_closed())
    }

    pub fn is_behind(&self, latch: &Arc<Latch>) -> bool {
        self.latch().is_some_and(|own| Arc::ptr_eq(own, latch))
    }
}

impl Lane {
    pub fn new(track: Track) -> Self {
        Self {
            track,
            flights: VecDeque::new(),
            packets: 0,
            starved: VecDeque::new(),
            urgent: 0,
            waits_for_each: false,
        }
    }

    pub fn ring(&self) -> Option<&Arc<dyn Ring>> {
        match &self.track {
            Track::Ring { ring, .. } => Some(ring),
            Track::Engine(_) => None,
        }
    }

    pub fn push(&mut self, flight: Flight) {
        self.waits_for_each &= self.flights.is_empty();
        self.packets += flight.packets;
        self.flights.push_back(flight);
    }

    /// The index of a flight, unless it has retired.
    pub fn find(&self, sequence: u64) -> Option<usize> {
        match self.flights.back() {
            Some(newest) if newest.sequence == sequence => Some(self.flights.len() - 1),
            _ => self.flights.binary_search_by_key(&sequence, |flight| flight.sequence).ok(),
        }
    }

    /// The flights since the last that has a signal.
    pub fn unsignalled(&self) -> usize {
        self.flights.iter().rev().take_while(|flight| flight.signal.is_none()).count()
    }

    /// The first signal that vouches for the flight at `index`, and the flight that has it. If
    /// there is none, the ring gets an empty barrier, for which it always keeps room.
    pub fn cover(&mut self, index: usize, agent: &dyn Agent) -> Result<(Arc<dyn Signal>, usize)> {
        let mut later = self.flights.iter().enumerate().skip(index);
        if let Some(found) = later.find_map(|(index, flight)| Some((flight.signal.clone()?, index))) {
            return Ok(found);
        }
        let signal = agent.signal(SignalKind { interrupts: true, timed: false })?;
        if let (Track::Ring { ring, .. }, Some(newest)) = (&self.track, self.flights.back_mut()) {
            // SAFETY: the flight keeps the signal until it drops, and the packet names nothing else.
            unsafe { ring.submit(Packet::Barrier(&[]), Fences::NONE, Some(&signal)) }?;
            newest.signal = Some(signal.clone());
            newest.packets += 1;
            self.packets += 1;
        }
        Ok((signal, self.flights.len() - 1))
    }

    /// Makes sure that every flight has a signal to vouch for it.
    pub fn seal(&mut self, agent: &dyn Agent) -> Result<()> {
        self.flights.len().checked_sub(1).map_or(Ok(()), |newest| self.cover(newest, agent).map(drop))
    }

    /// Sees to it that the work so far runs, and can be seen to end.
    pub fn push_on(&mut self, agent: &dyn Agent) {
        // A device that refuses even this is found out by the check for faults.
        _ = self.seal(agent);
        self.ring().inspect(|ring| ring.flush());
    }

    /// Removes the flights that have completed. Returns false if the device reports a failure.
    pub fn collect(&mut self, mut landed: impl FnMut(Flight)) -> bool {
        let in_order = self.ring().is_some();
        let mut index = 0;
        while let Some(flight) = self.flights.get(index) {
            let first = match flight.signal.as_ref().map(|signal| signal.value()) {
                Some(..0) => return false,
                Some(0) if in_order => 0,
                Some(0) => index,
                Some(_) if in_order => break,
                _ => {
                    index += 1;
                    continue;
                }
            };
            for flight in self.flights.drain(first..=index) {
                self.packets -= flight.packets;
                landed(flight);
            }
            index = first;
        }
        true
    }
}
