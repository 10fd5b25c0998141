//! Memory that a command uses.

use std::sync::Arc;

use ochre_agent::{DevicePtr, HostPtr};

/// Where one byte of a buffer is, for one device.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// Its address on that device.
    pub device: DevicePtr,
    /// Its address on the host, if the device uses the buffer in host memory.
    pub host: Option<HostPtr>,
}

/// A buffer's bytes as one device reaches them.
#[derive(Clone)]
pub struct DeviceView {
    /// Where the first byte is.
    pub start: Addresses,
    /// Keeps the memory alive.
    pub owner: Arc<dyn Send + Sync>,
}
