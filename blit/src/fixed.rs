//! Memory that never moves: a device allocation, an import, an export, or what another API has allocated.
//!
//! Its owner is found once, when it is made (R8). So is the address at which each device of the context reaches it.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use ochre_agent::{
    Address, Agent, DevicePtr, Error, ErrorKind, Exportable, HostPtr, Imported, Memory, Pool, Result, Uuid,
};
use ochre_os::SharedMemory;

use crate::pins::MappedRange;
use crate::{Addresses, Sharing, TransferManager};

type Managers = Arc<[Arc<TransferManager>]>;

/// The memory of a [`Storage`](crate::Storage) that has one copy for all devices.
pub struct FixedMemory {
    managers: Managers,
    /// By device index. It is `None` for a device that does not reach the memory.
    addresses: Vec<Option<Addresses>>,
    /// The index of the owner if that is in the context, and otherwise of the first device that reaches the memory.
    nearest: usize,
    /// The GPU in whose memory it lies, if that is known.
    owner: Option<Arc<dyn Agent>>,
    descriptor: Option<OwnedFd>,
    // Fields drop in this order, so pins go before their pages.
    mappings: Vec<Box<dyn Memory>>,
    _pages: Option<Box<dyn Send + Sync>>,
}

impl FixedMemory {
    /// Allocates in the own memory of the GPU with this index. The GPUs that have a link to it reach that too.
    pub fn on_device(managers: &Managers, device: usize, len: usize) -> Result<Self> {
        Ok(Self::owned_by(managers, device, managers[device].agent().allocate(Pool::Device, len)?))
    }

    /// Allocates memory that has a descriptor. It is that device's own if its driver can export any, and else the host's.
    pub fn exportable(managers: &Managers, device: usize, len: usize) -> Result<Self> {
        match managers[device].agent().allocate_exportable(len) {
            Ok(Exportable { memory, descriptor }) => {
                let mut fixed = Self::owned_by(managers, device, memory);
                fixed.descriptor = Some(descriptor);
                Ok(fixed)
            }
            Err(error) if error.kind == ErrorKind::Refused => {
                tracing::debug!("exporting host memory: {error}");
                Self::exportable_on_host(managers, len)
            }
            Err(error) => Err(error),
        }
    }

    /// Allocates host memory that has a descriptor.
    pub fn exportable_on_host(managers: &Managers, len: usize) -> Result<Self> {
        let (pages, descriptor) = SharedMemory::new(len)
            .map_err(|error| Error::new(ErrorKind::OutOfMemory, format!("cannot make a memfd: {error}")))?;
        let mut fixed = Self::on_host(managers, pages)?;
        fixed.descriptor = Some(descriptor);
        Ok(fixed)
    }

    /// Maps the first `len` bytes of a GPU's export or of a memfd. `find_agent` knows the GPUs outside the context.
    pub fn import(
        managers: &Managers,
        descriptor: BorrowedFd<'_>,
        len: usize,
        find_agent: impl FnOnce(Uuid) -> Option<Arc<dyn Agent>>,
    ) -> Result<Self> {
        let imports: Vec<_> =
            managers.iter().map(|manager| manager.agent().import(descriptor, len)).collect();
        if let Some(owner) = imports.iter().flatten().map(|imported| imported.owner).next() {
            return Ok(Self::imported(managers, imports, owner, find_agent));
        }
        let refusal = |reason: String| Error::new(ErrorKind::Refused, reason);
        if !SharedMemory::can_map(descriptor) {
            let reasons: Vec<_> =
                imports.into_iter().filter_map(Result::err).map(|error| error.reason).collect();
            return Err(refusal(format!("it is not a memfd, and {}", reasons.join(", and "))));
        }
        Self::on_host(
            managers,
            SharedMemory::map(descriptor, len).map_err(|error| refusal(error.to_string()))?,
        )
    }

    /// Memory of the device with this index that something else has allocated. No other device reaches it.
    ///
    /// # Safety
    /// The memory has the length of the storage that it is given to, and stays while `keeper` lives and commands use it.
    pub unsafe fn foreign(
        managers: &Managers,
        device: usize,
        address: DevicePtr,
        keeper: Box<dyn Send + Sync>,
    ) -> Self {
        let host = managers[device].planner.host_memory.then_some(address.as_pointer());
        let mut fixed = Self::unreached(managers, device, Some(keeper));
        fixed.addresses[device] = Some(Addresses { device: address, host, sharing: Sharing::Exposed });
        fixed
    }

    fn unreached(managers: &Managers, nearest: usize, pages: Option<Box<dyn Send + Sync>>) -> Self {
        Self {
            managers: managers.clone(),
            addresses: vec![None; managers.len()],
            nearest,
            owner: None,
            descriptor: None,
            mappings: Vec::new(),
            _pages: pages,
        }
    }

    fn owned_by(managers: &Managers, owner: usize, memory: Box<dyn Memory>) -> Self {
        let (mut fixed, agent) = (Self::unreached(managers, owner, None), managers[owner].agent());
        for (index, user) in managers.iter().map(|manager| manager.agent()).enumerate() {
            if index == owner || (user.link(&**agent).is_some() && memory.share_with(&**user).is_ok()) {
                fixed.add_device_address(index, memory.address(), index == owner);
            }
        }
        fixed.owner = Some(agent.clone());
        fixed.mappings.push(memory);
        fixed
    }

    /// At least one of the `imports`, which are by device index, has succeeded.
    fn imported(
        managers: &Managers,
        imports: Vec<Result<Imported>>,
        owner: Option<Uuid>,
        find_agent: impl FnOnce(Uuid) -> Option<Arc<dyn Agent>>,
    ) -> Self {
        let is_owner = |index: usize| Some(managers[index].agent().properties().uuid) == owner;
        let importers = || (0..managers.len()).filter(|&index| imports[index].is_ok());
        let in_context = importers().find(|&index| is_owner(index));
        let mut fixed = Self::unreached(managers, in_context.or(importers().next()).unwrap_or(0), None);
        fixed.owner = in_context.map(|index| managers[index].agent().clone()).or_else(|| find_agent(owner?));
        for (index, imported) in imports.into_iter().enumerate() {
            if let Ok(Imported { memory, .. }) = imported {
                fixed.add_device_address(index, memory.address(), is_owner(index));
                fixed.mappings.push(memory);
            }
        }
        fixed
    }

    fn add_device_address(&mut self, device: usize, address: DevicePtr, is_owner: bool) {
        let sharing = match is_owner {
            true if self.managers.len() == 1 => Sharing::Private,
            true => Sharing::Exposed,
            false => Sharing::Peer,
        };
        self.addresses[device] = Some(Addresses { device: address, host: None, sharing });
    }

    /// Pins the pages for every GPU.
    fn on_host(managers: &Managers, pages: SharedMemory) -> Result<Self> {
        let range = HostPtr::new(pages.start()).range(pages.size());
        let mut fixed = Self::unreached(managers, 0, Some(Box::new(pages)));
        for (index, manager) in managers.iter().enumerate() {
            let agent = manager.agent();
            let device = match fixed.mappings.iter().find(|pin| pin.share_with(&**agent).is_ok()) {
                _ if manager.planner.host_memory => DevicePtr::same_as_host(range.start),
                Some(pin) => pin.address(),
                None => {
                    // SAFETY: the result keeps the pages until its pins have gone.
                    fixed.mappings.push(unsafe { agent.pin(range.clone()) }?);
                    fixed.mappings[fixed.mappings.len() - 1].address()
                }
            };
            fixed.addresses[index] =
                Some(Addresses { device, host: Some(range.start), sharing: Sharing::Exposed });
            if !manager.planner.host_memory {
                manager.pins.add_allocation(MappedRange { host: range.clone(), device });
            }
        }
        Ok(fixed)
    }

    /// Where the device with this index finds the first byte, if it reaches the memory.
    pub fn addresses(&self, device: usize) -> Option<Addresses> {
        self.addresses[device]
    }

    /// Whether every device of the context reaches it.
    pub fn is_reached_by_all(&self) -> bool {
        self.addresses.iter().all(Option::is_some)
    }

    pub(crate) fn nearest(&self) -> usize {
        self.nearest
    }

    /// The first byte, if the memory is the host's.
    pub(crate) fn host(&self) -> Option<HostPtr> {
        self.addresses[self.nearest]?.host
    }

    pub(crate) fn owner(&self) -> Option<&Arc<dyn Agent>> {
        self.owner.as_ref()
    }

    pub(crate) fn descriptor(&self) -> Option<&OwnedFd> {
        self.descriptor.as_ref()
    }
}

impl Drop for FixedMemory {
    fn drop(&mut self) {
        for (manager, addresses) in self.managers.iter().zip(&self.addresses) {
            if let Some(Addresses { host: Some(start), .. }) = addresses
                && !manager.planner.host_memory
            {
                manager.pins.remove_allocation(*start);
            }
        }
    }
}
