//! Devices that have an agent only while a context uses them.

use std::sync::Arc;

use crate::{Agent, DeviceProperties, Result};

/// A device whose driver holds device memory for as long as the device is open. The core opens it
/// for the first context, and drops the agent and all that it made after the last.
pub trait PhysicalDevice: Send + Sync {
    /// What the device is.
    fn properties(&self) -> &DeviceProperties;

    /// Returns false if [`open`](Self::open) is known to fail. It takes nothing from the device.
    fn is_available(&self) -> bool;

    /// Makes an agent, or says why this process cannot use the device now. The agent does not
    /// [share the host's memory](crate::Capabilities::host_memory).
    fn open(&self) -> Result<Arc<dyn Agent>>;

    /// Does what [`Agent::shut_down`] does, for every agent that the device has had.
    fn shut_down(&self);
}
