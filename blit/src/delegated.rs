//! Copies and fills of memory that the queue's own device does not reach, or that belongs to another context.
//!
//! The devices that do reach it carry them out on their internal queues, while a helper thread waits for that.
//! A copy between two of them passes through host memory.

use std::sync::Arc;

use ochre_agent::{HostPtr, Offset, Result};
use ochre_events::{Readiness, Route, Subject, Topic, Work};
use ochre_os as os;

use crate::{Area, DeviceView, QueueTransfers, Rect, Side, TransferManager};

/// One side of a delegated copy.
pub enum Endpoint {
    /// The application's memory, which begins here.
    Host(HostPtr),
    /// A buffer, and a device that reaches it.
    Device(Arc<TransferManager>, DeviceView),
}

/// The work of such a command.
pub struct Delegated {
    name: &'static str,
    bytes: usize,
    /// Each transfer, with the device that makes it.
    steps: Vec<(Arc<TransferManager>, Box<dyn Work>)>,
    _bounce: Option<os::Block>,
}

impl Delegated {
    /// A copy, of which at least one side is a buffer.
    ///
    /// # Safety
    /// The rectangle is inside both sides. Host memory stays valid until the work is dropped.
    pub unsafe fn copy(from: Endpoint, to: Endpoint, rect: Rect) -> Result<Box<Self>> {
        let mut work = Self { name: "copy", bytes: rect.len(), steps: Vec::new(), _bounce: None };
        // SAFETY: the caller's promise. The bounce buffer has the rectangle's bytes, and outlives the steps.
        unsafe {
            match (from, to) {
                (Endpoint::Device(source, from), Endpoint::Device(target, to))
                    if Arc::ptr_eq(&source, &target) =>
                {
                    work.add(source, |queue| queue.copy(from, to, rect));
                }
                (Endpoint::Device(source, from), Endpoint::Device(target, to)) => {
                    let bounce = HostPtr::new(work._bounce.insert(os::Block::new(rect.len(), 256)?).start());
                    let packed = Side::packed(Offset(0), rect.size);
                    work.add(source, |queue| queue.read(from, Rect { to: packed, ..rect }, bounce, true));
                    work.add(target, |queue| queue.write(to, Rect { from: packed, ..rect }, bounce, true));
                }
                (Endpoint::Device(source, from), Endpoint::Host(to)) => {
                    work.add(source, |queue| queue.read(from, rect, to, true));
                }
                (Endpoint::Host(from), Endpoint::Device(target, to)) => {
                    work.add(target, |queue| queue.write(to, rect, from, true));
                }
                (Endpoint::Host(_), Endpoint::Host(_)) => unreachable!("every device can copy host memory"),
            }
        }
        Ok(Box::new(work))
    }

    /// A fill by the device of `manager`.
    ///
    /// # Safety
    /// As for [`QueueTransfers::fill`].
    pub unsafe fn fill(
        manager: Arc<TransferManager>,
        to: DeviceView,
        area: Area,
        pattern: &[u8],
    ) -> Box<Self> {
        let mut work =
            Self { name: "fill", bytes: area.size.iter().product(), steps: Vec::new(), _bounce: None };
        // SAFETY: the caller's promise.
        work.add(manager, |queue| unsafe { queue.fill(to, area, pattern) });
        Box::new(work)
    }

    fn add(
        &mut self,
        manager: Arc<TransferManager>,
        make: impl FnOnce(&Arc<QueueTransfers>) -> Box<dyn Work>,
    ) {
        let step = make(&QueueTransfers::new(&manager));
        self.steps.push((manager, step));
    }
}

impl Work for Delegated {
    fn subject(&self) -> Subject<'_> {
        let (path, reason) = ("delegated", "memory is another device's");
        Subject { topic: Topic::Transfer, name: self.name, bytes: self.bytes, path, reason }
    }

    fn route(&mut self, _readiness: Readiness) -> Result<Route> {
        Ok(Route::Thread)
    }

    fn run(&mut self) -> Result<()> {
        self.steps.drain(..).try_for_each(|(manager, step)| manager.run(step))
    }
}
