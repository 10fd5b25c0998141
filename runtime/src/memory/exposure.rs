//! The fences that kernels need once their context has an allocation that is used past a device's caches: by the host,
//! a peer or another process.
//!
//! Any kernel may reach that memory through a stored pointer, even a kernel that was enqueued or recorded
//! before the allocation. So a kernel's fences are chosen when it is submitted to the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Work};

use crate::device::OpenDevice;

/// Whether a context has ever had such an allocation. Clones share the answer.
#[derive(Clone, Default)]
pub(crate) struct Exposure(Arc<AtomicBool>);

impl Exposure {
    /// Notes that the context now has such memory.
    pub fn note_allocation(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// A clone for work on this device, or `None` if the device is coherent and needs no fences.
    pub fn for_device(&self, device: &OpenDevice) -> Option<Self> {
        (!device.agent().capabilities().coherent).then(|| self.clone())
    }

    /// Adds system-scope fences to a batch of kernels if they may need them. A gated batch may be
    /// parked, after which its fences cannot change, and the first allocation may still come before
    /// its gate opens. So it always gets them.
    pub fn fence(&self, batch: Batch, readiness: Readiness) -> Batch {
        if readiness == Readiness::Blocked || self.0.load(Ordering::Relaxed) {
            Batch { reads_outside: true, writes_outside: true, ..batch }
        } else {
            batch
        }
    }

    /// Does the same for the replay of a segment, whose own fences were chosen when it was captured.
    pub fn fence_replay(&self, device: &OpenDevice, replay: Box<dyn Work>) -> Box<dyn Work> {
        match self.for_device(device) {
            Some(exposure) => Box::new(FencedReplay { exposure, replay }),
            None => replay,
        }
    }
}

/// Adds those fences to a replay. A replay only writes packets to a ring, so the other methods of [`Work`]
/// need not be forwarded.
struct FencedReplay {
    exposure: Exposure,
    replay: Box<dyn Work>,
}

impl Work for FencedReplay {
    fn subject(&self) -> Subject<'_> {
        self.replay.subject()
    }

    fn route(&mut self, readiness: Readiness) -> ochre_agent::Result<Route> {
        Ok(match self.replay.route(readiness)? {
            Route::Ring(batch) => Route::Ring(self.exposure.fence(batch, readiness)),
            other => other,
        })
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> ochre_agent::Result<()> {
        self.replay.encode(encoder)
    }
}
