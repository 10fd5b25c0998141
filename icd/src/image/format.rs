//! The formats of pixels.

use std::array;

use half::f16;
use opencl_sys::*;

use crate::error::{Result, reject, require};

/// A format that Ochre supports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub order: cl_channel_order,
    pub data_type: cl_channel_type,
}

/// The types in which each channel has whole bytes of its own.
const PLAIN: &[cl_channel_type] = &[
    CL_UNORM_INT8,
    CL_UNORM_INT16,
    CL_SNORM_INT8,
    CL_SNORM_INT16,
    CL_SIGNED_INT8,
    CL_SIGNED_INT16,
    CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,
    CL_UNSIGNED_INT16,
    CL_UNSIGNED_INT32,
    CL_HALF_FLOAT,
    CL_FLOAT,
];
const GREY: &[cl_channel_type] = &[CL_UNORM_INT8, CL_UNORM_INT16, CL_HALF_FLOAT, CL_FLOAT];

/// The supported types of each order.
const SUPPORTED: &[(cl_channel_order, &[cl_channel_type])] = &[
    (CL_RGBA, PLAIN),
    (CL_RG, PLAIN),
    (CL_R, PLAIN),
    (CL_BGRA, &[CL_UNORM_INT8]),
    (CL_ARGB, &[CL_UNORM_INT8]),
    (CL_A, GREY),
    (CL_INTENSITY, GREY),
    (CL_LUMINANCE, GREY),
    (CL_DEPTH, &[CL_UNORM_INT16, CL_FLOAT]),
    (CL_sRGBA, &[CL_UNORM_INT8]),
];

/// Whether the specification has this format.
#[allow(non_upper_case_globals, reason = "the specification names the sRGB orders")]
fn exists(order: cl_channel_order, data_type: cl_channel_type) -> bool {
    match order {
        CL_RGB | CL_RGBx => {
            matches!(data_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010)
        }
        CL_RGBA if data_type == CL_UNORM_INT_101010_2 => true,
        CL_R..=CL_DEPTH | CL_sRGB..=CL_ABGR => PLAIN.contains(&data_type),
        _ => false,
    }
}

impl Format {
    /// The formats of images of this type that kernels may use as `flags` say.
    pub fn all(kind: cl_mem_object_type, flags: cl_mem_flags) -> impl Iterator<Item = Self> {
        let flat = matches!(kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY);
        let read_only = flags & (CL_MEM_READ_ONLY | CL_MEM_KERNEL_READ_AND_WRITE) == CL_MEM_READ_ONLY;
        SUPPORTED
            .iter()
            .filter(move |&&(order, _)| (order != CL_DEPTH || flat) && (order != CL_sRGBA || read_only))
            .flat_map(|&(order, types)| types.iter().map(move |&data_type| Self { order, data_type }))
    }

    /// The application's format, if it is among [`Self::all`].
    pub fn new(
        given: Option<&cl_image_format>,
        kind: cl_mem_object_type,
        flags: cl_mem_flags,
    ) -> Result<Self> {
        let Some(&cl_image_format { image_channel_order: order, image_channel_data_type: data_type }) = given
        else {
            reject!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is null")
        };
        require!(
            exists(order, data_type),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "order {order:#x} with type {data_type:#x} is not a format"
        );
        let format = Self { order, data_type };
        require!(
            Self::all(kind, flags).any(|supported| supported == format),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "no image of type {kind:#x} with flags {flags:#x} has order {order:#x} and type {data_type:#x}"
        );
        Ok(format)
    }

    pub fn raw(self) -> cl_image_format {
        cl_image_format { image_channel_order: self.order, image_channel_data_type: self.data_type }
    }

    /// The bytes of a pixel: a power of two up to 16.
    pub fn size(self) -> usize {
        self.channels().len() * self.channel_size()
    }

    /// Whether an image of this format can be made over one of the other.
    pub fn can_view(self, other: Self) -> bool {
        let orders = [self.order.min(other.order), self.order.max(other.order)];
        let related = self.order == other.order || [[CL_R, CL_DEPTH], [CL_RGBA, CL_sRGBA]].contains(&orders);
        related && self.data_type == other.data_type
    }

    /// The pixel that a kernel would store for a colour, which is given as the bits of its floats or
    /// integers. It fills the first [`Self::size`] bytes.
    pub fn pack(self, colour: [u32; 4]) -> [u8; 16] {
        let mut pixel = [0; 16];
        let colour: [u32; 4] = array::from_fn(|part| match colour[part] {
            bits if self.order == CL_sRGBA && part < 3 => to_srgb(f32::from_bits(bits)).to_bits(),
            bits => bits,
        });
        for (place, &part) in pixel.chunks_mut(self.channel_size()).zip(self.channels()) {
            place.copy_from_slice(&self.convert(colour[part]).to_le_bytes()[..place.len()]);
        }
        pixel
    }

    /// Which of red, green, blue and alpha each channel holds.
    fn channels(self) -> &'static [usize] {
        match self.order {
            CL_R | CL_DEPTH | CL_INTENSITY | CL_LUMINANCE => &[0],
            CL_A => &[3],
            CL_RG => &[0, 1],
            CL_BGRA => &[2, 1, 0, 3],
            CL_ARGB => &[3, 0, 1, 2],
            _ => &[0, 1, 2, 3],
        }
    }

    fn channel_size(self) -> usize {
        match self.data_type {
            CL_UNORM_INT8 | CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 1,
            CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 4,
            _ => 2,
        }
    }

    /// One channel, in the low bytes. Rust's casts from floats saturate, and make a NaN 0.
    fn convert(self, bits: u32) -> u32 {
        let scaled = |most: f32| (f32::from_bits(bits) * most).round_ties_even();
        match self.data_type {
            CL_UNORM_INT8 => (scaled(255.0) as u8).into(),
            CL_UNORM_INT16 => (scaled(65535.0) as u16).into(),
            CL_SNORM_INT8 => scaled(127.0) as i8 as u32,
            CL_SNORM_INT16 => scaled(32767.0) as i16 as u32,
            CL_SIGNED_INT8 => (bits as i32).clamp(i8::MIN.into(), i8::MAX.into()) as u32,
            CL_SIGNED_INT16 => (bits as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u32,
            CL_UNSIGNED_INT8 => bits.min(u8::MAX.into()),
            CL_UNSIGNED_INT16 => bits.min(u16::MAX.into()),
            CL_HALF_FLOAT => f16::from_f32(f32::from_bits(bits)).to_bits().into(),
            _ => bits,
        }
    }
}

/// The sRGB transfer curve.
fn to_srgb(linear: f32) -> f32 {
    let linear = f64::from(linear);
    (if linear < 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }) as f32
}
