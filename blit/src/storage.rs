//! One buffer's memory, on the host and on each device of its context.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use ochre_agent::{DevicePtr, Direction, Error, ErrorKind, HostPtr, Memory, Offset, Pool, Result};
use ochre_os::{Once, rank};

use crate::device_copy::{DeviceCopy, InternalCopy};
use crate::host_copy::HostCopy;
use crate::residency::Residency;
use crate::shared_host::SharedHostMemory;
use crate::{Addresses, DeviceView, FixedMemory, QueueTransfers, Rect, Sharing, TransferManager};

/// Where a buffer asks to live.
#[derive(Clone, Copy, Debug)]
pub enum Backing {
    /// In device memory, which for an integrated GPU is pinned host memory.
    Device,
    /// In host memory that a device can reach.
    PinnedHost,
    /// In the application's memory. An integrated GPU works there too. Any other keeps a copy, which it makes
    /// when it first uses the buffer.
    Borrowed(HostPtr),
}

/// A place that holds a copy of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// Host memory: where maps appear, and where the CPU works.
    Host,
    /// The memory of the context's device with this index.
    Device(usize),
}

/// A buffer's copies. With one device, that device's copy is the current one. With several, each range
/// is current where it was last written, and wherever it has migrated since. [Fixed](FixedMemory) memory has just one copy.
pub struct Storage {
    len: usize,
    /// One for each device of the context.
    managers: Arc<[Arc<TransferManager>]>,
    host: Once<HostCopy, rank::BufferCopy>,
    /// Each device's own copy.
    devices: Box<[Once<Box<dyn Memory>, rank::BufferCopy>]>,
    /// The index of the first integrated GPU, which works in the host's copy if it can reach that.
    integrated: Option<usize>,
    /// The host's copy is the application's own memory.
    is_borrowed: bool,
    /// Every device works in the host's copy.
    is_shared_on_host: bool,
    /// If it is there, every device works in this memory.
    fixed: Option<Box<FixedMemory>>,
    /// It is there if the context has several devices that need copies of their own.
    pub(crate) residency: Option<Residency>,
    /// With borrowed memory and a sole GPU, this is set once the GPU's copy is the current one.
    first_upload: Option<Once<(), rank::Migration>>,
}

impl Storage {
    /// Allocates a buffer that holds `initial`, or the borrowed memory's bytes. With several
    /// devices, each gets its memory when it first uses the buffer.
    ///
    /// # Safety
    /// `initial` has `len` bytes. So has borrowed memory, for as long as the storage lives.
    pub unsafe fn new(
        managers: &Arc<[Arc<TransferManager>]>,
        len: usize,
        backing: Backing,
        initial: Option<HostPtr>,
    ) -> Result<Arc<Self>> {
        let has_several_devices = managers.len() > 1;
        let is_borrowed = matches!(backing, Backing::Borrowed(_));
        let mut storage = Self::unallocated(managers, len);
        storage.is_borrowed = is_borrowed;
        match (backing, storage.integrated) {
            (Backing::Device, _) => {}
            (Backing::PinnedHost, _) => storage.allocate_pinned_host_copy(),
            (Backing::Borrowed(start), None) => storage.host.set(HostCopy::at(start)),
            (Backing::Borrowed(start), Some(gpu)) => {
                // SAFETY: the caller's promise.
                storage.host.set(unsafe { HostCopy::pinning(start, len, &managers[gpu], gpu) });
            }
        }
        if has_several_devices {
            let has_contents = is_borrowed || initial.is_some();
            storage.residency = Some(Residency::new(len, has_contents.then_some(Location::Host)));
        } else {
            storage.addresses(0)?;
            // Programs fill borrowed memory after they have made the buffer, which works on other runtimes.
            storage.first_upload = (is_borrowed && storage.is_mirrored()).then(Once::default);
        }
        let storage = Arc::new(storage);
        if let Some(initial) = initial.filter(|_| !is_borrowed) {
            // SAFETY: the caller's promise.
            unsafe { storage.initialise(initial) }?;
        }
        Ok(storage)
    }

    /// The first `len` bytes of memory that never moves.
    ///
    /// # Safety
    /// The memory has `len` bytes, and is for the same devices.
    pub unsafe fn fixed(
        managers: &Arc<[Arc<TransferManager>]>,
        len: usize,
        memory: FixedMemory,
    ) -> Arc<Self> {
        let mut storage = Self::unallocated(managers, len);
        if let Some(start) = memory.host() {
            storage.host.set(HostCopy::at(start));
        }
        storage.fixed = Some(Box::new(memory));
        Arc::new(storage)
    }

    /// Gives a storage that no command has used its first contents.
    ///
    /// # Safety
    /// `initial` has the storage's length.
    pub unsafe fn initialise(self: &Arc<Self>, initial: HostPtr) -> Result<()> {
        let (true, Location::Device(device)) = (self.is_mirrored(), self.location(0)) else {
            // SAFETY: the caller's promise, and the host's copy has the same length.
            unsafe { Rect::linear(initial, self.host_address()?, self.len).copy_on_host() };
            return Ok(());
        };
        // SAFETY: the caller's promise.
        unsafe { self.upload(device, 0..self.len, initial) }?;
        // An importer may read them without any command of this process.
        self.descriptor().map_or(Ok(()), |_| self.managers[device].internal_queue.release_writes())
    }

    /// Allocates whole pages that have one address on the host and on every device. They are in a
    /// sole GPU's own memory if it can do that, and otherwise in the host's.
    pub fn at_one_address(managers: &Arc<[Arc<TransferManager>]>, len: usize) -> Result<Arc<Self>> {
        if let [only] = &managers[..] {
            match only.agent().allocate_shadowed(len) {
                Ok(memory) => {
                    let storage = Self::unallocated(managers, len);
                    storage.host.set(HostCopy::at(HostPtr::new(memory.host())));
                    storage.devices[0].set(memory);
                    return Ok(Arc::new(storage));
                }
                Err(error) if error.kind == ErrorKind::Refused => {}
                Err(error) => return Err(error),
            }
        }
        Self::on_host(managers, len)
    }

    /// Allocates whole pages of host memory, which every device reaches at the host's own address.
    pub fn on_host(managers: &Arc<[Arc<TransferManager>]>, len: usize) -> Result<Arc<Self>> {
        let mut storage = Self::unallocated(managers, len);
        storage.host.set(HostCopy::owning(Box::new(SharedHostMemory::new(managers, len)?)));
        storage.is_shared_on_host = true;
        Ok(Arc::new(storage))
    }

    fn unallocated(managers: &Arc<[Arc<TransferManager>]>, len: usize) -> Self {
        Self {
            len,
            managers: managers.clone(),
            host: Once::default(),
            devices: managers.iter().map(|_| Once::default()).collect(),
            integrated: managers.iter().position(|manager| manager.agent().capabilities().integrated),
            is_shared_on_host: false,
            is_borrowed: false,
            fixed: None,
            residency: None,
            first_upload: None,
        }
    }

    /// Takes the host's copy from a GPU. If that has no memory to give, ordinary memory will serve, unless the
    /// context has an integrated GPU.
    fn allocate_pinned_host_copy(&self) {
        let first_gpu = self.managers.iter().position(|manager| !manager.planner.host_memory);
        let Some(gpu) = self.integrated.or(first_gpu) else { return };
        match HostCopy::allocated_by(&self.managers[gpu], gpu, self.len) {
            Ok(copy) => self.host.set(copy),
            Err(error) => tracing::debug!("no pinned memory: {error}"),
        }
    }

    /// Where the device with this index uses the buffer.
    pub fn location(&self, device: usize) -> Location {
        if let Some(fixed) = &self.fixed {
            return if fixed.host().is_some() { Location::Host } else { Location::Device(fixed.nearest()) };
        }
        let capabilities = self.managers[device].agent().capabilities();
        let reaches_host_copy = match self.host.get() {
            Some(host) => host.address_on(device).is_some(),
            None => self.integrated == Some(device),
        };
        let prefers_host_copy = capabilities.zero_copy || capabilities.integrated;
        if self.is_shared_on_host || capabilities.host_memory || (reaches_host_copy && prefers_host_copy) {
            Location::Host
        } else {
            Location::Device(device)
        }
    }

    /// Where the first byte is for the device with this index. It allocates that copy if need be.
    pub fn addresses(&self, device: usize) -> Result<Addresses> {
        if let Some(fixed) = &self.fixed {
            let unreached =
                || Error::new(ErrorKind::Refused, "the memory is a device's that this one has no link to");
            return fixed.addresses(device).ok_or_else(unreached);
        }
        if self.location(device) != Location::Host {
            let device = self.device_memory(device)?.address();
            return Ok(Addresses { device, host: None, sharing: Sharing::Private });
        }
        let host = self.host_copy()?;
        let device = host.address_on(device).unwrap_or(DevicePtr::same_as_host(host.start));
        Ok(Addresses { device, host: Some(host.start), sharing: Sharing::Exposed })
    }

    /// The device that makes a queue's transfers of this storage: the queue's own, unless that does not reach it.
    #[inline]
    pub fn transferring_device(&self, own: usize) -> usize {
        match &self.fixed {
            Some(fixed) if fixed.addresses(own).is_none() => fixed.nearest(),
            _ => own,
        }
    }

    /// The pointer by which an application names the first byte, if the storage is an allocation's.
    pub fn pointer(&self) -> Result<HostPtr> {
        match &self.fixed {
            Some(fixed) => Ok(self.addresses(fixed.nearest())?.device.as_pointer()),
            None => self.host_address(),
        }
    }

    /// The descriptor by which others can import the memory, if it has one.
    pub fn descriptor(&self) -> Option<&OwnedFd> {
        self.fixed.as_ref()?.descriptor()
    }

    /// The bytes from `offset` on, as a device reaches them. The `keeper` must keep the storage alive.
    pub fn view(
        &self,
        device: usize,
        Offset(offset): Offset,
        keeper: Arc<dyn Send + Sync>,
    ) -> Result<DeviceView> {
        let start = self.addresses(device)?.offset_by(offset);
        let of_peer = self.fixed.as_ref().filter(|_| start.sharing == Sharing::Peer);
        let peer = of_peer.and_then(|fixed| fixed.owner().cloned());
        Ok(DeviceView { start, peer, keeper })
    }

    /// The first byte of the host's copy. It allocates that copy if need be.
    pub fn host_address(&self) -> Result<HostPtr> {
        Ok(self.host_copy()?.start)
    }

    /// Whether the host's copy is current only while it is mapped. A map must then fill it from the
    /// one copy in device memory, and an unmap write it back.
    pub fn is_mirrored(&self) -> bool {
        self.residency.is_none() && self.location(0) != Location::Host
    }

    /// Whether commands must declare their accesses, because the bytes may first have to be fetched.
    #[inline]
    pub fn needs_accesses(&self) -> bool {
        self.residency.is_some() || self.pending_upload().is_some()
    }

    /// Copies some of the bytes from one copy to another, and waits for that.
    pub fn transfer(self: &Arc<Self>, bytes: Range<usize>, from: Location, to: Location) -> Result<()> {
        if bytes.is_empty() || bytes.end > self.len {
            return Err(Error::new(ErrorKind::Refused, "the bytes are not inside the buffer"));
        }
        match (from, to) {
            (Location::Host, Location::Host) => Ok(()),
            // SAFETY: the host's copy has the storage's length, and the bytes are inside that.
            (Location::Host, Location::Device(to)) => unsafe { self.upload(to, bytes, self.host_address()?) },
            (Location::Device(from), Location::Host) => {
                let (manager, view) = (&self.managers[from], self.view(from, Offset(0), self.clone())?);
                // SAFETY: as above, and the view keeps the storage.
                manager.run(unsafe {
                    QueueTransfers::new(manager).read(view, in_place(&bytes), self.host_address()?, true)
                })
            }
            (Location::Device(from), Location::Device(to)) => {
                self.copy_from_peer(&bytes, from, to).or_else(|error| {
                    tracing::debug!("migrating through the host: {error}");
                    self.transfer(bytes.clone(), Location::Device(from), Location::Host)?;
                    self.transfer(bytes, Location::Host, Location::Device(to))
                })
            }
        }
    }

    pub(crate) fn pending_upload(&self) -> Option<&Once<(), rank::Migration>> {
        self.first_upload.as_ref().filter(|upload| upload.get().is_none())
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.len
    }

    /// Whether it was made with [`Backing::Borrowed`].
    pub fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }

    /// # Safety
    /// The memory at `source` has the storage's length, and `bytes` are inside that.
    unsafe fn upload(self: &Arc<Self>, device: usize, bytes: Range<usize>, source: HostPtr) -> Result<()> {
        let (manager, view) = (&self.managers[device], self.view(device, Offset(0), self.clone())?);
        // SAFETY: the caller's promise, which holds until `run` has waited.
        manager.run(unsafe { QueueTransfers::new(manager).write(view, in_place(&bytes), source, true) })
    }

    /// The `bytes` are inside the storage.
    fn copy_from_peer(self: &Arc<Self>, bytes: &Range<usize>, from: usize, to: usize) -> Result<()> {
        let (source, destination) = (&self.managers[from], &self.managers[to]);
        if destination.agent().link(&**source.agent()).is_none() {
            return Err(Error::new(ErrorKind::Refused, "the devices have no link"));
        }
        self.device_memory(from)?.share_with(&**destination.agent())?;
        source.internal_queue.release_writes()?;
        let queue = QueueTransfers::new(destination);
        let rect = in_place(bytes).rebase(self.addresses(from)?.device, self.addresses(to)?.device);
        let direction = Direction::FromPeer(source.agent().clone());
        let copy = DeviceCopy::new(&queue, direction, [Sharing::Peer, Sharing::Private], [rect]);
        // SAFETY: both sides are inside copies of this storage.
        destination.run(unsafe { InternalCopy::new(&queue, copy, self.clone()) })
    }

    fn host_copy(&self) -> Result<&HostCopy> {
        self.host.get_or_try(|| match self.integrated {
            Some(gpu) => HostCopy::allocated_by(&self.managers[gpu], gpu, self.len),
            None => HostCopy::pageable(&self.managers, self.len),
        })
    }

    fn device_memory(&self, device: usize) -> Result<&dyn Memory> {
        let allocate = || self.managers[device].agent().allocate(Pool::Device, self.len);
        Ok(&**self.devices[device].get_or_try(allocate)?)
    }
}

/// A copy of these bytes to the same offset in another copy of the buffer.
fn in_place(bytes: &Range<usize>) -> Rect {
    Rect::linear(Offset(bytes.start), Offset(bytes.start), bytes.len())
}
