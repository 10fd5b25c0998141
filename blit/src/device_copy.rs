//! Copies between addresses that the device can reach: the last step of every path but the plain one.

use std::sync::Arc;

use ochre_agent::{DevicePtr, Direction, MemoryCopy, Result};
use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Topic, Work};
use smallvec::SmallVec;

use crate::planner::{CopyKind, CopyMethod, CopyRequest, Path};
use crate::{QueueTransfers, Rect, Sharing};

/// The device's part of a transfer.
pub(crate) struct DeviceCopy {
    direction: Direction,
    /// There are several if the host's side is pinned in several ranges.
    rects: SmallVec<[Rect<DevicePtr>; 1]>,
    method: CopyMethod,
    engines: Engines,
    /// Its fences. The number of packets is filled in by [`Self::route`].
    pub batch: Batch,
}

/// The engines to choose from, one bit each.
#[derive(Clone, Copy)]
enum Engines {
    /// Those that can copy in this direction.
    Any(u32),
    /// Of those, the ones that the driver prefers for the link to the peer (R16).
    Preferred(u32),
}

impl DeviceCopy {
    /// `from` and `to` say who else uses each side. Host memory is [`Sharing::Exposed`].
    pub fn new(
        queue: &QueueTransfers,
        direction: Direction,
        [from, to]: [Sharing; 2],
        rects: impl IntoIterator<Item = Rect<DevicePtr>>,
    ) -> Self {
        let rects: SmallVec<[Rect<DevicePtr>; 1]> = rects.into_iter().map(Rect::coalesced).collect();
        let agent = queue.manager.agent();
        // An engine is told whose memory each side is, and only one direction names a peer (R8).
        let is_named =
            to != Sharing::Peer && (from != Sharing::Peer || matches!(direction, Direction::FromPeer(_)));
        let allowed = if is_named { agent.engines(&direction) } else { 0 };
        let (kind, preferred) = match &direction {
            Direction::ToDevice | Direction::ToHost => (CopyKind::Host, 0),
            Direction::Local => (CopyKind::Local, 0),
            Direction::FromPeer(peer) => {
                let link = agent.link(&**peer);
                let by_kernel = link.is_some_and(|link| link.kernels);
                (CopyKind::Peer { by_kernel }, link.map_or(0, |link| link.preferred_engines & allowed))
            }
        };
        let method = queue.manager.planner.copy_method(CopyRequest {
            len: rects.iter().map(Rect::len).sum(),
            kind,
            linear: rects.iter().all(Rect::is_linear),
            has_engine: allowed != 0,
        });
        // R9 to R11: the caches know nothing of what the host or a peer writes, and the reverse.
        let batch = Batch {
            reads_outside: from.needs_system_fences(),
            writes_outside: to.needs_system_fences(),
            ..Batch::default()
        };
        let engines = if preferred != 0 { Engines::Preferred(preferred) } else { Engines::Any(allowed) };
        Self { direction, rects, method, engines, batch }
    }

    pub fn len(&self) -> usize {
        self.rects.iter().map(Rect::len).sum()
    }

    pub fn route(&self, queue: &QueueTransfers, readiness: Readiness) -> Result<Route> {
        let manager = &queue.manager;
        let copies = Batch { packets: self.rects.len() as u32, ..self.batch };
        Ok(match (self.method, self.engines) {
            (CopyMethod::Blit, _) => {
                let kernels = manager.kernels()?;
                let packets = self.rects.iter().map(|rect| kernels.packets(rect.size)).sum();
                Route::Ring(Batch { packets, ..self.batch })
            }
            // Only a kernel can read a guard word, so only a kernel can be parked (R3).
            _ if readiness == Readiness::Blocked => Route::Wait,
            (CopyMethod::Ring, _) => Route::Ring(copies),
            (CopyMethod::Engine, Engines::Preferred(mask)) => {
                Route::Engine(manager.engines.least_owned(mask), copies)
            }
            (CopyMethod::Engine, Engines::Any(mask)) => {
                let idle = || manager.agent().idle_engines(&self.direction);
                Route::Engine(manager.engines.choose(&queue.engine, mask, idle), copies)
            }
        })
    }

    /// # Safety
    /// Both sides of every rectangle stay valid until the command ends.
    pub unsafe fn encode(&self, queue: &QueueTransfers, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        for rect in &self.rects {
            if self.method == CopyMethod::Blit {
                // SAFETY: the caller's promise.
                unsafe { queue.manager.kernels()?.copy(encoder, rect) }?;
            } else {
                let direction = self.direction.clone();
                let copy =
                    MemoryCopy { to: rect.to.start, from: rect.from.start, len: rect.len(), direction };
                // SAFETY: the caller's promise.
                unsafe { encoder.copy(&copy) }?;
            }
        }
        Ok(())
    }
}

/// A device copy as a command of the runtime's own: a staged piece, or a migration from a peer.
pub(crate) struct InternalCopy<Owner> {
    queue: Arc<QueueTransfers>,
    copy: DeviceCopy,
    _owner: Owner,
}

impl<Owner> InternalCopy<Owner> {
    /// # Safety
    /// `owner` keeps both sides of the copy valid.
    pub unsafe fn new(queue: &Arc<QueueTransfers>, copy: DeviceCopy, owner: Owner) -> Box<Self> {
        Box::new(Self { queue: queue.clone(), copy, _owner: owner })
    }
}

impl<Owner: Send> Work for InternalCopy<Owner> {
    fn subject(&self) -> Subject<'_> {
        let bytes = self.copy.len();
        match self.copy.direction {
            Direction::FromPeer(_) => Path::Direct.because("devices are linked").subject("migration", bytes),
            _ => Subject { bytes, ..Subject::new(Topic::Other, "staged piece") },
        }
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        self.copy.route(&self.queue, readiness)
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        // SAFETY: the owner keeps both sides, as `new` was promised.
        unsafe { self.copy.encode(&self.queue, encoder) }
    }
}
