//! How a kernel is given an image or a sampler. Images lie in linear memory on every device.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The image type of a kernel's argument. A depth image has the type of the colour image with the same dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageType {
    /// `image1d_t`.
    OneD,
    /// `image1d_buffer_t`.
    OneDBuffer,
    /// `image1d_array_t`.
    OneDArray,
    /// `image2d_t`.
    TwoD,
    /// `image2d_array_t`.
    TwoDArray,
    /// `image3d_t`.
    ThreeD,
}

/// An image in the argument block.
///
/// Pixel `(x, y, z)` is `(z * slice_rows + y) * row_pixels + x` pixels from the address. The layer
/// of a 1D array is `y`, and that of a 2D array `z`. Unused extents are 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct ImageArgument {
    /// The device address of the first pixel.
    pub address: u64,
    /// The extent along `x`.
    pub width: u32,
    /// The pixels from one row to the next.
    pub row_pixels: u32,
    /// The extent along `y`.
    pub height: u16,
    /// The extent along `z`.
    pub depth: u16,
    /// The rows from one slice to the next.
    pub slice_rows: u16,
    /// The `cl_channel_order`, less `CL_R`.
    pub order: u8,
    /// The `cl_channel_type`, less `CL_SNORM_INT8`.
    pub data_type: u8,
    /// The handle of a texture that fetches a pixel by its distance from the address, or 0.
    pub texture: u32,
    /// The handle of a texture that filters the image in two dimensions and clamps to its edges, or 0.
    pub filtering_texture: u32,
}
