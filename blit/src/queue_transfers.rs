//! The transfers of one queue.

use std::sync::Arc;

use ochre_agent::{HostPtr, Offset};
use ochre_events::Work;

use crate::engines::OwnedEngine;
use crate::fill::Fill;
use crate::host_transfer::{HostDirection, HostTransfer};
use crate::local_copy::LocalCopy;
use crate::{Area, DeviceView, Rect, TransferManager};

/// Makes the work of one queue's transfers, and keeps them on one copy engine (R15).
pub struct QueueTransfers {
    pub(crate) manager: Arc<TransferManager>,
    pub(crate) engine: OwnedEngine,
}

impl QueueTransfers {
    /// It owns no engine yet.
    pub fn new(manager: &Arc<TransferManager>) -> Arc<Self> {
        Arc::new(Self { manager: manager.clone(), engine: OwnedEngine::default() })
    }

    /// Reads from a buffer into the application's memory, which begins at `to`. If it is `blocking`, the
    /// caller waits for its end.
    ///
    /// # Safety
    /// The rectangle is inside the buffer, and may be written at `to` until the work is dropped.
    pub unsafe fn read(
        self: &Arc<Self>,
        from: DeviceView,
        rect: Rect,
        to: HostPtr,
        blocking: bool,
    ) -> Box<dyn Work> {
        let as_write = rect.reversed().rebase(to, Offset(0));
        Box::new(HostTransfer::new(self, HostDirection::ToHost, from, as_write, blocking))
    }

    /// Writes to a buffer from the application's memory, which begins at `from`. If it is `blocking`, the
    /// caller waits for its end.
    ///
    /// # Safety
    /// The rectangle is inside the buffer, and may be read at `from` until the work is dropped.
    pub unsafe fn write(
        self: &Arc<Self>,
        to: DeviceView,
        rect: Rect,
        from: HostPtr,
        blocking: bool,
    ) -> Box<dyn Work> {
        Box::new(HostTransfer::new(self, HostDirection::ToDevice, to, rect.rebase(from, Offset(0)), blocking))
    }

    /// Copies between buffers.
    ///
    /// # Safety
    /// The rectangle is inside both.
    pub unsafe fn copy(self: &Arc<Self>, from: DeviceView, to: DeviceView, rect: Rect) -> Box<dyn Work> {
        Box::new(LocalCopy::new(self, from, to, rect))
    }

    /// Repeats a pattern, whose size is a power of two up to 128 and divides the area's pitches.
    ///
    /// # Safety
    /// The area is inside the buffer.
    pub unsafe fn fill(self: &Arc<Self>, to: DeviceView, area: Area, pattern: &[u8]) -> Box<dyn Work> {
        Box::new(Fill::new(&self.manager, to, area, pattern))
    }

    /// Gives up the copy engine. A queue does this when it has finished.
    pub fn release_engine(&self) {
        self.manager.engines.release(&self.engine);
    }
}

impl Drop for QueueTransfers {
    fn drop(&mut self) {
        self.release_engine();
    }
}
