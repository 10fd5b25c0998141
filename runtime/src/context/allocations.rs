//! Allocating memory that has a pointer, and freeing it once no command can use it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use ochre_agent::HostPtr;
use ochre_os::page_size;

use super::Context;
use crate::error::{Result, require};
use crate::memory::{AllocationKind, AllocationRequest};

/// The largest alignment of unified shared memory, as on Intel's GPUs.
const MAX_ALIGN: usize = 64 << 10;

/// How often a blocking free looks again at a command that may be gated.
const GATE_POLL: Duration = Duration::from_micros(100);

impl Context {
    /// Allocates shared virtual memory. An `align` of 0 asks for the default.
    pub fn allocate_svm(&self, len: usize, align: usize, is_fine_grained: bool) -> Result<HostPtr> {
        self.allocate(AllocationRequest {
            kind: AllocationKind::Svm { is_fine_grained },
            len,
            align,
            flags: 0,
            is_exportable: false,
        })
    }

    /// Allocates memory of any kind that has a pointer.
    pub fn allocate(&self, request: AllocationRequest) -> Result<HostPtr> {
        let AllocationRequest { kind, len, align, .. } = request;
        let max_align = if let AllocationKind::Svm { .. } = kind { page_size() } else { MAX_ALIGN };
        let is_valid = align == 0 || (align.is_power_of_two() && align <= max_align);
        require!(is_valid, InvalidValue, "alignment {align} is not a power of two up to {max_align}");
        let max = match kind {
            AllocationKind::Device(device) | AllocationKind::Shared(Some(device)) => {
                self.devices[device].max_allocation()
            }
            _ => self.devices.iter().map(|device| device.max_allocation()).min().unwrap_or(0),
        };
        require!((1..=max).contains(&(len as u64)), InvalidSize, "size {len} is not from 1 to {max}");
        let allocation = self.notify_on_error(self.address_space.allocate(request))?;
        if let Some(order) = &self.checked_order {
            order.forget(&allocation.buffer);
        }
        Ok(allocation.start)
    }

    /// Notes that a kernel may reach allocations that its arguments do not point into.
    pub fn note_indirect_access(&self) {
        self.has_indirect_access.store(true, Ordering::Relaxed);
    }

    /// Frees an allocation, after waiting for the commands enqueued so far that may use it. Once a kernel has declared
    /// indirect access, that is all of them.
    pub fn free_after_its_users(&self, address: HostPtr) -> Result<()> {
        let allocation = self.address_space.free(address)?;
        let is_indirect = self.has_indirect_access.load(Ordering::Relaxed);
        let may_be_used = || is_indirect || Arc::strong_count(&allocation.buffer) > 1;
        let queues: Vec<_> = self.queues.lock().iter().filter_map(|queue| queue.upgrade()).collect();
        let outstanding: Vec<_> = queues.iter().flat_map(|queue| queue.outstanding()).collect();
        for event in outstanding {
            // A gate must not stall the free if only other commands are behind it.
            while may_be_used() && self.scheduler().has_gates() && !event.poll_done() {
                for queue in &queues {
                    queue.flush();
                }
                thread::sleep(GATE_POLL);
            }
            if may_be_used() {
                event.wait_until_done();
            }
        }
        Ok(())
    }

    /// Lists a new queue, for as long as the application or one of its commands keeps it.
    pub(crate) fn add_queue(&self, queue: &Arc<ochre_events::Queue>) {
        let mut queues = self.queues.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }
}
