//! Buffers in memory that never moves: allocations and imports.

use std::os::fd::AsFd;
use std::sync::Arc;

use ochre_runtime::{AllocationKind, AllocationRequest, Buffer, Context, HostPtr, Result};

use super::Rig;

impl Rig {
    /// The bytes of a new allocation.
    pub fn allocation(&self, kind: AllocationKind, len: usize) -> Result<Arc<Buffer>> {
        let start = self.context.allocate(AllocationRequest {
            kind,
            len,
            align: 0,
            flags: 0,
            is_exportable: false,
        })?;
        Ok(self.context.address_space().free(start)?.buffer)
    }

    /// Imports what a context of its own has exported from a device of the machine, which need not be in this one.
    pub fn import(&self, owner: usize, bytes: &[u8]) -> Result<Arc<Buffer>> {
        let exporter = Context::new(vec![self.machine_devices[owner].clone()])?;
        // SAFETY: the length is the slice's.
        let exported =
            unsafe { exporter.create_exportable_buffer(bytes.len(), Some(HostPtr::new(bytes.as_ptr()))) }?;
        self.context.import_buffer(exported.export()?.as_fd(), bytes.len(), &self.machine_devices)
    }

    /// An allocation or an import that holds `bytes`, unless the one that `random` picks is out of a device's reach.
    pub(super) fn any_fixed_buffer(&self, bytes: &[u8], random: &mut fastrand::Rng) -> Option<Arc<Buffer>> {
        let devices = self.context.devices().len();
        let is_reached = |buffer: &Arc<Buffer>| (0..devices).all(|device| buffer.is_reached_by(device));
        let kind = match random.u8(..5) {
            0 => AllocationKind::Host,
            1 => AllocationKind::Device(random.usize(..devices)),
            _ => return self.import(random.usize(..3), bytes).ok().filter(is_reached),
        };
        self.machine.keep_addresses();
        let buffer = self.allocation(kind, bytes.len()).ok().filter(is_reached)?;
        self.queue().put(super::NOW, &buffer, bytes).wait().unwrap();
        Some(buffer)
    }
}
