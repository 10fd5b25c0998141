//! The parts of buffers and of host memory that commands work on, and the checks of their bounds.

use std::ptr;
use std::sync::Arc;

use ochre_agent::{HostPtr, Offset};
use ochre_blit::{Area, Side};

use super::buffer::{Buffer, Origin};
use crate::error::{Result, reject, require};

/// A range or a rectangle that lies within its buffer. Only a function that checks this can make one.
#[derive(Clone)]
pub struct BufferArea {
    buffer: Arc<Buffer>,
    area: Area,
}

/// A range or a rectangle of the application's memory.
#[derive(Clone, Copy)]
pub struct HostArea {
    base: HostPtr,
    area: Area,
}

/// Where a rectangle lies, as OpenCL's `*BufferRect` calls give it. A pitch of 0 means "no padding".
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The first byte in a row, the first row and the first slice.
    pub origin: [usize; 3],
    /// The bytes from one row to the next.
    pub row_pitch: usize,
    /// The bytes from one slice to the next.
    pub slice_pitch: usize,
}

impl Buffer {
    /// The `size` bytes from `offset` on, which may be none.
    #[inline]
    pub fn range(self: &Arc<Self>, offset: usize, size: usize) -> Result<BufferArea> {
        let len = self.len();
        match offset.checked_add(size) {
            Some(end) if end <= len => Ok(BufferArea { buffer: self.clone(), area: (offset..end).into() }),
            _ => reject!(InvalidValue, "{size} bytes at offset {offset} go beyond the buffer's {len}"),
        }
    }

    /// A rectangle with this many bytes in a row, rows and slices.
    pub fn rectangle(self: &Arc<Self>, size: [usize; 3], placement: Placement) -> Result<BufferArea> {
        Ok(BufferArea { buffer: self.clone(), area: placement.within(size, self.len())? })
    }

    /// A rectangle with any pitches that keep its rows apart and in ascending order.
    pub fn area(self: &Arc<Self>, area: Area) -> Result<BufferArea> {
        let len = self.len();
        let fits = end_of(area).is_some_and(|end| end <= len);
        require!(fits, InvalidValue, "{area:?} is not part of the buffer's {len} bytes");
        Ok(BufferArea { buffer: self.clone(), area })
    }

    /// Whether an area of this buffer shares a byte with an area of the same buffer or a related view.
    pub(crate) fn overlaps(&self, area: Area, other: &Self, other_area: Area) -> bool {
        ptr::eq(self.root(), other.root())
            && area
                .rebase(Offset(self.offset_in_root()))
                .overlaps(other_area.rebase(Offset(other.offset_in_root())))
    }
}

impl BufferArea {
    /// The buffer.
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// The bytes, counted from the start of the buffer.
    pub fn area(&self) -> Area {
        self.area
    }

    /// Wraps an area that the caller has already shown to lie within the buffer.
    pub(super) fn already_checked(buffer: &Arc<Buffer>, area: Area) -> Self {
        debug_assert!(end_of(area).is_some_and(|end| end <= buffer.len()));
        Self { buffer: buffer.clone(), area }
    }

    /// A sub-buffer from the area's first byte to its last.
    pub fn to_view(&self) -> Arc<Buffer> {
        self.buffer.part(self.area.byte_range(), Origin::View(self.buffer.clone()))
    }

    /// A buffer over the same bytes of an SVM allocation. Unlike a sub-buffer, it has no parent with which
    /// it shares its open maps.
    pub fn to_buffer_in_allocation(&self) -> Arc<Buffer> {
        self.buffer.part(self.area.byte_range(), Origin::InAllocation { _owner: self.buffer.clone() })
    }

    /// The bytes, counted from the start of the buffer's root.
    pub(super) fn in_root(&self) -> Area {
        self.area.rebase(Offset(self.buffer.offset_in_root()))
    }
}

impl HostArea {
    /// The bytes of `area`, counted from `base`.
    ///
    /// # Safety
    /// The rows of the area are apart and in ascending order, and are valid memory whenever a command that
    /// was made from the result is enqueued and not yet done. During that time, nothing else writes them.
    /// If the command writes them, they are writable, and nothing else reads them either.
    #[inline]
    pub unsafe fn new(base: HostPtr, area: impl Into<Area>) -> Self {
        Self { base, area: area.into() }
    }

    pub(crate) fn base(&self) -> HostPtr {
        self.base
    }

    pub(crate) fn area(&self) -> Area {
        self.area
    }
}

impl Placement {
    /// A rectangle of this size in host memory. Its length is unknown, so this only rules out overflow.
    pub fn on_host(self, size: [usize; 3]) -> Result<Area> {
        self.within(size, isize::MAX as usize)
    }

    /// Checks that a rectangle of this size lies within the first `len` bytes.
    fn within(self, size: [usize; 3], len: usize) -> Result<Area> {
        let row_pitch = if self.row_pitch == 0 { size[0] } else { self.row_pitch };
        require!(row_pitch >= size[0], InvalidValue, "row pitch {row_pitch} is less than a row");
        let packed_slice = row_pitch.saturating_mul(size[1]);
        let slice_pitch = if self.slice_pitch == 0 { packed_slice } else { self.slice_pitch };
        require!(
            slice_pitch >= packed_slice && slice_pitch.is_multiple_of(row_pitch),
            InvalidValue,
            "slice pitch {slice_pitch} is not enough whole rows of {row_pitch}"
        );
        if let Some(offset) = offset_of(self.origin, row_pitch, slice_pitch) {
            let area = Area { size, side: Side { start: Offset(offset), row_pitch, slice_pitch } };
            if end_of(area).is_some_and(|end| end <= len) {
                return Ok(area);
            }
        }
        reject!(InvalidValue, "a region of {size:?} at {:?} is out of bounds", self.origin)
    }
}

/// The offset of a byte in a row and a slice, unless that overflows.
fn offset_of([byte, row, slice]: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Option<usize> {
    slice.checked_mul(slice_pitch)?.checked_add(row.checked_mul(row_pitch)?)?.checked_add(byte)
}

/// The offset after an area's last byte. It is `None` if that overflows, if the area has no rows, or if its
/// rows or slices run into each other.
fn end_of(Area { size: [row_len, rows, slices], side }: Area) -> Option<usize> {
    let (last_row, last_slice) = (rows.checked_sub(1)?, slices.checked_sub(1)?);
    let slice_len = offset_of([row_len, last_row, 0], side.row_pitch, side.slice_pitch)?;
    if (rows > 1 && side.row_pitch < row_len) || (slices > 1 && side.slice_pitch < slice_len) {
        return None;
    }
    offset_of([slice_len, 0, last_slice], side.row_pitch, side.slice_pitch)?.checked_add(side.start.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_row_needs_no_padding() {
        let placement = Placement { origin: [1, 0, 1], row_pitch: 8, slice_pitch: 32 };
        let fits = |len| placement.within([3, 2, 2], len).is_ok();
        assert!(fits(76) && !fits(75));
    }

    #[test]
    fn sizes_that_overflow_are_out_of_bounds() {
        let huge = usize::MAX / 2 + 1;
        for (size, origin) in
            [([2, huge, 1], [0; 3]), ([2, 1, 1], [0, huge, 0]), ([2, 1, 1], [usize::MAX, 0, 0])]
        {
            assert!(Placement { origin, row_pitch: 0, slice_pitch: 0 }.on_host(size).is_err());
        }
    }
}
