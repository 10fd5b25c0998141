//! Staging a large transfer in pieces, so that the host copies some while the device copies others.

use std::collections::VecDeque;
use std::sync::Arc;

use ochre_agent::Result;
use ochre_events::Event;

use crate::carriage::{Carriage, Errand};
use crate::crew::{Crew, Ticket};
use crate::host_transfer::Flow;
use crate::staging::Slot;
use crate::{Channel, Rect, Region, mover};

/// The most pieces that the device has at once, and that the host has.
const ON_DEVICE: usize = 6;
const ON_HOST: usize = 2;
/// Below this, a piece costs more to launch than it gains by overlapping.
const SMALLEST_PIECE: usize = 256 << 10;
/// Each thread gets at least this much to copy.
const SHARE: usize = 256 << 10;
/// A longer read would not stay in the caches anyway.
const CACHED: usize = 4 << 20;

struct Pipeline<'a> {
    channel: &'a Arc<Channel>,
    flow: Flow,
    region: &'a Region,
    uncached: bool,
    crew: Crew<'a>,
    /// Both oldest first. A write goes from the host to the device, and a read the other way.
    on_host: VecDeque<Copying>,
    on_device: VecDeque<Flying>,
}

/// A piece that the crew is copying.
struct Copying {
    // Fields drop in this order: the copy ends before its slot is free.
    ticket: Ticket,
    /// The device's half, if that is still to come.
    carriage: Option<Carriage>,
    slot: Arc<Slot>,
}

/// A piece that the device is copying.
struct Flying {
    event: Arc<Event>,
    /// The host's half, if that is still to come.
    on_host: Option<Rect>,
    slot: Arc<Slot>,
}

/// Carries out a transfer whose dependencies have ended, and waits for it.
///
/// # Safety
/// The rectangle has valid host addresses on one side, and the region's on the other.
pub(crate) unsafe fn run(channel: &Arc<Channel>, flow: Flow, region: &Region, rect: Rect) -> Result<()> {
    let (costs, len) = (&channel.mover.terms.costs, rect.len());
    let piece = (len / 16).next_power_of_two().max(SMALLEST_PIECE).min(costs.chunk);
    let crew =
        Crew::new(channel.mover.device().scheduler(), (len / SHARE).clamp(1, costs.staging_threads) - 1);
    // A device reads memory faster than it reads another core's cache.
    let uncached = flow == Flow::ToDevice || len > CACHED;
    let (on_host, on_device) = Default::default();
    let mut pipeline = Pipeline { channel, flow, region, uncached, crew, on_host, on_device };
    let mut outcome = (0..rect.pieces(piece)).try_for_each(|index| pipeline.add(rect.piece(piece, index)));
    while let Some(moved) = pipeline.move_on() {
        outcome = outcome.and(moved);
    }
    outcome
}

impl Pipeline<'_> {
    fn add(&mut self, piece: Rect) -> Result<()> {
        let slot = Arc::new(self.slot(piece.len())?);
        let (carriage, on_host) = self.flow.through(self.channel, &piece, &slot);
        match self.flow {
            Flow::ToDevice => self.copy(on_host, Some(carriage), slot),
            Flow::ToHost => self.send(carriage, Some(on_host), slot)?,
        }
        // The first helpers are called once the device has something to do.
        self.crew.gather();
        while self.on_host.len() > ON_HOST || self.on_device.len() > ON_DEVICE {
            if self.on_host.len() > ON_HOST { self.leave_host() } else { self.leave_device() }.transpose()?;
        }
        Ok(())
    }

    /// Takes a slot. It waits for other transfers' slots only when it has given up all its own.
    fn slot(&mut self, len: usize) -> Result<Slot> {
        let mover = &self.channel.mover;
        loop {
            if let Some(slot) = mover.staging.try_slot(len)? {
                return Ok(slot);
            }
            if self.move_on().transpose()?.is_none() {
                return mover.staging.slot(len, || mover.device().has_abandoned_work());
            }
        }
    }

    /// Moves on a piece, if there is one. Those in their first half go first, to keep the second busy.
    fn move_on(&mut self) -> Option<Result<()>> {
        match self.flow {
            Flow::ToDevice => self.leave_host().or_else(|| self.leave_device()),
            Flow::ToHost => self.leave_device().or_else(|| self.leave_host()),
        }
    }

    fn leave_host(&mut self) -> Option<Result<()>> {
        let Copying { ticket, carriage, slot } = self.on_host.pop_front()?;
        drop(ticket);
        Some(carriage.map_or(Ok(()), |carriage| self.send(carriage, None, slot)))
    }

    fn leave_device(&mut self) -> Option<Result<()>> {
        let Flying { event, on_host, slot } = self.on_device.pop_front()?;
        Some(mover::wait(&event).map(|()| on_host.map_or((), |rect| self.copy(rect, None, slot))))
    }

    fn copy(&mut self, rect: Rect, carriage: Option<Carriage>, slot: Arc<Slot>) {
        // SAFETY: the piece keeps its slot, and the pipeline is dropped before `run` returns.
        let ticket = unsafe { self.crew.post(rect, self.uncached) };
        self.on_host.push_back(Copying { ticket, carriage, slot });
    }

    fn send(&mut self, carriage: Carriage, on_host: Option<Rect>, slot: Arc<Slot>) -> Result<()> {
        let errand =
            Errand { channel: self.channel.clone(), carriage, _owner: (self.region.clone(), slot.clone()) };
        let event = self.channel.mover.start(Box::new(errand))?;
        self.on_device.push_back(Flying { event, on_host, slot });
        Ok(())
    }
}
