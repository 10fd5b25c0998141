//! The commands that can be enqueued at once or recorded, and the work that each becomes.

use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use ochre_agent::HostPtr;
use ochre_blit::{Access, Area, Intent, Rect, filler};
use ochre_events::Work;
use smallvec::SmallVec;

use crate::host_call::{HostCall, Touch};
use crate::launch::Launch;
use crate::{Argument, Arguments, Buffer, Entry, NdRange, Queue, Result};

/// Where an operation's offsets count from.
#[derive(Clone)]
pub enum End {
    /// A buffer's first byte.
    Buffer(Arc<Buffer>),
    /// This address in the application's memory. With no buffer at the other end, the bytes are one run.
    Host(HostPtr),
}

/// What a command does. All that it names lies inside its buffers, and is not empty.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every launch")]
pub enum Operation {
    /// It only keeps its place in the order.
    Nothing,
    /// It copies from the first end to the second.
    Copy(End, End, Rect),
    /// It repeats a pattern, whose size is a power of two up to 128 and divides the area's pitches.
    Fill(End, Area, SmallVec<[u8; 16]>),
    /// It runs a kernel that is loaded on the queue's device.
    Launch(Entry, Arguments, NdRange),
}

impl From<&Arc<Buffer>> for End {
    fn from(buffer: &Arc<Buffer>) -> Self {
        Self::Buffer(buffer.clone())
    }
}

impl Operation {
    /// A copy, which may be empty.
    #[inline]
    pub fn copy(from: impl Into<End>, to: impl Into<End>, rect: Rect) -> Self {
        if rect.size[0] == 0 { Self::Nothing } else { Self::Copy(from.into(), to.into(), rect) }
    }

    /// A fill, which may be empty.
    pub fn fill(to: impl Into<End>, area: impl Into<Area>, pattern: &[u8]) -> Self {
        let area = area.into();
        if area.size[0] == 0 { Self::Nothing } else { Self::Fill(to.into(), area, pattern.into()) }
    }
}

impl Queue {
    /// The work for an operation. Each lane has a copy engine of its own, while there are enough.
    ///
    /// # Safety
    /// The application's memory that the operation names is valid while the work runs.
    #[inline]
    pub(crate) unsafe fn work(&self, lane: usize, operation: &Operation) -> Result<Box<dyn Work>> {
        let (channel, region) = (&self.channels[lane], |buffer: &Arc<Buffer>| buffer.region(self.place));
        // SAFETY: the caller vouches for the application's memory, and an operation for its buffers.
        Ok(unsafe {
            match *operation {
                Operation::Nothing => Box::new(Touch { _buffers: Vec::new() }),
                Operation::Launch(ref entry, ref arguments, ref range) => {
                    Launch::new((&self.context, self.place), entry, arguments, range)?
                }
                Operation::Copy(ref from, ref to, rect) => match (from, to) {
                    (End::Buffer(from), End::Buffer(to)) => channel.copy(region(from)?, region(to)?, rect),
                    (End::Buffer(from), &End::Host(to)) => channel.read(region(from)?, rect, to),
                    (&End::Host(from), End::Buffer(to)) => channel.write(region(to)?, rect, from),
                    (&End::Host(from), &End::Host(to)) => HostCall::plain(move || {
                        ptr::copy_nonoverlapping(from.as_ptr(), to.as_ptr(), rect.size[0])
                    }),
                },
                Operation::Fill(End::Buffer(ref to), area, ref pattern) => {
                    channel.fill(region(to)?, area, pattern)
                }
                Operation::Fill(End::Host(to), area, ref pattern) => {
                    let fill = filler(pattern);
                    HostCall::plain(move || fill(slice::from_raw_parts_mut(to.as_ptr(), area.size[0])))
                }
            }
        })
    }

    /// The ranges that an operation uses on this queue's device, of the buffers that need to know.
    #[inline]
    pub(crate) fn accesses(&self, operation: &Operation) -> Vec<Access> {
        let access =
            |buffer: &Buffer, range: Range<usize>, intent| buffer.access(range, Some(self.place), intent);
        let on = |end: &End, area: Area, intent| match end {
            End::Buffer(buffer) => access(buffer, area.byte_range(), intent),
            End::Host(_) => None,
        };
        let writing = |end, area: Area| {
            on(end, area, if area.side.is_packed(area.size) { Intent::Overwrite } else { Intent::Change })
        };
        let passing = |argument: &Argument| match argument {
            Argument::Buffer { buffer: Some(buffer), writable } => {
                access(buffer, 0..buffer.len(), if *writable { Intent::Change } else { Intent::Read })
            }
            _ => None,
        };
        match operation {
            Operation::Nothing => Vec::new(),
            Operation::Copy(from, to, rect) => {
                let (read, written) = rect.areas();
                on(from, read, Intent::Read).into_iter().chain(writing(to, written)).collect()
            }
            Operation::Fill(to, area, _) => Vec::from_iter(writing(to, *area)),
            Operation::Launch(_, arguments, _) => arguments.iter().filter_map(passing).collect(),
        }
    }
}
