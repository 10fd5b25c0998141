//! Copies between two buffers on one device.

use std::sync::Arc;

use ochre_agent::{Direction, HostPtr, Result};
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};

use crate::device_copy::DeviceCopy;
use crate::planner::{Path, PathChoice};
use crate::{DeviceView, QueueTransfers, Rect};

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
        let direction = match (from.start.host, to.start.host) {
            (Some(_), None) => Direction::ToDevice,
            (None, Some(_)) => Direction::ToHost,
            _ => Direction::Local,
        };
        let mut on_device =
            DeviceCopy::new(queue, direction, [rect.rebase(from.start.device, to.start.device)]);
        // R10 and R11 hold for a buffer in host memory even if the other buffer lies there too.
        on_device.batch.reads_outside = from.start.host.is_some();
        on_device.batch.writes_outside = to.start.host.is_some();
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
