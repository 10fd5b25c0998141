//! Mappings of buffers and images into host memory, and the table of those that are open.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use bitflags::bitflags;
use ochre_agent::{HostPtr, Offset};
use ochre_blit::Area;
use ochre_os::Mutex;

use super::open_maps::{DisjointAreas, OpenMaps};
use super::{Buffer, BufferArea};
use crate::error::{Error, ErrorKind, Result, require};

bitflags! {
    /// What the application will do with mapped bytes. With no flag, it may read and write them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MapFlags: u8 {
        /// It reads them.
        const READ = 1;
        /// It writes some of them.
        const WRITE = 2;
        /// It overwrites all of them, so the map need not show their contents.
        const WRITE_INVALIDATE_REGION = 4;
    }
}

/// The bytes that a map shows at their [`Buffer::host_address`], and what the application does with them.
#[derive(Clone)]
pub struct Mapping {
    /// The bytes.
    pub bytes: BufferArea,
    /// Their use.
    pub flags: MapFlags,
}

/// The open maps of a buffer and all its views.
#[derive(Default)]
pub(super) struct MapTable(Mutex<Maps>);

#[derive(Default)]
struct Maps {
    /// The key is the [`Buffer::id`] of the buffer that was mapped, and then the map's address.
    open: OpenMaps<(usize, usize), OpenMap>,
    /// The number of open maps for each [`Buffer::id`].
    counts: BTreeMap<usize, usize>,
    /// The bytes of the root that are mapped for writing. A map reserves them before it is enqueued.
    reserved: DisjointAreas,
}

/// A [`Mapping`] without its buffer, which would otherwise keep itself alive through its own table.
struct OpenMap {
    area: Area,
    flags: MapFlags,
}

impl MapFlags {
    pub(crate) fn needs_contents(self) -> bool {
        !self.contains(Self::WRITE_INVALIDATE_REGION)
    }

    pub(crate) fn may_write(self) -> bool {
        self != Self::READ
    }
}

impl Mapping {
    /// Calls `enqueue`, with no lock held, to enqueue the map. If that succeeds, this records the map as
    /// open and returns the address of its first byte. Two maps for writing may not share a byte.
    pub fn open<E: From<Error>>(&self, enqueue: impl FnOnce() -> Result<(), E>) -> Result<HostPtr, E> {
        let address = self.bytes.buffer().host_address()? + self.bytes.area().side.start.0;
        self.reserve()?;
        if let Err(error) = enqueue() {
            self.unreserve();
            return Err(error);
        }
        self.add_to_table(address);
        Ok(address)
    }

    fn table(&self) -> &Mutex<Maps> {
        self.bytes.buffer().map_table()
    }

    fn reserve(&self) -> Result<()> {
        if self.flags.may_write() {
            let was_free = self.table().lock().reserved.insert(self.bytes.in_root());
            require!(was_free, NotAllowed, "some of the range is already mapped for writing");
        }
        Ok(())
    }

    fn unreserve(&self) {
        if self.flags.may_write() {
            self.table().lock().reserved.remove(self.bytes.in_root());
        }
    }

    fn add_to_table(&self, address: HostPtr) {
        let (id, mut maps) = (self.bytes.buffer().id(), self.table().lock());
        *maps.counts.entry(id).or_default() += 1;
        maps.open.add((id, address.addr()), OpenMap { area: self.bytes.area(), flags: self.flags });
    }
}

impl Buffer {
    /// Closes the latest open map at this address. `enqueue` is called with no lock held, to enqueue the
    /// unmap. If it fails, the map stays open.
    pub fn close_map<E: From<Error>>(
        self: &Arc<Self>,
        address: HostPtr,
        enqueue: impl FnOnce(&Mapping) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(OpenMap { area, flags }) = self.take_map(address) else {
            return Err(Error::new(
                ErrorKind::InvalidValue,
                format!("{:#x} is not a map of this object", address.addr()),
            )
            .into());
        };
        // The table's key is only an address, which a later buffer may have too, so the area is checked.
        let mapping = Mapping { bytes: self.area(area)?, flags };
        let outcome = enqueue(&mapping);
        match outcome {
            Ok(()) => mapping.unreserve(),
            Err(_) => mapping.add_to_table(address),
        }
        outcome
    }

    /// The number of open maps of this buffer, without those of its views.
    pub fn map_count(&self) -> usize {
        self.map_table().lock().counts.get(&self.id()).copied().unwrap_or(0)
    }

    /// Whether any of its bytes are mapped in a way that forbids a kernel to read them or, if it `writes`, to write them.
    pub(crate) fn has_map_against(&self, writes: bool) -> bool {
        let maps = self.map_table().lock();
        let against = maps.open.iter().filter(|(_, map)| writes || map.flags.may_write());
        let mapped =
            Vec::from_iter(against.map(|((_, address), map)| address..address + map.area.byte_range().len()));
        drop(maps);
        // A buffer that is mapped has its host address already.
        let overlaps = |mapped: &Range<usize>| {
            self.host_address()
                .is_ok_and(|start| mapped.start < start.addr() + self.len() && start.addr() < mapped.end)
        };
        mapped.iter().any(overlaps)
    }

    /// Forgets the open maps of a view that the application has released, so that its parent can be mapped.
    pub fn forget_maps(&self) {
        let (id, mut maps) = (self.id(), self.map_table().lock());
        maps.counts.remove(&id);
        for map in maps.open.take_all((id, 0)..=(id, usize::MAX)) {
            if map.flags.may_write() {
                maps.reserved.remove(map.area.rebase(Offset(self.offset_in_root())));
            }
        }
    }

    /// Removes the latest map at this address from the table. Its bytes stay reserved.
    fn take_map(&self, address: HostPtr) -> Option<OpenMap> {
        let mut maps = self.map_table().lock();
        let map = maps.open.take_latest((self.id(), address.addr()))?;
        *maps.counts.entry(self.id()).or_default() -= 1;
        Some(map)
    }

    fn map_table(&self) -> &Mutex<Maps> {
        &self.root().maps.0
    }

    /// A number that no other live buffer has.
    fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}
