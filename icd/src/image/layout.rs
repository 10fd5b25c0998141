//! Where an image's pixels lie in its buffer.

use ochre_abi::{ImageArgument, ImageType};
use ochre_runtime::{Area, Offset, Side};
use opencl_sys::*;

use super::Format;
use crate::error::{Result, reject, require};
use crate::rect::ANY_LEN;

/// The largest width and height of a 1D or 2D image or array.
pub const MAX_SIDE: usize = 1 << 14;
/// The largest extents of a 3D image, and the most layers of an array.
pub const MAX_DEPTH: usize = 1 << 11;
/// The widest 1D image over a buffer.
pub const MAX_BUFFER_PIXELS: usize = 1 << 27;

#[derive(Clone, Copy)]
pub struct Layout {
    pub kind: cl_mem_object_type,
    pub format: Format,
    /// In pixels. The layers of a 1D array are its rows, and those of a 2D array its slices.
    pub extent: [usize; 3],
    /// In bytes, as the application counts them: the slice pitch of a 1D array is from layer to layer,
    /// and that of a 1D or 2D image is 0.
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// The type of the kernel arguments that take images of this kind.
pub fn argument_type(kind: cl_mem_object_type) -> Option<ImageType> {
    Some(match kind {
        CL_MEM_OBJECT_IMAGE1D => ImageType::OneD,
        CL_MEM_OBJECT_IMAGE1D_BUFFER => ImageType::OneDBuffer,
        CL_MEM_OBJECT_IMAGE1D_ARRAY => ImageType::OneDArray,
        CL_MEM_OBJECT_IMAGE2D => ImageType::TwoD,
        CL_MEM_OBJECT_IMAGE2D_ARRAY => ImageType::TwoDArray,
        CL_MEM_OBJECT_IMAGE3D => ImageType::ThreeD,
        _ => return None,
    })
}

impl Layout {
    /// Checks a description's extents and pitches. One that makes no sense gets `invalid`.
    pub fn new(given: &cl_image_desc, format: Format, invalid: cl_int) -> Result<Self> {
        let &cl_image_desc { image_type: kind, image_width: width, image_height: height, .. } = given;
        let (extent, most) = match kind {
            CL_MEM_OBJECT_IMAGE1D => ([width, 1, 1], [MAX_SIDE, 1, 1]),
            CL_MEM_OBJECT_IMAGE1D_BUFFER => ([width, 1, 1], [MAX_BUFFER_PIXELS, 1, 1]),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, given.image_array_size, 1], [MAX_SIDE, MAX_DEPTH, 1]),
            CL_MEM_OBJECT_IMAGE2D => ([width, height, 1], [MAX_SIDE, MAX_SIDE, 1]),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => {
                ([width, height, given.image_array_size], [MAX_SIDE, MAX_SIDE, MAX_DEPTH])
            }
            _ => ([width, height, given.image_depth], [MAX_DEPTH; 3]),
        };
        require!(!extent.contains(&0), invalid, "an image of {extent:?} is empty");
        let fits = (0..3).all(|axis| extent[axis] <= most[axis]);
        require!(fits, CL_INVALID_IMAGE_SIZE, "an image of {extent:?} is larger than {most:?}");

        let packed = Self { kind, format, extent, row_pitch: 0, slice_pitch: 0 };
        let row_pitch = if kind == CL_MEM_OBJECT_IMAGE1D_BUFFER { 0 } else { given.image_row_pitch };
        let slice_pitch = if packed.has_slices() { given.image_slice_pitch } else { 0 };
        let (row_pitch, slice_pitch) =
            packed.pitches(packed.bytes(extent), row_pitch, slice_pitch, invalid)?;
        require!(
            row_pitch.is_multiple_of(format.size()) && slice_pitch.is_multiple_of(row_pitch),
            invalid,
            "pitches {row_pitch} and {slice_pitch} are not whole pixels and whole rows"
        );
        let layout = Self { row_pitch, slice_pitch, ..packed };
        require!(
            layout.argument_pitches().is_some(),
            CL_INVALID_IMAGE_SIZE,
            "pitches {row_pitch} and {slice_pitch} exceed 2^32 - 1 pixels or 65535 rows"
        );
        Ok(layout)
    }

    /// Whether the application counts a slice pitch.
    pub fn has_slices(&self) -> bool {
        matches!(self.kind, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
    }

    /// The bytes, with the padding after the last row.
    pub fn size(&self) -> usize {
        let side = self.side(self.row_pitch, self.slice_pitch);
        if self.extent[2] > 1 { side.slice_pitch * self.extent[2] } else { side.row_pitch * self.extent[1] }
    }

    /// All the pixels.
    pub fn whole(&self) -> Area {
        Area { size: self.bytes(self.extent), side: self.side(self.row_pitch, self.slice_pitch) }
    }

    /// A region that must lie within the image.
    pub fn area(&self, origin: Option<&[usize; 3]>, region: Option<&[usize; 3]>) -> Result<Area> {
        let (Some(&origin), Some(&region)) = (origin, region) else {
            reject!(CL_INVALID_VALUE, "an origin or the region is null")
        };
        let extent = self.extent;
        let inside =
            (0..3).all(|axis| (1..=extent[axis].saturating_sub(origin[axis])).contains(&region[axis]));
        require!(inside, CL_INVALID_VALUE, "a region of {region:?} at {origin:?} is not part of {extent:?}");
        Ok(Area { size: self.bytes(region), side: self.whole().side.at(self.bytes(origin)) })
    }

    /// Where a region of this many bytes, rows and slices lies in the application's memory.
    pub fn on_host(&self, size: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Result<Side> {
        require!(
            self.has_slices() || slice_pitch == 0,
            CL_INVALID_VALUE,
            "a 1D or 2D image has no slice pitch"
        );
        let (row_pitch, slice_pitch) = self.pitches(size, row_pitch, slice_pitch, CL_INVALID_VALUE)?;
        Ok(self.side(row_pitch, slice_pitch))
    }

    /// What a kernel is told, but for the address.
    pub fn argument(&self) -> ImageArgument {
        let (row_pixels, slice_rows) = self.argument_pitches().unwrap_or_default();
        ImageArgument {
            address: 0,
            width: self.extent[0] as u32,
            row_pixels,
            height: self.extent[1] as u16,
            depth: self.extent[2] as u16,
            slice_rows,
            order: (self.format.order - CL_R) as u8,
            data_type: (self.format.data_type - CL_SNORM_INT8) as u8,
        }
    }

    fn argument_pitches(&self) -> Option<(u32, u16)> {
        let Side { row_pitch, slice_pitch, .. } = self.whole().side;
        let rows = if self.extent[2] > 1 { slice_pitch / row_pitch } else { self.extent[1] };
        Some(((row_pitch / self.format.size()).try_into().ok()?, rows.try_into().ok()?))
    }

    /// Checks the application's pitches for a region, and replaces those that are 0.
    fn pitches(&self, size: [usize; 3], row: usize, slice: usize, invalid: cl_int) -> Result<(usize, usize)> {
        let choose = |given: usize, least: usize, count: usize| {
            let pitch = if given == 0 { least } else { given };
            require!(pitch >= least, invalid, "pitch {pitch} is less than {least}");
            require!(pitch <= ANY_LEN / count, invalid, "pitch {pitch} takes the region out of memory");
            Ok(pitch)
        };
        let row = choose(row, size[0], size[1])?;
        let slice = match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => choose(slice, row, size[1])?,
            _ if self.has_slices() => choose(slice, row * size[1], size[2])?,
            _ => 0,
        };
        Ok((row, slice))
    }

    /// The steps along the axes, given pitches as the application counts them.
    fn side(&self, row_pitch: usize, slice_pitch: usize) -> Side {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => Side { start: Offset(0), row_pitch: slice_pitch, slice_pitch: 0 },
            _ => Side { start: Offset(0), row_pitch, slice_pitch },
        }
    }

    fn bytes(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        [x * self.format.size(), y, z]
    }
}
