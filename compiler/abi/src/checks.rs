//! What a checked kernel and the runtime agree on. `builtins/debugging.cl` has the kernel's side.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Which checks kernels are compiled with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckLevel {
    /// None.
    #[default]
    Off,
    /// Those of each pointer's bounds, alignment and permission.
    Bounds,
    /// On the CPU, also those for races, barriers and uninitialised local memory.
    All,
}

/// The checks of one kernel. A kernel that is built with `-g` has this too, with no sites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    /// Where the [`CheckBlock`] starts in the argument block. It ends where the [`Implicit`](crate::Implicit) one starts.
    pub offset: u32,
    /// The indices of the arguments whose [`Bounds`] follow the [`CheckBlock`].
    pub pointers: Vec<u32>,
    /// The places that are checked. A deferred kernel has none of this or of what follows.
    pub sites: Vec<Site>,
    /// The variables that sites may access. Their object numbers follow those of the arguments.
    pub variables: Vec<CheckedVariable>,
    /// The objects that the kernel may write. [`UNKNOWN_OBJECT`] stands for any.
    pub written: Vec<u32>,
}

/// One access or barrier in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// What happens there.
    pub action: Action,
    /// The alignment that the access needs.
    pub align: u32,
    /// It is absent for a program that has no line information.
    pub location: Option<Location>,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file, as the build log names it.
    pub file: String,
    /// The line, counting from 1.
    pub line: u32,
    /// The column, counting from 1.
    pub column: u32,
    /// The line's text, or the part of a long line that is around the column.
    pub text: String,
}

/// What a work-item does at a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    /// It reads.
    Read,
    /// It reads a vector only to write it back with some components changed.
    ReadToUpdate,
    /// It writes.
    Write,
    /// It reads atomically.
    AtomicRead,
    /// It writes atomically.
    AtomicWrite,
    /// It reads and writes atomically. If it uses the old value, it may have synchronised with other work-items.
    AtomicUpdate {
        /// Whether it does.
        uses_result: bool,
    },
    /// It waits for its group.
    Barrier,
    /// It ends.
    Return,
}

impl Action {
    /// Whether it may change memory.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite | Self::AtomicUpdate { .. })
    }

    /// Whether it is an atomic access.
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite | Self::AtomicUpdate { .. })
    }
}

/// A variable that a checked kernel accesses through a pointer or an index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckedVariable {
    /// Its name in the source, or nothing if that is not known.
    pub name: String,
    /// Where it is.
    pub space: Space,
}

/// An address space of OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are the language's own names")]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
}

/// The object number of a null pointer.
pub const NULL_OBJECT: u32 = u32::MAX - 1;

/// The object number of a pointer that could not be traced. Its offset is its address.
pub const UNKNOWN_OBJECT: u32 = u32::MAX;

/// The object number of the first [`AllocationBounds`] of a launch.
pub const FIRST_ALLOCATION: u32 = 1 << 30;

/// The size of an object whose bounds are not known.
pub const UNBOUNDED: u64 = 1 << 63;

/// The most sites in a kernel. Further ones are reported with no location.
pub const MAX_SITES: usize = 12_000;

/// The part of the argument block that serves the checks.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct CheckBlock {
    /// The device address of one [`Fault`] for each site.
    pub faults: u64,
    /// The device address of the [`AllocationBounds`] that a stored pointer may point into. They are sorted and disjoint.
    pub allocations: u64,
    /// Their number.
    pub allocation_count: u64,
    /// On the CPU, the address of the launch's [`HostCalls`].
    pub host: u64,
}

/// Where a pointer is in its object, and how many of the object's bytes a kernel may use.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Bounds {
    /// The bytes of the object before the pointer.
    pub offset: u64,
    /// The object's size.
    pub readable: u64,
    /// The same, or 0 if it is read-only.
    pub writable: u64,
}

/// A buffer or an allocation.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct AllocationBounds {
    /// Its device address.
    pub start: u64,
    /// Its size.
    pub readable: u64,
    /// The same, or 0 if it is read-only.
    pub writable: u64,
}

/// The accesses that were left out at one site. All but the count describe the first of them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Fault {
    /// How many there were. Counting stops at about [`Self::MAX_COUNT`].
    pub count: u32,
    /// The number of the object.
    pub object: u32,
    /// The offset of the access in the object.
    pub offset: i64,
    /// The object's size.
    pub size: u64,
    /// The bytes of the access.
    pub length: u64,
    /// The work-item's global ID.
    pub item: [u64; 3],
}

impl Fault {
    /// Each count is an atomic operation across a GPU's bus, so there is a limit.
    pub const MAX_COUNT: u32 = 10_000;
}

/// One access to local or global memory, as a kernel on the CPU tells of it before it makes it.
#[repr(C)]
pub struct WatchedAccess {
    /// The work-item's linear ID in its group.
    pub item: u32,
    /// The index of the site.
    pub site: u32,
    /// The number of the object.
    pub object: u32,
    /// Whether the pointer's type says that it is local.
    pub is_local: u32,
    /// The first byte.
    pub address: u64,
    /// Its offset in the object.
    pub offset: u64,
    /// The object's size.
    pub size: u64,
    /// The bytes of the access.
    pub length: u64,
    /// The bytes that a write stores, or null if they are not known.
    pub value: *const u8,
}

/// The runtime's state for one running work-group.
pub type GroupState = *mut std::ffi::c_void;

/// The runtime's functions that a kernel on the CPU calls. Each gets this structure's address.
#[repr(C)]
pub struct HostCalls {
    /// Prints one printf record at once.
    pub print: unsafe extern "C" fn(*const Self, record: *const u32),
    /// A work-item starts, in the group with this linear ID and so many work-items.
    pub begin: unsafe extern "C" fn(*const Self, group: u64, items: u32) -> GroupState,
    /// A work-item accesses memory.
    pub access: unsafe extern "C" fn(*const Self, GroupState, *const WatchedAccess),
    /// A work-item reaches a barrier or its end.
    pub arrive: unsafe extern "C" fn(*const Self, GroupState, item: u32, site: u32),
}
