//! Commands that the host carries out.

use std::sync::Arc;

use ochre_agent::Result;
use ochre_blit::Location;
use ochre_events::{Readiness, Route, Subject, Topic, Work};

use crate::Buffer;

/// A native kernel. It gets the host address of each of its buffers.
pub type HostFunction = Box<dyn FnOnce(&[*mut u8]) + Send>;

pub(crate) struct HostCall {
    pub function: Option<HostFunction>,
    pub buffers: Vec<Arc<Buffer>>,
}

impl HostCall {
    /// A call that uses no buffer.
    pub fn plain(function: impl FnOnce() + Send + 'static) -> Box<Self> {
        Box::new(Self { function: Some(Box::new(|_| function())), buffers: Vec::new() })
    }

    fn mirror(&self, from: Location, to: Location) -> Result<()> {
        let mut mirrored = self.buffers.iter().filter(|buffer| buffer.store.is_mirrored());
        mirrored.try_for_each(|buffer| buffer.store.transfer(buffer.range.clone(), from, to))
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
        let address =
            |buffer: &Arc<Buffer>| Ok(buffer.store.host_address()?.as_ptr().wrapping_add(buffer.range.start));
        let addresses = self.buffers.iter().map(address).collect::<Result<Vec<_>>>()?;
        self.mirror(Location::Device(0), Location::Host)?;
        self.function.take().into_iter().for_each(|function| function(&addresses));
        self.mirror(Location::Host, Location::Device(0))
    }
}

/// A command that only keeps its buffers alive: a map, unmap or migration with nothing to copy.
pub(crate) struct Touch {
    pub _buffers: Vec<Arc<Buffer>>,
}

impl Work for Touch {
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
