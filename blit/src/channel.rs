//! One queue's way to its device's mover.

use std::sync::Arc;

use ochre_events::Work;

use crate::engines::Affinity;
use crate::fill::Fill;
use crate::host_transfer::{Flow, HostTransfer};
use crate::local_copy::LocalCopy;
use crate::{Area, Mover, Rect, Region};

/// Makes transfers for one queue, and keeps them on one copy engine (R15).
pub struct Channel {
    pub(crate) mover: Arc<Mover>,
    pub(crate) affinity: Affinity,
}

impl Channel {
    /// A channel that owns no engine yet.
    pub fn new(mover: &Arc<Mover>) -> Arc<Self> {
        Arc::new(Self { mover: mover.clone(), affinity: Affinity::default() })
    }

    /// Reads from a region into the application's memory.
    ///
    /// # Safety
    /// The rectangle is inside the region, and valid at `to` until the work is dropped.
    pub unsafe fn read(self: &Arc<Self>, from: Region, rect: Rect, to: *mut u8) -> Box<dyn Work> {
        Box::new(HostTransfer::new(self, Flow::ToHost, from, rect.between(0, to as usize)))
    }

    /// Writes the application's memory to a region.
    ///
    /// # Safety
    /// The rectangle is inside the region, and valid at `from` until the work is dropped.
    pub unsafe fn write(self: &Arc<Self>, to: Region, rect: Rect, from: *const u8) -> Box<dyn Work> {
        Box::new(HostTransfer::new(self, Flow::ToDevice, to, rect.between(from as usize, 0)))
    }

    /// Copies between regions.
    ///
    /// # Safety
    /// The rectangle is inside both.
    pub unsafe fn copy(self: &Arc<Self>, from: Region, to: Region, rect: Rect) -> Box<dyn Work> {
        Box::new(LocalCopy::new(self, from, to, rect))
    }

    /// Repeats a pattern, whose size is a power of two up to 128 and divides the area's pitches.
    ///
    /// # Safety
    /// The area is inside the region.
    pub unsafe fn fill(self: &Arc<Self>, to: Region, area: Area, pattern: &[u8]) -> Box<dyn Work> {
        Box::new(Fill::new(&self.mover, to, area, pattern))
    }

    /// Gives up the engine, when the queue has finished.
    pub fn rest(&self) {
        self.mover.engines.release(&self.affinity);
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.rest();
    }
}
