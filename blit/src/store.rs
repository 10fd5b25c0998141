//! One buffer's memory, on the host and on each device of its context.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ochre_agent::{Direction, Error, ErrorKind, Memory, Pool, Result, os};
use ochre_sync::{Mutex, Once};

use crate::carriage::{Carriage, Errand};
use crate::common::Common;
use crate::residency::Residency;
use crate::{Channel, Mover, Rect, Region};

/// The alignment of host memory, as of any agent's allocation.
const ALIGN: usize = 256;

/// Where a buffer asks to live.
#[derive(Clone, Copy, Debug)]
pub enum Backing {
    /// In device memory.
    Device,
    /// In host memory that a device can reach.
    PinnedHost,
    /// In the application's memory. A GPU keeps a copy, which it makes when it first uses the buffer.
    Borrowed(*mut u8),
}

/// A place that holds a copy of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// Host memory: where maps appear, and where the CPU works.
    Host,
    /// The memory of the context's device with this index.
    Device(usize),
}

/// A buffer's copies. With one device, that device's copy is always the current one. With several,
/// each range is current where it was last written, and wherever it has migrated since.
pub struct Store {
    len: usize,
    movers: Arc<[Arc<Mover>]>,
    host: OnceLock<HostCopy>,
    devices: Box<[OnceLock<Box<dyn Memory>>]>,
    allocating: Mutex<()>,
    /// Every device works in the host's copy.
    common: bool,
    pub(crate) residency: Option<Residency>,
    /// With borrowed memory and a sole GPU, this is set once the GPU's copy is the current one.
    first_upload: Option<Once<()>>,
}

struct HostCopy {
    start: usize,
    /// `None` if it is the application's, or part of a device's copy.
    memory: Option<Box<dyn Memory>>,
    /// The device that allocated it, and so reaches it.
    reached_by: Option<usize>,
}

impl Store {
    /// Allocates a buffer that holds `initial`, or the borrowed memory's bytes. With several
    /// devices, each gets its memory when it first uses the buffer.
    ///
    /// # Safety
    /// `initial` has `len` bytes. So has borrowed memory, for as long as the store lives.
    pub unsafe fn new(
        movers: &Arc<[Arc<Mover>]>,
        len: usize,
        backing: Backing,
        initial: Option<*const u8>,
    ) -> Result<Arc<Self>> {
        let (host, initial) = match backing {
            Backing::Device => (None, initial),
            Backing::PinnedHost => (HostCopy::pinned(movers, len), initial),
            Backing::Borrowed(start) => (
                Some(HostCopy { start: start as usize, memory: None, reached_by: None }),
                Some(start.cast_const()),
            ),
        };
        let shared = movers.len() > 1;
        // Programs fill such memory after they have made the buffer, which works on other runtimes.
        let uploads_late = matches!(backing, Backing::Borrowed(_)) && !shared && !movers[0].terms.host_memory;
        let store = Arc::new(Self {
            len,
            movers: movers.clone(),
            host: host.map_or_else(OnceLock::new, OnceLock::from),
            devices: movers.iter().map(|_| OnceLock::new()).collect(),
            allocating: Mutex::new(()),
            common: false,
            residency: shared.then(|| Residency::new(len, initial.map(|_| Site::Host))),
            first_upload: uploads_late.then(Once::default),
        });
        match (if shared { Site::Host } else { store.site(0) }, initial.filter(|_| !uploads_late)) {
            (Site::Host, Some(initial)) => {
                let (from, to) = (initial as usize, store.host_address()? as usize);
                if from != to {
                    // SAFETY: the caller's promise, and the host copy has `len` bytes.
                    unsafe { Rect::linear(from, to, len).copy_on_host() };
                }
            }
            // SAFETY: the caller's promise.
            (Site::Device(device), Some(initial)) => unsafe { store.upload(device, 0..len, initial) }?,
            (_, None) if shared => {}
            (_, None) => _ = store.locate(0)?,
        }
        Ok(store)
    }

    /// Allocates whole pages that have one address on the host and on every device. They are in a
    /// sole GPU's own memory if it can do that, and otherwise in the host's.
    pub fn at_one_address(movers: &Arc<[Arc<Mover>]>, len: usize) -> Result<Arc<Self>> {
        let shadowed = match &movers[..] {
            [only] => match only.agent().allocate_shadowed(len) {
                Err(error) if error.kind == ErrorKind::Refused => None,
                outcome => Some(outcome?),
            },
            _ => None,
        };
        let common = shadowed.is_none();
        let (start, memory, devices): (_, Option<Box<dyn Memory>>, Box<[_]>) = match shadowed {
            Some(memory) => (memory.host(), None, Box::new([memory.into()])),
            None => {
                Common::new(movers, len).map(|all| (all.host(), Some(Box::new(all) as _), Box::default()))?
            }
        };
        let host = HostCopy { start: start as usize, memory, reached_by: None }.into();
        let (movers, allocating) = (movers.clone(), Mutex::new(()));
        Ok(Arc::new(Self {
            len,
            movers,
            host,
            devices,
            allocating,
            common,
            residency: None,
            first_upload: None,
        }))
    }

    /// Where the device with this index uses the buffer.
    pub fn site(&self, device: usize) -> Site {
        let capabilities = self.movers[device].agent().capabilities();
        let reached = self.host.get().is_some_and(|host| host.reached_by == Some(device));
        if self.common || capabilities.host_memory || reached && capabilities.zero_copy {
            Site::Host
        } else {
            Site::Device(device)
        }
    }

    /// The bytes from `offset` on, as a device reaches them. The owner must keep the store alive.
    pub fn region(&self, device: usize, offset: usize, owner: Arc<dyn Send + Sync>) -> Result<Region> {
        let (address, host) = self.locate(device)?;
        Ok(Region { address: address + offset, host: host.map(|host| host + offset), owner })
    }

    /// The first byte of the host's copy.
    pub fn host_address(&self) -> Result<*mut u8> {
        let host = self.allocate(&self.host, || {
            let block = os::Block::new(self.len, ALIGN)?;
            Ok(HostCopy { start: block.host() as usize, memory: Some(Box::new(block)), reached_by: None })
        });
        Ok(host?.start as *mut u8)
    }

    /// Whether the host's copy is only a window, which maps must fill and unmaps write back.
    pub fn is_mirrored(&self) -> bool {
        self.residency.is_none() && self.site(0) != Site::Host
    }

    /// Whether commands must declare their accesses, because the bytes may first have to be fetched.
    #[inline]
    pub fn needs_accesses(&self) -> bool {
        self.residency.is_some() || self.pending_upload().is_some()
    }

    pub(crate) fn pending_upload(&self) -> Option<&Once<()>> {
        self.first_upload.as_ref().filter(|upload| upload.get().is_none())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Copies a range between two sites, and waits for that.
    pub fn transfer(self: &Arc<Self>, range: Range<usize>, from: Site, to: Site) -> Result<()> {
        let whole = Rect::linear(range.start, range.start, range.len());
        match (from, to) {
            (Site::Host, Site::Host) => Ok(()),
            // SAFETY: the host copy has the store's length.
            (Site::Host, Site::Device(to)) => unsafe { self.upload(to, range, self.host_address()?) },
            (Site::Device(from), Site::Host) => {
                let (mover, region) = (&self.movers[from], self.region(from, 0, self.clone())?);
                // SAFETY: as above, and the region keeps the store.
                mover.perform(unsafe { Channel::new(mover).read(region, whole, self.host_address()?) })
            }
            (Site::Device(from), Site::Device(to)) => self.copy_from_peer(whole, from, to).or_else(|error| {
                tracing::debug!("migrating through the host: {error}");
                self.transfer(range.clone(), Site::Device(from), Site::Host)?;
                self.transfer(range, Site::Host, Site::Device(to))
            }),
        }
    }

    /// # Safety
    /// `start` has the store's length.
    unsafe fn upload(self: &Arc<Self>, device: usize, range: Range<usize>, start: *const u8) -> Result<()> {
        let (mover, region) = (&self.movers[device], self.region(device, 0, self.clone())?);
        let rect = Rect::linear(range.start, range.start, range.len());
        // SAFETY: the caller's promise; `perform` waits.
        mover.perform(unsafe { Channel::new(mover).write(region, rect, start) })
    }

    fn copy_from_peer(self: &Arc<Self>, rect: Rect, from: usize, to: usize) -> Result<()> {
        let (source, mover) = (&self.movers[from], &self.movers[to]);
        if mover.agent().link(&**source.agent()).is_none() {
            return Err(Error::new(ErrorKind::Refused, "the devices have no link"));
        }
        self.device_copy(from)?.share_with(&**mover.agent())?;
        source.service.release_writes()?;
        let channel = Channel::new(mover);
        let leg = rect.between(self.locate(from)?.0, self.locate(to)?.0);
        let carriage = Carriage::new(&channel, Direction::FromPeer(source.agent().clone()), [leg]);
        mover.perform(Box::new(Errand { channel, carriage, _owner: self.clone() }))
    }

    /// The first byte's address on a device, and on the host if it lies there.
    pub fn locate(&self, device: usize) -> Result<(usize, Option<usize>)> {
        if self.site(device) != Site::Host {
            return Ok((self.device_copy(device)?.address() as usize, None));
        }
        let start = self.host_address()? as usize;
        let reached = self.host.get().filter(|host| host.reached_by == Some(device));
        let address =
            reached.and_then(|host| host.memory.as_ref()).map_or(start, |memory| memory.address() as usize);
        Ok((address, Some(start)))
    }

    fn device_copy(&self, device: usize) -> Result<&dyn Memory> {
        let allocate = || self.movers[device].agent().allocate(Pool::Device, self.len);
        Ok(&**self.allocate(&self.devices[device], allocate)?)
    }

    fn allocate<'a, T>(&self, cell: &'a OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&'a T> {
        let _allocating = cell.get().is_none().then(|| self.allocating.lock());
        cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
    }
}

impl HostCopy {
    /// Memory from the first device that needs pins. Ordinary memory serves if it has none to give.
    fn pinned(movers: &[Arc<Mover>], len: usize) -> Option<Self> {
        let device = movers.iter().position(|mover| !mover.terms.host_memory)?;
        let allocated = movers[device].agent().allocate(Pool::Host, len);
        let memory = allocated.inspect_err(|error| tracing::debug!("no pinned memory: {error}")).ok()?;
        let start = memory.host() as usize;
        movers[device].pins.remember(start..start + len, memory.address() as usize);
        Some(Self { start, memory: Some(memory), reached_by: Some(device) })
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(&HostCopy { start, reached_by: Some(device), .. }) = self.host.get() {
            self.movers[device].pins.forget(start..start + self.len);
        }
    }
}
