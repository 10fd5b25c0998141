//! A device, the core's state for it, and the code loaded on it.

mod device_queue;
mod host_buffer;
mod printing;

use std::sync::{Arc, Weak};

use ochre_abi::{DeviceCode, KernelInfo, Variable};
use ochre_agent::{AffinityDomain, Agent, DeviceKind, DeviceProperties, Kernel, Partition, PhysicalDevice};
use ochre_blit::{TransferManager, Tuning};
use ochre_events::Scheduler;
use ochre_os::{Mutex, rank};

pub use self::device_queue::DeviceQueue;
pub(crate) use self::device_queue::RequestBuffer;
pub(crate) use self::host_buffer::HostBuffer;
use self::host_buffer::SpareBuffers;
pub use self::printing::PRINTF_BUFFER;
pub(crate) use self::printing::{PrintBuffer, Printer};
use crate::error::{Error, ErrorKind, Result};

/// One of a platform's devices.
pub struct Device(Lifetime);

/// How long a device stays open.
enum Lifetime {
    /// Until the process ends.
    Permanent(Arc<OpenDevice>),
    /// While a context, a loaded program or one of their commands uses it.
    OnDemand {
        physical: Arc<dyn PhysicalDevice>,
        scheduler: Arc<Scheduler>,
        tuning: Box<Tuning>,
        open: Mutex<Weak<OpenDevice>, rank::OpenDevice>,
    },
}

/// An agent, with the core's state for it. All contexts on a device share it.
pub(crate) struct OpenDevice {
    pub transfers: Arc<TransferManager>,
    /// The host buffers that earlier launches have returned.
    spare_buffers: SpareBuffers,
    tuning: Tuning,
    /// Its sub-devices, and for a sub-device what it is a part of.
    parts: Mutex<Vec<Weak<Self>>>,
    whole: Option<Arc<Self>>,
}

/// A program, or one variant of a kernel, that is loaded on one device.
pub struct Module {
    /// The agent's kernels, in the order of `kernels`.
    pub(crate) loaded: Vec<Arc<dyn Kernel>>,
    kernels: Vec<KernelInfo>,
    /// The format strings that printf records refer to.
    pub(crate) strings: Vec<Vec<u8>>,
    pub(crate) variables: Vec<Variable>,
    image_size: usize,
    pub(crate) device: Arc<OpenDevice>,
}

impl Device {
    /// Wraps an agent that lasts as long as the process. It touches no driver and starts no thread.
    pub fn new(agent: Arc<dyn Agent>, scheduler: &Arc<Scheduler>, tuning: &Tuning) -> Arc<Self> {
        Arc::new(Self(Lifetime::Permanent(OpenDevice::new(agent, scheduler, tuning, None))))
    }

    /// Wraps a device that the first context opens, and that closes after the last.
    pub fn on_demand(
        physical: Arc<dyn PhysicalDevice>,
        scheduler: &Arc<Scheduler>,
        tuning: &Tuning,
    ) -> Arc<Self> {
        let (scheduler, tuning) = (scheduler.clone(), Box::new(tuning.clone()));
        Arc::new(Self(Lifetime::OnDemand { physical, scheduler, tuning, open: Mutex::default() }))
    }

    /// The device's name, limits and features.
    pub fn properties(&self) -> &DeviceProperties {
        match &self.0 {
            Lifetime::Permanent(open) => open.properties(),
            Lifetime::OnDemand { physical, .. } => physical.properties(),
        }
    }

    /// Whether it works in the host's own memory.
    pub fn shares_host_memory(&self) -> bool {
        matches!(&self.0, Lifetime::Permanent(open) if open.agent().capabilities().host_memory)
    }

    /// Whether its memory is the host's, so that a map copies nothing.
    pub fn has_unified_memory(&self) -> bool {
        matches!(&self.0, Lifetime::Permanent(open) if open.has_unified_memory())
    }

    /// The size of the largest buffer. The rest of the memory is left to the driver or, on the CPU, to
    /// everything else on the host.
    pub fn max_allocation(&self) -> u64 {
        let memory = self.properties().memory;
        if self.shares_host_memory() { memory / 2 } else { memory - memory / 4 }
    }

    /// Returns false if a new context on the device is known to fail.
    pub fn is_available(&self) -> bool {
        match &self.0 {
            Lifetime::Permanent(_) => true,
            Lifetime::OnDemand { physical, .. } => physical.is_available(),
        }
    }

    /// The bytes of its memory that no process uses now, or all of them if its driver does not tell.
    pub fn free_memory(&self) -> u64 {
        let free = if let Lifetime::Permanent(open) = &self.0 { open.agent().free_memory() } else { None };
        free.unwrap_or(self.properties().memory)
    }

    /// The domains that it can be partitioned by, the largest first.
    pub fn affinity_domains(&self) -> Vec<AffinityDomain> {
        if let Lifetime::Permanent(open) = &self.0 { open.agent().affinity_domains() } else { Vec::new() }
    }

    /// Makes sub-devices. It gives none if the device cannot be cut that way.
    pub fn partition(&self, partition: &Partition) -> Vec<Arc<Self>> {
        let Lifetime::Permanent(whole) = &self.0 else { return Vec::new() };
        let scheduler = whole.transfers.device().scheduler();
        let open = |agent| OpenDevice::new(agent, scheduler, &whole.tuning, Some(whole.clone()));
        let opened: Vec<_> = whole.agent().partition(partition).into_iter().map(open).collect();
        let mut parts = whole.parts.lock();
        parts.retain(|part| part.strong_count() > 0);
        parts.extend(opened.iter().map(Arc::downgrade));
        opened.into_iter().map(|part| Arc::new(Self(Lifetime::Permanent(part)))).collect()
    }

    /// Whether this device can copy straight from the memory of another GPU. This may open both.
    pub fn has_link_to(&self, other: &Self) -> bool {
        let (own, others) = (self.properties(), other.properties());
        let may_have =
            own.kind == DeviceKind::Gpu && own.vendor_id == others.vendor_id && own.uuid != others.uuid;
        let link = || self.open().ok()?.agent().link(&**other.open().ok()?.agent());
        may_have && link().is_some()
    }

    /// Loads code that was compiled for [`DeviceProperties::target`].
    pub fn load(&self, code: DeviceCode) -> Result<Arc<Module>> {
        self.open()?.load(code)
    }

    /// Prepares for the process's exit. It waits briefly for submitted commands, and after that makes no
    /// more calls to the device's driver. The CPU has no driver, and goes on working for later exit handlers.
    pub fn shut_down(&self) {
        match &self.0 {
            Lifetime::Permanent(open) if self.shares_host_memory() => open.drain(),
            Lifetime::Permanent(open) => open.transfers.device().shut_down(),
            Lifetime::OnDemand { physical, open, .. } => {
                let open = open.lock().upgrade();
                if let Some(open) = open {
                    open.transfers.device().shut_down();
                }
                physical.shut_down();
            }
        }
    }

    /// The device's state. If nothing is using the device, this opens it.
    pub(crate) fn open(&self) -> Result<Arc<OpenDevice>> {
        match &self.0 {
            Lifetime::Permanent(open) => Ok(open.clone()),
            Lifetime::OnDemand { physical, scheduler, tuning, open } => {
                let mut open = open.lock();
                if let Some(open) = open.upgrade() {
                    return Ok(open);
                }
                let agent = physical.open().map_err(|error| {
                    let name = &physical.properties().name;
                    Error::new(ErrorKind::Unavailable, format!("{name} is not available: {error}"))
                })?;
                let opened = OpenDevice::new(agent, scheduler, tuning, None);
                *open = Arc::downgrade(&opened);
                Ok(opened)
            }
        }
    }
}

impl OpenDevice {
    fn new(
        agent: Arc<dyn Agent>,
        scheduler: &Arc<Scheduler>,
        tuning: &Tuning,
        whole: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let transfers = TransferManager::new(&ochre_events::Device::new(agent, scheduler), tuning);
        Arc::new(Self {
            transfers,
            spare_buffers: SpareBuffers::default(),
            tuning: tuning.clone(),
            parts: Mutex::default(),
            whole,
        })
    }

    /// Whether it can run code that is loaded on `other`, because it is that device or a part of it.
    #[inline]
    pub fn is_within(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.whole.as_ref().is_some_and(|whole| whole.is_within(other))
    }

    /// Gives the work of the device and of its sub-devices a moment to end.
    fn drain(&self) {
        let parts = self.parts.lock().clone();
        for part in parts.iter().filter_map(Weak::upgrade) {
            part.drain();
        }
        self.transfers.device().drain();
    }

    pub fn load(self: &Arc<Self>, code: DeviceCode) -> Result<Arc<Module>> {
        Ok(Arc::new(Module {
            loaded: self.agent().load(&code)?,
            kernels: code.kernels,
            strings: code.strings,
            variables: code.variables,
            image_size: code.image.len(),
            device: self.clone(),
        }))
    }

    pub fn agent(&self) -> &Arc<dyn Agent> {
        self.transfers.device().agent()
    }

    pub fn properties(&self) -> &DeviceProperties {
        self.agent().properties()
    }

    pub fn has_unified_memory(&self) -> bool {
        let capabilities = self.agent().capabilities();
        capabilities.host_memory || capabilities.integrated
    }
}

impl Module {
    /// The kernels, in source order.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// The mean size of a kernel's code.
    pub(crate) fn bytes_per_kernel(&self) -> u64 {
        (self.image_size / self.kernels.len().max(1)) as u64
    }
}
