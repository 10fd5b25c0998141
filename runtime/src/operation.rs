//! A copy or a fill whose ends may be the application's own memory.

use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use ochre_blit::Rect;
use ochre_events::{Event, When};
use smallvec::SmallVec;

use crate::{Buffer, Queue, Result};

/// Where an operation's offsets count from.
#[derive(Clone)]
pub enum End {
    /// A buffer's first byte.
    Buffer(Arc<Buffer>),
    /// This address in the application's memory.
    Host(usize),
}

/// What a command does. All ranges lie inside their buffers.
#[derive(Clone)]
pub enum Operation {
    /// It only keeps its place in the order.
    Nothing,
    /// It copies from the first end to the second.
    Copy(End, End, Rect),
    /// It repeats a pattern, whose size is a power of two up to 128.
    Fill(End, Range<usize>, SmallVec<[u8; 16]>),
}

impl Operation {
    /// A copy, which may be empty.
    pub fn copy(from: End, to: End, rect: Rect) -> Self {
        if rect.size[0] == 0 { Self::Nothing } else { Self::Copy(from, to, rect) }
    }

    /// A fill, which may be empty.
    pub fn fill(to: End, range: Range<usize>, pattern: &[u8]) -> Self {
        if range.is_empty() { Self::Nothing } else { Self::Fill(to, range, pattern.into()) }
    }
}

impl Queue {
    /// Enqueues an operation.
    ///
    /// # Safety
    /// The application's memory that it names is valid until the event ends.
    pub unsafe fn perform(&self, when: When<'_>, operation: &Operation) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        unsafe {
            match operation.clone() {
                Operation::Nothing => self.marker(when),
                Operation::Copy(End::Buffer(from), End::Buffer(to), rect) => {
                    self.copy(when, &from, &to, rect)
                }
                Operation::Copy(End::Buffer(from), End::Host(to), rect) => {
                    self.read(when, &from, rect, to as _)
                }
                Operation::Copy(End::Host(from), End::Buffer(to), rect) => {
                    self.write(when, &to, rect, from as _)
                }
                Operation::Copy(End::Host(from), End::Host(to), rect) => self.call(
                    when,
                    &[],
                    Box::new(move |_| ptr::copy_nonoverlapping(from as *const u8, to as _, rect.size[0])),
                ),
                Operation::Fill(End::Buffer(to), range, pattern) => self.fill(when, &to, range, &pattern),
                Operation::Fill(End::Host(to), range, pattern) => self.call(
                    when,
                    &[],
                    Box::new(move |_| {
                        let bytes = slice::from_raw_parts_mut(to as *mut u8, range.len());
                        bytes.chunks_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(&pattern));
                    }),
                ),
            }
        }
    }
}
