//! A context: devices that share buffers and events.

use std::sync::Arc;

use ochre_blit::TransferManager;
use ochre_events::{Event, Scheduler};
use ochre_sync::Mutex;

use crate::destructors::Destructors;
use crate::device::OpenDevice;
use crate::exposure::HostExposure;
use crate::reports::Reports;
use crate::{Device, Error, ErrorKind, Result};

/// Any mix of one platform's devices.
pub struct Context {
    devices: Vec<Arc<Device>>,
    /// The state of each device, which stays open for as long as the context lives.
    pub(crate) open_devices: Vec<Arc<OpenDevice>>,
    pub(crate) movers: Arc<[Arc<TransferManager>]>,
    pub(crate) exposure: HostExposure,
    pub(crate) reports: Arc<Reports>,
    /// Held while a command buffer takes its place in several queues.
    pub(crate) opening: Mutex<()>,
    destructors: Destructors,
}

impl Context {
    /// A context of at least one device, with none twice. It fails if one of them cannot be opened.
    pub fn new(devices: Vec<Arc<Device>>) -> Result<Arc<Self>> {
        let open_devices = devices.iter().map(|device| device.open()).collect::<Result<Vec<_>>>()?;
        let movers: Arc<[_]> = open_devices.iter().map(|device| device.mover.clone()).collect();
        let destructors = Destructors::new(movers[0].device().scheduler());
        Ok(Arc::new(Self {
            devices,
            open_devices,
            movers,
            exposure: HostExposure::default(),
            opening: Mutex::new(()),
            reports: Arc::default(),
            destructors,
        }))
    }

    /// Starts the threads that its commands and callbacks cannot do without, so that a process which
    /// has none to spare gets an error instead of an endless wait.
    pub fn start(&self) -> Result<()> {
        let refusal = |error| Error::new(ErrorKind::Host, format!("cannot start a thread: {error}"));
        self.scheduler().start().map_err(refusal)?;
        self.open_devices.iter().try_for_each(|device| device.agent().start()).map_err(refusal)
    }

    /// The devices.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// An event that the application sets.
    pub fn user_event(&self) -> Result<Arc<Event>> {
        self.witness(Event::user(self.scheduler(), self.movers.iter().map(|mover| mover.device())))
    }

    /// Adds a callback for when the context and all its buffers and queues are gone.
    pub fn on_destroy(&self, callback: Box<dyn FnOnce() + Send>) {
        self.destructors.add(callback);
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.destructors.scheduler
    }
}
