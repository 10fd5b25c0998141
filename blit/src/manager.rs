//! What the transfers of one device share.

use std::sync::Arc;

use ochre_agent::{Agent, Error, ErrorKind, Result};
use ochre_events::{Device, Event, Queue, When, Work};
use ochre_os::{Once, rank};

use crate::Tuning;
use crate::engines::EngineTable;
use crate::kernels::BlitKernels;
use crate::pins::PinTable;
use crate::planner::Planner;
use crate::staging::Staging;

/// One device's means of moving bytes. Making one calls no driver.
pub struct TransferManager {
    pub(crate) planner: Planner,
    pub(crate) staging: Arc<Staging>,
    pub(crate) pins: Arc<PinTable>,
    pub(crate) engines: EngineTable,
    /// Takes staged pieces and migrations. They are never gated and have no order of their own.
    pub(crate) internal_queue: Arc<Queue>,
    kernels: Once<BlitKernels, rank::BlitKernels>,
}

impl TransferManager {
    /// The manager of a device.
    pub fn new(device: &Arc<Device>, tuning: &Tuning) -> Arc<Self> {
        let agent = device.agent();
        let (costs, capabilities) = (tuning.apply(agent.costs()), agent.capabilities());
        let (host_memory, ring_copies) = (capabilities.host_memory, capabilities.ring_copies);
        Arc::new(Self {
            planner: Planner { costs, forced: tuning.forced, host_memory, ring_copies },
            staging: Staging::new(agent.clone(), costs.chunk, costs.chunks),
            pins: PinTable::new(agent.clone(), &costs),
            engines: EngineTable::default(),
            internal_queue: Queue::internal(device),
            kernels: Once::default(),
        })
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        self.internal_queue.device()
    }

    /// Loads the blit kernels ahead of need, because a driver may make a load wait for running work.
    /// If that fails, the first transfer that needs them tries again and reports it.
    pub fn prepare(&self) {
        if let Err(error) = self.kernels() {
            tracing::warn!("the blit kernels did not load: {error}");
        }
    }

    pub(crate) fn agent(&self) -> &Arc<dyn Agent> {
        self.device().agent()
    }

    /// The blit kernels. The first user on any queue loads them, and the others wait for it (R20).
    pub(crate) fn kernels(&self) -> Result<&BlitKernels> {
        self.kernels.get_or_try(|| BlitKernels::load(&**self.agent()))
    }

    /// Starts a copy of the runtime's own, which this thread will [`wait`] for.
    pub(crate) fn start(&self, work: Box<dyn Work>) -> Result<Arc<Event>> {
        self.internal_queue.enqueue(When { blocking: true, ..When::default() }, work)
    }

    /// Makes such a copy, and waits for it.
    pub(crate) fn run(&self, work: Box<dyn Work>) -> Result<()> {
        wait(&self.start(work)?)
    }
}

pub(crate) fn wait(copy: &Arc<Event>) -> Result<()> {
    copy.wait().map_err(|_| Error::new(ErrorKind::Lost, "the device failed a copy"))
}
