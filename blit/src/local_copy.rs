//! Copies between two buffers that one device reaches.

use std::sync::Arc;

use ochre_agent::{Direction, HostPtr, Result};
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};

use crate::device_copy::DeviceCopy;
use crate::planner::{Path, PathChoice};
use crate::{DeviceView, QueueTransfers, Rect, Sharing};

pub(crate) struct LocalCopy {
    queue: Arc<QueueTransfers>,
    on_device: DeviceCopy,
    /// The same copy in host addresses, if both buffers lie in host memory.
    on_host: Option<Rect<HostPtr>>,
    choice: PathChoice,
    _buffers: [DeviceView; 2],
}

impl LocalCopy {
    pub fn new(queue: &Arc<QueueTransfers>, from: DeviceView, to: DeviceView, rect: Rect) -> Self {
        let direction = match (from.start.host, to.start.host, &from.peer) {
            (Some(_), None, _) => Direction::ToDevice,
            (None, Some(_), _) => Direction::ToHost,
            // Some links serve only engines, which copy one run of bytes.
            (None, None, Some(peer)) if to.start.sharing != Sharing::Peer && rect.coalesced().is_linear() => {
                Direction::FromPeer(peer.clone())
            }
            _ => Direction::Local,
        };
        let sharing = [from.start.sharing, to.start.sharing];
        let on_device =
            DeviceCopy::new(queue, direction, sharing, [rect.rebase(from.start.device, to.start.device)]);
        let on_host = from.start.host.zip(to.start.host).map(|(from, to)| rect.rebase(from, to));
        Self {
            queue: queue.clone(),
            on_device,
            on_host,
            choice: Path::Direct.because(""),
            _buffers: [from, to],
        }
    }
}

impl Work for LocalCopy {
    fn subject(&self) -> Subject<'_> {
        self.choice.subject("copy", self.on_device.len())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        if let Some(rect) = self.on_host {
            let planner = &self.queue.manager.planner;
            self.choice = planner.path_within_host_memory(rect.len(), readiness == Readiness::Ready);
            if self.choice.path == Path::Plain {
                return Ok(planner.plain_route(rect.len()));
            }
        }
        self.on_device.route(&self.queue, readiness)
    }

    fn repeats(&self) -> bool {
        true
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        // SAFETY: this work keeps both buffers, and `QueueTransfers::copy` was promised the bounds.
        unsafe { self.on_device.encode(&self.queue, encoder) }
    }

    fn run(&mut self) -> Result<()> {
        if let Some(rect) = self.on_host {
            // SAFETY: as above.
            unsafe { rect.copy_on_host() };
        }
        Ok(())
    }
}
