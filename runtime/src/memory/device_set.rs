//! The part of a context that its buffers keep alive.

use std::sync::Arc;

use ochre_blit::TransferManager;
use ochre_events::Scheduler;

use super::Exposure;
use super::destructors::Destructors;
use crate::device::{Device, OpenDevice};
use crate::error::Result;

/// A context's open devices. Buffers hold this and not the context, because the context holds the buffers
/// of its address space, and the two would keep each other alive.
pub(crate) struct DeviceSet {
    /// By device index.
    pub open: Vec<Arc<OpenDevice>>,
    /// The same devices, in the form that a buffer's storage needs.
    pub transfers: Arc<[Arc<TransferManager>]>,
    pub exposure: Exposure,
    /// The context's destructor callbacks. This field is last, so they run after the devices have closed.
    pub destructors: Destructors,
}

impl DeviceSet {
    /// Opens the devices, of which there is at least one.
    pub fn open(devices: &[Arc<Device>]) -> Result<Arc<Self>> {
        let open = devices.iter().map(|device| device.open()).collect::<Result<Vec<_>>>()?;
        let transfers: Arc<[_]> = open.iter().map(|device| device.transfers.clone()).collect();
        let destructors = Destructors::new(transfers[0].device().scheduler());
        Ok(Arc::new(Self { open, transfers, exposure: Exposure::default(), destructors }))
    }

    pub fn scheduler(&self) -> &Arc<Scheduler> {
        self.destructors.scheduler()
    }
}
