//! The agent for the host's own processors.
//!
//! A ring is a list of tasks, which one thread at a time runs in order. That thread is a worker, or an application
//! thread that is waiting for the ring anyway. A short task wakes no worker, because the wake-up would cost more
//! than the task. A task that turns out to be long becomes a job, whose work-groups the workers share.

mod autotuner;
mod cgroup;
#[cfg(all(test, feature = "loom"))]
mod interleavings;
mod job;
mod launch;
mod properties;
mod ring;
mod scratch;
mod signal;
mod sync;
mod task;
mod topology;
mod workers;

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ochre_agent::{
    AffinityDomain, Agent, Capabilities, Costs, DeviceCode, DeviceProperties, DevicePtr, Error, ErrorKind,
    HostPtr, Kernel, Memory, Partition, Pool, Priority, Result, Ring, Signal, SignalCost, SignalKind,
};
use ochre_loader::Image;
pub use ochre_loader::write_perf_map;
use ochre_os as os;

use crate::launch::HostKernel;
use crate::ring::HostRing;
use crate::signal::HostSignal;
use crate::topology::Cores;
use crate::workers::Workers;

const CAPABILITIES: Capabilities = Capabilities {
    host_memory: true,
    integrated: false,
    coherent: true,
    ring_waits: false,
    parks: false,
    ring_copies: true,
    slow_engine_waits: false,
    signal_cost: SignalCost::Free,
    zero_copy: true,
    ring_packets: 4096,
    segment_packets: 1024,
    // A ring is only a list, so no queue needs to share one and wait for another queue's kernel.
    private_rings: u32::MAX,
    shared_rings: u32::MAX,
    engine_copies: 0,
    spin: Duration::from_micros(20),
};

/// The CPU, as one device over all the cores that the process may use.
pub fn discover() -> Vec<Arc<dyn Agent>> {
    vec![Host::new(properties::gather(), None)]
}

struct Host {
    properties: DeviceProperties,
    workers: Arc<Workers>,
    /// The cores that the process could use when the compute units were counted.
    allowed: Vec<usize>,
    /// The whole CPU's are read when they are first needed.
    cores: OnceLock<Cores>,
    /// It is there if this is a sub-device on one node.
    node: Option<u32>,
}

impl Host {
    /// The whole CPU, or a sub-device that is bound to some `cores`.
    fn new(properties: DeviceProperties, cores: Option<Cores>) -> Arc<Self> {
        // Linux overcommits, so too large an allocation succeeds and the process is killed when it touches it. The
        // kernels' private and local memory is therefore held to half of the device's.
        let (threads, budget) = (properties.compute_units as usize, properties.memory as usize / 2);
        Arc::new(Self {
            workers: Workers::new(threads, budget, cores.as_ref().map(Cores::numbers)),
            properties,
            allowed: cores.as_ref().map_or_else(os::allowed_cores, Cores::numbers),
            node: cores.as_ref().and_then(Cores::node),
            cores: cores.map(OnceLock::from).unwrap_or_default(),
        })
    }

    fn cores(&self) -> &Cores {
        self.cores
            .get_or_init(|| Cores::read(Path::new("/"), self.allowed.clone(), self.properties.compute_units))
    }
}

// SAFETY: its allocations are blocks of the length asked for, and the CPU reaches all host memory.
unsafe impl Agent for Host {
    fn properties(&self) -> &DeviceProperties {
        &self.properties
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn costs(&self) -> Costs {
        Costs { inline_up_to: 128 << 10, pin_piece: usize::MAX, pin_budget: usize::MAX, ..Costs::HIP }
    }

    fn affinity_domains(&self) -> Vec<AffinityDomain> {
        self.cores().domains()
    }

    fn partition(&self, partition: &Partition) -> Vec<Arc<dyn Agent>> {
        let part = |cores: Cores| {
            Self::new(
                DeviceProperties { compute_units: cores.compute_units, ..self.properties.clone() },
                Some(cores),
            ) as _
        };
        self.cores().divide(partition).into_iter().map(part).collect()
    }

    fn numa_node(&self) -> Option<u32> {
        self.node
    }

    fn allocate(&self, _pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(os::Block::new(len, 256)?))
    }

    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>> {
        Ok(Box::new(PinnedInPlace(pages.start)))
    }

    fn start(&self) -> io::Result<()> {
        self.workers.start()
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(HostSignal::new(kind.timed)))
    }

    fn ring(&self, priority: Priority) -> Result<Arc<dyn Ring>> {
        Ok(HostRing::new(&self.workers, priority))
    }

    fn check_loading(&self) -> Result<()> {
        ochre_loader::check_permission().map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))
    }

    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
        let image =
            Image::load(&code.image).map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))?;
        let image = Arc::new(image);
        code.kernels.iter().map(|info| Ok(Arc::new(HostKernel::new(&image, info)?) as _)).collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.workers.close();
    }
}

/// Pinned memory. The CPU can use any host address, so pinning only records it.
struct PinnedInPlace(HostPtr);

// SAFETY: the caller of `Agent::pin` keeps the pages mapped.
unsafe impl Memory for PinnedInPlace {
    fn address(&self) -> DevicePtr {
        DevicePtr::same_as_host(self.0)
    }

    fn host(&self) -> *mut u8 {
        self.0.as_ptr()
    }
}
