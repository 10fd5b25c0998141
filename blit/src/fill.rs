//! Filling a buffer with a pattern.

use std::sync::Arc;
use std::{array, slice};

use ochre_agent::Result;
use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Work};

use crate::kernels::Pattern;
use crate::planner::{Path, PathChoice};
use crate::{Area, DeviceView, TransferManager};

pub(crate) struct Fill {
    manager: Arc<TransferManager>,
    buffer: DeviceView,
    area: Area,
    /// The application's pattern, repeated. Its first byte belongs at the first byte of each row.
    pattern: Pattern,
    choice: PathChoice,
}

impl Fill {
    pub fn new(manager: &Arc<TransferManager>, buffer: DeviceView, area: Area, pattern: &[u8]) -> Self {
        let (area, pattern) = (area.coalesced(), repeated(pattern));
        Self { manager: manager.clone(), buffer, area, pattern, choice: Path::Direct.because("") }
    }

    fn len(&self) -> usize {
        self.area.size.iter().product()
    }
}

impl Work for Fill {
    fn subject(&self) -> Subject<'_> {
        self.choice.subject("fill", self.len())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        let is_on_host = self.buffer.start.host.is_some();
        if is_on_host {
            let planner = &self.manager.planner;
            self.choice = planner.path_within_host_memory(self.len(), readiness == Readiness::Ready);
            if self.choice.path == Path::Plain {
                return Ok(planner.plain_route(self.len()));
            }
        }
        let packets = self.manager.kernels()?.packets(self.area.size);
        let writes_outside = self.buffer.start.sharing.needs_system_fences();
        Ok(Route::Ring(Batch { packets, writes_outside, ..Batch::default() }))
    }

    fn repeats(&self) -> bool {
        true
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        let area = self.area.rebase(self.buffer.start.device);
        // The kernel chooses each byte of the pattern by the address that it is written to.
        let mut pattern = self.pattern;
        pattern.rotate_right(area.side.start.0 as usize % size_of::<Pattern>());
        // SAFETY: this work keeps the buffer, and `QueueTransfers::fill` was promised that the area is in it.
        unsafe { self.manager.kernels()?.fill(encoder, &area, &pattern) }
    }

    fn run(&mut self) -> Result<()> {
        let Some(start) = self.buffer.start.host else { return Ok(()) };
        for row in self.area.rebase(start).rows() {
            // SAFETY: as above. The command's dependencies have ended, so nothing else uses the row.
            fill_bytes(
                unsafe { slice::from_raw_parts_mut(row.start.as_ptr(), row.end - row.start) },
                &self.pattern,
            );
        }
        Ok(())
    }
}

/// A function that fills bytes on the host with a pattern, whose size is a power of two up to 128.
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
