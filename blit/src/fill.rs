//! Filling a buffer with a pattern.

use std::sync::Arc;
use std::{array, slice};

use ochre_agent::Result;
use ochre_events::{Batch, Order, Port, Route, Work};

use crate::kernels::Pattern;
use crate::local_copy::plain_route;
use crate::{Mover, Region};

pub(crate) struct Fill {
    mover: Arc<Mover>,
    region: Region,
    offset: usize,
    len: usize,
    /// Repeated, and starting at the first byte.
    pattern: Pattern,
}

impl Fill {
    pub fn new(mover: &Arc<Mover>, region: Region, offset: usize, len: usize, pattern: &[u8]) -> Self {
        let pattern = array::from_fn(|index| pattern[index & (pattern.len() - 1)]);
        Self { mover: mover.clone(), region, offset, len, pattern }
    }
}

impl Work for Fill {
    fn route(&mut self, order: Order) -> Result<Route> {
        if let Some(route) = self.region.host.and_then(|_| plain_route(&self.mover.terms, self.len, order)) {
            return Ok(route);
        }
        let packets = self.mover.kernels()?.packets([self.len, 1, 1]);
        Ok(Route::Ring(Batch { packets, writes_outside: self.region.host.is_some(), ..Batch::default() }))
    }

    fn submit(&mut self, port: &mut Port<'_>) -> Result<()> {
        let (address, mut pattern) = (self.region.address + self.offset, self.pattern);
        pattern.rotate_right(address % size_of::<Pattern>());
        // SAFETY: this work keeps the region, and `Channel::fill` was promised that the range is in it.
        unsafe { self.mover.kernels()?.fill(port, address, self.len, &pattern) }
    }

    fn run(&mut self) -> Result<()> {
        let Some(host) = self.region.host else { return Ok(()) };
        // SAFETY: as above; the command's dependencies have ended, so the range is its own.
        let bytes = unsafe { slice::from_raw_parts_mut((host + self.offset) as *mut u8, self.len) };
        for chunk in bytes.chunks_mut(size_of::<Pattern>()) {
            chunk.copy_from_slice(&self.pattern[..chunk.len()]);
        }
        Ok(())
    }
}
