//! Samplers: how a kernel turns coordinates into an image's pixels.

/// What a read gives for coordinates outside the image. Each value is OpenCL C's `CLK_ADDRESS_*` flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressingMode {
    /// The application promises that there are no such reads.
    None = 0,
    /// The nearest pixel on the edge.
    ClampToEdge = 2,
    /// The border colour.
    Clamp = 4,
    /// The image repeats.
    Repeat = 6,
    /// The image repeats, and every other copy is mirrored.
    MirroredRepeat = 8,
}

/// What a read gives between pixels. Each value is OpenCL C's `CLK_FILTER_*` flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterMode {
    /// The nearest pixel.
    Nearest = 0x10,
    /// A weighted mean of the neighbours.
    Linear = 0x20,
}

/// A sampler. It is a plain value, because built-in functions do the addressing and filtering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1, and do not count pixels.
    pub normalized_coordinates: bool,
    /// The addressing mode.
    pub addressing: AddressingMode,
    /// The filter mode.
    pub filter: FilterMode,
}

impl Sampler {
    /// The sampler as a kernel receives it: a set of OpenCL C's `CLK_*` flags.
    pub fn argument(self) -> u32 {
        u32::from(self.normalized_coordinates) | self.addressing as u32 | self.filter as u32
    }
}
