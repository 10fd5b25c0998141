//! One GPU, as the core sees it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{
    Agent, Capabilities, Costs, DeviceCode, DeviceProperties, Direction, Error, HostPtr, Kernel, Link,
    Memory, MemoryCopy, Packet, Pool, Recording, Result, Ring, Signal, SignalKind,
};

use crate::driver::Driver;
use crate::engine::Engines;
use crate::memory::{Allocation, Pin};
use crate::recording::AqlRecording;
use crate::ring::{self, AqlRing};
use crate::signal::HsaSignal;
use crate::topology::{self, Node};
use crate::{code, downcast};

const CAPABILITIES: Capabilities = Capabilities {
    host_memory: false,
    coherent: false,
    ring_waits: true,
    parks: true,
    ring_copies: false,
    costly_signals: false,
    zero_copy: true,
    ring_packets: ring::PACKETS,
    segment_packets: 256,
    // A GPU has about two dozen hardware queues for all processes, and slows down beyond them.
    private_rings: 8,
    shared_rings: 4,
    // An SDMA ring holds at least 1 MiB, and a copy with five waits takes under 512 bytes of it.
    engine_copies: 1024,
    spin: Duration::from_micros(50),
};

pub(crate) struct Gpu {
    pub driver: &'static Driver,
    pub node: Node,
    engines: Engines,
}

impl Gpu {
    pub fn new(driver: &'static Driver, node: Node) -> Self {
        Self { driver, engines: Engines::new(driver, &node), node }
    }
}

// SAFETY: ROCr allocates, locks and copies the lengths that it is given.
unsafe impl Agent for Gpu {
    fn properties(&self) -> &DeviceProperties {
        &self.node.properties
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn costs(&self) -> Costs {
        Costs::HIP
    }

    fn free_memory(&self) -> Option<u64> {
        crate::topology::free_memory(&*self.driver.enter().ok()?, self.node.agent).ok()
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        let Node { agent, device_pool, host, .. } = self.node;
        Ok(Box::new(match pool {
            Pool::Device => Allocation::on_device(self.driver, agent, device_pool, len)?,
            Pool::Host => Allocation::on_host(self.driver, agent, host.pool, len)?,
        }))
    }

    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller keeps the pages mapped.
        Ok(Box::new(unsafe { Pin::new(self, pages.start.addr()..pages.end.addr()) }?))
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(HsaSignal::new(self.driver, kind)?))
    }

    fn ring(&self) -> Result<Arc<dyn Ring>> {
        Ok(Arc::new(AqlRing::new(self)?))
    }

    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
        code::load(self, code)
    }

    fn record(&self, packets: &[Packet<'_>]) -> Result<Option<Arc<dyn Recording>>> {
        Ok(Some(Arc::new(AqlRecording::new(self, packets)?)))
    }

    fn engines(&self, direction: &Direction) -> u32 {
        self.engines.offered(direction)
    }

    unsafe fn copy(
        &self,
        engine: u32,
        copy: &MemoryCopy,
        waits: &[Arc<dyn Signal>],
        completion: &Arc<dyn Signal>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the ranges and signals valid.
        unsafe { self.engines.copy(engine, copy, waits, downcast(&**completion)?) }
    }

    fn link(&self, source: &dyn Agent) -> Option<Link> {
        let source: &Self = downcast(source).ok()?;
        let hsa = self.driver.enter().ok()?;
        topology::can_access(&hsa, self.node.agent, source.node.device_pool)
            .then_some(Link { preferred_engines: 0, kernels: true })
    }

    fn fault(&self) -> Option<Error> {
        self.driver.fault()
    }

    fn shut_down(&self) {
        self.driver.close();
    }
}
