//! What the transfers of one device share.

use std::sync::Arc;

use ochre_agent::{Agent, Error, ErrorKind, Result};
use ochre_events::{Device, Event, Queue, When, Work};
use ochre_sync::Once;

use crate::Tuning;
use crate::engines::Engines;
use crate::kernels::Kernels;
use crate::pins::Pins;
use crate::planner::Terms;
use crate::staging::Staging;

/// One device's means of moving bytes. Making one touches no driver.
pub struct Mover {
    pub(crate) terms: Terms,
    pub(crate) staging: Arc<Staging>,
    pub(crate) pins: Arc<Pins>,
    pub(crate) engines: Engines,
    /// Takes staged pieces and migrations. They are never gated and have no order of their own.
    pub(crate) service: Arc<Queue>,
    kernels: Once<Kernels>,
}

impl Mover {
    /// The mover of a device.
    pub fn new(device: &Arc<Device>, tuning: &Tuning) -> Arc<Self> {
        let agent = device.agent();
        let (costs, capabilities) = (tuning.apply(agent.costs()), agent.capabilities());
        let (host_memory, ring_copies) = (capabilities.host_memory, capabilities.ring_copies);
        Arc::new(Self {
            terms: Terms { costs, forced: tuning.forced, host_memory, ring_copies },
            staging: Staging::new(agent.clone(), costs.chunk, costs.chunks),
            pins: Pins::new(agent.clone(), &costs),
            engines: Engines::default(),
            service: Queue::internal(device),
            kernels: Once::default(),
        })
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        self.service.device()
    }

    /// Loads the blit kernels ahead of need, because a driver may make a load wait for running work.
    /// If that fails, the first transfer that needs them tries again and reports it.
    pub fn prepare(&self) {
        _ = self.kernels().inspect_err(|error| tracing::warn!("the blit kernels did not load: {error}"));
    }

    pub(crate) fn agent(&self) -> &Arc<dyn Agent> {
        self.device().agent()
    }

    /// The blit kernels. The first user on any queue loads them, and the others wait for it (R20).
    pub(crate) fn kernels(&self) -> Result<&Kernels> {
        self.kernels.get_or_try(|| Kernels::load(&**self.agent()))
    }

    /// Starts work that this thread will [`wait`] for.
    pub(crate) fn start(&self, work: Box<dyn Work>) -> Result<Arc<Event>> {
        self.service.enqueue(When { blocking: true, ..When::default() }, work)
    }

    /// Does work, and waits for it.
    pub(crate) fn perform(&self, work: Box<dyn Work>) -> Result<()> {
        wait(&self.start(work)?)
    }
}

pub(crate) fn wait(event: &Arc<Event>) -> Result<()> {
    event.wait().map_err(|_| Error::new(ErrorKind::Lost, "the device failed a copy"))
}
