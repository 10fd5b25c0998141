//! The kinds of allocation that have a pointer, and where each gets its memory.

use std::sync::Arc;

use ochre_agent::HostPtr;
use ochre_blit::{FixedMemory, Storage};
use ochre_os::Mutex;

use super::{BASE_ALIGN, Buffer, BufferArea, DeviceSet};
use crate::error::{Result, require};

/// The size of a slab. A GPU's driver is slow to map memory, and maps no less than this at a time.
const SLAB_SIZE: usize = 2 << 20;
/// Allocations up to this size are cut from a slab.
const MAX_SUBALLOCATION: usize = SLAB_SIZE / 16;

/// Who may use an allocation. A number is a device index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    /// Every device, and the host as SVM allows.
    Svm {
        /// Whether the host needs no map, so that the memory must be the host's.
        is_fine_grained: bool,
    },
    /// The host and every device.
    Host,
    /// The same. The application may have named a device for it.
    Shared(Option<usize>),
    /// This device, and those that have a link to it.
    Device(usize),
}

/// What an application asks to allocate.
#[derive(Clone, Copy, Debug)]
pub struct AllocationRequest {
    /// Who may use it.
    pub kind: AllocationKind,
    /// Its bytes.
    pub len: usize,
    /// Its alignment, or 0 for the default.
    pub align: usize,
    /// Hints that the application can ask for again, and that change nothing.
    pub flags: u64,
    /// Whether it needs a descriptor.
    pub is_exportable: bool,
}

/// One allocation of an address space.
#[derive(Clone)]
pub struct Allocation {
    /// Who may use it.
    pub kind: AllocationKind,
    /// As in its [`AllocationRequest`].
    pub flags: u64,
    /// Its pointer.
    pub start: HostPtr,
    /// Its bytes.
    pub buffer: Arc<Buffer>,
}

impl Allocation {
    /// Whether it is unified shared memory, and not SVM.
    pub fn is_usm(&self) -> bool {
        !matches!(self.kind, AllocationKind::Svm { .. })
    }

    /// The `len` bytes at an address that is in the allocation.
    pub(super) fn bytes_at(&self, address: HostPtr, len: usize) -> Result<BufferArea> {
        let offset = address - self.start;
        let rest = self.buffer.len() - offset;
        require!(
            len <= rest,
            InvalidValue,
            "the allocation has {rest} bytes at {:#x}, not {len}",
            address.addr()
        );
        self.buffer.range(offset, len)
    }
}

/// Gives allocations their memory.
pub(super) struct Allocator {
    devices: Arc<DeviceSet>,
    /// The slabs that small allocations are cut from. An older slab is freed with its last allocation.
    svm_slab: Mutex<Option<Slab>>,
    host_slab: Mutex<Option<Slab>>,
}

struct Slab {
    buffer: Arc<Buffer>,
    start: HostPtr,
    /// The bytes before this offset have been given out.
    used: usize,
}

impl Allocator {
    pub fn new(devices: &Arc<DeviceSet>) -> Self {
        Self { devices: devices.clone(), svm_slab: Mutex::default(), host_slab: Mutex::default() }
    }

    /// The length is not 0, and the alignment is 0 or a power of two that is less than a slab.
    pub fn allocate(&self, request: AllocationRequest) -> Result<Allocation> {
        let AllocationRequest { kind, len, flags, is_exportable, .. } = request;
        let (align, managers) = (request.align.max(BASE_ALIGN), &self.devices.transfers);
        let gpu = match kind {
            AllocationKind::Device(device) if !self.devices.open[device].has_unified_memory() => Some(device),
            _ => None,
        };
        let buffer = match (gpu, kind) {
            _ if is_exportable => self.exportable(gpu, len, align)?,
            // Each driver has a pool of its own for small allocations.
            (Some(gpu), _) => aligned(len, align, |len| {
                // SAFETY: the memory is allocated with this length.
                Ok(unsafe { Buffer::fixed(&self.devices, len, FixedMemory::on_device(managers, gpu, len)?) })
            })?,
            (None, AllocationKind::Svm { is_fine_grained: false }) => {
                self.cut_or_allocate(&self.svm_slab, len, align, |len| {
                    Storage::at_one_address(managers, len)
                })?
            }
            (None, _) => {
                self.cut_or_allocate(&self.host_slab, len, align, |len| Storage::on_host(managers, len))?
            }
        };
        // A kernel may follow a stored pointer into any allocation, and so needs the fences of all.
        if is_exportable || buffer.needs_system_fences() {
            self.devices.exposure.note_allocation();
        }
        Ok(Allocation { kind, flags, start: buffer.pointer()?, buffer })
    }

    /// Its descriptor begins with its first byte, so it has whole pages to itself.
    fn exportable(&self, gpu: Option<usize>, len: usize, align: usize) -> Result<Arc<Buffer>> {
        let managers = &self.devices.transfers;
        let memory = match gpu {
            Some(gpu) => FixedMemory::exportable(managers, gpu, len)?,
            None => FixedMemory::exportable_on_host(managers, len)?,
        };
        let mut reached = (0..managers.len()).filter_map(|device| memory.addresses(device)).peekable();
        let first = reached
            .peek()
            .map(|first| first.host.filter(|_| gpu.is_none()).unwrap_or(first.device.as_pointer()));
        let has_one_address = reached.all(|other| Some(other.device.as_pointer()) == first);
        require!(
            has_one_address,
            Device,
            "a driver cannot give an exported allocation one address everywhere"
        );
        // SAFETY: the memory is allocated with this length.
        let buffer = unsafe { Buffer::fixed(&self.devices, len, memory) };
        let is_aligned = buffer.pointer()?.addr().is_multiple_of(align);
        require!(is_aligned, InvalidValue, "an exportable allocation cannot be aligned to {align}");
        Ok(buffer.range(0, len)?.to_buffer_in_allocation())
    }

    fn cut_or_allocate(
        &self,
        newest: &Mutex<Option<Slab>>,
        len: usize,
        align: usize,
        storage: impl Fn(usize) -> ochre_agent::Result<Arc<Storage>>,
    ) -> Result<Arc<Buffer>> {
        let allocate = |len| Ok(Buffer::owning(&self.devices, storage(len)?));
        if len > MAX_SUBALLOCATION {
            return aligned(len, align, allocate);
        }
        if let Some(buffer) = newest.lock().as_mut().and_then(|slab| slab.cut(len, align)) {
            return Ok(buffer);
        }
        let buffer = allocate(SLAB_SIZE)?;
        let start = buffer.pointer()?;
        let first = buffer.range(start.align_up(align) - start, len)?;
        let slab = Slab { used: first.area().byte_range().end, buffer, start };
        // If another thread has made a slab meanwhile, that one becomes an older slab. Dropping it may free
        // it, so that happens after the lock is released.
        let older = newest.lock().replace(slab);
        drop(older);
        Ok(first.to_buffer_in_allocation())
    }
}

/// Has `allocate` give `len` bytes with this alignment. If the first try lacks that, the second is large enough to have it.
fn aligned(len: usize, align: usize, allocate: impl Fn(usize) -> Result<Arc<Buffer>>) -> Result<Arc<Buffer>> {
    let exact = allocate(len)?;
    if exact.pointer()?.addr().is_multiple_of(align) {
        return Ok(exact.range(0, len)?.to_buffer_in_allocation());
    }
    drop(exact);
    let larger = allocate(len + align)?;
    let start = larger.pointer()?;
    Ok(larger.range(start.align_up(align) - start, len)?.to_buffer_in_allocation())
}

impl Slab {
    /// Gives out the next `len` bytes, if the slab has that many left.
    fn cut(&mut self, len: usize, align: usize) -> Option<Arc<Buffer>> {
        // Each allocation holds a reference to its slab. Once they are all gone, the slab is used again.
        let is_unused = Arc::strong_count(&self.buffer) == 1;
        let offset = (self.start + if is_unused { 0 } else { self.used }).align_up(align) - self.start;
        let bytes = self.buffer.range(offset, len).ok()?;
        self.used = offset + len;
        Some(bytes.to_buffer_in_allocation())
    }
}
