//! The shape of a transfer.

use std::ops::Range;
use std::ptr;

/// Where a rectangle's bytes lie on one side of a transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Side {
    /// The first byte.
    pub offset: usize,
    /// From the start of one row to the start of the next.
    pub row_pitch: usize,
    /// From the start of one slice to the start of the next.
    pub slice_pitch: usize,
}

/// A transfer of up to three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    /// Bytes in a row, rows in a slice, and slices; none is 0.
    pub size: [usize; 3],
    /// The side that is read.
    pub from: Side,
    /// The side that is written.
    pub to: Side,
}

/// A rectangle's bytes in one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    /// As in a [`Rect`].
    pub size: [usize; 3],
    /// Where they lie.
    pub side: Side,
}

impl From<Range<usize>> for Area {
    fn from(range: Range<usize>) -> Self {
        let size = [range.len(), 1, 1];
        Self { size, side: Side::packed(range.start, size) }
    }
}

impl Area {
    /// From the first byte to the last.
    pub fn span(&self) -> Range<usize> {
        self.side.span(self.size)
    }

    /// The same bytes, with the offset counted from `base`. If they have no gaps, they are one row.
    pub fn after(mut self, base: usize) -> Self {
        self.side.offset += base;
        if self.side.is_packed(self.size) { self.span().into() } else { self }
    }

    /// The rows, in ascending order.
    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let Self { size: [len, rows, slices], side } = self;
        let row = move |y, z| side.at([0, y, z]).offset..side.at([len, y, z]).offset;
        (0..slices).flat_map(move |z| (0..rows).map(move |y| row(y, z)))
    }

    /// Whether the two share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        let (own, others) = (self.span(), other.span());
        let mut rows = other.rows().peekable();
        own.start < others.end
            && others.start < own.end
            && self.rows().any(|own| {
                while rows.next_if(|row| row.end <= own.start).is_some() {}
                rows.peek().is_some_and(|row| row.start < own.end)
            })
    }
}

impl Side {
    /// A rectangle of this size with no gaps.
    pub fn packed(offset: usize, [len, rows, _]: [usize; 3]) -> Self {
        Self { offset, row_pitch: len, slice_pitch: len * rows }
    }

    /// From the first byte of a rectangle of this size to its last.
    pub fn span(&self, [len, rows, slices]: [usize; 3]) -> Range<usize> {
        self.offset..self.at([len, rows - 1, slices - 1]).offset
    }

    /// Whether a rectangle of this size is one run of bytes.
    pub fn is_packed(&self, [len, rows, slices]: [usize; 3]) -> bool {
        (rows == 1 || self.row_pitch == len) && (slices == 1 || self.slice_pitch == len * rows)
    }

    /// The side of a rectangle that starts this far into this one.
    pub fn at(self, [byte, row, slice]: [usize; 3]) -> Self {
        Self { offset: self.offset + byte + row * self.row_pitch + slice * self.slice_pitch, ..self }
    }
}

impl Rect {
    /// One run of bytes.
    pub fn linear(from: usize, to: usize, len: usize) -> Self {
        let size = [len, 1, 1];
        Self { size, from: Side::packed(from, size), to: Side::packed(to, size) }
    }

    /// The transfer in the other direction.
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }

    /// The bytes that are read, and those that are written.
    pub fn areas(&self) -> [Area; 2] {
        [self.from, self.to].map(|side| Area { size: self.size, side })
    }

    /// The bytes moved.
    pub(crate) fn len(&self) -> usize {
        self.size.iter().product()
    }

    pub(crate) fn is_linear(&self) -> bool {
        self.from.is_packed(self.size) && self.to.is_packed(self.size)
    }

    /// The same transfer, with each side's offset counted from an address.
    pub(crate) fn between(mut self, from: usize, to: usize) -> Self {
        self.from.offset += from;
        self.to.offset += to;
        if self.is_linear() { Self::linear(self.from.offset, self.to.offset, self.len()) } else { self }
    }

    /// The number of [`piece`](Self::piece)s.
    pub(crate) fn pieces(&self, most: usize) -> usize {
        self.cuts(most).1.iter().product()
    }

    /// One of the rectangles of at most `most` bytes that make up this one.
    pub(crate) fn piece(&self, most: usize, index: usize) -> Self {
        let (step, counts) = self.cuts(most);
        let place = [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]];
        let origin = [0, 1, 2].map(|axis| place[axis] * step[axis]);
        let size = [0, 1, 2].map(|axis| step[axis].min(self.size[axis] - origin[axis]));
        Self { size, from: self.from.at(origin), to: self.to.at(origin) }
    }

    /// The size of a full piece, and the pieces along each axis.
    fn cuts(&self, most: usize) -> ([usize; 3], [usize; 3]) {
        let [len, rows, slices] = self.size;
        let step = [len.min(most), (most / len).clamp(1, rows), (most / (len * rows)).clamp(1, slices)];
        (step, [0, 1, 2].map(|axis| self.size[axis].div_ceil(step[axis])))
    }

    /// Copies on this thread.
    ///
    /// # Safety
    /// The offsets are host addresses whose provenance is exposed, and both sides are valid.
    pub(crate) unsafe fn copy_on_host(&self) {
        // SAFETY: the caller's promise. A buffer may be read into the memory that backs it.
        unsafe { self.copy_rows(ptr::copy) }
    }

    /// The same, with a function like `memmove`.
    ///
    /// # Safety
    /// As for [`Self::copy_on_host`].
    #[inline]
    pub(crate) unsafe fn copy_rows(&self, copy: unsafe fn(*const u8, *mut u8, usize)) {
        let [len, rows, slices] = self.size;
        for origin in (0..slices).flat_map(|slice| (0..rows).map(move |row| [0, row, slice])) {
            let (from, to) = (self.from.at(origin).offset, self.to.at(origin).offset);
            // SAFETY: the caller's promise.
            unsafe { copy(from as *const u8, to as *mut u8, len) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_exact() {
        let size = [2, 2, 2];
        let one = Area { size, side: Side { offset: 12, row_pitch: 4, slice_pitch: 12 } };
        let bytes: Vec<_> = one.rows().flatten().collect();
        assert_eq!(bytes, [12, 13, 16, 17, 24, 25, 28, 29]);
        for (offset, row_pitch, rows) in (0..40).flat_map(|n| [(n, 2, 2), (n, 4, 3), (n, 5, 2)]) {
            let other = Area { size, side: Side { offset, row_pitch, slice_pitch: row_pitch * rows } };
            let shared = other.rows().flatten().any(|byte| bytes.contains(&byte));
            assert_eq!(one.overlaps(other.after(0)), shared, "offset {offset}, pitch {row_pitch}");
        }
    }

    #[test]
    fn pieces_of_any_size_copy_what_the_whole_does() {
        let from: Vec<u8> = (0..=255).collect();
        let rect = Rect {
            size: [5, 3, 4],
            from: Side { offset: 2, row_pitch: 7, slice_pitch: 30 },
            to: Side { offset: 1, row_pitch: 6, slice_pitch: 20 },
        };
        let copy = |pieces: Vec<Rect>| {
            let mut to = vec![0u8; 100];
            for piece in pieces {
                // SAFETY: both spans are inside the vectors.
                unsafe { piece.between(from.as_ptr() as usize, to.as_mut_ptr() as usize).copy_on_host() };
            }
            to
        };
        let whole = copy(vec![rect]);
        assert_eq!((whole[1], whole[6], whole[77]), (2, 0, 110));
        for most in 1..70 {
            let pieces: Vec<_> = (0..rect.pieces(most)).map(|index| rect.piece(most, index)).collect();
            assert!(pieces.iter().all(|piece| piece.len() <= most));
            assert_eq!(pieces.iter().map(Rect::len).sum::<usize>(), 60);
            assert_eq!(copy(pieces), whole);
        }
    }
}
