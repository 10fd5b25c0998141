//! Buffers that other processes or APIs use too.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use ochre_agent::HostPtr;
use ochre_blit::FixedMemory;

use super::Context;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Buffer;

impl Context {
    /// A buffer that can be [exported](Buffer::export), and that holds a copy of `initial`. It lies in the memory of the
    /// first device if the others reach that, and otherwise in the host's.
    ///
    /// # Safety
    /// `len` is not 0, and `initial` points to `len` readable bytes.
    pub unsafe fn create_exportable_buffer(
        &self,
        len: usize,
        initial: Option<HostPtr>,
    ) -> Result<Arc<Buffer>> {
        let managers = &self.device_set.transfers;
        let memory = match FixedMemory::exportable(managers, 0, len) {
            Ok(memory) if !memory.is_reached_by_all() => FixedMemory::exportable_on_host(managers, len),
            outcome => outcome,
        };
        // SAFETY: the memory is allocated with this length, which the caller guarantees of `initial` too.
        unsafe {
            let buffer =
                Buffer::fixed(&self.device_set, len, self.notify_on_error(memory.map_err(Error::from))?);
            if let Some(initial) = initial {
                buffer.initialise(initial)?;
            }
            Ok(buffer)
        }
    }

    /// A buffer over the first `len` bytes of the memory that a descriptor names. The descriptor stays the caller's.
    /// The memory's owner may be any of the platform's `devices`.
    pub fn import_buffer<'a>(
        &self,
        descriptor: BorrowedFd<'_>,
        len: usize,
        devices: impl IntoIterator<Item = &'a Arc<Device>>,
    ) -> Result<Arc<Buffer>> {
        let find_agent = |uuid| {
            let owner = devices.into_iter().find(|device| device.properties().uuid == uuid)?;
            Some(owner.open().ok()?.agent().clone())
        };
        let memory = FixedMemory::import(&self.device_set.transfers, descriptor, len, find_agent).map_err(
            |error| Error::new(ErrorKind::InvalidHandle, format!("cannot import {len} bytes: {error}")),
        )?;
        // SAFETY: the import has checked the length.
        Ok(unsafe { Buffer::fixed(&self.device_set, len, memory) })
    }
}
