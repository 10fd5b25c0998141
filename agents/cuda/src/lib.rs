//! The agent for NVIDIA GPUs, over the CUDA driver. It needs no toolkit.

mod backlog;
mod chain;
mod clock;
mod driver;
mod gpu;
mod graph;
mod janitor;
mod launch;
mod memory;
mod module;
mod shadowed;
mod signal;
mod stream;

use std::any::Any;
use std::error::Error as _;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ochre_abi::OLDEST_NVIDIA_SM;
use ochre_agent::{
    Agent, Capabilities, Copy, Costs, DeviceCode, DeviceKind, Direction, Error, ErrorKind, Facts, Kernel,
    Link, Memory, Packet, Pool, Recording, Result, Ring, Signal, SignalKind, Target,
};
use ochre_sync::Once;

use crate::driver::{Attribute, Driver, call};
use crate::gpu::Gpu;
use crate::graph::Graph;
use crate::memory::{DeviceMemory, HostMemory};
use crate::shadowed::Shadowed;
use crate::signal::CudaSignal;
use crate::stream::Stream;

const CAPABILITIES: Capabilities = Capabilities {
    host_memory: false,
    coherent: true,
    ring_waits: true,
    parks: false,
    ring_copies: true,
    costly_signals: true,
    zero_copy: false,
    // A stream blocks its caller at about 1,000 operations, and a timed packet is four.
    ring_packets: 240,
    segment_packets: 4096,
    private_rings: 32,
    shared_rings: 4,
    engine_copies: 96,
    // Its signals cannot interrupt, and a thread that sleeps between polls is about 100 µs late.
    spin: Duration::from_millis(10),
};

/// A pin costs half a millisecond or more, so staging on several threads wins at every size.
const COSTS: Costs = Costs {
    blit_up_to: 128 << 10,
    pin_above: usize::MAX,
    pin_early: false,
    pin_piece: 256 << 20,
    chunk: 4 << 20,
    chunks: 20,
    staging_threads: 12,
    ..Costs::HIP
};

/// The GPUs that the driver shows. Without a driver there are none, and the log says why.
pub fn discover() -> Vec<Arc<dyn Agent>> {
    let missing = |error: libloading::Error| {
        Error::new(
            ErrorKind::Refused,
            format!("cannot load the driver: {}", error.source().unwrap_or(&error)),
        )
    };
    let found = Driver::open().map_err(missing).and_then(|cuda| {
        // SAFETY: these calls need nothing but a valid pointer.
        let count = unsafe { call!(cuda, init(0)).and_then(|()| call!(cuda, device_count(out))) }?;
        let describe = |ordinal| {
            let described = Cuda::new(cuda, ordinal).map(|agent| Arc::new(agent) as _);
            described.inspect_err(|error| tracing::info!("NVIDIA GPU {ordinal} is left out: {error}")).ok()
        };
        Ok((0..count).filter_map(describe).collect())
    });
    found.inspect_err(|error| tracing::info!("no NVIDIA GPU: {error}")).unwrap_or_default()
}

struct Cuda {
    gpu: Arc<Gpu>,
    facts: Facts,
    registers_per_group: u32,
    /// One stream for each direction, so that reads and writes overlap.
    engines: [Once<Stream>; 2],
}

impl Cuda {
    fn new(cuda: &'static Driver, ordinal: c_int) -> Result<Self> {
        // SAFETY: the ordinal is below the driver's count.
        let get = |attribute| unsafe {
            call!(cuda, device_attribute(out, attribute, ordinal)).map(|n: c_int| n as u32)
        };
        let sm = 10 * get(Attribute::Major)? + get(Attribute::Minor)?;
        if sm < OLDEST_NVIDIA_SM || get(Attribute::StreamMemoryOperations)? == 0 {
            return Err(Error::new(ErrorKind::Refused, "it is too old, or its streams cannot write signals"));
        }
        let mut name = [0u8; 256];
        // SAFETY: as above, and the length is the buffer's.
        let (memory, uuid): (usize, _) = unsafe {
            call!(cuda, device_name(name.as_mut_ptr().cast(), name.len() as c_int, ordinal))?;
            (call!(cuda, device_memory(out, ordinal))?, call!(cuda, device_uuid(out, ordinal))?)
        };
        let facts = Facts {
            name: module::c_string(&name).to_string_lossy().into(),
            vendor_id: 0x10de,
            uuid,
            kind: DeviceKind::Gpu,
            target: Target::Nvidia { sm },
            compute_units: get(Attribute::Multiprocessors)?,
            clock_mhz: get(Attribute::ClockKhz).unwrap_or(0) / 1000,
            memory: memory as u64,
            error_correction: get(Attribute::Ecc)? != 0,
            cache: get(Attribute::L2Size)?.into(),
            cache_line: 128,
            local_memory: get(Attribute::SharedMemory)?,
            max_group_size: get(Attribute::MaxThreads)?,
            max_group_extent: [
                get(Attribute::MaxBlockX)?,
                get(Attribute::MaxBlockY)?,
                get(Attribute::MaxBlockZ)?,
            ],
            max_groups: [get(Attribute::MaxGridX)?, get(Attribute::MaxGridY)?, get(Attribute::MaxGridZ)?],
            lanes: get(Attribute::WarpSize)?,
            vector_bytes: 4,
        };
        let registers_per_group = get(Attribute::RegistersPerBlock)?;
        Ok(Self { gpu: Gpu::new(cuda, ordinal), facts, registers_per_group, engines: Default::default() })
    }
}

impl Agent for Cuda {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn costs(&self) -> Costs {
        COSTS
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        Ok(match pool {
            Pool::Device => Box::new(DeviceMemory::new(&self.gpu, len)?),
            Pool::Host => Box::new(HostMemory::new(&self.gpu, len)?),
        })
    }

    fn allocate_shadowed(&self, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Shadowed::new(&self.gpu, len)?))
    }

    unsafe fn pin(&self, pages: Range<usize>) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { HostMemory::borrow(&self.gpu, pages) }?))
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(CudaSignal::new(&self.gpu, kind.timed)?))
    }

    fn ring(&self) -> Result<Arc<dyn Ring>> {
        Ok(Arc::new(Stream::new(&self.gpu)?))
    }

    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
        module::load(&self.gpu, code, (self.registers_per_group / self.facts.max_group_size) as usize)
    }

    fn record(&self, packets: &[Packet<'_>]) -> Result<Option<Arc<dyn Recording>>> {
        Ok(Some(Arc::new(Graph::new(&self.gpu, packets)?)))
    }

    fn engines(&self, direction: &Direction) -> u32 {
        if matches!(direction, Direction::ToHost) { 0b10 } else { 0b01 }
    }

    unsafe fn copy(
        &self,
        engine: u32,
        copy: &Copy,
        waits: &[Arc<dyn Signal>],
        completion: &Arc<dyn Signal>,
    ) -> Result<()> {
        let stream = self.engines[engine as usize].get_or_try(|| Stream::new(&self.gpu))?;
        // SAFETY: the caller's promise.
        unsafe { stream.send(waits, Packet::Copy(copy), Some(completion)) }
    }

    fn link(&self, source: &dyn Agent) -> Option<Link> {
        let source = (source as &dyn Any).downcast_ref::<Self>()?;
        let cuda = self.gpu.enter().ok()?;
        // SAFETY: both ordinals are the driver's.
        let linked: c_int =
            unsafe { call!(cuda, can_access_peer(out, self.gpu.ordinal, source.gpu.ordinal)) }.ok()?;
        (linked != 0).then_some(Link { preferred_engines: 0, kernels: false })
    }

    fn fault(&self) -> Option<Error> {
        self.gpu.fault(None)
    }

    fn shut_down(&self) {
        self.gpu.shut_down();
    }
}
