//! OpenGL's internal formats that OpenCL has too.

use opencl_sys::*;

/// One format, in the terms of both APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelFormat {
    /// OpenCL's order of the channels.
    pub order: cl_channel_order,
    /// OpenCL's type of a channel.
    pub data_type: cl_channel_type,
    /// The bytes of a pixel.
    pub(crate) size: usize,
    pub(crate) internal: u32,
    /// The `format` and the `type` with which OpenGL transfers pixels unchanged.
    pub(crate) transfer: (u32, u32),
}

/// The order, the channels, and OpenGL's formats for transfers of other data and of integers.
const ORDERS: [(cl_channel_order, usize, [u32; 2]); 3] =
    [(CL_R, 1, [0x1903, 0x8D94]), (CL_RG, 2, [0x8227, 0x8228]), (CL_RGBA, 4, [0x1908, 0x8D99])];

/// The type, its bytes, OpenGL's type, and the internal format for each of the [`ORDERS`].
const TYPES: [(cl_channel_type, usize, u32, [u32; 3]); 12] = [
    (CL_UNORM_INT8, 1, 0x1401, [0x8229, 0x822B, RGBA8]),
    (CL_SNORM_INT8, 1, 0x1400, [0x8F94, 0x8F95, 0x8F97]),
    (CL_UNORM_INT16, 2, 0x1403, [0x822A, 0x822C, 0x805B]),
    (CL_SNORM_INT16, 2, 0x1402, [0x8F98, 0x8F99, 0x8F9B]),
    (CL_HALF_FLOAT, 2, 0x140B, [0x822D, 0x822F, 0x881A]),
    (CL_FLOAT, 4, 0x1406, [0x822E, 0x8230, 0x8814]),
    (CL_SIGNED_INT8, 1, 0x1400, [0x8231, 0x8237, 0x8D8E]),
    (CL_UNSIGNED_INT8, 1, 0x1401, [0x8232, 0x8238, 0x8D7C]),
    (CL_SIGNED_INT16, 2, 0x1402, [0x8233, 0x8239, 0x8D88]),
    (CL_UNSIGNED_INT16, 2, 0x1403, [0x8234, 0x823A, 0x8D76]),
    (CL_SIGNED_INT32, 4, 0x1404, [0x8235, 0x823B, 0x8D82]),
    (CL_UNSIGNED_INT32, 4, 0x1405, [0x8236, 0x823C, 0x8D70]),
];

const RGBA: u32 = 0x1908;
const RGBA8: u32 = 0x8058;
const SRGB8_ALPHA8: u32 = 0x8C43;

impl PixelFormat {
    pub(crate) fn of(internal: u32) -> Option<Self> {
        match internal {
            // The oldest way to name a format is by its number of channels.
            RGBA | 4 => return Self::of(RGBA8),
            SRGB8_ALPHA8 => return Some(Self { order: CL_sRGBA, internal, ..Self::of(RGBA8)? }),
            _ => {}
        }
        TYPES.into_iter().find_map(|(data_type, bytes, transfer_type, internals)| {
            let (order, channels, formats) = ORDERS[internals.iter().position(|&known| known == internal)?];
            let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&data_type);
            let transfer = (formats[usize::from(is_integer)], transfer_type);
            Some(Self { order, data_type, size: channels * bytes, internal, transfer })
        })
    }
}
