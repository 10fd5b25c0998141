//! Copies between the buffers of two contexts.

use std::sync::Arc;

use ochre_blit::{Delegated, Endpoint, Intent, Rect};
use ochre_events::{Event, When};

use super::Queue;
use crate::check::Command;
use crate::error::{Result, require};
use crate::memory::{Buffer, BufferArea};

impl Queue {
    /// Copies a range to one of the same length. Either may belong to another context, whose first device then does its part.
    pub fn copy_between_contexts(
        &self,
        when: When<'_>,
        from: &BufferArea,
        to: &BufferArea,
    ) -> Result<Arc<Event>> {
        let (read, written) = (from.area(), to.area());
        require!(
            read.size == written.size,
            InvalidValue,
            "{:?} cannot be copied to {:?}",
            read.size,
            written.size
        );
        require!(
            !from.buffer().overlaps(read, to.buffer(), written),
            CopyOverlap,
            "the source and the destination overlap"
        );
        to.buffer().note_transfer_to();
        let device_of = |buffer: &Buffer| {
            buffer.transferring_device(if buffer.is_on(&self.context.device_set) {
                self.device_index
            } else {
                0
            })
        };
        let endpoint = |buffer: &Arc<Buffer>| -> Result<_> {
            let device = device_of(buffer);
            Ok(Endpoint::Device(buffer.devices().transfers[device].clone(), buffer.device_view(device)?))
        };
        let access = |(bytes, intent): (&BufferArea, _)| {
            bytes.buffer().access(bytes.area().byte_range(), Some(device_of(bytes.buffer())), intent)
        };
        let accesses =
            [(from, Intent::Read), (to, Intent::Overwrite)].into_iter().filter_map(access).collect();
        let rect = Rect { size: read.size, from: read.side, to: written.side };
        // SAFETY: both areas were checked against their buffers when they were made.
        let work = unsafe { Delegated::copy(endpoint(from.buffer())?, endpoint(to.buffer())?, rect) }?;
        self.enqueue_work(when, work, accesses, Command::opaque)
    }
}
