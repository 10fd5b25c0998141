//! Queues on the device, and the memory that kernels write their requests to.

use std::slice;
use std::sync::Arc;

use ochre_abi::QueueHeader;
use ochre_agent::{DevicePtr, Result};

use super::{HostBuffer, OpenDevice};

/// A queue that kernels enqueue to. It has no memory of its own: each launch from the host that can name it gets some.
#[derive(Debug)]
pub struct DeviceQueue {
    /// The bytes of requests that it holds.
    pub size: u32,
    /// Whether the events of its commands have times.
    pub is_timed: bool,
    /// The most commands that one launch from the host and all its descendants may enqueue.
    pub child_limit: u64,
}

impl DeviceQueue {
    /// The size of a queue whose application names none. Kernels often ignore a refusal, so it holds some 50,000 requests.
    pub const PREFERRED_SIZE: u32 = 8 << 20;
    /// The largest size.
    pub const MAX_SIZE: u32 = 16 << 20;
}

/// A queue's memory for one launch and its descendants.
pub(crate) struct RequestBuffer {
    buffer: HostBuffer,
    capacity: usize,
}

impl RequestBuffer {
    pub fn new(device: &Arc<OpenDevice>, queue: &DeviceQueue) -> Result<Self> {
        let capacity = (queue.size as usize).saturating_sub(size_of::<QueueHeader>()) / 8 * 8;
        let header = QueueHeader { used: 0, capacity: capacity as u64 };
        let len = size_of::<QueueHeader>() + capacity;
        Ok(Self { buffer: HostBuffer::starting_with(device, bytemuck::bytes_of(&header), len)?, capacity })
    }

    /// The value of a `queue_t`.
    pub fn address(&self) -> DevicePtr {
        self.buffer.address
    }

    /// Gives the requests, and makes the queue empty.
    ///
    /// # Safety
    /// No kernel uses the queue while the result lives.
    pub unsafe fn take_requests(&self) -> &[u64] {
        let header = self.buffer.host().as_ptr().cast::<QueueHeader>();
        // SAFETY: the caller's promise. The buffer is aligned, and the length is kept inside it.
        unsafe {
            let used = std::mem::take(&mut (*header).used);
            slice::from_raw_parts(header.add(1).cast(), self.capacity.min(used as usize) / 8)
        }
    }
}
