//! Commands that the host carries out.

use std::sync::Arc;

use ochre_agent::Result;
use ochre_events::{Readiness, Route, Subject, Topic, Work};

use crate::memory::Buffer;

/// A native kernel. It gets the host address of each of its buffers.
pub type HostFunction = Box<dyn FnOnce(&[*mut u8]) + Send>;

/// The work of calling a function on a helper thread.
pub(super) struct HostCall {
    /// `None` once it has been called.
    function: Option<HostFunction>,
    buffers: Vec<Arc<Buffer>>,
}

impl HostCall {
    pub fn new(function: HostFunction, buffers: Vec<Arc<Buffer>>) -> Box<Self> {
        Box::new(Self { function: Some(function), buffers })
    }

    pub fn without_buffers(function: impl FnOnce() + Send + 'static) -> Box<Self> {
        Self::new(Box::new(|_| function()), Vec::new())
    }

    /// Copies the buffers that live on one GPU. All others have migrated to the host already.
    fn copy_mirrored(&self, to_host: bool) -> Result<()> {
        for buffer in self.buffers.iter().filter(|buffer| buffer.is_mirrored()) {
            buffer.mirror(to_host)?;
        }
        Ok(())
    }
}

impl Work for HostCall {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "host function")
    }

    fn route(&mut self, _readiness: Readiness) -> Result<Route> {
        Ok(Route::Thread)
    }

    fn run(&mut self) -> Result<()> {
        let addresses = self.buffers.iter().map(|buffer| Ok(buffer.host_copy()?.as_ptr()));
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        self.copy_mirrored(true)?;
        if let Some(function) = self.function.take() {
            function(&addresses);
        }
        self.copy_mirrored(false)
    }
}

/// Work that does nothing, such as a map, an unmap or a migration that has nothing to copy.
pub(super) struct NoOp {
    _buffers: Vec<Arc<Buffer>>,
}

impl NoOp {
    /// Work that keeps these buffers alive until its command is done.
    pub fn keeping(buffers: Vec<Arc<Buffer>>) -> Box<Self> {
        Box::new(Self { _buffers: buffers })
    }
}

impl Work for NoOp {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "nothing to copy")
    }

    fn repeats(&self) -> bool {
        true
    }

    fn route(&mut self, _readiness: Readiness) -> Result<Route> {
        Ok(Route::Nothing)
    }
}
