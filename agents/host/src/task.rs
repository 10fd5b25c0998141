//! A packet's work, as a number of units that threads can take in any order.

use std::ops::Range;
use std::ptr;

use ochre_agent::{Error, ErrorKind, Packet, Result};
use ochre_os::copy_uncached;

use crate::launch::Launch;
use crate::scratch::Scratch;

/// The bytes in one unit of a copy. A launch's unit is a work-group.
const BLOCK: usize = 64 << 10;
/// A longer copy uses non-temporal stores, since its bytes would not stay in the cache anyway.
const MAX_CACHED_COPY: usize = 32 << 20;
/// About how many bytes one thread copies in a nanosecond.
const COPY_BYTES_PER_NANO: u64 = 10;

#[expect(
    clippy::large_enum_variant,
    reason = "launches are the common case, and a box would cost each of them"
)]
pub(crate) enum Task {
    Nothing,
    Copy { to: usize, from: usize, len: usize },
    Launch(Launch),
}

impl Task {
    /// A task for so many `cores`, whose threads together use at most `budget` bytes of scratch.
    #[inline]
    pub fn new(packet: Packet<'_>, budget: usize, cores: usize) -> Result<Self> {
        match packet {
            Packet::Dispatch(dispatch) => Launch::new(dispatch, budget, cores).map(Self::Launch),
            Packet::Copy(copy) => {
                Ok(Self::Copy { to: copy.to.0 as usize, from: copy.from.0 as usize, len: copy.len })
            }
            Packet::Barrier([]) => Ok(Self::Nothing),
            _ => Err(Error::new(ErrorKind::Refused, "the CPU's rings neither wait nor take recordings")),
        }
    }

    pub fn units(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Copy { len, .. } => len.div_ceil(BLOCK) as u64,
            Self::Launch(launch) => launch.units(),
        }
    }

    /// Whether one of its units may wait for another.
    pub fn may_wait(&self) -> bool {
        matches!(self, Self::Launch(launch) if launch.may_wait())
    }

    /// How many threads can run it, if their scratch may take `budget` bytes in all.
    pub fn max_threads(&self, budget: usize) -> usize {
        if let Self::Launch(launch) = self { budget / launch.scratch_size.bytes().max(1) } else { usize::MAX }
    }

    /// The nanoseconds that one thread would need, as far as is known.
    pub fn estimated_nanos(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Copy { len, .. } => *len as u64 / COPY_BYTES_PER_NANO,
            Self::Launch(launch) => launch.estimated_nanos(),
        }
    }

    /// Remembers that all threads together took this many nanoseconds.
    pub fn record_time(&self, nanos: u64) {
        if let Self::Launch(launch) = self {
            launch.record_time(nanos);
        }
    }

    /// Makes `scratch` large enough for this task.
    pub fn prepare(&self, scratch: &mut Scratch) -> Result<()> {
        if let Self::Launch(launch) = self { scratch.reserve(launch.scratch_size) } else { Ok(()) }
    }

    /// Runs some units, with a scratch that has been prepared.
    pub fn run(&self, units: Range<u64>, scratch: &mut Scratch) {
        match self {
            Self::Nothing => {}
            &Self::Copy { to, from, len } => {
                let (start, end) = (units.start as usize * BLOCK, len.min(units.end as usize * BLOCK));
                let copy = if len > MAX_CACHED_COPY { copy_uncached } else { ptr::copy };
                // SAFETY: whoever submitted the packet keeps both ranges until it completes.
                unsafe { copy((from + start) as *const u8, (to + start) as *mut u8, end - start) };
            }
            Self::Launch(launch) => launch.run(units, scratch),
        }
    }
}
