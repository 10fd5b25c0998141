//! The work of a kernel launch: its argument block, its variant and its dispatches.

use std::sync::Arc;

use ochre_abi::{Facts, Implicit, LOCAL_ALIGN, MAX_ARGUMENT_BLOCK, ParentBlock};
use ochre_agent::{DevicePtr, Dispatch, Error, ErrorKind, Grid, GridPart};
use ochre_events::{Batch, Interests, PacketEncoder, Readiness, Route, Subject, Topic, Work};
use ochre_os as os;
use smallvec::SmallVec;

use super::{Queue, facts};
use crate::check::LaunchChecks;
use crate::code::{Choice, KernelCode, Variant};
use crate::device::{HostBuffer, PrintBuffer};
use crate::error::{Result, require};
use crate::memory::{Buffer, Exposure};
use crate::program::{Argument, NdRange};

/// The most dispatches that one launch is cut into. A larger range would not end in anyone's lifetime.
const MAX_DISPATCHES: usize = 1 << 12;

pub(super) type KeptAlive = SmallVec<[Arc<dyn Send + Sync>; 4]>;

pub(super) struct Launch {
    code: Arc<KernelCode>,
    selection: Selection,
    /// If the kernel's profile wants the launch's time, when it was sent to the device, or 0 before that.
    sent: Option<u64>,
    /// The sizes as text, if a tool is watching.
    sizes: Option<Box<str>>,
    grid: Grid,
    /// The kernel's arguments, followed by the [`Implicit`] ones. Indirect arguments have their address between.
    block: SmallVec<[u8; 256]>,
    /// The bytes of local memory that the arguments ask for.
    dynamic_local: u32,
    batch: Batch,
    /// The buffers, images, allocations and indirect arguments that the block points to.
    keep_alive: KeptAlive,
    exposure: Option<Exposure>,
    /// The kernel prints, is checked, or has indirect arguments. It gets the buffers for that when it is about to be submitted.
    needs_buffers: bool,
    print_buffer: Option<PrintBuffer>,
    has_argument_buffer: bool,
    checks: Option<Box<LaunchChecks>>,
    /// The bytes at the start of `block` that are indirect arguments.
    indirect_size: u32,
}

/// Which variant a launch runs.
enum Selection {
    /// That depends on code which is still to be made. These are the launch's facts.
    Pending(Box<Facts>),
    Made(Choice),
}

impl Launch {
    pub fn new(
        queue: &Queue,
        code: &Arc<KernelCode>,
        arguments: &[Argument],
        range: &NdRange,
    ) -> Result<Box<Self>> {
        let is_loaded_here = queue.device().is_within(&code.device);
        require!(is_loaded_here, WrongDevice, "the kernel's code is for another device than the queue's");
        let (kernel, grid) = (code.info(), range.grid(queue.device().properties()));
        let packets = if grid.whole().is_some() { 1 } else { grid.parts().len() };
        require!(packets <= MAX_DISPATCHES, Device, "the range has too many groups");
        let indirect_size = kernel.indirect_size.unwrap_or(0);
        let writes_to_host = kernel.prints || kernel.checks.is_some();
        let needs_buffers = writes_to_host || indirect_size > 0;
        let mut launch = Box::new(Self {
            code: code.clone(),
            selection: Selection::Made(Choice::General),
            sent: code.samples_next_launch().then_some(0),
            sizes: queue.context.scheduler().hooks().wanted(Interests::KERNEL).then(|| describe(&grid)),
            grid,
            block: SmallVec::new(),
            dynamic_local: 0,
            // All those buffers are in host memory.
            batch: Batch {
                packets: packets as u32,
                reads_outside: needs_buffers,
                writes_outside: writes_to_host,
                ..Batch::default()
            },
            keep_alive: SmallVec::new(),
            exposure: queue.context.device_set.exposure.for_device(&code.device),
            needs_buffers,
            print_buffer: None,
            has_argument_buffer: false,
            checks: kernel.checks.as_ref().map(|_| LaunchChecks::new(queue, arguments)).transpose()?,
            indirect_size,
        });
        if indirect_size > 0 {
            launch.block.resize(indirect_size as usize, 0);
        }
        let block_size = kernel.implicit_offset as usize + size_of::<Implicit>();
        launch.block.extend_from_slice(&[0; MAX_ARGUMENT_BLOCK][..block_size]);
        for (argument, parameter) in arguments.iter().zip(&kernel.args) {
            launch.add_argument(queue, parameter.offset as usize, argument)?;
        }
        for indirect in &arguments[kernel.args.len()..] {
            if let Argument::Buffer { buffer, writable, .. } = indirect {
                launch.locate(queue, buffer, *writable)?;
                launch.keep_alive.push(buffer.clone());
            }
        }
        if launch.sent.is_some() || !code.has_only_general() {
            launch.select(arguments);
        }
        Ok(launch)
    }

    #[inline(never)]
    fn select(&mut self, arguments: &[Argument]) {
        let facts = facts::of_launch(self.code.info(), arguments, &self.block, &self.grid);
        if self.sent.is_some() {
            self.code.observe(&facts);
        }
        self.selection = match self.code.choose(&facts) {
            Some(choice) => Selection::Made(choice),
            None => Selection::Pending(Box::new(facts)),
        };
    }

    /// The variant, once it has been chosen.
    #[inline]
    fn variant(&self) -> Option<&Variant> {
        if let Selection::Made(choice) = self.selection { self.code.variant(choice) } else { None }
    }

    /// Writes an argument to the block at this offset.
    #[inline]
    fn add_argument(&mut self, queue: &Queue, offset: usize, argument: &Argument) -> Result<()> {
        match argument {
            Argument::Value(bytes) => self.write(offset, bytes),
            // The block starts out as zeros. A queue gets its address later.
            Argument::NullPointer | Argument::Queue(_) => {}
            Argument::Buffer { buffer, offset: within, writable } => {
                let address = self.locate(queue, buffer, *writable)? + *within;
                self.write(offset, &address.0.to_ne_bytes());
                self.keep_alive.push(buffer.clone());
            }
            Argument::Image { image, writable } => {
                let address = self.locate(queue, image.buffer(), *writable)?;
                let mut argument = image.layout().argument(address);
                if !writable {
                    let may_filter = self.code.info().hardware_filtering;
                    image.add_textures(&mut argument, queue.device_index, may_filter);
                }
                self.write(offset, bytemuck::bytes_of(&argument));
                self.keep_alive.push(image.clone());
            }
            Argument::Pointer { address, allocation } => {
                self.write(offset, &address.addr().to_ne_bytes());
                match allocation.upgrade() {
                    Some(allocation) => self.keep_alive.push(allocation),
                    // It may point to another API's memory.
                    None if address.addr() != 0 => {
                        (self.batch.reads_outside, self.batch.writes_outside) = (true, true)
                    }
                    None => {}
                }
            }
            Argument::Local(len) => {
                // The operation has checked that the sum fits in the device's local memory, and so in a
                // `u32`.
                let start = self.dynamic_local.next_multiple_of(LOCAL_ALIGN as u32);
                self.write(offset, &start.to_ne_bytes());
                self.dynamic_local = start + *len as u32;
            }
        }
        Ok(())
    }

    /// Returns a buffer's address on the device. If others use it past the device's caches, the launch needs system fences.
    #[inline]
    fn locate(&mut self, queue: &Queue, buffer: &Buffer, writable: bool) -> Result<DevicePtr> {
        queue.require_own(buffer)?;
        let first = buffer.addresses(queue.device_index)?;
        self.batch.reads_outside |= first.sharing.needs_system_fences();
        self.batch.writes_outside |= first.sharing.needs_system_fences() && writable;
        Ok(first.device)
    }

    #[inline]
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.block[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    #[cold]
    fn take_buffers(&mut self) -> ochre_agent::Result<()> {
        if self.code.info().prints && self.print_buffer.is_none() {
            self.print_buffer = Some(PrintBuffer::new(&self.code.device)?);
        }
        self.take_argument_buffer()?;
        let indirect_size = self.indirect_size as usize;
        if let (Some(checks), &Selection::Made(choice)) = (&mut self.checks, &self.selection)
            && let Some(variant) = self.code.variant(choice)
        {
            checks.prepare(variant, self.print_buffer.as_ref(), &mut self.block[indirect_size..])?;
        }
        Ok(())
    }

    fn take_argument_buffer(&mut self) -> ochre_agent::Result<()> {
        let len = self.indirect_size as usize;
        if len > 0 && !self.has_argument_buffer {
            let buffer = HostBuffer::starting_with(&self.code.device, &self.block[..len], len)?;
            self.write(len, &buffer.address.0.to_ne_bytes());
            self.keep_alive.push(Arc::new(buffer));
            self.has_argument_buffer = true;
        }
        Ok(())
    }

    /// Encodes one dispatch. Each has implicit arguments of its own, at the end of the block.
    #[inline]
    fn dispatch(&mut self, part: GridPart, encoder: &mut PacketEncoder<'_>) -> ochre_agent::Result<()> {
        let printf_buffer = self.print_buffer.as_ref().map_or(0, |buffer| buffer.address().0);
        let implicit = Implicit { printf_buffer, guard: encoder.guard(), ..part.implicit };
        self.write(self.block.len() - size_of::<Implicit>(), bytemuck::bytes_of(&implicit));
        let variant =
            self.variant().ok_or_else(|| Error::new(ErrorKind::Refused, "the kernel has no code"))?;
        let dispatch = Dispatch {
            kernel: variant.loaded(),
            groups: part.groups,
            group_size: part.group_size,
            dynamic_local: self.dynamic_local,
            arguments: &self.block[self.indirect_size as usize..],
        };
        // SAFETY: this work keeps the code, the memory objects and the buffers alive until it
        // is retired. The caller of `Operation::set_launch` guarantees what the kernel does with them.
        unsafe { encoder.dispatch(dispatch) }
    }

    /// The work-items in the launch's largest group.
    fn group_size(&self) -> u32 {
        self.grid.group.iter().product()
    }
}

/// For a launch that has children, or is one.
impl Launch {
    /// Gives the `queue_t` parameter with this index its value.
    pub fn set_queue(&mut self, index: usize, address: DevicePtr) {
        self.write(self.code.info().args[index].offset as usize, &address.0.to_ne_bytes());
    }

    /// Hands over all that its arguments point to, once they are all set.
    pub fn take_kept_alive(&mut self) -> ochre_agent::Result<KeptAlive> {
        self.take_argument_buffer()?;
        Ok(std::mem::take(&mut self.keep_alive))
    }

    /// Gives it the memory of its family. The host reads and writes some of that, so the launch needs system fences.
    pub fn join_family(&mut self, block: &ParentBlock, memory: Arc<dyn Send + Sync>) {
        if let Some(offset) = self.code.info().parent_offset {
            self.write((self.indirect_size + offset) as usize, bytemuck::bytes_of(block));
        }
        self.keep_alive.push(memory);
        (self.batch.reads_outside, self.batch.writes_outside) = (true, true);
    }
}

impl Work for Launch {
    fn subject(&self) -> Subject<'_> {
        let path = match self.selection {
            Selection::Pending(_) => "",
            Selection::Made(Choice::General) => "general",
            Selection::Made(Choice::Provisional) => "provisional",
            Selection::Made(Choice::Specialised(_)) => "specialised",
        };
        let reason = self.sizes.as_deref().unwrap_or_default();
        Subject { path, reason, ..Subject::new(Topic::Kernel, &self.code.info().name) }
    }

    fn route(&mut self, readiness: Readiness) -> ochre_agent::Result<Route> {
        if let Selection::Pending(facts) = &self.selection
            && let Some(choice) = self.code.choose(facts)
        {
            self.selection = Selection::Made(choice);
        }
        if !self.variant().is_some_and(|variant| variant.loaded().is_prepared(self.group_size())) {
            // The code is still to be made, or the agent must compile it again for this size of work-group.
            return Ok(Route::Fetch);
        }
        if self.needs_buffers {
            // A launch behind a gate is held without its buffers, because many of them could wait there
            // and each buffer takes a megabyte.
            if readiness == Readiness::Blocked {
                return Ok(Route::Wait);
            }
            self.take_buffers()?;
        }
        Ok(Route::Ring(match &self.exposure {
            Some(exposure) => exposure.fence(self.batch, readiness),
            None => self.batch,
        }))
    }

    fn fetch(&mut self) -> ochre_agent::Result<()> {
        let _delay = self.code.delay_exit();
        if let Selection::Pending(facts) = &self.selection {
            let choice = self.code.choose_after_compiling(facts);
            self.selection =
                Selection::Made(choice.map_err(|error| Error::new(ErrorKind::Refused, error.reason))?);
        }
        self.variant().map_or(Ok(()), |variant| variant.loaded().prepare(self.group_size()))
    }

    fn repeats(&self) -> bool {
        !self.needs_buffers
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> ochre_agent::Result<()> {
        if let Some(sent) = &mut self.sent {
            *sent = os::now();
        }
        match self.grid.whole() {
            Some(part) => self.dispatch(part, encoder),
            None => self.grid.parts().try_for_each(|part| self.dispatch(part, encoder)),
        }
    }

    fn finish(&mut self) {
        if let (Some(sent), &Selection::Made(choice)) = (self.sent, &self.selection) {
            self.code.record_time(choice, sent);
        }
    }

    fn has_output(&self) -> bool {
        self.print_buffer.as_ref().is_some_and(|buffer| !buffer.records().is_empty())
            || self.checks.as_ref().is_some_and(|checks| {
                self.variant().is_some_and(|variant| checks.has_findings(variant.info()))
            })
    }

    fn write_output(&mut self) {
        if let (Some(buffer), Some(variant)) = (&self.print_buffer, self.variant()) {
            buffer.print(&variant.module().strings);
        }
        if let (Some(checks), Some(variant)) = (&self.checks, self.variant()) {
            checks.report(variant.info(), &self.grid);
        }
    }
}

/// The sizes of a range, such as `1024 x 768 in groups of 16 x 16`.
#[cold]
fn describe(grid: &Grid) -> Box<str> {
    let [size, group] = [grid.size, grid.group.map(u64::from)]
        .map(|extents| extents.map(|extent| extent.to_string())[..grid.dimensions as usize].join(" x "));
    format!("{size} in groups of {group}").into()
}
