//! Filling a buffer with a pattern.

use std::sync::Arc;
use std::{array, slice};

use ochre_agent::Result;
use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Work};

use crate::kernels::Pattern;
use crate::local_copy::plain_route;
use crate::planner::Plan;
use crate::{Area, Mover, Region};

pub(crate) struct Fill {
    mover: Arc<Mover>,
    region: Region,
    area: Area,
    /// Repeated, and starting at the first byte.
    pattern: Pattern,
    plan: (Plan, &'static str),
}

impl Fill {
    pub fn new(mover: &Arc<Mover>, region: Region, area: Area, pattern: &[u8]) -> Self {
        let pattern = repeated(pattern);
        Self { mover: mover.clone(), region, area: area.after(0), pattern, plan: (Plan::Direct, "") }
    }
}

impl Work for Fill {
    fn subject(&self) -> Subject<'_> {
        Plan::subject(self.plan, "fill", self.area.size.iter().product())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        let len = self.area.size.iter().product();
        if let Some(route) =
            self.region.host.and_then(|_| plain_route(&self.mover.terms, len, readiness, &mut self.plan))
        {
            return Ok(route);
        }
        let packets = self.mover.kernels()?.packets(self.area.size);
        Ok(Route::Ring(Batch { packets, writes_outside: self.region.host.is_some(), ..Batch::default() }))
    }

    fn repeats(&self) -> bool {
        true
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        let (area, mut pattern) = (self.area.after(self.region.address), self.pattern);
        pattern.rotate_right(area.side.offset % size_of::<Pattern>());
        // SAFETY: this work keeps the region, and `Channel::fill` was promised that the area is in it.
        unsafe { self.mover.kernels()?.fill(encoder, &area, &pattern) }
    }

    fn run(&mut self) -> Result<()> {
        let Some(host) = self.region.host else { return Ok(()) };
        for row in self.area.after(host).rows() {
            // SAFETY: as above; the command's dependencies have ended, so the row is its own.
            fill_bytes(unsafe { slice::from_raw_parts_mut(row.start as *mut u8, row.len()) }, &self.pattern);
        }
        Ok(())
    }
}

/// What fills bytes on the host with a pattern, whose size is a power of two up to 128.
pub fn filler(pattern: &[u8]) -> impl Fn(&mut [u8]) + use<> {
    let pattern = repeated(pattern);
    move |bytes| fill_bytes(bytes, &pattern)
}

fn fill_bytes(bytes: &mut [u8], pattern: &Pattern) {
    for chunk in bytes.chunks_mut(pattern.len()) {
        chunk.copy_from_slice(&pattern[..chunk.len()]);
    }
}

fn repeated(pattern: &[u8]) -> Pattern {
    array::from_fn(|index| pattern[index & (pattern.len() - 1)])
}
