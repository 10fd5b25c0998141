//! A command queue: each kind of command as work for the event core.

use std::ops::Range;
use std::sync::Arc;

use ochre_blit::{Access, Area, Channel, Intent, Rect, Site, migrating};
use ochre_events::{Event, QueueOptions, When, Work};

use crate::host_call::{HostCall, HostFunction, Touch};
use crate::launch::Launch;
use crate::{Argument, Buffer, Context, Device, Module, NdRange, Result};

/// A queue on one device of a context. All ranges lie inside their buffers, and none is empty.
pub struct Queue {
    context: Arc<Context>,
    /// The device's index in the context.
    device: usize,
    commands: Arc<ochre_events::Queue>,
    channel: Arc<Channel>,
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, options: QueueOptions) -> Arc<Self> {
        device.mover.prepare();
        let devices = context.devices();
        let commands = ochre_events::Queue::new(device.mover.device(), options, devices.len() == 1);
        commands.on_error(context.reporter());
        Arc::new(Self {
            context: context.clone(),
            device: devices.iter().position(|other| Arc::ptr_eq(other, device)).unwrap_or(0),
            commands,
            channel: Channel::new(&device.mover),
        })
    }

    /// Sets all commands going that can go.
    pub fn flush(&self) {
        self.commands.flush();
    }

    /// Waits for all commands so far.
    pub fn finish(&self) -> Result<()> {
        let finished = self.commands.finish();
        self.channel.rest();
        finished.map_err(|error| self.context.late(error))
    }

    /// Reports, once, that a command has failed since its enqueue returned. Whoever waits for the
    /// queue asks, because later commands run as usual, on data that the failed one never made.
    pub fn check(&self) -> Result<()> {
        self.commands.take_error().map_or(Ok(()), |error| Err(self.context.late(error)))
    }

    /// Reads from a buffer.
    ///
    /// # Safety
    /// The rectangle is valid at `to` until the event ends.
    pub unsafe fn read(
        &self,
        when: When<'_>,
        buffer: &Arc<Buffer>,
        rect: Rect,
        to: *mut u8,
    ) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        let work = unsafe { self.channel.read(buffer.region(self.device)?, rect, to) };
        self.enqueue(when, work, || vec![self.reading(buffer, &rect)])
    }

    /// Writes to a buffer.
    ///
    /// # Safety
    /// The rectangle is valid at `from` until the event ends.
    pub unsafe fn write(
        &self,
        when: When<'_>,
        buffer: &Arc<Buffer>,
        rect: Rect,
        from: *const u8,
    ) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        let work = unsafe { self.channel.write(buffer.region(self.device)?, rect, from) };
        self.enqueue(when, work, || vec![self.writing(buffer, rect.areas()[1])])
    }

    /// Copies between buffers.
    pub fn copy(
        &self,
        when: When<'_>,
        from: &Arc<Buffer>,
        to: &Arc<Buffer>,
        rect: Rect,
    ) -> Result<Arc<Event>> {
        // SAFETY: the rectangle has been checked against both buffers.
        let work = unsafe { self.channel.copy(from.region(self.device)?, to.region(self.device)?, rect) };
        self.enqueue(when, work, || vec![self.reading(from, &rect), self.writing(to, rect.areas()[1])])
    }

    /// Repeats a pattern, whose size is a power of two up to 128 and divides the area's pitches.
    pub fn fill(
        &self,
        when: When<'_>,
        buffer: &Arc<Buffer>,
        area: impl Into<Area>,
        pattern: &[u8],
    ) -> Result<Arc<Event>> {
        let area = area.into();
        // SAFETY: the area has been checked against the buffer.
        let work = unsafe { self.channel.fill(buffer.region(self.device)?, area, pattern) };
        self.enqueue(when, work, || vec![self.writing(buffer, area)])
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
            let rect = Rect { size, from: side, to: side };
            // SAFETY: the work keeps the buffer, and so its host copy.
            return unsafe { self.read(when, buffer, rect, buffer.host_address()?) };
        }
        let access =
            || Vec::from_iter(needs_contents.then(|| buffer.access(area.span(), Site::Host, Intent::Read)));
        self.enqueue(when, Box::new(Touch { _buffers: vec![buffer.clone()] }), access)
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
            let rect = Rect { size, from: side, to: side };
            // SAFETY: the work keeps the buffer, and so its host copy.
            return unsafe { self.write(when, buffer, rect, buffer.host_address()?) };
        }
        // The gaps between rows were not mapped, so the host's copy of them may be stale.
        let rows = written.then(|| area.after(0).rows()).into_iter().flatten();
        let access = || rows.map(|row| buffer.access(row, Site::Host, Intent::Overwrite)).collect();
        self.enqueue(when, Box::new(Touch { _buffers: vec![buffer.clone()] }), access)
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
        let access = |buffer: &Arc<Buffer>| {
            buffer.access(
                0..buffer.len(),
                if to_host { Site::Host } else { buffer.store.site(self.device) },
                intent,
            )
        };
        self.enqueue(when, Box::new(Touch { _buffers: buffers.to_vec() }), || {
            buffers.iter().map(access).collect()
        })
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
        let access = |buffer: &Arc<Buffer>| buffer.access(0..buffer.len(), Site::Host, Intent::Change);
        let work = HostCall { function: Some(function), buffers: buffers.to_vec() };
        self.enqueue(when, Box::new(work), || buffers.iter().map(access).collect())
    }

    /// Launches the kernel with this index in a module of this queue's device.
    pub fn launch(
        &self,
        when: When<'_>,
        module: &Arc<Module>,
        index: usize,
        arguments: &[Argument],
        range: &NdRange,
    ) -> Result<Arc<Event>> {
        let device = (&*self.context, self.device);
        let access = |argument: &Argument| match argument {
            Argument::Buffer { buffer: Some(buffer), writable } => Some(self.access(
                buffer,
                0..buffer.len(),
                if *writable { Intent::Change } else { Intent::Read },
            )),
            _ => None,
        };
        let work = Box::new(Launch::new(device, module, index, arguments, range)?);
        self.enqueue(when, work, || arguments.iter().filter_map(access).collect())
    }

    /// What a command accesses matters only where buffers can be on another device.
    fn enqueue(
        &self,
        when: When<'_>,
        work: Box<dyn Work>,
        accesses: impl FnOnce() -> Vec<Access>,
    ) -> Result<Arc<Event>> {
        let work = if self.context.devices().len() > 1 { migrating(accesses(), work) } else { work };
        Ok(self.commands.enqueue(when, work)?)
    }

    fn access(&self, buffer: &Buffer, range: Range<usize>, intent: Intent) -> Access {
        buffer.access(range, buffer.store.site(self.device), intent)
    }

    fn reading(&self, buffer: &Buffer, rect: &Rect) -> Access {
        self.access(buffer, rect.from.span(rect.size), Intent::Read)
    }

    fn writing(&self, buffer: &Buffer, area: Area) -> Access {
        let intent = if area.side.is_packed(area.size) { Intent::Overwrite } else { Intent::Change };
        self.access(buffer, area.span(), intent)
    }
}
