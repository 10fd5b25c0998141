//! Where work writes its packets.

use std::sync::Arc;

use ochre_agent::{
    Agent, Copy, Dispatch, Error, ErrorKind, Fences, MAX_WAITS, Packet, Result, Scope, Signal, SignalKind,
};

use crate::lane::{Flight, Track};
use crate::segment::Taped;

/// Takes one command's packets.
pub struct Port<'a>(Way<'a>);

enum Way<'a> {
    Device(Live<'a>),
    Tape(&'a mut Vec<Taped>),
}

/// Sends packets to the device, with their fences, waits and signals.
pub(crate) struct Live<'a> {
    pub agent: &'a dyn Agent,
    pub track: &'a Track,
    pub flight: &'a mut Flight,
    /// The packets still to come.
    pub left: u32,
    /// The acquire of the next packet, and the release of the last.
    pub fences: Fences,
    /// The signal that the last packet gets, if any.
    pub signal: Option<SignalKind>,
    pub guard: u64,
}

impl<'a> Port<'a> {
    pub(crate) fn taping(tape: &'a mut Vec<Taped>) -> Self {
        Self(Way::Tape(tape))
    }

    pub(crate) fn is_timed(&self) -> bool {
        matches!(&self.0, Way::Device(Live { signal: Some(SignalKind { timed: true, .. }), .. }))
    }

    /// The value for a kernel's `Implicit::guard`.
    pub fn guard(&self) -> u64 {
        if let Way::Device(live) = &self.0 { live.guard } else { 0 }
    }

    /// Launches a kernel.
    ///
    /// # Safety
    /// The work keeps the kernel, and the memory that it touches, alive until it is dropped.
    pub unsafe fn dispatch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Packet::Dispatch(dispatch)) }
    }

    /// Copies, on the ring or the engine that the route named.
    ///
    /// # Safety
    /// The work keeps both ranges alive until it is dropped.
    pub unsafe fn copy(&mut self, copy: &Copy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Packet::Copy(copy)) }
    }

    /// # Safety
    /// The work keeps what the packet names.
    #[inline]
    pub(crate) unsafe fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        match (&mut self.0, packet) {
            // SAFETY: the caller's promise, and the flight keeps the work.
            (Way::Device(live), _) => return unsafe { live.send(packet) },
            (Way::Tape(tape), Packet::Dispatch(dispatch)) => tape.push(Taped::dispatch(dispatch)),
            (Way::Tape(tape), Packet::Copy(copy)) => tape.push(Taped::Copy(copy.clone())),
            _ => return Err(Error::new(ErrorKind::Refused, "only kernels and copies are captured")),
        }
        Ok(())
    }
}

impl<'a> Live<'a> {
    /// Writes the waits, and returns the port for the work's own packets.
    pub fn open(mut self) -> Result<Port<'a>> {
        self.open_ring().map(|()| Port(Way::Device(self)))
    }

    /// Makes the ring wait for the flight's named signals. If the work has no packets, the last
    /// barrier carries the fences and the signal.
    fn open_ring(&mut self) -> Result<()> {
        let Track::Ring { ring, .. } = self.track else { return Ok(()) };
        let named = self.flight.named.clone();
        let mut groups = named.chunks(MAX_WAITS);
        let alone = self.left == 0 && (self.fences != Fences::NONE || self.signal.is_some());
        let last = alone.then(|| groups.next_back().unwrap_or_default());
        for waits in groups {
            // SAFETY: the flight keeps the signals.
            unsafe { ring.submit(Packet::Barrier(waits), Fences::NONE, None) }?;
            self.flight.packets += 1;
        }
        // SAFETY: as above.
        last.map_or(Ok(()), |waits| unsafe { self.send(Packet::Barrier(waits)) })
    }

    /// # Safety
    /// What the packet names lives as long as the flight.
    unsafe fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        let last = self.left <= packet.size();
        let starts_timing = self.signal.is_some_and(|kind| kind.timed) && self.flight.first_signal.is_none();
        let wanted = last || starts_timing || matches!(self.track, Track::Engine(_));
        let signal = self.signal.filter(|_| wanted).map(|kind| self.agent.signal(kind)).transpose()?;
        match (self.track, packet, &signal) {
            (Track::Ring { ring, .. }, ..) => {
                let release = if last { self.fences.release } else { self.fences.release.min(Scope::Agent) };
                // SAFETY: the caller's promise; the flight keeps the signal.
                unsafe { ring.submit(packet, Fences { release, ..self.fences }, signal.as_ref()) }?;
                self.fences.acquire = self.fences.acquire.min(Scope::Agent);
            }
            (&Track::Engine(engine), Packet::Copy(copy), Some(signal)) => {
                // Copies keep no order of their own (R14), so each waits for the one before it.
                let waits = self.flight.signal.as_ref().map_or(&self.flight.named[..], std::slice::from_ref);
                // SAFETY: the caller's promise; the flight keeps all the signals.
                unsafe { self.agent.copy(engine, copy, waits, signal) }?;
            }
            _ => return Err(Error::new(ErrorKind::Refused, "an engine only copies")),
        }
        self.left = self.left.saturating_sub(packet.size());
        self.flight.packets += packet.size();
        self.record(signal, starts_timing, last);
        Ok(())
    }

    fn record(&mut self, signal: Option<Arc<dyn Signal>>, starts_timing: bool, last: bool) {
        if starts_timing {
            self.flight.first_signal = signal.clone();
        }
        if last || matches!(self.track, Track::Engine(_)) {
            let earlier = std::mem::replace(&mut self.flight.signal, signal);
            self.flight.named.extend(earlier);
        }
    }
}
