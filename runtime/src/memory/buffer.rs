//! Buffers and sub-buffers. An image and an allocation each have a buffer for their bytes too.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use ochre_agent::{DevicePtr, HostPtr, Offset};
use ochre_blit::{Access, Addresses, Backing, DeviceView, FixedMemory, Intent, Location, Storage};

use super::DeviceSet;
use super::destructors::Destructors;
use super::mapping::MapTable;
use crate::error::{Error, ErrorKind, Result, reject};

/// The alignment of buffers, sub-buffers and SVM allocations in bytes: that of `long16`.
pub const BASE_ALIGN: usize = 128;

/// A range of a storage. A sub-buffer shares its parent's storage, so the two can never disagree.
pub struct Buffer {
    // Fields are dropped in this order. So the memory is freed before the destructor callbacks run, and
    // those run before the parent's and the context's.
    storage: Arc<Storage>,
    /// The buffer's bytes in the storage.
    range: Range<usize>,
    /// The open maps of this buffer and its views. Only the table of a [`root`](Self::root) is used.
    pub(super) maps: MapTable,
    destructors: Destructors,
    origin: Origin,
    devices: Arc<DeviceSet>,
    /// Whether a copy, a fill or an unmap has ever been made to write it or a view of it. Only that of a root is used.
    is_transfer_destination: AtomicBool,
}

/// Where a buffer has its bytes from.
pub(super) enum Origin {
    /// The storage was allocated for this buffer.
    Allocated,
    /// They are part of an allocation or a slab, which this keeps alive. To OpenCL the buffer is still an
    /// object of its own, with no parent.
    InAllocation { _owner: Arc<Buffer> },
    /// They are part of this parent's, as for a sub-buffer or an image over a buffer.
    View(Arc<Buffer>),
}

impl Buffer {
    /// # Safety
    /// As for [`Context::create_buffer`](crate::Context::create_buffer).
    pub(crate) unsafe fn new(
        devices: &Arc<DeviceSet>,
        len: usize,
        backing: Backing,
        initial: Option<HostPtr>,
    ) -> Result<Arc<Self>> {
        // SAFETY: `Storage::new` has the same contract as this function.
        let storage = unsafe { Storage::new(&devices.transfers, len, backing, initial) }?;
        Ok(Self::in_storage(devices, storage, 0..len, Origin::Allocated))
    }

    /// A buffer over all of a new storage.
    pub(super) fn owning(devices: &Arc<DeviceSet>, storage: Arc<Storage>) -> Arc<Self> {
        let range = 0..storage.size();
        Self::in_storage(devices, storage, range, Origin::Allocated)
    }

    /// A buffer in memory that never moves.
    ///
    /// # Safety
    /// The memory has `len` bytes, and is for these devices.
    pub(crate) unsafe fn fixed(devices: &Arc<DeviceSet>, len: usize, memory: FixedMemory) -> Arc<Self> {
        // SAFETY: `Storage::fixed` has the same contract as this function.
        Self::owning(devices, unsafe { Storage::fixed(&devices.transfers, len, memory) })
    }

    /// A buffer over memory that something else has allocated on the device with the index `owner`.
    ///
    /// # Safety
    /// The `len` bytes stay valid while `keeper` lives and commands use them.
    pub(crate) unsafe fn borrowing(
        devices: &Arc<DeviceSet>,
        owner: usize,
        start: DevicePtr,
        len: usize,
        keeper: Box<dyn Send + Sync>,
    ) -> Arc<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::fixed(devices, len, FixedMemory::foreign(&devices.transfers, owner, start, keeper)) }
    }

    /// # Safety
    /// As for [`Storage::initialise`].
    pub(crate) unsafe fn initialise(&self, initial: HostPtr) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.storage.initialise(initial) }?)
    }

    /// A buffer over a range that lies within this one.
    pub(super) fn part(&self, range: Range<usize>, origin: Origin) -> Arc<Self> {
        Self::in_storage(&self.devices, self.storage.clone(), self.storage_range(range), origin)
    }

    fn in_storage(
        devices: &Arc<DeviceSet>,
        storage: Arc<Storage>,
        range: Range<usize>,
        origin: Origin,
    ) -> Arc<Self> {
        let destructors = Destructors::new(devices.scheduler());
        Arc::new(Self {
            storage,
            range,
            maps: MapTable::default(),
            destructors,
            origin,
            devices: devices.clone(),
            is_transfer_destination: AtomicBool::new(false),
        })
    }

    /// The number of bytes.
    #[expect(clippy::len_without_is_empty, reason = "OpenCL has no empty buffers")]
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// The buffer that this one is a view of, directly or through other views, or else this one.
    pub(super) fn root(&self) -> &Self {
        match &self.origin {
            Origin::View(parent) => parent.root(),
            Origin::Allocated | Origin::InAllocation { .. } => self,
        }
    }

    /// Where a view starts in the buffer that is not itself a view. It is 0 for any other buffer.
    pub fn offset_in_root(&self) -> usize {
        self.range.start - self.root().range.start
    }

    /// Whether the buffer is part of an allocation that has a pointer, or is a view of one that is.
    pub fn is_in_allocation(&self) -> bool {
        matches!(self.root().origin, Origin::InAllocation { .. })
    }

    /// Notes that a copy, a fill or an unmap is going to write it.
    #[inline]
    pub(crate) fn note_transfer_to(&self) {
        let flag = &self.root().is_transfer_destination;
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
    }

    /// Whether [such a transfer](Self::note_transfer_to) has ever been noted.
    pub(crate) fn is_transfer_destination(&self) -> bool {
        self.root().is_transfer_destination.load(Ordering::Relaxed)
    }

    /// The host address at which a map of the first byte appears.
    pub fn host_address(&self) -> Result<HostPtr> {
        Ok(self.host_copy()?)
    }

    /// The pointer by which the application names the first byte, if that is in its own memory or in an allocation.
    pub fn pointer(&self) -> Result<HostPtr> {
        Ok(self.storage.pointer()? + self.range.start)
    }

    /// A new descriptor by which other processes and APIs can import the buffer.
    pub fn export(&self) -> Result<OwnedFd> {
        let Some(descriptor) = self.storage.descriptor().filter(|_| self.range.start == 0) else {
            reject!(NotAllowed, "the memory was not made to be exported, or this is only a part of it")
        };
        descriptor.try_clone().map_err(|error| Error::new(ErrorKind::Host, format!("cannot export: {error}")))
    }

    /// Adds a callback for when neither the application nor a command uses the buffer any more.
    pub fn add_destructor(&self, callback: Box<dyn FnOnce() + Send>) {
        self.destructors.add(callback);
    }

    /// The devices of the buffer's context.
    pub(crate) fn devices(&self) -> &DeviceSet {
        &self.devices
    }

    /// Its storage, and where it starts in that.
    pub(crate) fn place_in_storage(&self) -> (Weak<Storage>, Offset) {
        (Arc::downgrade(&self.storage), Offset(self.range.start))
    }

    /// Whether the application may have a pointer to its bytes while they are not mapped.
    pub(crate) fn may_be_application_memory(&self) -> bool {
        self.storage.is_borrowed() || self.is_in_allocation()
    }

    /// Whether the buffer belongs to the context that has these devices.
    #[inline]
    pub(crate) fn is_on(&self, devices: &Arc<DeviceSet>) -> bool {
        Arc::ptr_eq(&self.devices, devices)
    }

    /// [`Self::host_address`], with the error that the core's work returns.
    pub(crate) fn host_copy(&self) -> ochre_agent::Result<HostPtr> {
        Ok(self.storage.host_address()? + self.range.start)
    }

    /// Whether one device always has the current bytes, and the host's copy is only filled for maps.
    pub fn is_mirrored(&self) -> bool {
        self.storage.is_mirrored()
    }

    /// Copies all of a [mirrored](Self::is_mirrored) buffer to its host copy or back, and waits for that.
    pub(crate) fn mirror(&self, to_host: bool) -> ochre_agent::Result<()> {
        let device = self.storage.location(0);
        let (from, to) = if to_host { (device, Location::Host) } else { (Location::Host, device) };
        self.storage.transfer(self.range.clone(), from, to)
    }

    /// Where a device finds the first byte.
    #[inline]
    pub(crate) fn addresses(&self, device_index: usize) -> Result<Addresses> {
        Ok(self.storage.addresses(device_index)?.offset_by(self.range.start))
    }

    /// Whether any device that reaches the buffer needs system-scope fences for it.
    pub(super) fn needs_system_fences(&self) -> bool {
        let mut reached =
            (0..self.devices.open.len()).filter_map(|device| self.storage.addresses(device).ok());
        reached.any(|first| first.sharing.needs_system_fences())
    }

    /// As [`Storage::transferring_device`].
    #[inline]
    pub(crate) fn transferring_device(&self, device_index: usize) -> usize {
        self.storage.transferring_device(device_index)
    }

    /// Whether the kernels of the device with this index can use the buffer.
    pub fn is_reached_by(&self, device_index: usize) -> bool {
        self.transferring_device(device_index) == device_index
    }

    /// The buffer as a device reaches it in a transfer. The result keeps the buffer alive.
    pub(crate) fn device_view(self: &Arc<Self>, device_index: usize) -> Result<DeviceView> {
        Ok(self.storage.view(device_index, Offset(self.range.start), self.clone())?)
    }

    /// Declares how a command uses a range, on a device or else on the host, so that the bytes can be
    /// migrated there first. It returns `None` for a buffer whose bytes never migrate.
    #[inline]
    pub(crate) fn access(
        &self,
        range: Range<usize>,
        device_index: Option<usize>,
        intent: Intent,
    ) -> Option<Access> {
        if !self.storage.needs_accesses() {
            return None;
        }
        let location = device_index.map_or(Location::Host, |index| self.storage.location(index));
        Some(Access { storage: self.storage.clone(), range: self.storage_range(range), location, intent })
    }

    fn storage_range(&self, range: Range<usize>) -> Range<usize> {
        self.range.start + range.start..self.range.start + range.end
    }
}
