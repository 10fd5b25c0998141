//! How a kernel asks for child launches. `builtins/children.cl` is the kernel's side of this.
//!
//! All of it lies in pinned host memory. The host uses it only while no kernel does, so the two need no common atomics.

use bytemuck::{Pod, Zeroable};

/// The most events that the descendants of one launch can have at a time.
pub const MAX_DEVICE_EVENTS: usize = 1 << 14;

/// The part of the argument block that only a kernel which can enqueue has.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ParentBlock {
    /// The `queue_t` of the default queue, or 0. A `queue_t` is the device address of a [`QueueHeader`].
    pub default_queue: u64,
    /// The device address of an [`EventTable`].
    pub events: u64,
    /// The device address of a [`BlockLimits`] for each block of the program.
    pub blocks: u64,
    /// The number by which this launch's requests name their parent.
    pub launch: u64,
}

/// What a launch of one block may ask for, and what it gets.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct BlockLimits {
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The bytes of local memory that are left for its arguments.
    pub local_memory: u32,
    /// `get_kernel_work_group_size`.
    pub group_size: u32,
    /// `get_kernel_preferred_work_group_size_multiple`.
    pub group_multiple: u32,
    /// The size of a sub-group, and that in a group with ragged rows. See [`sub_group_size_in`](crate::KernelInfo::sub_group_size_in).
    pub sub_group_sizes: [u32; 2],
}

/// The start of a queue on the device. Requests follow it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct QueueHeader {
    /// The bytes that kernels have asked for. It exceeds the capacity once the queue is full.
    pub used: u64,
    /// The bytes after this header.
    pub capacity: u64,
}

/// The start of a request. After it come its wait list and the sizes of its `local` arguments, as `u32`s, and
/// then, at a multiple of 8, the block's literal.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct RequestHeader {
    /// The bytes of the whole request, a multiple of 8. It is 0 where a request did not fit.
    pub size: u32,
    /// The index of a block of the program, or [`Self::MARKER`].
    pub block: u32,
    /// The [`ParentBlock::launch`] of the kernel that made it.
    pub parent: u64,
    /// The handle of its own event, or 0. A handle is 1 more than the index in [`EventTable::events`].
    pub event: u32,
    /// The length of the wait list.
    pub waits: u32,
    /// The number of `local` arguments.
    pub locals: u32,
    /// The dimensions of the range.
    pub dimensions: u32,
    /// The first global ID.
    pub offset: [u64; 3],
    /// The number of work-items.
    pub items: [u64; 3],
    /// The size of a group. It is all zeros if the runtime is to choose.
    pub group: [u64; 3],
}

impl RequestHeader {
    /// The block of a request that launches nothing.
    pub const MARKER: u32 = u32::MAX;
}

/// One call of `enqueue_kernel` or `enqueue_marker`.
#[derive(Clone, Copy, Debug)]
pub struct ChildRequest<'a> {
    /// Its fixed part.
    pub header: &'a RequestHeader,
    /// The handles of the events that it waits for.
    pub waits: &'a [u32],
    /// The bytes of each `local` argument.
    pub locals: &'a [u32],
    /// What the block has captured, and some padding.
    pub literal: &'a [u8],
}

impl<'a> ChildRequest<'a> {
    /// Whether what is left of the used part of a queue begins with a request.
    #[inline]
    pub fn is_next(words: &[u64]) -> bool {
        bytemuck::cast_slice::<_, u32>(words).first().is_some_and(|&size| size != 0)
    }

    /// Splits that request off. It gives none if a faulty kernel has damaged it.
    #[inline]
    pub fn take(words: &mut &'a [u64]) -> Option<Self> {
        let size = *bytemuck::cast_slice::<_, u32>(words).first()?;
        let whole = words.split_off(..size as usize / 8)?;
        let (header, rest) = whole.split_at_checked(size_of::<RequestHeader>() / 8)?;
        let header: &RequestHeader = bytemuck::from_bytes(bytemuck::cast_slice(header));
        let (waits, locals) = (header.waits as usize, header.locals as usize);
        let (lists, literal) = rest.split_at_checked((waits + locals).div_ceil(2))?;
        let (waits, locals) = bytemuck::cast_slice(lists)[..waits + locals].split_at(waits);
        Some(Self { header, waits, locals, literal: bytemuck::cast_slice(literal) })
    }
}

/// The events of one launch's descendants.
///
/// A kernel gets an event by incrementing `taken`. The first `recycled_count` get one from the end of `recycled`, and the
/// others get those from the index `unused` on.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct EventTable {
    /// The events that kernels have asked for since the host last looked.
    pub taken: u64,
    /// How many indices `recycled` has.
    pub recycled_count: u32,
    /// No event from this index on has been used.
    pub unused: u32,
    /// The indices of events that are free again.
    pub recycled: [u32; MAX_DEVICE_EVENTS],
    /// The events.
    pub events: [DeviceEvent; MAX_DEVICE_EVENTS],
}

/// What a `clk_event_t` stands for.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DeviceEvent {
    /// The kernels' references.
    pub references: i32,
    /// [`Self::COMMAND`], or for a user event `CL_SUBMITTED`, until it has ended. Then it is 0, or negative for a failure.
    pub status: i32,
    /// 0, or the device address at which `capture_event_profiling_info` wants the times.
    pub capture: u64,
    /// The nanoseconds from the command's start to its end, and to the end of its children.
    pub times: [u64; 2],
}

impl DeviceEvent {
    /// The status of a command's event: `CL_QUEUED`.
    pub const COMMAND: i32 = 3;
}
