//! Discovering devices. No other module names the real agents.

use std::sync::Arc;

use ochre_agent::{Agent, PhysicalDevice};

use crate::settings::{Family, Settings};

/// A device, as its family finds it.
pub enum Discovered {
    /// It has one agent for the life of the process.
    Agent(Arc<dyn Agent>),
    /// It has an agent only while a context uses it.
    Physical(Arc<dyn PhysicalDevice>),
}

/// Finds the devices that `settings` allows: GPUs first, the CPU last.
pub fn discover(settings: &Settings) -> Vec<Discovered> {
    let mut found = Vec::new();
    for family in &settings.devices {
        match family {
            Family::Amd => found.extend(ochre_rocr::discover().into_iter().map(Discovered::Agent)),
            Family::Nvidia => found.extend(ochre_cuda::discover().into_iter().map(Discovered::Physical)),
            Family::Cpu => found.extend(ochre_host::discover().into_iter().map(Discovered::Agent)),
        }
    }
    found
}
