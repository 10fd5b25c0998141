//! The buffers whose device addresses an application has been told, so that a launch can find the buffer of an address.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use ochre_agent::DevicePtr;
use ochre_os::Mutex;

use super::Buffer;
use crate::error::Result;

/// One context's table of them. It keeps no buffer alive.
#[derive(Default)]
pub struct DeviceAddresses(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Each buffer and its length, by its first address on each device.
    buffers: BTreeMap<DevicePtr, (Weak<Buffer>, usize)>,
    /// At this many entries, those of released buffers are removed.
    prune_at: usize,
}

impl DeviceAddresses {
    /// The address of a buffer that is not a view, on each device of its context. It keeps those for life. On a device that does not reach
    /// the buffer, the address is 0.
    pub fn publish(&self, buffer: &Arc<Buffer>) -> Result<Vec<DevicePtr>> {
        let address = |device| match buffer.is_reached_by(device) {
            true => Ok(buffer.addresses(device)?.device),
            false => Ok(DevicePtr(0)),
        };
        let addresses = (0..buffer.devices().open.len()).map(address).collect::<Result<Vec<_>>>()?;
        let mut table = self.0.lock();
        if table.buffers.len() >= table.prune_at {
            table.buffers.retain(|_, (buffer, _)| buffer.strong_count() > 0);
            table.prune_at = 2 * table.buffers.len() + 16;
        }
        let entries = addresses.iter().filter(|address| address.0 != 0);
        table.buffers.extend(entries.map(|&address| (address, (Arc::downgrade(buffer), buffer.len()))));
        Ok(addresses)
    }

    /// The buffer that holds an address on any device, and the address's offset in it.
    pub(crate) fn find(&self, address: DevicePtr) -> Option<(Weak<Buffer>, usize)> {
        let table = self.0.lock();
        let (start, (buffer, len)) =
            table.buffers.range(..=address).rfind(|(_, (buffer, _))| buffer.strong_count() > 0)?;
        (address - *start < *len).then(|| (buffer.clone(), address - *start))
    }
}
