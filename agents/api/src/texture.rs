//! Views of linear memory through a device's texture units.

use crate::DevicePtr;

/// What a texture is to read.
#[derive(Clone, Copy, Debug)]
pub struct TextureView {
    /// The first pixel's address.
    pub address: DevicePtr,
    /// The channels in a pixel: 1, 2 or 4.
    pub channels: usize,
    /// The bytes of a channel: 1, 2 or 4.
    pub channel_size: usize,
    /// What a channel's bits mean.
    pub encoding: Encoding,
    /// How kernels address it.
    pub shape: TextureShape,
}

/// What a channel's bits mean.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// An integer, which kernels get as it is.
    Integer {
        /// Whether it has a sign.
        is_signed: bool,
    },
    /// An integer that stands for a fraction of its largest value.
    Normalized {
        /// Whether it has a sign.
        is_signed: bool,
    },
    /// A half or a float.
    Float,
}

/// How kernels address a texture.
#[derive(Clone, Copy, Debug)]
pub enum TextureShape {
    /// By an index. Beyond this many pixels, every channel is 0.
    Indexed(usize),
    /// By two coordinates, which count pixels and are clamped to the edges. Neighbours are filtered linearly.
    Filtered {
        /// The pixels in a row.
        width: usize,
        /// The rows.
        height: usize,
        /// The bytes from one row to the next.
        row_pitch: usize,
    },
}

/// A texture. Dropping it never waits for the device.
pub trait Texture: Send + Sync {
    /// The number by which kernels name it, which is not 0.
    fn handle(&self) -> u32;
}
