//! The shape of a transfer.
//!
//! Each type here is generic over the kind of [`Address`] that it holds. A shape begins with offsets,
//! and gets host or device addresses from `rebase`.

use std::ops::Range;
use std::ptr;

use ochre_agent::{Address, HostPtr, Offset};

/// Where a rectangle's bytes lie on one side of a transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Side<A = Offset> {
    /// The first byte.
    pub start: A,
    /// From the start of one row to the start of the next.
    pub row_pitch: usize,
    /// From the start of one slice to the start of the next.
    pub slice_pitch: usize,
}

/// A transfer of up to three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect<From = Offset, To = From> {
    /// Bytes in a row, rows in a slice, and slices; none is 0.
    pub size: [usize; 3],
    /// The side that is read.
    pub from: Side<From>,
    /// The side that is written.
    pub to: Side<To>,
}

/// A rectangle's bytes in one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area<A = Offset> {
    /// As in a [`Rect`].
    pub size: [usize; 3],
    /// Where they lie.
    pub side: Side<A>,
}

impl<A: Address> Side<A> {
    /// A rectangle of this size with no gaps.
    pub fn packed(start: A, [len, rows, _]: [usize; 3]) -> Self {
        Self { start, row_pitch: len, slice_pitch: len * rows }
    }

    /// From the first byte of a rectangle of this size to its last.
    pub fn span(&self, [len, rows, slices]: [usize; 3]) -> Range<A> {
        self.start..self.at([len, rows - 1, slices - 1]).start
    }

    /// Whether a rectangle of this size is one run of bytes.
    pub fn is_packed(&self, [len, rows, slices]: [usize; 3]) -> bool {
        (rows == 1 || self.row_pitch == len) && (slices == 1 || self.slice_pitch == len * rows)
    }

    /// The side of a rectangle that starts this far into this one.
    pub fn at(self, [byte, row, slice]: [usize; 3]) -> Self {
        self.starting_at(self.start + (byte + row * self.row_pitch + slice * self.slice_pitch))
    }

    /// The same pitches, with another first byte.
    pub fn starting_at<B>(self, start: B) -> Side<B> {
        Side { start, row_pitch: self.row_pitch, slice_pitch: self.slice_pitch }
    }
}

impl Side {
    /// The same bytes, in memory that begins at `base`.
    pub fn rebase<A: Address>(self, base: A) -> Side<A> {
        self.starting_at(base + self.start.0)
    }
}

impl<A: Address> Area<A> {
    /// One run of bytes.
    pub fn linear(start: A, len: usize) -> Self {
        let size = [len, 1, 1];
        Self { size, side: Side::packed(start, size) }
    }

    /// From the first byte to the last.
    pub fn span(&self) -> Range<A> {
        self.side.span(self.size)
    }

    /// The same bytes. If they have no gaps, they are one row.
    pub fn coalesced(self) -> Self {
        if self.side.is_packed(self.size) {
            Self::linear(self.side.start, self.size.iter().product())
        } else {
            self
        }
    }

    /// The rows, in ascending order.
    pub fn rows(self) -> impl Iterator<Item = Range<A>> {
        let Self { size: [len, rows, slices], side } = self;
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| side.at([0, row, slice]).start.range(len)))
    }

    /// Whether the two share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        let (own_span, other_span) = (self.span(), other.span());
        if own_span.end <= other_span.start || other_span.end <= own_span.start {
            return false;
        }
        // Both lists of rows ascend, so each is passed only once.
        let mut other_rows = other.rows().peekable();
        self.rows().any(|row| {
            while other_rows.next_if(|other_row| other_row.end <= row.start).is_some() {}
            other_rows.peek().is_some_and(|other_row| other_row.start < row.end)
        })
    }
}

impl Area {
    /// The same bytes in memory that begins at `base`, [coalesced](Self::coalesced).
    pub fn rebase<A: Address>(self, base: A) -> Area<A> {
        Area { size: self.size, side: self.side.rebase(base) }.coalesced()
    }

    /// The [`span`](Self::span), as indices of the buffer's bytes.
    pub fn byte_range(&self) -> Range<usize> {
        let span = self.span();
        span.start.0..span.end.0
    }

    /// The [`rows`](Self::rows), as indices of the buffer's bytes.
    pub fn row_ranges(self) -> impl Iterator<Item = Range<usize>> {
        self.rows().map(|row| row.start.0..row.end.0)
    }
}

impl From<Range<usize>> for Area {
    fn from(bytes: Range<usize>) -> Self {
        Self::linear(Offset(bytes.start), bytes.len())
    }
}

impl<From: Address, To: Address> Rect<From, To> {
    /// One run of bytes.
    pub fn linear(from: From, to: To, len: usize) -> Self {
        let size = [len, 1, 1];
        Self { size, from: Side::packed(from, size), to: Side::packed(to, size) }
    }

    /// The transfer in the other direction.
    pub fn reversed(self) -> Rect<To, From> {
        Rect { size: self.size, from: self.to, to: self.from }
    }

    /// The bytes that are read, and those that are written.
    pub fn areas(&self) -> (Area<From>, Area<To>) {
        (Area { size: self.size, side: self.from }, Area { size: self.size, side: self.to })
    }

    /// The bytes moved.
    pub(crate) fn len(&self) -> usize {
        self.size.iter().product()
    }

    pub(crate) fn is_linear(&self) -> bool {
        self.from.is_packed(self.size) && self.to.is_packed(self.size)
    }

    /// The same transfer. If neither side has gaps, it is one row.
    pub(crate) fn coalesced(self) -> Self {
        if self.is_linear() { Self::linear(self.from.start, self.to.start, self.len()) } else { self }
    }

    /// The number of [`piece`](Self::piece)s.
    pub(crate) fn pieces(&self, most: usize) -> usize {
        let (_, counts) = self.cut(most);
        counts.iter().product()
    }

    /// One of the rectangles of at most `most` bytes that make up this one.
    pub(crate) fn piece(&self, most: usize, index: usize) -> Self {
        let (full_size, counts) = self.cut(most);
        let coordinates = [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]];
        let origin = [0, 1, 2].map(|axis| coordinates[axis] * full_size[axis]);
        let size = [0, 1, 2].map(|axis| full_size[axis].min(self.size[axis] - origin[axis]));
        Self { size, from: self.from.at(origin), to: self.to.at(origin) }
    }

    /// The size of a full piece, and the number of pieces along each axis.
    fn cut(&self, most: usize) -> ([usize; 3], [usize; 3]) {
        let [len, rows, slices] = self.size;
        let full_size = [len.min(most), (most / len).clamp(1, rows), (most / (len * rows)).clamp(1, slices)];
        (full_size, [0, 1, 2].map(|axis| self.size[axis].div_ceil(full_size[axis])))
    }
}

impl Rect {
    /// The same transfer, between memories that begin at these addresses.
    pub(crate) fn rebase<From: Address, To: Address>(self, from: From, to: To) -> Rect<From, To> {
        Rect { size: self.size, from: self.from.rebase(from), to: self.to.rebase(to) }.coalesced()
    }
}

impl Rect<HostPtr> {
    /// Copies on this thread. The two sides may overlap, as when a buffer is read into the memory that
    /// backs it.
    ///
    /// # Safety
    /// Both sides are valid, and no other thread uses the side that is written.
    pub(crate) unsafe fn copy_on_host(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.copy_rows(ptr::copy) }
    }

    /// The same, with a function like `memmove`.
    ///
    /// # Safety
    /// As for [`Self::copy_on_host`].
    #[inline]
    pub(crate) unsafe fn copy_rows(&self, copy: unsafe fn(*const u8, *mut u8, usize)) {
        let [len, rows, slices] = self.size;
        for slice in 0..slices {
            for row in 0..rows {
                let (from, to) = (self.from.at([0, row, slice]), self.to.at([0, row, slice]));
                // SAFETY: the caller's promise.
                unsafe { copy(from.start.as_ptr(), to.start.as_ptr(), len) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_exact() {
        let size = [2, 2, 2];
        let one = Area { size, side: Side { start: Offset(12), row_pitch: 4, slice_pitch: 12 } };
        let bytes: Vec<_> = one.row_ranges().flatten().collect();
        assert_eq!(bytes, [12, 13, 16, 17, 24, 25, 28, 29]);
        for (offset, row_pitch, rows) in (0..40).flat_map(|n| [(n, 2, 2), (n, 4, 3), (n, 5, 2)]) {
            let other =
                Area { size, side: Side { start: Offset(offset), row_pitch, slice_pitch: row_pitch * rows } };
            let shared = other.row_ranges().flatten().any(|byte| bytes.contains(&byte));
            assert_eq!(one.overlaps(other.coalesced()), shared, "offset {offset}, pitch {row_pitch}");
        }
    }

    #[test]
    fn pieces_of_any_size_copy_what_the_whole_does() {
        let from: Vec<u8> = (0..=255).collect();
        let rect = Rect {
            size: [5, 3, 4],
            from: Side { start: Offset(2), row_pitch: 7, slice_pitch: 30 },
            to: Side { start: Offset(1), row_pitch: 6, slice_pitch: 20 },
        };
        let copy = |pieces: Vec<Rect>| {
            let mut to = vec![0u8; 100];
            for piece in pieces {
                // SAFETY: both spans are inside the vectors.
                unsafe {
                    piece.rebase(HostPtr::new(from.as_ptr()), HostPtr::new(to.as_mut_ptr())).copy_on_host()
                };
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
