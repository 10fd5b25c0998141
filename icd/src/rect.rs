//! The geometry of rectangle transfers.

use ochre_runtime::{Offset, Rect, Side};
use opencl_sys::CL_INVALID_VALUE;

use crate::error::{Result, reject, require};

/// One side of a rectangle as the application gives it. A pitch of 0 means tightly packed.
pub struct Placement<'a> {
    pub origin: Option<&'a [usize; 3]>,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Placement<'_> {
    /// Checks that a rectangle of this size lies within the first `len` bytes.
    fn side(&self, size: [usize; 3], len: usize) -> Result<Side> {
        let Some(origin) = self.origin else { reject!(CL_INVALID_VALUE, "an origin is null") };
        let row_pitch = if self.row_pitch == 0 { size[0] } else { self.row_pitch };
        require!(row_pitch >= size[0], CL_INVALID_VALUE, "row pitch {row_pitch} is less than a row");
        let packed = row_pitch.saturating_mul(size[1]);
        let slice_pitch = if self.slice_pitch == 0 { packed } else { self.slice_pitch };
        let whole_rows = slice_pitch >= packed && slice_pitch.is_multiple_of(row_pitch);
        require!(
            whole_rows,
            CL_INVALID_VALUE,
            "slice pitch {slice_pitch} is not enough whole rows of {row_pitch}"
        );
        let address = |[x, y, z]: [usize; 3]| {
            z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)
        };
        let span = address([size[0], size[1] - 1, size[2] - 1]);
        match address(*origin).zip(span) {
            Some((offset, span)) if span <= len && offset <= len - span => {
                Ok(Side { start: Offset(offset), row_pitch, slice_pitch })
            }
            _ => reject!(CL_INVALID_VALUE, "a region of {size:?} at {origin:?} is out of bounds"),
        }
    }
}

/// The size of the host's side, which the application does not give.
pub const ANY_LEN: usize = isize::MAX as usize;

/// Checks a rectangle between two sides, each with the number of bytes that it has.
pub fn between(
    region: Option<&[usize; 3]>,
    (from, from_len): (Placement<'_>, usize),
    (to, to_len): (Placement<'_>, usize),
) -> Result<Rect> {
    let Some(&size) = region.filter(|size| !size.contains(&0)) else {
        reject!(CL_INVALID_VALUE, "region is null or empty")
    };
    Ok(Rect { size, from: from.side(size, from_len)?, to: to.side(size, to_len)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(
        origin: &[usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
        len: usize,
    ) -> (Placement<'_>, usize) {
        (Placement { origin: Some(origin), row_pitch, slice_pitch }, len)
    }

    #[test]
    fn the_last_row_needs_no_padding() {
        let fits =
            |len| between(Some(&[3, 2, 2]), place(&[1, 0, 1], 8, 32, len), place(&[0; 3], 0, 0, 12)).is_ok();
        assert!(fits(76) && !fits(75));
    }

    #[test]
    fn sizes_that_overflow_are_out_of_bounds() {
        let huge = usize::MAX / 2 + 1;
        for (region, origin) in
            [([2, huge, 1], [0; 3]), ([2, 1, 1], [0, huge, 0]), ([2, 1, 1], [usize::MAX, 0, 0])]
        {
            assert!(
                between(Some(&region), place(&origin, 0, 0, ANY_LEN), place(&[0; 3], 0, 0, ANY_LEN)).is_err()
            );
        }
    }
}
