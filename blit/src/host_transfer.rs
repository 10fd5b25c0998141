//! Reads and writes: transfers between a device and the application's memory.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Direction, Result};
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};

use crate::carriage::Carriage;
use crate::pins::{Pinned, Run};
use crate::planner::{Plan, Reach, Request};
use crate::staging::Slot;
use crate::{Channel, Rect, Region, Side, pipeline};

/// A rectangle whose rows are sparser than this is staged, to spare pinning the gaps.
const SPARSEST_PIN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    ToDevice,
    ToHost,
}

impl Flow {
    pub fn direction(self) -> Direction {
        if self == Self::ToDevice { Direction::ToDevice } else { Direction::ToHost }
    }

    /// A transfer in this direction.
    pub fn rect(self, size: [usize; 3], host: Side, device: Side) -> Rect {
        let (from, to) = if self == Self::ToDevice { (host, device) } else { (device, host) };
        Rect { size, from, to }.between(0, 0)
    }

    /// The host's side and the device's.
    pub fn sides(self, rect: &Rect) -> (Side, Side) {
        if self == Self::ToDevice { (rect.from, rect.to) } else { (rect.to, rect.from) }
    }

    /// The two halves of a staged transfer: the device's, and the host's.
    pub fn through(self, channel: &Channel, rect: &Rect, slot: &Slot) -> (Carriage, Rect) {
        let ((host, device), size) = (self.sides(rect), rect.size);
        let leg = self.rect(size, Side::packed(slot.address, size), device);
        let carriage = Carriage::new(channel, self.direction(), [leg]);
        (carriage, self.rect(size, host, Side::packed(slot.host, size)))
    }
}

pub(crate) struct HostTransfer {
    channel: Arc<Channel>,
    flow: Flow,
    region: Region,
    /// The host's side has host addresses, and the device's has offsets into the region.
    rect: Rect,
    reach: Reach,
    path: Path,
    /// The planner's last answer.
    plan: (Plan, &'static str),
}

enum Path {
    Plain,
    /// Staged in pieces, by threads that may wait.
    Pipeline,
    /// Staged in one slot. The rectangle is the host's half.
    Slot(Carriage, Rect, #[expect(dead_code, reason = "kept until the end")] Slot),
    Direct(Carriage, #[expect(dead_code, reason = "kept until the end")] Option<Pinned>),
}

impl HostTransfer {
    pub fn new(channel: &Arc<Channel>, flow: Flow, region: Region, rect: Rect) -> Self {
        let (reach, path, plan) = (Reach::Pageable, Path::Plain, (Plan::Plain, ""));
        Self { channel: channel.clone(), flow, region, rect, reach, path, plan }
    }

    /// The transfer, with the region at this address.
    fn at(&self, address: usize) -> Rect {
        if self.flow == Flow::ToDevice {
            self.rect.between(0, address)
        } else {
            self.rect.between(address, 0)
        }
    }

    fn choose(&mut self, readiness: Readiness) -> Result<Path> {
        let (mover, size) = (&self.channel.mover, self.rect.size);
        let span = self.flow.sides(&self.rect).0.span(size);
        let all_on_host = self.region.host.is_some();
        if let Some(run) = (!all_on_host).then(|| mover.pins.find(span.clone())).flatten() {
            self.plan = (Plan::Direct, "already pinned");
            return Ok(Path::Direct(self.carriage(&[run]), None));
        }
        let request = Request {
            len: self.rect.len(),
            reach: self.reach,
            settled: readiness == Readiness::Ready,

            all_on_host,
        };
        self.plan = mover.terms.plan(request);
        Ok(match self.plan.0 {
            Plan::Plain => Path::Plain,
            Plan::Direct => Path::Direct(self.carriage(&[Run { address: span.start, host: span }]), None),
            Plan::Staged => self.stage_or_defer(readiness)?,
            Plan::Pinned => match self.pin(span) {
                Some(pinned) => Path::Direct(self.carriage(&pinned.runs), Some(pinned)),
                None => {
                    self.reach = Reach::Unpinnable;
                    self.choose(readiness)?
                }
            },
        })
    }

    fn pin(&self, span: Range<usize>) -> Option<Pinned> {
        let mover = &self.channel.mover;
        if span.len() > (self.rect.len() * SPARSEST_PIN).max(mover.terms.costs.pin_above) {
            return None;
        }
        // SAFETY: the application keeps the memory until the command ends (`Channel::read`, `write`).
        let pinned = unsafe { mover.pins.pin(span) };
        let pinned = pinned.inspect_err(|error| tracing::debug!("staging instead of pinning: {error}"));
        // A kernel needs all the rows of a rectangle in one run.
        pinned.ok().filter(|pinned| pinned.runs.len() == 1 || self.rect.is_linear())
    }

    /// One leg for each run of reachable memory.
    fn carriage(&self, runs: &[Run]) -> Carriage {
        let (host, device) = self.flow.sides(&self.at(self.region.address));
        let leg = |run: &Run| {
            let size = if runs.len() == 1 { self.rect.size } else { [run.host.len(), 1, 1] };
            let device = Side { offset: device.offset + (run.host.start - host.offset), ..device };
            self.flow.rect(size, Side { offset: run.address, ..host }, device)
        };
        Carriage::new(&self.channel, self.flow.direction(), runs.iter().map(leg))
    }

    /// A small transfer takes a slot if one is free. Only the device's half of a read may go early:
    /// the application's memory is touched after the dependencies have ended (R1).
    fn stage_or_defer(&self, readiness: Readiness) -> Result<Path> {
        let (mover, len) = (&self.channel.mover, self.rect.len());
        let early = readiness == Readiness::OnDevice && self.flow == Flow::ToHost;
        let small = len <= mover.terms.costs.inline_up_to.min(mover.terms.costs.chunk);
        let slot = if small && (readiness == Readiness::Ready || early) {
            mover.staging.try_slot(len)?
        } else {
            None
        };
        Ok(slot.map_or(Path::Pipeline, |slot| {
            let (mut carriage, on_host) =
                self.flow.through(&self.channel, &self.at(self.region.address), &slot);
            carriage.batch.stages = self.flow == Flow::ToDevice;
            carriage.batch.finishes_on_host = self.flow == Flow::ToHost;
            Path::Slot(carriage, on_host, slot)
        }))
    }

    /// Copies between the application's memory and the slot, if that half has this direction.
    fn copy_slot(&self, flow: Flow) {
        if let (Path::Slot(_, on_host, _), true) = (&self.path, self.flow == flow) {
            // SAFETY: this work keeps the slot, and the application its memory.
            unsafe { on_host.copy_on_host() };
        }
    }
}

impl Work for HostTransfer {
    fn subject(&self) -> Subject<'_> {
        Plan::subject(self.plan, if self.flow == Flow::ToDevice { "write" } else { "read" }, self.rect.len())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        if matches!(self.path, Path::Plain | Path::Pipeline) {
            self.path = self.choose(readiness)?;
        }
        match &self.path {
            Path::Plain if self.rect.len() <= self.channel.mover.terms.costs.inline_up_to => {
                Ok(Route::Inline)
            }
            Path::Plain | Path::Pipeline => Ok(Route::Thread),
            Path::Slot(carriage, ..) | Path::Direct(carriage, _) => carriage.route(&self.channel, readiness),
        }
    }

    fn suspend(&mut self) {
        if matches!(self.path, Path::Slot(..)) {
            self.path = Path::Pipeline;
        }
    }

    fn stage(&mut self) {
        self.copy_slot(Flow::ToDevice);
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        let (Path::Slot(carriage, ..) | Path::Direct(carriage, _)) = &self.path else { return Ok(()) };
        // SAFETY: this work keeps the region, and the slot or the pins.
        unsafe { carriage.submit(&self.channel, encoder) }
    }

    fn run(&mut self) -> Result<()> {
        match (&self.path, self.region.host) {
            // SAFETY: this work keeps the region, and the application its memory.
            (Path::Plain, Some(host)) => unsafe { self.at(host).copy_on_host() },
            (Path::Plain, None) => {}
            // SAFETY: as above.
            _ => unsafe {
                pipeline::run(&self.channel, self.flow, &self.region, self.at(self.region.address))
            }?,
        }
        Ok(())
    }

    fn finish(&mut self) {
        self.copy_slot(Flow::ToHost);
        self.suspend();
    }
}
