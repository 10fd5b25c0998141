//! The device and the agent, as the core sees them.

use std::any::Any;
use std::ffi::c_int;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ochre_agent::{
    Agent, Capabilities, Costs, DeviceCode, DeviceProperties, Direction, Error, ErrorKind, Exportable,
    ForeignAllocation, GlResource, GlStorage, HostPtr, Imported, Kernel, Link, Memory, MemoryCopy, Packet,
    PhysicalDevice, Pool, Priority, Recording, Result, Ring, Signal, SignalCost, SignalKind, Texture,
    TextureView,
};
use ochre_os::{Mutex, Once, rank};

use crate::context::Context;
use crate::device::Device;
use crate::device_memory::DeviceMemory;
use crate::driver::{CU_COMPUTEMODE_EXCLUSIVE_PROCESS, CU_COMPUTEMODE_PROHIBITED, CUdevice, call};
use crate::graph::Graph;
use crate::host_memory::HostMemory;
use crate::shadowed::Shadowed;
use crate::signal::CudaSignal;
use crate::stream::Stream;
use crate::texture::TextureObject;
use crate::{graphics, module, sharing};

const CAPABILITIES: Capabilities = Capabilities {
    host_memory: false,
    integrated: false,
    coherent: true,
    ring_waits: true,
    parks: false,
    ring_copies: true,
    slow_engine_waits: false,
    signal_cost: SignalCost::Large,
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

/// Without memory operations a stream cannot wait for another. So the host waits, and each queue's stream copies.
const WITHOUT_MEMORY_OPERATIONS: Capabilities = Capabilities { ring_waits: false, ..CAPABILITIES };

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

/// How long a CUDA context outlives its agent. Destroying one and creating another takes over 200 ms,
/// which a program that releases its OpenCL context and makes another at once should not pay.
const CONTEXT_REUSE: Duration = Duration::from_millis(100);

pub(crate) struct CudaDevice {
    device: Arc<Device>,
    /// The context of the latest agent.
    latest: Mutex<Weak<Context>, rank::AgentSetup>,
}

impl CudaDevice {
    pub fn new(device: Arc<Device>) -> Self {
        Self { device, latest: Mutex::default() }
    }

    fn new_context(&self) -> Result<Arc<Context>> {
        match self.device.compute_mode()? {
            CU_COMPUTEMODE_PROHIBITED => {
                Err(Error::new(ErrorKind::Refused, "its compute mode is prohibited"))
            }
            CU_COMPUTEMODE_EXCLUSIVE_PROCESS => Context::primary(&self.device).map_err(|error| {
                let reason = "it is in exclusive-process mode, and another process or context may have it";
                Error::new(error.kind, format!("{reason}: {error}"))
            }),
            _ => Ok(Context::private(&self.device)),
        }
    }
}

impl PhysicalDevice for CudaDevice {
    fn properties(&self) -> &DeviceProperties {
        &self.device.properties
    }

    fn is_available(&self) -> bool {
        self.device.compute_mode().is_ok_and(|mode| mode != CU_COMPUTEMODE_PROHIBITED)
    }

    fn open(&self) -> Result<Arc<dyn Agent>> {
        let mut latest = self.latest.lock();
        let context = match latest.upgrade() {
            Some(context) if context.sticky_error(None).is_none() => context,
            _ => self.new_context()?,
        };
        *latest = Arc::downgrade(&context);
        Ok(Arc::new(CudaAgent { context, engines: Default::default() }))
    }

    fn shut_down(&self) {
        self.device.shut_down();
    }
}

struct CudaAgent {
    context: Arc<Context>,
    /// One stream for each direction, so that reads and writes overlap.
    engines: [Once<Stream, rank::AgentSetup>; 2],
}

/// The driver's handle of another agent's GPU, if that is an NVIDIA GPU too.
pub(crate) fn device_of(agent: &dyn Agent) -> Option<CUdevice> {
    let agent = (agent as &dyn Any).downcast_ref::<CudaAgent>()?;
    Some(agent.context.device.handle)
}

// SAFETY: the driver allocates, pins and copies the lengths that it is given.
unsafe impl Agent for CudaAgent {
    fn properties(&self) -> &DeviceProperties {
        &self.context.device.properties
    }

    fn capabilities(&self) -> &Capabilities {
        if self.context.device.has_memory_operations { &CAPABILITIES } else { &WITHOUT_MEMORY_OPERATIONS }
    }

    fn costs(&self) -> Costs {
        COSTS
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        Ok(match pool {
            Pool::Device => Box::new(DeviceMemory::new(&self.context, len)?),
            Pool::Host | Pool::FineGrained => Box::new(HostMemory::new(&self.context, len)?),
        })
    }

    fn allocate_shadowed(&self, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Shadowed::new(&self.context, len)?))
    }

    fn allocate_exportable(&self, len: usize) -> Result<Exportable> {
        sharing::allocate(&self.context, len)
    }

    fn import(&self, descriptor: BorrowedFd<'_>, len: usize) -> Result<Imported> {
        sharing::import(&self.context, descriptor, len)
    }

    fn register_gl_object(&self, storage: GlStorage) -> Result<Box<dyn GlResource>> {
        Ok(Box::new(graphics::Resource::new(&self.context, storage)?))
    }

    fn find_allocation(&self, pointer: HostPtr) -> Option<ForeignAllocation> {
        sharing::find_allocation(&self.context.device, pointer)
    }

    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { HostMemory::borrow(&self.context, pages.start.addr()..pages.end.addr()) }?))
    }

    fn texture(&self, view: &TextureView) -> Option<Box<dyn Texture>> {
        match TextureObject::new(&self.context, view) {
            Ok(texture) => Some(Box::new(texture)),
            Err(error) => {
                tracing::debug!("there is no texture for {view:?}: {error}");
                None
            }
        }
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(CudaSignal::new(&self.context, kind.timed)?))
    }

    fn ring(&self, priority: Priority) -> Result<Arc<dyn Ring>> {
        Ok(Arc::new(Stream::new(&self.context, priority)?))
    }

    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
        module::load(&self.context, code)
    }

    fn record(&self, packets: &[Packet<'_>]) -> Result<Option<Arc<dyn Recording>>> {
        Ok(Some(Arc::new(Graph::new(&self.context, packets)?)))
    }

    fn engines(&self, direction: &Direction) -> u32 {
        match direction {
            _ if !self.context.device.has_memory_operations => 0,
            Direction::ToHost => 0b10,
            _ => 0b01,
        }
    }

    unsafe fn copy(
        &self,
        engine: u32,
        copy: &MemoryCopy,
        waits: &[Arc<dyn Signal>],
        completion: &Arc<dyn Signal>,
    ) -> Result<()> {
        let stream =
            self.engines[engine as usize].get_or_try(|| Stream::new(&self.context, Priority::Normal))?;
        // SAFETY: the caller's promise.
        unsafe { stream.send(waits, Packet::Copy(copy), Some(completion)) }
    }

    fn link(&self, source: &dyn Agent) -> Option<Link> {
        let (own, peer) = (self.context.device.handle, device_of(source)?);
        // The call needs no CUDA context, and a query must not make one.
        let _access = self.context.device.access().ok()?;
        // SAFETY: both devices are the driver's.
        let linked: c_int =
            unsafe { call!(self.context.device.driver, cuDeviceCanAccessPeer(out, own, peer)) }.ok()?;
        (linked != 0).then_some(Link { preferred_engines: 0, kernels: false })
    }

    fn fault(&self) -> Option<Error> {
        self.context.sticky_error(None)
    }

    fn shut_down(&self) {
        self.context.device.shut_down();
    }
}

impl Drop for CudaAgent {
    fn drop(&mut self) {
        if self.context.is_created() {
            let context = self.context.clone();
            self.context.device.deferred.defer_by(CONTEXT_REUSE, move || drop(context));
        }
    }
}
