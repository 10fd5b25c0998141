//! Device memory that other processes or APIs use too.

use std::ops::Range;
use std::os::fd::OwnedFd;

use crate::{DevicePtr, Memory};

/// A [`DeviceProperties::uuid`](crate::DeviceProperties::uuid).
pub type Uuid = [u8; 16];

/// Device memory, and a descriptor by which another process or API can import it.
pub struct Exportable {
    /// The memory.
    pub memory: Box<dyn Memory>,
    /// It is closed on `exec`.
    pub descriptor: OwnedFd,
}

/// Device memory that an agent has mapped from a descriptor.
pub struct Imported {
    /// The mapping. It keeps the memory, whatever becomes of its exporter.
    pub memory: Box<dyn Memory>,
    /// The GPU in whose memory it lies, if the driver names one (R8).
    pub owner: Option<Uuid>,
}

/// An allocation of device memory that another user of the driver has made in this process, such as CUDA or HIP.
pub struct ForeignAllocation {
    /// Its addresses.
    pub range: Range<DevicePtr>,
    /// The GPU in whose memory it lies.
    pub owner: Uuid,
}
