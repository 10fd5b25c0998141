//! What compiled kernels and the code that launches them agree on.
//!
//! On every target a kernel takes one block of bytes: its own arguments, at the offsets in
//! [`ArgInfo`], then an [`Implicit`] block. The core fills that block without knowing the device.

mod kernel;
mod launch;

pub use kernel::{Access, ArgInfo, ArgKind, DeviceCode, KernelInfo};
pub use launch::{HostEntry, HostGroups, Implicit, LOCAL_ALIGN, PrintfHeader};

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
