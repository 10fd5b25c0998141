//! Memory that a command uses.

use std::sync::Arc;

use ochre_agent::{Agent, DevicePtr, HostPtr};

/// Where one byte of a buffer is, for one device.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// Its address on that device.
    pub device: DevicePtr,
    /// Its address on the host, if the device uses the buffer in host memory.
    pub host: Option<HostPtr>,
    /// Who else uses the same memory.
    pub sharing: Sharing,
}

impl Addresses {
    /// Those of a later byte.
    #[inline]
    pub fn offset_by(self, bytes: usize) -> Self {
        Self { device: self.device + bytes, host: self.host.map(|host| host + bytes), ..self }
    }
}

/// Whether memory is used past a device's caches, and whether it is the device's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Others touch it only through commands whose fences the core chooses.
    Private,
    /// The host, a peer or another API may touch it between any two commands.
    Exposed,
    /// It is another GPU's memory, which the device reaches over their link.
    Peer,
}

impl Sharing {
    /// Whether each read needs a system-scope acquire, and each write a system-scope release (R10, R11).
    #[inline]
    pub fn needs_system_fences(self) -> bool {
        self != Self::Private
    }
}

/// A buffer's bytes as one device reaches them.
#[derive(Clone)]
pub struct DeviceView {
    /// Where the first byte is.
    pub start: Addresses,
    /// The GPU whose memory it is, if that is a [peer](Sharing::Peer) that the platform has.
    pub peer: Option<Arc<dyn Agent>>,
    /// Keeps the memory alive.
    pub keeper: Arc<dyn Send + Sync>,
}
