//! Where an image's pixels lie in linear memory.

use ochre_abi::{ImageArgument, ImageType};
use ochre_agent::DevicePtr;
use ochre_blit::{Area, Side};

use super::Format;
use crate::error::{Error, ErrorKind, Result, require};

/// The largest width and height of a 1D or 2D image or array.
pub const MAX_IMAGE_SIDE: usize = 1 << 15;
/// The largest extents of a 3D image.
pub const MAX_IMAGE_DEPTH: usize = 1 << 14;
/// The most layers of an array.
pub const MAX_IMAGE_LAYERS: usize = 1 << 11;
/// The widest 1D image over a buffer.
pub const MAX_IMAGE_BUFFER_PIXELS: usize = 1 << 28;

/// Pitches in bytes, as OpenCL counts them: the slice pitch of a 1D array goes from layer to layer, and a
/// 1D or 2D image has a slice pitch of 0. Where the application gives them, 0 also means "no padding".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pitches {
    /// From the start of one row to the start of the next.
    pub row: usize,
    /// From the start of one slice or layer to the start of the next.
    pub slice: usize,
}

/// The type, format, extent and pitches of an image. They are within the limits and agree with each other.
#[derive(Clone, Copy, Debug)]
pub struct ImageLayout {
    kind: ImageType,
    format: Format,
    extent: [usize; 3],
    pitches: Pitches,
}

impl ImageLayout {
    /// Checks an image's description. The extent is as [`Self::extent`] returns it.
    pub fn new(kind: ImageType, format: Format, extent: [usize; 3], mut given: Pitches) -> Result<Self> {
        let max = match kind {
            ImageType::OneD => [MAX_IMAGE_SIDE, 1, 1],
            ImageType::OneDBuffer => [MAX_IMAGE_BUFFER_PIXELS, 1, 1],
            ImageType::OneDArray => [MAX_IMAGE_SIDE, MAX_IMAGE_LAYERS, 1],
            ImageType::TwoD => [MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, 1],
            ImageType::TwoDArray => [MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, MAX_IMAGE_LAYERS],
            ImageType::ThreeD => [MAX_IMAGE_DEPTH; 3],
        };
        require!(!extent.contains(&0), InvalidImageDescriptor, "an image of {extent:?} is empty");
        let fits = (0..3).all(|axis| extent[axis] <= max[axis]);
        require!(fits, InvalidImageSize, "an image of {extent:?} is larger than {max:?}");

        // A 1D image over a buffer ignores the row pitch, as an image without slices does the slice pitch.
        if kind == ImageType::OneDBuffer {
            given.row = 0;
        }
        let mut layout = Self { kind, format, extent, pitches: Pitches::default() };
        layout.pitches = layout.resolve_pitches(extent, given, ErrorKind::InvalidImageDescriptor)?;
        let Pitches { row, slice } = layout.pitches;
        require!(
            row.is_multiple_of(format.pixel_size()) && slice.is_multiple_of(row),
            InvalidImageDescriptor,
            "pitches {row} and {slice} are not whole pixels and whole rows"
        );
        require!(
            layout.argument_pitches().is_some(),
            InvalidImageSize,
            "pitches {row} and {slice} exceed 2^32 - 1 pixels or 65535 rows"
        );
        Ok(layout)
    }

    /// The same pixels in a related format.
    pub fn reinterpreted(&self, format: Format) -> Result<Self> {
        let fits = format.can_view(self.format);
        require!(fits, InvalidImageFormat, "the format does not fit that of the other image");
        Ok(Self { format, ..*self })
    }

    /// The type of image.
    pub fn kind(&self) -> ImageType {
        self.kind
    }

    /// The format of the pixels.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The pixels in a row, the rows in a slice, and the slices. The layers of a 1D array are its rows, and
    /// those of a 2D array are its slices. An axis that the type does not have is 1.
    pub fn extent(&self) -> [usize; 3] {
        self.extent
    }

    /// The pitches.
    pub fn pitches(&self) -> Pitches {
        self.pitches
    }

    /// Whether OpenCL gives this type of image a slice pitch.
    pub fn has_slices(&self) -> bool {
        matches!(self.kind, ImageType::OneDArray | ImageType::TwoDArray | ImageType::ThreeD)
    }

    /// The size in bytes, with the padding after the last row.
    pub fn padded_size(&self) -> usize {
        let (side, [_, rows, slices]) = (self.side(self.pitches), self.extent);
        if slices > 1 { side.slice_pitch * slices } else { side.row_pitch * rows }
    }

    /// The bytes from the first pixel to the end of the last. The padding after the last row is never
    /// touched, because the pixels may be a corner of a larger picture.
    pub fn used_size(&self) -> usize {
        self.area([0; 3], self.extent).byte_range().end
    }

    /// The bytes of a region that lies within the image.
    pub(super) fn area(&self, origin: [usize; 3], size: [usize; 3]) -> Area {
        Area { size: self.in_bytes(size), side: self.side(self.pitches).at(self.in_bytes(origin)) }
    }

    /// The bytes of a region of this size in host memory that has the application's pitches.
    pub(super) fn area_on_host(&self, size: [usize; 3], given: Pitches) -> Result<Area> {
        require!(self.has_slices() || given.slice == 0, InvalidValue, "a 1D or 2D image has no slice pitch");
        let pitches = self.resolve_pitches(size, given, ErrorKind::InvalidValue)?;
        Ok(Area { size: self.in_bytes(size), side: self.side(pitches) })
    }

    /// The image as a kernel receives it, if its first pixel has this device address.
    pub(crate) fn argument(&self, DevicePtr(address): DevicePtr) -> ImageArgument {
        let (row_pixels, slice_rows) = self.argument_pitches().unwrap_or_default();
        ImageArgument {
            address,
            width: self.extent[0] as u32,
            row_pixels,
            height: self.extent[1] as u16,
            depth: self.extent[2] as u16,
            slice_rows,
            order: self.format.order() as u8,
            data_type: self.format.data_type() as u8,
            ..ImageArgument::default()
        }
    }

    /// The row pitch in pixels and the slice pitch in rows, if they fit their fields in [`ImageArgument`].
    fn argument_pitches(&self) -> Option<(u32, u16)> {
        let Side { row_pitch, slice_pitch, .. } = self.side(self.pitches);
        let row_pixels = row_pitch / self.format.pixel_size();
        let slice_rows = if self.extent[2] > 1 { slice_pitch / row_pitch } else { self.extent[1] };
        Some((row_pixels.try_into().ok()?, slice_rows.try_into().ok()?))
    }

    /// Checks the application's pitches for a region of this many pixels, and replaces those that are 0.
    fn resolve_pitches(&self, size: [usize; 3], given: Pitches, error: ErrorKind) -> Result<Pitches> {
        let resolve = |given: usize, min: usize, count: usize| {
            let pitch = if given == 0 { min } else { given };
            if pitch < min {
                Err(Error::new(error, format!("pitch {pitch} is less than {min}")))
            } else if pitch > isize::MAX as usize / count {
                Err(Error::new(error, format!("pitch {pitch} takes the region out of memory")))
            } else {
                Ok(pitch)
            }
        };
        let [row_bytes, rows, slices] = self.in_bytes(size);
        let row = resolve(given.row, row_bytes, rows)?;
        let slice = match self.kind {
            ImageType::OneDArray => resolve(given.slice, row, rows)?,
            ImageType::TwoDArray | ImageType::ThreeD => resolve(given.slice, row * rows, slices)?,
            ImageType::OneD | ImageType::OneDBuffer | ImageType::TwoD => 0,
        };
        Ok(Pitches { row, slice })
    }

    /// The pitches as a transfer needs them. It treats the layers of a 1D array as rows.
    fn side(&self, Pitches { row, slice }: Pitches) -> Side {
        match self.kind {
            ImageType::OneDArray => Side { row_pitch: slice, ..Side::default() },
            _ => Side { row_pitch: row, slice_pitch: slice, ..Side::default() },
        }
    }

    fn in_bytes(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        [x * self.format.pixel_size(), y, z]
    }
}
