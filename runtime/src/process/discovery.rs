//! Discovering devices. No other module names the real agents.

use std::sync::Arc;

use ochre_agent::{Agent, PhysicalDevice};

use crate::settings::{AgentKind, Settings};

/// A device, as its agent finds it.
pub enum Discovered {
    /// It has one agent for the life of the process.
    Agent(Arc<dyn Agent>),
    /// It has an agent only while a context uses it.
    Physical(Arc<dyn PhysicalDevice>),
}

/// Finds the devices that `settings` allows: GPUs first, the CPU last.
pub fn discover(settings: &Settings) -> Vec<Discovered> {
    let mut found = Vec::new();
    for kind in &settings.devices {
        match kind {
            AgentKind::Amd => found.extend(ochre_rocr::discover().into_iter().map(Discovered::Agent)),
            AgentKind::Nvidia => found.extend(ochre_cuda::discover().into_iter().map(Discovered::Physical)),
            AgentKind::Cpu => found.extend(ochre_host::discover().into_iter().map(Discovered::Agent)),
        }
    }
    found
}
