//! A context: devices that share memory objects and events.

mod allocations;
mod error_callback;
mod opengl;
mod sharing;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use ochre_abi::PipeHeader;
use ochre_agent::HostPtr;
use ochre_blit::Backing;
use ochre_events::{Event, Scheduler};
use ochre_os::{self as os, Mutex, rank};

pub use self::error_callback::ErrorCallback;
use self::error_callback::Notifications;
pub use self::opengl::GlMemory;
use crate::check::{self, Order};
use crate::device::{Device, DeviceQueue};
use crate::error::{Error, ErrorKind, Result, require};
use crate::memory::{AddressSpace, Buffer, DeviceAddresses, DeviceSet};

/// Any mix of one platform's devices. A *device index* counts in [`Context::devices`].
pub struct Context {
    devices: Vec<Arc<Device>>,
    address_space: AddressSpace,
    device_addresses: DeviceAddresses,
    /// A kernel has said that it may reach allocations which its arguments do not point into.
    has_indirect_access: AtomicBool,
    queues: Mutex<Vec<Weak<ochre_events::Queue>>>,
    /// The default queue on each device, while the application or a launch keeps it.
    default_queues: Mutex<Vec<Weak<DeviceQueue>>>,
    notifications: Arc<Notifications>,
    /// It is there while checks are on.
    pub(crate) checked_order: Option<Order>,
    /// Held while a command buffer is added to several queues, so that all of them see one order.
    pub(crate) multi_queue_order: Mutex<(), rank::CommandBufferLaunch>,
    pub(crate) device_set: Arc<DeviceSet>,
}

impl Context {
    /// A context of at least one device, with none twice. It fails if one of them cannot be opened.
    pub fn new(devices: Vec<Arc<Device>>) -> Result<Arc<Self>> {
        let device_set = DeviceSet::open(&devices)?;
        Ok(Arc::new(Self {
            default_queues: Mutex::new(devices.iter().map(|_| Weak::new()).collect()),
            devices,
            address_space: AddressSpace::new(&device_set),
            device_addresses: DeviceAddresses::default(),
            has_indirect_access: AtomicBool::new(false),
            queues: Mutex::default(),
            notifications: Arc::default(),
            checked_order: check::is_on().then(Order::default),
            multi_queue_order: Mutex::new(()),
            device_set,
        }))
    }

    /// Starts the threads that the context's commands and callbacks need. A process that cannot start them
    /// then gets an error now, and not an endless wait later.
    pub fn start_threads(&self) -> Result<()> {
        let refusal = |error| Error::new(ErrorKind::Host, format!("cannot start a thread: {error}"));
        self.scheduler().start().map_err(refusal)?;
        for device in &self.device_set.open {
            device.agent().start().map_err(refusal)?;
        }
        Ok(())
    }

    /// The devices.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// The size of the largest buffer that one of the devices can hold.
    pub fn max_allocation(&self) -> u64 {
        self.devices.iter().map(|device| device.max_allocation()).max().unwrap_or(0)
    }

    /// A buffer of `len` bytes that holds a copy of `initial`.
    ///
    /// # Safety
    /// `len` is not 0. `initial` points to `len` readable bytes. [`Backing::Borrowed`] points to `len`
    /// readable and writable bytes, which stay valid until the buffer's destructor callbacks would run.
    pub unsafe fn create_buffer(
        &self,
        len: usize,
        backing: Backing,
        initial: Option<HostPtr>,
    ) -> Result<Arc<Buffer>> {
        // SAFETY: `Buffer::new` has the same contract as this function.
        self.notify_on_error(unsafe { Buffer::new(&self.device_set, len, backing, initial) })
    }

    /// The buffer of an empty pipe.
    pub fn create_pipe(&self, packet_size: u32, max_packets: u32) -> Result<Arc<Buffer>> {
        let len = size_of::<PipeHeader>() + packet_size as usize * max_packets as usize;
        require!(
            len as u64 <= self.max_allocation(),
            OutOfMemory,
            "no device can hold a pipe of {len} bytes"
        );
        // The pages of a new mapping are zeros, and take no memory until they are written.
        let initial = os::Block::new(len, os::page_size()).map_err(ochre_agent::Error::from)?;
        // SAFETY: the block has `len` bytes, which start with room for the header.
        unsafe {
            initial.start().cast::<PipeHeader>().write(PipeHeader::empty(packet_size, max_packets));
            self.create_buffer(len, Backing::Device, Some(HostPtr::new(initial.start())))
        }
    }

    /// Makes `queue` the one that `get_default_queue` gives to later launches on the device with this index.
    pub fn set_default_queue(&self, device_index: usize, queue: &Arc<DeviceQueue>) {
        self.default_queues.lock()[device_index] = Arc::downgrade(queue);
    }

    pub(crate) fn default_queue(&self, device_index: usize) -> Option<Arc<DeviceQueue>> {
        self.default_queues.lock()[device_index].upgrade()
    }

    /// The buffers whose device addresses the application knows.
    pub fn device_addresses(&self) -> &DeviceAddresses {
        &self.device_addresses
    }

    /// The allocations that have a pointer.
    pub fn address_space(&self) -> &AddressSpace {
        &self.address_space
    }

    /// An event that the application sets.
    pub fn user_event(&self) -> Result<Arc<Event>> {
        let devices = self.device_set.transfers.iter().map(|transfers| transfers.device());
        self.notify_on_error(Event::user(self.scheduler(), devices))
    }

    /// The application is about to wait for events. If checks are on, they look at its pending writes.
    #[inline]
    pub fn before_wait(&self) {
        if let Some(order) = &self.checked_order {
            order.check_sources();
        }
    }

    /// Adds a callback for when the context and all its buffers and queues are gone.
    pub fn add_destructor(&self, callback: Box<dyn FnOnce() + Send>) {
        self.device_set.destructors.add(callback);
    }

    /// Runs application code that may block on one of the runtime's threads.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.scheduler().spawn(job);
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        self.device_set.scheduler()
    }
}
