//! The devices of one process.

use std::sync::Arc;

use ochre_compiler::Compiler;
use ochre_events::{Hooks, Scheduler};

use super::discovery::Discovered;
use crate::code::Toolchain;
use crate::device::Device;
use crate::settings::Settings;

/// A set of devices that can share contexts.
pub struct Platform {
    devices: Vec<Arc<Device>>,
    /// A forked child has none of its parent's threads, so this is the platform's too.
    pub toolchain: Toolchain,
}

impl Platform {
    /// Wraps the discovered devices, and gives them one scheduler. This starts no thread.
    pub fn new(
        found: Vec<Discovered>,
        settings: &Settings,
        compiler: &'static Compiler,
        hooks: &'static Hooks,
    ) -> Self {
        let scheduler = Scheduler::new(hooks);
        let mut devices = Vec::new();
        for discovered in found {
            let device = match discovered {
                Discovered::Agent(agent) => Device::new(agent, &scheduler, &settings.transfers),
                Discovered::Physical(physical) => {
                    Device::on_demand(physical, &scheduler, &settings.transfers)
                }
            };
            tracing::info!("found {}", device.properties().name);
            devices.push(device);
        }
        Self { devices, toolchain: Toolchain::new(compiler, settings.specialisation, hooks) }
    }

    /// The devices, in the order in which they were found.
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
