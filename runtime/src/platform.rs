//! The devices of one process.

use std::sync::Arc;

use ochre_agent::Agent;
use ochre_events::{Hooks, Scheduler};

use crate::{Device, Settings};

/// A set of devices that can share contexts.
pub struct Platform {
    devices: Vec<Arc<Device>>,
}

impl Platform {
    /// Makes a device of each agent. No thread starts.
    pub fn new(agents: Vec<Arc<dyn Agent>>, settings: &Settings, hooks: &'static Hooks) -> Self {
        let scheduler = Scheduler::new(hooks);
        let devices = agents.into_iter().map(|agent| Device::new(agent, &scheduler, &settings.transfers));
        Self { devices: devices.collect() }
    }

    /// The devices, in the order of their agents.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// Prepares for the process's exit. Later exit handlers can still release their objects.
    pub fn shut_down(&self) {
        for device in &self.devices {
            device.shut_down();
        }
    }
}
