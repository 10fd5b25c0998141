//! What compiled kernels and the code that launches them agree on.
//!
//! On every target a kernel takes one block of bytes: its own arguments, at the offsets in
//! [`ArgInfo`], then an [`Implicit`] block. The core fills that block without knowing the device.

mod image;
mod kernel;
mod launch;

pub use image::{ImageArgument, ImageType};
pub use kernel::{Access, ArgInfo, ArgKind, DeviceCode, KernelInfo};
pub use launch::{
    HostEntry, HostGroups, Implicit, LOCAL_ALIGN, LOCAL_MARGIN, MAX_ARGUMENT_BLOCK, PrintfHeader,
};

/// The AMD processors that [`Target::Amd`] may name.
pub const AMD_PROCESSORS: &[&str] = &[
    "gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034",
    "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152",
    "gfx1153", "gfx1200", "gfx1201",
];

/// The oldest NVIDIA compute capability that [`Target::Nvidia`] may name.
pub const OLDEST_NVIDIA_SM: u32 = 60;

/// The largest work-group that compiled code can run on the CPU and on NVIDIA GPUs.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// The largest work-group that compiled code can run on AMD GPUs.
pub const MAX_AMD_GROUP_SIZE: u32 = 256;

/// An instruction set that the compiler can produce.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Target {
    /// This machine's CPU, with all its features. The code is a relocatable ELF object.
    Host,
    /// Any CPU of this machine's architecture. The code is a relocatable ELF object.
    HostBaseline,
    /// An NVIDIA GPU. The code is PTX text.
    Nvidia {
        /// The compute capability, such as 90.
        sm: u32,
    },
    /// An AMD GPU. The code is a version 5 code object.
    Amd {
        /// The processor, such as `gfx1030`.
        processor: String,
    },
}

impl Target {
    /// Whether code for it has an instruction that adds several products, for the dot product of four bytes.
    pub fn has_dot_products(&self) -> bool {
        match self {
            Self::Host | Self::HostBaseline => true,
            Self::Nvidia { sm } => *sm >= 61,
            Self::Amd { processor } => {
                !["gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx1010", "gfx1013"]
                    .contains(&&**processor)
            }
        }
    }
}
