//! A command queue. It turns each command into [`Work`] for the event core.

mod checking;
mod children;
mod facts;
mod host_call;
mod launch;
mod lowering;
mod opengl;
mod operation;
mod peer_copy;
mod synchronisation;

use std::array;
use std::sync::{Arc, OnceLock};

use ochre_blit::{Access, Intent, QueueTransfers, migrating};
use ochre_events::{BRANCHES, Event, QueueOptions, When, Work};

pub use self::host_call::HostFunction;
use self::host_call::{HostCall, NoOp};
pub use self::operation::{Operand, Operation, Pattern};
use crate::check::Command;
use crate::context::Context;
use crate::device::{Device, OpenDevice};
use crate::error::{Result, reject, require};
use crate::memory::{Buffer, HostArea, Mapping};

/// A queue on one device of a context.
pub struct Queue {
    pub(crate) context: Arc<Context>,
    /// The device's index in the context.
    pub(crate) device_index: usize,
    pub(crate) commands: Arc<ochre_events::Queue>,
    /// One for each branch of a command buffer. All other commands use the first.
    transfers: [Arc<QueueTransfers>; BRANCHES],
    /// The internal queues that run its kernels' children.
    for_children: OnceLock<Arc<[Self]>>,
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, options: QueueOptions) -> Result<Arc<Self>> {
        let devices = context.devices();
        let Some(device_index) = devices.iter().position(|other| Arc::ptr_eq(other, device)) else {
            reject!(WrongDevice, "the device is not in the context")
        };
        let device = &context.device_set.open[device_index];
        device.transfers.prepare();
        let commands = ochre_events::Queue::new(device.transfers.device(), options, devices.len() == 1);
        context.add_queue(&commands);
        commands.on_error(context.failure_handler());
        Ok(Arc::new(Self::around(context, device_index, commands)))
    }

    fn around(context: &Arc<Context>, device_index: usize, commands: Arc<ochre_events::Queue>) -> Self {
        let transfers = array::from_fn(|_| QueueTransfers::new(&context.device_set.transfers[device_index]));
        Self { context: context.clone(), device_index, commands, transfers, for_children: OnceLock::new() }
    }

    /// The index of its device in its context.
    pub fn device_index(&self) -> usize {
        self.device_index
    }

    /// Makes sure that every command whose dependencies are met will run, without a further call.
    pub fn flush(&self) {
        self.commands.flush();
    }

    /// Waits until all commands that have been enqueued so far are done.
    pub fn finish(&self) -> Result<()> {
        if let Some(order) = &self.context.checked_order {
            order.finish(self.identity());
        }
        let finished = self.commands.finish();
        for transfers in &self.transfers {
            transfers.release_engine();
        }
        finished.map_err(|error| self.context.report_failure(error))
    }

    /// Returns an error, once, if a command has failed after its enqueue returned. Every call that waits
    /// for this queue asks, because later commands complete as usual, on data that the failed one never made.
    pub fn take_error(&self) -> Result<()> {
        match self.commands.take_error() {
            Some(error) => Err(self.context.report_failure(error)),
            None => Ok(()),
        }
    }

    /// Enqueues a copy, a fill or a launch.
    #[inline]
    pub fn enqueue(&self, when: When<'_>, operation: &Operation) -> Result<Arc<Event>> {
        let work = self.lower(0, operation, when.blocking)?;
        self.enqueue_work(when, work, self.accesses(operation), || Command::of_operation(operation))
    }

    /// Makes the mapping's bytes appear at their [`Buffer::host_address`].
    pub fn map(&self, when: When<'_>, mapping: &Mapping) -> Result<Arc<Event>> {
        let (buffer, area) = (mapping.bytes.buffer(), mapping.bytes.area());
        self.require_own(buffer)?;
        let mut accesses = Vec::new();
        if mapping.flags.needs_contents() {
            if buffer.is_mirrored() {
                // SAFETY: the host copy has the buffer's length, and the command keeps it alive through the
                // buffer. Other code reaches it only through the raw pointer of a map.
                let host_copy = unsafe { HostArea::new(buffer.host_address()?, area) };
                return self.enqueue(when, &Operation::copy(mapping.bytes.clone(), host_copy)?);
            }
            accesses.extend(buffer.access(area.byte_range(), None, Intent::Read));
        }
        self.enqueue_work(when, NoOp::keeping(vec![buffer.clone()]), accesses, || {
            Command::of_map("a map", buffer, area, false)
        })
    }

    /// Ends a map. What the application has written there becomes the buffer's contents.
    pub fn unmap(&self, when: When<'_>, mapping: &Mapping) -> Result<Arc<Event>> {
        let (buffer, area) = (mapping.bytes.buffer(), mapping.bytes.area());
        self.require_own(buffer)?;
        let mut accesses = Vec::new();
        if mapping.flags.may_write() {
            buffer.note_transfer_to();
            if buffer.is_mirrored() {
                // SAFETY: as in `map`.
                let host_copy = unsafe { HostArea::new(buffer.host_address()?, area) };
                return self.enqueue(when, &Operation::copy(host_copy, mapping.bytes.clone())?);
            }
            // The gaps between rows were not mapped, so the host's copy of them may be stale. Each row is
            // therefore an access of its own, unless there are no gaps.
            let rows = area.coalesced().row_ranges();
            accesses.extend(rows.map_while(|row| buffer.access(row, None, Intent::Overwrite)));
        }
        self.enqueue_work(when, NoOp::keeping(vec![buffer.clone()]), accesses, || {
            Command::of_map("an unmap", buffer, area, mapping.flags.may_write())
        })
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
        let device_index = if to_host { None } else { Some(self.device_index) };
        let accesses = self.whole_accesses(buffers, device_index, intent)?;
        self.enqueue_work(when, NoOp::keeping(buffers.to_vec()), accesses, Command::default)
    }

    /// Adds a marker.
    pub fn marker(&self, when: When<'_>) -> Result<Arc<Event>> {
        let describe = || Command { follows_all: when.after.is_empty(), ..Command::default() };
        self.checked(when, describe, || Ok(self.commands.marker(when)?))
    }

    /// Adds a barrier.
    pub fn barrier(&self, when: When<'_>) -> Result<Arc<Event>> {
        let describe =
            || Command { follows_all: when.after.is_empty(), precedes_all: true, ..Command::default() };
        self.checked(when, describe, || Ok(self.commands.barrier(when)?))
    }

    /// Calls a function on the host, with the buffers' contents in host memory.
    pub fn call(
        &self,
        when: When<'_>,
        buffers: &[Arc<Buffer>],
        function: HostFunction,
    ) -> Result<Arc<Event>> {
        let accesses = self.whole_accesses(buffers, None, Intent::Change)?;
        self.enqueue_work(when, HostCall::new(function, buffers.to_vec()), accesses, || Command {
            may_write_host: true,
            ..Command::default()
        })
    }

    pub(crate) fn device(&self) -> &Arc<OpenDevice> {
        &self.context.device_set.open[self.device_index]
    }

    /// Refuses a buffer of another context, where this queue's device index would name another device.
    #[inline]
    fn require_own(&self, buffer: &Buffer) -> Result<()> {
        let is_own = buffer.is_on(&self.context.device_set);
        require!(is_own, WrongContext, "the memory object belongs to another context");
        Ok(())
    }

    fn whole_accesses(
        &self,
        buffers: &[Arc<Buffer>],
        device_index: Option<usize>,
        intent: Intent,
    ) -> Result<Vec<Access>> {
        let mut accesses = Vec::new();
        for buffer in buffers {
            self.require_own(buffer)?;
            accesses.extend(buffer.access(0..buffer.len(), device_index, intent));
        }
        Ok(accesses)
    }

    #[inline]
    fn enqueue_work(
        &self,
        when: When<'_>,
        work: Box<dyn Work>,
        accesses: Vec<Access>,
        describe: impl FnOnce() -> Command,
    ) -> Result<Arc<Event>> {
        self.checked(when, describe, || Ok(self.commands.enqueue(when, migrating(accesses, work))?))
    }
}
