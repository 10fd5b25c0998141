//! One GPU, as the core sees it.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{
    Agent, Capabilities, Costs, DeviceCode, DeviceProperties, Direction, Error, ErrorKind, Exportable,
    ForeignAllocation, HostPtr, Imported, Kernel, Link, Memory, MemoryCopy, Packet, Pool, Priority,
    Recording, Result, Ring, Signal, SignalCost, SignalKind,
};

use crate::budget::Budget;
use crate::driver::Driver;
use crate::engine::Engines;
use crate::memory::{Allocation, Pin};
use crate::recording::AqlRecording;
use crate::ring::{self, AqlRing};
use crate::shadowed::Shadowed;
use crate::signal::HsaSignal;
use crate::topology::{self, Node};
use crate::{code, downcast, sharing};

/// Each ring has a save area of some tens of megabytes, so a GPU with many hardware queues gets only this many.
const MAX_RINGS: u64 = 12;

pub(crate) struct Gpu {
    pub driver: &'static Driver,
    pub node: Node,
    capabilities: Capabilities,
    engines: Engines,
    /// The host memory that an APU's buffers may still take.
    budget: Option<Arc<Budget>>,
}

impl Gpu {
    pub fn new(driver: &'static Driver, node: Node) -> Self {
        let budget = node.is_apu.then(|| Budget::new(node.properties.memory));
        Self { driver, capabilities: capabilities(&node), engines: Engines::new(driver, &node), budget, node }
    }
}

fn capabilities(node: &Node) -> Capabilities {
    // Rings beyond the hardware's queues take turns, and a barrier can then wait for a ring that is not running.
    // ROCr keeps one queue for itself.
    let rings = (node.hardware_queues - 1).clamp(1, MAX_RINGS) as u32;
    let shared_rings = (rings / 3).max(1);
    Capabilities {
        host_memory: false,
        integrated: node.is_apu,
        coherent: false,
        ring_waits: true,
        parks: true,
        ring_copies: false,
        slow_engine_waits: true,
        signal_cost: SignalCost::Small,
        zero_copy: true,
        ring_packets: ring::PACKETS,
        segment_packets: 256,
        private_rings: rings - shared_rings,
        shared_rings,
        // An SDMA ring holds at least 1 MiB, and a copy with five waits takes under 512 bytes of it.
        engine_copies: 1024,
        spin: Duration::from_micros(50),
    }
}

// SAFETY: ROCr allocates, locks and copies the lengths that it is given.
unsafe impl Agent for Gpu {
    fn properties(&self) -> &DeviceProperties {
        &self.node.properties
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn costs(&self) -> Costs {
        // An APU pins the application's memory for as long as a buffer lies in it.
        let Node { is_apu, ref properties, .. } = self.node;
        let pin_budget = if is_apu { properties.memory as usize } else { Costs::HIP.pin_budget };
        // One lock can have any size, and each further one would cost a copy.
        Costs { pin_budget, pin_piece: pin_budget, ..Costs::HIP }
    }

    fn free_memory(&self) -> Option<u64> {
        match &self.budget {
            Some(budget) => Some(budget.left()),
            None => topology::free_memory(&*self.driver.enter().ok()?, self.node.agent).ok(),
        }
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        let Node { agent, device_pool, host, has_host_atomics, .. } = self.node;
        let on_host = |pool| Allocation::on_host(self.driver, agent, pool, len);
        Ok(Box::new(match pool {
            Pool::Device => Allocation::on_device(self.driver, agent, device_pool, len)?,
            Pool::Host => {
                let reservation = self.budget.as_ref().map(|budget| budget.reserve(len)).transpose()?;
                on_host(host.coarse_pool)?.keeping(reservation)
            }
            Pool::FineGrained => on_host(if has_host_atomics { host.fine_pool } else { host.coarse_pool })?,
        }))
    }

    fn allocate_shadowed(&self, len: usize) -> Result<Box<dyn Memory>> {
        if self.node.is_apu {
            return Err(Error::new(ErrorKind::Refused, "an APU works in the host's own pages"));
        }
        Ok(Box::new(Shadowed::new(self, len)?))
    }

    fn allocate_exportable(&self, len: usize) -> Result<Exportable> {
        sharing::allocate(self, len)
    }

    fn import(&self, descriptor: BorrowedFd<'_>, len: usize) -> Result<Imported> {
        sharing::import(self, descriptor, len)
    }

    fn find_allocation(&self, pointer: HostPtr) -> Option<ForeignAllocation> {
        sharing::find_allocation(self.driver, pointer)
    }

    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller keeps the pages mapped.
        Ok(Box::new(unsafe { Pin::new(self, pages.start.addr()..pages.end.addr()) }?))
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(HsaSignal::new(self.driver, kind)?))
    }

    fn ring(&self, priority: Priority) -> Result<Arc<dyn Ring>> {
        Ok(Arc::new(AqlRing::new(self, priority)?))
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

    fn idle_engines(&self, direction: &Direction) -> u32 {
        self.engines.idle(direction)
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
        let is_linked =
            topology::can_access(&*self.driver.enter().ok()?, self.node.agent, source.node.device_pool);
        is_linked
            .then(|| Link { preferred_engines: self.engines.preferred(source.node.agent), kernels: true })
    }

    fn fault(&self) -> Option<Error> {
        self.driver.fault()
    }

    fn shut_down(&self) {
        self.driver.close();
    }
}
