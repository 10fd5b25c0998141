//! The interface between the core and a device, in the shape of HSA.
//!
//! An [`Agent`] offers memory, pins, signals, rings and copy engines, and may tune how it talks to its
//! driver. Order, fences and transfer paths are the core's, which reads what differs between devices
//! from [`Capabilities`] and [`Costs`].
//!
//! Packets and copies name things by address and do not own them. The core keeps every signal,
//! allocation, pin and kernel alive until the work that names it has completed.

mod address;
mod error;
mod graphics;
mod grid;
mod memory;
mod partition;
mod physical;
mod properties;
mod ring;
mod sharing;
mod signal;
mod texture;

use std::any::Any;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

pub use address::{Address, DevicePtr, HostPtr, Offset};
pub use error::{Error, ErrorKind, Result};
pub use graphics::{GlImage, GlResource, GlStorage};
pub use grid::{Grid, GridPart};
pub use memory::{Direction, Memory, MemoryCopy, Pool};
pub use ochre_abi::{DeviceCode, Target};
pub use partition::{AffinityDomain, Partition};
pub use physical::PhysicalDevice;
pub use properties::{
    AmdProperties, Capabilities, Costs, DeviceKind, DeviceProperties, Maker, NvidiaProperties, PciAddress,
    SignalCost,
};
pub use ring::{Dispatch, Fences, Kernel, MAX_WAITS, Packet, Priority, Recording, Ring, Scope};
pub use sharing::{Exportable, ForeignAllocation, Imported, Uuid};
pub use signal::{Signal, SignalKind, Waker};
pub use texture::{Encoding, Texture, TextureShape, TextureView};

/// One device. Creating an agent is cheap and starts no thread; the rest happens on first use.
///
/// # Safety
/// The core trusts an agent with memory. Each allocation and pin has at least the length that was asked
/// for, a copy touches only its two ranges, and [`Capabilities`] promise nothing that the device lacks.
pub unsafe trait Agent: Any + Send + Sync {
    /// What the device is.
    fn properties(&self) -> &DeviceProperties;

    /// What the core may ask of it.
    fn capabilities(&self) -> &Capabilities;

    /// Where its transfer paths break even.
    fn costs(&self) -> Costs;

    /// The bytes of device memory that no process uses now, if the driver tells.
    fn free_memory(&self) -> Option<u64> {
        None
    }

    /// The domains that [`Self::partition`] can cut the device by, the largest first.
    fn affinity_domains(&self) -> Vec<AffinityDomain> {
        Vec::new()
    }

    /// Makes an agent for each part of the device. It gives none if the device cannot be cut that way.
    fn partition(&self, _partition: &Partition) -> Vec<Arc<dyn Agent>> {
        Vec::new()
    }

    /// The NUMA node that host memory should lie on, if the device works there and is bound to one.
    fn numa_node(&self) -> Option<u32> {
        None
    }

    /// Allocates `len` bytes, aligned to at least 256.
    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>>;

    /// Allocates whole pages of the device's own memory, with ordinary host memory at the same
    /// address. The core copies between the two.
    fn allocate_shadowed(&self, _len: usize) -> Result<Box<dyn Memory>> {
        Err(Error::new(ErrorKind::Refused, "the device's addresses cannot be the host's too"))
    }

    /// Allocates in the device's own memory, with a descriptor. After a refusal, the core exports host memory.
    fn allocate_exportable(&self, _len: usize) -> Result<Exportable> {
        Err(Error::new(ErrorKind::Refused, "the device has no memory of its own to export"))
    }

    /// Maps `len` bytes of this GPU's or a peer's memory, given a descriptor that stays the caller's.
    fn import(&self, _descriptor: BorrowedFd<'_>, _len: usize) -> Result<Imported> {
        Err(Error::new(ErrorKind::Refused, "the device imports no other memory"))
    }

    /// Lets the device reach an OpenGL object. A context of its share group is current on the calling thread.
    fn register_gl_object(&self, _storage: GlStorage) -> Result<Box<dyn GlResource>> {
        Err(Error::new(ErrorKind::Refused, "the device's driver does not reach OpenGL's objects"))
    }

    /// Asks the driver whether a pointer is in the device memory of any of its GPUs.
    fn find_allocation(&self, _pointer: HostPtr) -> Option<ForeignAllocation> {
        None
    }

    /// Lets the device reach whole pages of host memory until the result is dropped. The core
    /// never has two pins on one page of one agent.
    ///
    /// # Safety
    /// The pages are mapped, and stay mapped while the device touches them.
    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>>;

    /// Makes a texture over memory that the device can reach. It gives none if the device has no texture units, or if they
    /// cannot take the view. Kernels then read the pixels themselves.
    fn texture(&self, _view: &TextureView) -> Option<Box<dyn Texture>> {
        None
    }

    /// Starts the threads of its own without which its rings could not run.
    fn start(&self) -> io::Result<()> {
        Ok(())
    }

    /// Makes a signal with the value 1.
    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>>;

    /// Makes a hardware queue.
    fn ring(&self, priority: Priority) -> Result<Arc<dyn Ring>>;

    /// Loads code for [`DeviceProperties::target`]. The kernels are in the order of [`DeviceCode::kernels`],
    /// and keep the code loaded.
    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>>;

    /// Fails if no code at all could be loaded, so that a build can say so although it loads none.
    fn check_loading(&self) -> Result<()> {
        Ok(())
    }

    /// Prepares dispatches and ring copies to be replayed, if the device has a quicker form for that.
    /// The core keeps what they name for as long as the result.
    fn record(&self, _packets: &[Packet<'_>]) -> Result<Option<Arc<dyn Recording>>> {
        Ok(None)
    }

    /// The engines that can make a copy in this direction, one bit each.
    fn engines(&self, _direction: &Direction) -> u32 {
        0
    }

    /// Those of them that have no copy just now, from any user of the driver. It is 0 if the driver does not tell.
    fn idle_engines(&self, _direction: &Direction) -> u32 {
        0
    }

    /// Starts a copy on the engine with this index once all `waits` are 0, and then lowers
    /// `completion`. There are at most [`MAX_WAITS`] waits, and their producers are already on
    /// the device. Engines neither read nor update the device's caches.
    ///
    /// # Safety
    /// Both ranges and all the signals stay valid until `completion` is lowered.
    unsafe fn copy(
        &self,
        _engine: u32,
        _copy: &MemoryCopy,
        _waits: &[Arc<dyn Signal>],
        _completion: &Arc<dyn Signal>,
    ) -> Result<()> {
        Err(Error::new(ErrorKind::Refused, "the device has no copy engine"))
    }

    /// The link over which this agent can read `source`'s device memory, if it has one.
    fn link(&self, _source: &dyn Agent) -> Option<Link> {
        None
    }

    /// The error that has stopped the whole device, if any. Its pending signals may never be lowered.
    fn fault(&self) -> Option<Error> {
        None
    }

    /// The process is exiting. From now on neither the agent nor anything that it made, even when
    /// dropped, calls the driver.
    fn shut_down(&self) {}
}

/// A direct way to another agent's memory.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The engines closest to the peer, one bit each; 0 if the driver names none.
    pub preferred_engines: u32,
    /// Whether kernels, and not only engines, can read the peer's memory.
    pub kernels: bool,
}
