//! A command queue: each kind of command as work for the event core.

use std::array;
use std::sync::Arc;

use ochre_agent::HostPtr;
use ochre_blit::{Access, Area, Intent, QueueTransfers, Rect, migrating};
use ochre_events::{BRANCHES, Event, QueueOptions, When, Work};

use crate::device::OpenDevice;
use crate::host_call::{HostCall, HostFunction, Touch};
use crate::{Buffer, Context, Device, End, Operation, Result};

/// A queue on one device of a context. All ranges lie inside their buffers, and none is empty.
pub struct Queue {
    pub(crate) context: Arc<Context>,
    /// The device's index in the context.
    pub(crate) place: usize,
    pub(crate) commands: Arc<ochre_events::Queue>,
    /// One for each lane of a command buffer. All other commands take the first.
    pub(crate) channels: [Arc<QueueTransfers>; BRANCHES],
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, options: QueueOptions) -> Arc<Self> {
        let devices = context.devices();
        let place = devices.iter().position(|other| Arc::ptr_eq(other, device)).unwrap_or(0);
        let device = &context.open_devices[place];
        device.mover.prepare();
        let commands = ochre_events::Queue::new(device.mover.device(), options, devices.len() == 1);
        commands.on_error(context.reporter());
        Arc::new(Self {
            context: context.clone(),
            place,
            commands,
            channels: array::from_fn(|_| QueueTransfers::new(&device.mover)),
        })
    }

    /// Sets all commands going that can go.
    pub fn flush(&self) {
        self.commands.flush();
    }

    /// Waits for all commands so far.
    pub fn finish(&self) -> Result<()> {
        let finished = self.commands.finish();
        self.channels.iter().for_each(|channel| channel.release_engine());
        finished.map_err(|error| self.context.late(error))
    }

    /// Reports, once, that a command has failed since its enqueue returned. Whoever waits for the
    /// queue asks, because later commands run as usual, on data that the failed one never made.
    pub fn check(&self) -> Result<()> {
        self.commands.take_error().map_or(Ok(()), |error| Err(self.context.late(error)))
    }

    /// Enqueues an operation.
    ///
    /// # Safety
    /// The application's memory that it names is valid until the event ends.
    #[inline]
    pub unsafe fn perform(&self, when: When<'_>, operation: &Operation) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        self.enqueue(when, unsafe { self.work(0, operation) }?, self.accesses(operation))
    }

    /// Makes an area appear at [`Buffer::host_address`].
    pub fn map(
        &self,
        when: When<'_>,
        buffer: &Arc<Buffer>,
        area: impl Into<Area>,
        needs_contents: bool,
    ) -> Result<Arc<Event>> {
        let area @ Area { size, side } = area.into();
        if needs_contents && buffer.store.is_mirrored() {
            let (rect, window) = (Rect { size, from: side, to: side }, HostPtr::new(buffer.host_address()?));
            // SAFETY: the work keeps the buffer, and so its host copy.
            return unsafe { self.perform(when, &Operation::copy(buffer, End::Host(window), rect)) };
        }
        let access = buffer.access(area.byte_range(), None, Intent::Read).filter(|_| needs_contents);
        self.enqueue(when, Box::new(Touch { _buffers: vec![buffer.clone()] }), Vec::from_iter(access))
    }

    /// Ends a map, and takes over what the application has `written` there.
    pub fn unmap(
        &self,
        when: When<'_>,
        buffer: &Arc<Buffer>,
        area: impl Into<Area>,
        written: bool,
    ) -> Result<Arc<Event>> {
        let area @ Area { size, side } = area.into();
        if written && buffer.store.is_mirrored() {
            let (rect, window) = (Rect { size, from: side, to: side }, HostPtr::new(buffer.host_address()?));
            // SAFETY: the work keeps the buffer, and so its host copy.
            return unsafe { self.perform(when, &Operation::copy(End::Host(window), buffer, rect)) };
        }
        // The gaps between rows were not mapped, so the host's copy of them may be stale.
        let rows = written.then(|| area.coalesced().row_ranges()).into_iter().flatten();
        let accesses = rows.map_while(|row| buffer.access(row, None, Intent::Overwrite)).collect();
        self.enqueue(when, Box::new(Touch { _buffers: vec![buffer.clone()] }), accesses)
    }

    /// Moves buffers to this queue's device or to the host, ahead of their use.
    pub fn migrate(
        &self,
        when: When<'_>,
        buffers: &[Arc<Buffer>],
        to_host: bool,
        keep_contents: bool,
    ) -> Result<Arc<Event>> {
        let intent = if keep_contents { Intent::Read } else { Intent::Overwrite };
        let device = (!to_host).then_some(self.place);
        let accesses = buffers.iter().filter_map(|buffer| buffer.access(0..buffer.len(), device, intent));
        self.enqueue(when, Box::new(Touch { _buffers: buffers.to_vec() }), accesses.collect())
    }

    /// Adds a marker.
    pub fn marker(&self, when: When<'_>) -> Result<Arc<Event>> {
        Ok(self.commands.marker(when)?)
    }

    /// Adds a barrier.
    pub fn barrier(&self, when: When<'_>) -> Result<Arc<Event>> {
        Ok(self.commands.barrier(when)?)
    }

    /// Calls a function on the host, with the buffers' contents there.
    pub fn call(
        &self,
        when: When<'_>,
        buffers: &[Arc<Buffer>],
        function: HostFunction,
    ) -> Result<Arc<Event>> {
        let access = |buffer: &Arc<Buffer>| buffer.access(0..buffer.len(), None, Intent::Change);
        let work = HostCall { function: Some(function), buffers: buffers.to_vec() };
        self.enqueue(when, Box::new(work), buffers.iter().filter_map(access).collect())
    }

    pub(crate) fn device(&self) -> &OpenDevice {
        &self.context.open_devices[self.place]
    }

    #[inline]
    fn enqueue(&self, when: When<'_>, work: Box<dyn Work>, accesses: Vec<Access>) -> Result<Arc<Event>> {
        Ok(self.commands.enqueue(when, migrating(accesses, work))?)
    }
}
