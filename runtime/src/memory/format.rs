//! The formats of pixels, and the conversion of a fill colour into one.

use half::f16;
use ochre_abi::ImageType;
use ochre_agent::Encoding;

/// Which channels a pixel has, in their order in memory. Each value is the number that kernels get in
/// [`ImageArgument::order`](ochre_abi::ImageArgument::order).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is OpenCL's channel order of the same name")]
pub enum ChannelOrder {
    R = 0,
    A = 1,
    Rg = 2,
    Rgba = 5,
    Bgra = 6,
    Argb = 7,
    Intensity = 8,
    Luminance = 9,
    Depth = 13,
    Srgba = 17,
}

/// How each channel is stored. Each value is the number that kernels get in
/// [`ImageArgument::data_type`](ochre_abi::ImageArgument::data_type).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is OpenCL's channel data type of the same name")]
pub enum ChannelType {
    SnormInt8 = 0,
    SnormInt16 = 1,
    UnormInt8 = 2,
    UnormInt16 = 3,
    SignedInt8 = 7,
    SignedInt16 = 8,
    SignedInt32 = 9,
    UnsignedInt8 = 10,
    UnsignedInt16 = 11,
    UnsignedInt32 = 12,
    HalfFloat = 13,
    Float = 14,
}

use {ChannelOrder::*, ChannelType::*};

impl ChannelType {
    /// All of them. These are OpenCL's types in which each channel has whole bytes of its own.
    pub const ALL: &[Self] = &[
        UnormInt8,
        UnormInt16,
        SnormInt8,
        SnormInt16,
        SignedInt8,
        SignedInt16,
        SignedInt32,
        UnsignedInt8,
        UnsignedInt16,
        UnsignedInt32,
        HalfFloat,
        Float,
    ];

    pub(super) fn size(self) -> usize {
        match self {
            UnormInt8 | SnormInt8 | SignedInt8 | UnsignedInt8 => 1,
            UnormInt16 | SnormInt16 | SignedInt16 | UnsignedInt16 | HalfFloat => 2,
            SignedInt32 | UnsignedInt32 | Float => 4,
        }
    }

    pub(super) fn encoding(self) -> Encoding {
        match self {
            UnormInt8 | UnormInt16 => Encoding::Normalized { is_signed: false },
            SnormInt8 | SnormInt16 => Encoding::Normalized { is_signed: true },
            UnsignedInt8 | UnsignedInt16 | UnsignedInt32 => Encoding::Integer { is_signed: false },
            SignedInt8 | SignedInt16 | SignedInt32 => Encoding::Integer { is_signed: true },
            HalfFloat | Float => Encoding::Float,
        }
    }

    /// Converts one component of a colour, and returns the channel in the low bytes. Rust's casts from
    /// floats saturate and turn a NaN into 0, as OpenCL asks.
    fn convert(self, bits: u32) -> u32 {
        let scaled = |max: f32| (f32::from_bits(bits) * max).round_ties_even();
        match self {
            UnormInt8 => (scaled(255.0) as u8).into(),
            UnormInt16 => (scaled(65535.0) as u16).into(),
            SnormInt8 => scaled(127.0) as i8 as u32,
            SnormInt16 => scaled(32767.0) as i16 as u32,
            SignedInt8 => (bits as i32).clamp(i8::MIN.into(), i8::MAX.into()) as u32,
            SignedInt16 => (bits as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u32,
            UnsignedInt8 => bits.min(u8::MAX.into()),
            UnsignedInt16 => bits.min(u16::MAX.into()),
            HalfFloat => f16::from_f32(f32::from_bits(bits)).to_bits().into(),
            SignedInt32 | UnsignedInt32 | Float => bits,
        }
    }
}

/// The types that are supported with the orders for alpha, intensity and luminance.
const SINGLE_CHANNEL_TYPES: &[ChannelType] = &[UnormInt8, UnormInt16, HalfFloat, Float];

/// The supported types of each order.
const SUPPORTED: &[(ChannelOrder, &[ChannelType])] = &[
    (Rgba, ChannelType::ALL),
    (Rg, ChannelType::ALL),
    (R, ChannelType::ALL),
    (Bgra, &[UnormInt8]),
    (Argb, &[UnormInt8]),
    (A, SINGLE_CHANNEL_TYPES),
    (Intensity, SINGLE_CHANNEL_TYPES),
    (Luminance, SINGLE_CHANNEL_TYPES),
    (Depth, &[UnormInt16, Float]),
    (Srgba, &[UnormInt8]),
];

/// A supported format. [`Format::supported`] is the only way to get one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    order: ChannelOrder,
    data_type: ChannelType,
}

impl Format {
    /// The formats of images of this type. sRGB is among them only if kernels will not write the image.
    pub fn supported(kind: ImageType, read_only: bool) -> impl Iterator<Item = Self> {
        let is_usable = move |order| match order {
            Depth => matches!(kind, ImageType::TwoD | ImageType::TwoDArray),
            Srgba => read_only,
            _ => true,
        };
        SUPPORTED
            .iter()
            .filter(move |&&(order, _)| is_usable(order))
            .flat_map(|&(order, types)| types.iter().map(move |&data_type| Self { order, data_type }))
    }

    /// The channel order.
    pub fn order(self) -> ChannelOrder {
        self.order
    }

    /// The channel data type.
    pub fn data_type(self) -> ChannelType {
        self.data_type
    }

    /// The bytes of a pixel: a power of two up to 16.
    pub fn pixel_size(self) -> usize {
        self.components().len() * self.data_type.size()
    }

    /// Whether an image of this format can share the pixels of an image of the other.
    pub fn can_view(self, other: Self) -> bool {
        let are_related =
            matches!((self.order, other.order), (R, Depth) | (Depth, R) | (Rgba, Srgba) | (Srgba, Rgba));
        (self.order == other.order || are_related) && self.data_type == other.data_type
    }

    /// The pixel that a kernel would store for a colour, which is given as the bits of its floats or
    /// integers. It fills the first [`Self::pixel_size`] bytes.
    pub fn pack(self, mut colour: [u32; 4]) -> [u8; 16] {
        if self.order == Srgba {
            for bits in &mut colour[..3] {
                *bits = to_srgb(f32::from_bits(*bits)).to_bits();
            }
        }
        let mut pixel = [0; 16];
        for (channel, &component) in pixel.chunks_mut(self.data_type.size()).zip(self.components()) {
            let converted = self.data_type.convert(colour[component]);
            channel.copy_from_slice(&converted.to_le_bytes()[..channel.len()]);
        }
        pixel
    }

    /// The component of a colour that each channel holds: 0 is red, 1 green, 2 blue and 3 alpha.
    fn components(self) -> &'static [usize] {
        match self.order {
            R | Depth | Intensity | Luminance => &[0],
            A => &[3],
            Rg => &[0, 1],
            Rgba | Srgba => &[0, 1, 2, 3],
            Bgra => &[2, 1, 0, 3],
            Argb => &[3, 0, 1, 2],
        }
    }
}

/// The sRGB transfer curve.
fn to_srgb(linear: f32) -> f32 {
    let linear = f64::from(linear);
    (if linear < 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }) as f32
}
