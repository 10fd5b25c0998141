//! The bytes that a running kernel reads.

use bytemuck::{Pod, Zeroable};

/// The alignment of a group's dynamic local memory, and of each argument's share of it.
pub const LOCAL_ALIGN: usize = 128;

/// The bytes before and after a group's local memory on the CPU that a kernel may read, and write back
/// unchanged. It does so for inactive SIMD lanes.
pub const LOCAL_MARGIN: usize = 512;

/// The most bytes in an argument block, the implicit part included.
pub const MAX_ARGUMENT_BLOCK: usize = 4096;

/// The most bytes that a kernel's arguments may take, with their padding.
pub const MAX_ARGUMENT_BYTES: usize = 256 << 10;

/// The end of every argument block.
///
/// One range may be cut into several dispatches: where it exceeds the hardware's grid, and where
/// its last groups are smaller. A kernel's group ID is therefore `first_group` plus the ID that
/// the hardware gives, and its local size is the dispatch's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Implicit {
    /// The global ID of this dispatch's first work-item.
    pub first_item: [u64; 3],
    /// `get_global_size`; 1 in unused dimensions.
    pub global_size: [u64; 3],
    /// `get_num_groups`; 1 in unused dimensions.
    pub num_groups: [u64; 3],
    /// The ID of this dispatch's first group.
    pub first_group: [u64; 3],
    /// `get_enqueued_local_size`; 1 in unused dimensions.
    pub enqueued_local_size: [u32; 3],
    /// `get_work_dim`.
    pub work_dim: u32,
    /// The device address of a [`PrintfHeader`], if the kernel prints.
    pub printf_buffer: u64,
    /// 0, or the device address of a `u32`. If that word is not 0 the kernel returns before it
    /// touches any other memory.
    pub guard: u64,
}

impl Implicit {
    /// Where a [self-signalling](crate::KernelInfo::signals) kernel finds the address of its completion
    /// signal. Such a kernel is never parked, so the address takes the place of [`Self::guard`].
    pub const SIGNAL_OFFSET: usize = std::mem::offset_of!(Self, guard);
}

/// The start of a printf buffer. Records follow it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PrintfHeader {
    /// The bytes of records written so far. It starts at 0.
    pub used: u32,
    /// The bytes available after this header.
    pub capacity: u32,
}

/// The work-groups that one call of a CPU kernel runs: `count` neighbours along dimension 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HostGroups {
    /// The first group's ID within the dispatch.
    pub first: [u32; 3],
    /// How many groups to run, at least 1.
    pub count: u32,
    /// The size of each group.
    pub local_size: [u32; 3],
    /// The static local memory, rounded up to [`LOCAL_ALIGN`], then the dynamic local memory.
    pub local_memory: *mut u8,
    /// Room for values that live across barriers: `barrier_state` bytes for each work-item of a
    /// group whose size is rounded up to a multiple of 64. It is aligned to [`LOCAL_ALIGN`], and
    /// starts [`LOCAL_MARGIN`] after the local memory, which is how a kernel recognises a `local` address.
    pub barrier_state: *mut u8,
    /// Asks for one work-item at a time. It is ignored unless the kernel
    /// [`autotunes`](crate::KernelInfo::autotunes).
    pub use_scalar_clone: bool,
}

/// A kernel compiled for the CPU. The argument block may have any alignment.
pub type HostEntry = unsafe extern "C" fn(arguments: *const u8, groups: *const HostGroups);
