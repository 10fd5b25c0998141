//! What compiled kernels and the code that launches them agree on.
//!
//! On every target a kernel takes one block of bytes: its own arguments, at the offsets in
//! [`ArgInfo`], then an [`Implicit`] block. The core fills that block without knowing the device.
//! Arguments that are too large for it go [through memory](KernelInfo::indirect_size).

mod checks;
mod children;
mod facts;
mod image;
mod kernel;
mod launch;
mod pipe;

pub use checks::{
    Action, AllocationBounds, Bounds, CheckBlock, CheckLevel, CheckedVariable, Checks, FIRST_ALLOCATION,
    Fault, GroupState, HostCalls, Location, MAX_SITES, NULL_OBJECT, Site, Space, UNBOUNDED, UNKNOWN_OBJECT,
    WatchedAccess,
};
pub use children::{
    BlockLimits, ChildRequest, DeviceEvent, EventTable, MAX_DEVICE_EVENTS, ParentBlock, QueueHeader,
    RequestHeader,
};
pub use facts::{ArgumentFact, Facts, MAX_KNOWN_SIZE, POINTER_ALIGN, RangeFacts, VariantKind};
pub use image::{ImageArgument, ImageType};
pub use kernel::{Access, ArgInfo, ArgKind, Contents, DeviceCode, KernelInfo, Registers, Variable};
pub use launch::{
    HostEntry, HostGroups, Implicit, LOCAL_ALIGN, LOCAL_MARGIN, MAX_ARGUMENT_BLOCK, MAX_ARGUMENT_BYTES,
    PrintfHeader,
};
pub use pipe::PipeHeader;

/// The AMD processors that [`Target::Amd`] may name.
pub const AMD_PROCESSORS: &[&str] = &[
    "gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034",
    "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152",
    "gfx1153", "gfx1200", "gfx1201",
];

/// The oldest NVIDIA compute capability that [`Target::Nvidia`] may name.
pub const OLDEST_NVIDIA_SM: u32 = 60;

/// The largest work-group that compiled code can run.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// The largest work-group on AMD GPUs, for a kernel that does not require a larger one. As in AMD's own runtime,
/// this leaves each work-item more registers.
pub const MAX_AMD_GROUP_SIZE: u32 = 256;

/// The family of a [`Target`]. A program with inline assembly, or with a vendor's built-in functions, is tied to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Architecture {
    /// CPUs.
    X86,
    /// NVIDIA GPUs.
    Nvptx,
    /// AMD GPUs.
    Amdgcn,
}

impl Architecture {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::X86, Self::Nvptx, Self::Amdgcn];

    /// Its name in program binaries.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86 => "x86",
            Self::Nvptx => "nvptx",
            Self::Amdgcn => "amdgcn",
        }
    }

    /// Its devices, for a message.
    pub fn devices(self) -> &'static str {
        match self {
            Self::X86 => "x86 CPUs",
            Self::Nvptx => "NVIDIA GPUs",
            Self::Amdgcn => "AMD GPUs",
        }
    }
}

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
    /// Its family.
    pub fn architecture(&self) -> Architecture {
        match self {
            Self::Host | Self::HostBaseline => Architecture::X86,
            Self::Nvidia { .. } => Architecture::Nvptx,
            Self::Amd { .. } => Architecture::Amdgcn,
        }
    }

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
