//! Reads and writes: transfers between a buffer and the application's memory.
//!
//! The event core asks for the route at the enqueue, and again whenever the command may be able to go.
//! The first time, the planner chooses a path and the transfer takes what that path needs. A pin is
//! kept from then on. A staging slot is taken only by a command that can be submitted at once.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Address, DevicePtr, Direction, HostPtr, Offset, Result};
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};

use crate::device_copy::DeviceCopy;
use crate::pins::{MappedRange, PinnedMemory};
use crate::planner::{Path, PathChoice, PathRequest, Reach};
use crate::staging::StagingSlot;
use crate::{Addresses, DeviceView, QueueTransfers, Rect, Sharing, Side, pipeline};

/// A rectangle is staged, and not pinned, if its span is more than this many times its bytes.
const SPARSEST_PIN: usize = 4;

/// Whether a transfer is a write or a read.
///
/// Both are described as a write, from the host's side to the buffer's, until [`Self::orient`] is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostDirection {
    ToDevice,
    ToHost,
}

impl HostDirection {
    /// The device's copy between host memory and a buffer that is shared in this way.
    fn device_copy(
        self,
        queue: &QueueTransfers,
        buffer: Sharing,
        rects: impl IntoIterator<Item = Rect<DevicePtr>>,
    ) -> DeviceCopy {
        match self {
            Self::ToDevice => DeviceCopy::new(queue, Direction::ToDevice, [Sharing::Exposed, buffer], rects),
            Self::ToHost => DeviceCopy::new(queue, Direction::ToHost, [buffer, Sharing::Exposed], rects),
        }
    }

    /// The copy in this direction between the two sides of a write.
    fn orient<A: Address>(self, as_write: Rect<A>) -> Rect<A> {
        match self {
            Self::ToDevice => as_write.coalesced(),
            Self::ToHost => as_write.reversed().coalesced(),
        }
    }

    /// The two copies of a transfer that passes through a staging slot: the device's, and the host's.
    pub fn through_slot(
        self,
        queue: &QueueTransfers,
        sharing: Sharing,
        Rect { size, from: host, to: buffer }: Rect<HostPtr, DevicePtr>,
        slot: &StagingSlot,
    ) -> (DeviceCopy, Rect<HostPtr>) {
        let on_device = self.orient(Rect { size, from: Side::packed(slot.device, size), to: buffer });
        let on_host = self.orient(Rect { size, from: host, to: Side::packed(slot.host, size) });
        (self.device_copy(queue, sharing, [on_device]), on_host)
    }
}

pub(crate) struct HostTransfer {
    queue: Arc<QueueTransfers>,
    direction: HostDirection,
    buffer: DeviceView,
    /// From the application's memory to the buffer, even if this is a read.
    as_write: Rect<HostPtr, Offset>,
    /// The caller waits for the transfer's end.
    blocking: bool,
    reach: Reach,
    /// The planner's last answer.
    choice: PathChoice,
    method: Method,
}

/// How the transfer will be carried out, with what it has taken for that.
enum Method {
    /// The planner has yet to be asked, or must be asked again.
    Undecided,
    /// A host thread copies to or from the buffer, which begins at this address.
    Plain(HostPtr),
    /// A thread that may wait stages it in pieces.
    Pipeline,
    /// It is staged in one slot, by one copy on the device and one on the host.
    OneSlot { on_device: DeviceCopy, on_host: Rect<HostPtr>, _slot: StagingSlot },
    /// The device copies to or from the application's memory itself.
    Direct { on_device: DeviceCopy, _pinned: Option<PinnedMemory> },
}

impl HostTransfer {
    pub fn new(
        queue: &Arc<QueueTransfers>,
        direction: HostDirection,
        buffer: DeviceView,
        as_write: Rect<HostPtr, Offset>,
        blocking: bool,
    ) -> Self {
        let (reach, choice, method) = (Reach::Pageable, Path::Plain.because(""), Method::Undecided);
        Self { queue: queue.clone(), direction, buffer, as_write, blocking, reach, choice, method }
    }

    /// The transfer as a write, to the buffer at this address.
    fn with_buffer_at<A: Address>(&self, start: A) -> Rect<HostPtr, A> {
        let Rect { size, from, to } = self.as_write;
        Rect { size, from, to: to.rebase(start) }
    }

    fn choose_method(&mut self, readiness: Readiness) -> Result<Method> {
        let manager = &self.queue.manager;
        let span = self.as_write.from.span(self.as_write.size);
        let buffer_on_host = self.buffer.start.host;
        if buffer_on_host.is_none()
            && let Some(mapped) = manager.pins.find_allocation(span.clone())
        {
            self.choice = Path::Direct.because("already pinned");
            return Ok(Method::Direct { on_device: self.direct_copy(&[mapped]), _pinned: None });
        }
        self.choice = manager.planner.path(PathRequest {
            len: self.as_write.len(),
            reach: self.reach,
            ready: readiness == Readiness::Ready,
            needs_pin_to_go_early: self.needs_pin_to_go_early(readiness),
            all_on_host: buffer_on_host.is_some(),
        });
        match self.choice.path {
            // The planner chooses this path only for a buffer in host memory.
            Path::Plain => Ok(buffer_on_host.map_or(Method::Pipeline, Method::Plain)),
            // It chooses this one only for a device that reaches all host memory.
            Path::Direct => {
                let mapped = MappedRange { device: DevicePtr::same_as_host(span.start), host: span };
                Ok(Method::Direct { on_device: self.direct_copy(&[mapped]), _pinned: None })
            }
            Path::Staged => self.staged_method(readiness),
            Path::Pinned => match self.pin(span) {
                Some(pinned) => {
                    Ok(Method::Direct { on_device: self.direct_copy(pinned.ranges()), _pinned: Some(pinned) })
                }
                None => {
                    self.reach = Reach::Unpinnable;
                    self.choose_method(readiness)
                }
            },
        }
    }

    /// A driver may keep pages registered long after their pin has gone, so a small transfer avoids one where it
    /// can. A staged read goes early too, and a caller that blocks can stage its write when the time comes.
    fn needs_pin_to_go_early(&self, readiness: Readiness) -> bool {
        match readiness {
            Readiness::Ready => false,
            Readiness::OnDevice => self.direction == HostDirection::ToDevice && !self.blocking,
            Readiness::Blocked => self.queue.manager.device().scheduler().has_gates(),
        }
    }

    /// Returns `None` if the transfer should be staged after all (R6).
    fn pin(&self, span: Range<HostPtr>) -> Option<PinnedMemory> {
        let manager = &self.queue.manager;
        if span.end - span.start > (self.as_write.len() * SPARSEST_PIN).max(manager.planner.costs.pin_above) {
            return None;
        }
        // SAFETY: the application keeps the memory until the command ends, as `QueueTransfers` was promised.
        match unsafe { manager.pins.pin(span) } {
            // A blit needs all the rows of a rectangle in one range of device addresses.
            Ok(pinned) => (pinned.ranges().len() == 1 || self.as_write.is_linear()).then_some(pinned),
            Err(error) => {
                tracing::debug!("staging instead of pinning: {error}");
                None
            }
        }
    }

    /// The device's copy, given the ranges that make up the application's side. If there are several,
    /// the transfer is one run of bytes.
    fn direct_copy(&self, ranges: &[MappedRange]) -> DeviceCopy {
        let Rect { size, from: host, to: buffer } = self.with_buffer_at(self.buffer.start.device);
        let rects = ranges.iter().map(|range| {
            let size = if ranges.len() == 1 { size } else { [range.host.end - range.host.start, 1, 1] };
            let to = buffer.at([range.host.start - host.start, 0, 0]);
            self.direction.orient(Rect { size, from: host.starting_at(range.device), to })
        });
        self.direction.device_copy(&self.queue, self.buffer.start.sharing, rects)
    }

    /// A small transfer takes one slot, if there is one free and the transfer can be submitted now.
    fn staged_method(&self, readiness: Readiness) -> Result<Method> {
        let (manager, len) = (&self.queue.manager, self.as_write.len());
        let is_read = self.direction == HostDirection::ToHost;
        // R1: the application's memory is touched only after the dependencies have ended. A read
        // touches it last, so the device's copy may be submitted behind them.
        let can_go = readiness == Readiness::Ready || (readiness == Readiness::OnDevice && is_read);
        let is_small = len <= manager.planner.costs.inline_up_to.min(manager.planner.costs.chunk);
        let slot = if can_go && is_small { manager.staging.try_slot(len)? } else { None };
        let Some(slot) = slot else { return Ok(Method::Pipeline) };
        let Addresses { device, sharing, .. } = self.buffer.start;
        let (mut on_device, on_host) =
            self.direction.through_slot(&self.queue, sharing, self.with_buffer_at(device), &slot);
        on_device.batch.stages = !is_read;
        on_device.batch.finishes_on_host = is_read;
        Ok(Method::OneSlot { on_device, on_host, _slot: slot })
    }

    fn device_copy(&self) -> Option<&DeviceCopy> {
        match &self.method {
            Method::OneSlot { on_device, .. } | Method::Direct { on_device, .. } => Some(on_device),
            Method::Undecided | Method::Plain(_) | Method::Pipeline => None,
        }
    }

    /// Copies between the application's memory and the slot, if the transfer has one.
    fn copy_on_host(&self) {
        if let Method::OneSlot { on_host, .. } = &self.method {
            // SAFETY: this work keeps the slot, and the application its memory.
            unsafe { on_host.copy_on_host() };
        }
    }

    fn release_slot(&mut self) {
        if matches!(self.method, Method::OneSlot { .. }) {
            self.method = Method::Undecided;
        }
    }
}

impl Work for HostTransfer {
    fn subject(&self) -> Subject<'_> {
        let name = if self.direction == HostDirection::ToDevice { "write" } else { "read" };
        self.choice.subject(name, self.as_write.len())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        // A copy by the device is kept. Any other method is chosen again, since a better one may be possible now.
        if self.device_copy().is_none() {
            self.method = self.choose_method(readiness)?;
        }
        match (self.device_copy(), &self.method) {
            (Some(copy), _) => copy.route(&self.queue, readiness),
            (None, Method::Plain(_)) => Ok(self.queue.manager.planner.plain_route(self.as_write.len())),
            (None, _) => Ok(Route::Thread),
        }
    }

    fn suspend(&mut self) {
        self.release_slot();
    }

    fn stage(&mut self) {
        self.copy_on_host();
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        let Some(copy) = self.device_copy() else { return Ok(()) };
        // SAFETY: this work keeps the buffer, and the slot or the pins.
        unsafe { copy.encode(&self.queue, encoder) }
    }

    fn run(&mut self) -> Result<()> {
        if let Method::Plain(buffer) = self.method {
            // SAFETY: this work keeps the buffer, and the application its memory.
            unsafe { self.direction.orient(self.with_buffer_at(buffer)).copy_on_host() };
            return Ok(());
        }
        let as_write = self.with_buffer_at(self.buffer.start.device);
        // SAFETY: as above.
        unsafe { pipeline::run(&self.queue, self.direction, &self.buffer, as_write) }
    }

    fn finish(&mut self) {
        if self.direction == HostDirection::ToHost {
            self.copy_on_host();
        }
        self.release_slot();
    }
}
