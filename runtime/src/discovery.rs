//! The one place that names the real agents.

use std::sync::Arc;

use ochre_agent::Agent;

use crate::{Family, Settings};

/// Finds the devices that `settings` allows: GPUs first, the CPU last.
pub fn discover(settings: &Settings) -> Vec<Arc<dyn Agent>> {
    let agents = settings.devices.iter().flat_map(|family| match family {
        Family::Amd => ochre_rocr::discover(),
        Family::Nvidia => ochre_cuda::discover(),
        Family::Cpu => ochre_host::discover(),
    });
    agents.inspect(|agent| tracing::info!("found {}", agent.facts().name)).collect()
}
