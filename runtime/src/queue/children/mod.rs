//! The work of a launch whose kernel can enqueue children.
//!
//! It runs on the host, as a large staged transfer does, and its launches are ordinary commands of internal queues.
//! They go in *rounds*. The first has only the parent. Once a round has completed, its requests are read, and
//! those that wait for nothing make up the next. So the host and the device never use a queue or an event at the same
//! time. `family` knows what waits for what, and `events` keeps the kernels' events.

mod events;
mod family;

use std::sync::Arc;

use ochre_abi::{BlockLimits, ChildRequest, EventTable, LOCAL_ALIGN, ParentBlock, RequestHeader};
use ochre_agent::DeviceKind;
use ochre_events::{BRANCHES, Event, Readiness, Route, Subject, Topic, When, Work};
use ochre_os as os;
use smallvec::SmallVec;

use self::events::{Capture, DeviceEvents};
use self::family::{Family, ROOT};
use super::launch::{KeptAlive, Launch};
use super::{Operation, Pattern, Queue};
use crate::code::KernelCode;
use crate::device::{DeviceQueue, HostBuffer, RequestBuffer};
use crate::error::{Error, ErrorKind, Result, reject, require};
use crate::memory::Buffer;
use crate::program::{Argument, NdRange, RangeRequest, local_memory};

/// The most launches in a round. They share each queue's size.
const MAX_ROUND: usize = 256;

pub(super) struct Parent {
    code: Arc<KernelCode>,
    /// `None` once it has been enqueued.
    launch: Option<Box<Launch>>,
    /// The device's default queue, and those among the arguments.
    default_queue: Option<Arc<DeviceQueue>>,
    queue_arguments: Vec<(usize, Arc<DeviceQueue>)>,
    internal_queues: Arc<[Queue]>,
    nanos_in_children: u64,
}

/// A launch that a kernel has asked for.
struct Child {
    block: usize,
    arguments: SmallVec<[Argument; 1]>,
    range: NdRange,
    is_timed: bool,
}

/// All the memory that a family's launches use. Each of them keeps it alive.
struct FamilyMemory {
    queues: Vec<(Arc<DeviceQueue>, RequestBuffer)>,
    /// An [`EventTable`].
    events: HostBuffer,
    /// A [`BlockLimits`] for each block.
    blocks: HostBuffer,
    /// What the parent's arguments point into. Its blocks may have captured any of that.
    _arguments: KeptAlive,
}

impl Parent {
    pub fn new(
        queue: &Queue,
        code: &Arc<KernelCode>,
        arguments: &[Argument],
        range: &NdRange,
    ) -> Result<Box<Self>> {
        let queue_of = |(index, argument): (usize, &Argument)| match argument {
            Argument::Queue(queue) => Some((index, queue.clone())),
            _ => None,
        };
        Ok(Box::new(Self {
            code: code.clone(),
            launch: Some(Launch::new(queue, code, arguments, range)?),
            default_queue: queue.context.default_queue(queue.device_index),
            queue_arguments: arguments.iter().enumerate().filter_map(queue_of).collect(),
            internal_queues: queue.for_children.get_or_init(|| queue.make_queues_for_children()).clone(),
            nanos_in_children: 0,
        }))
    }

    fn run_family(&mut self, mut root: Box<Launch>) -> Result<()> {
        let memory = Arc::new(self.take_memory(&mut root)?);
        let (mut family, mut events) = (Family::new(), DeviceEvents::default());
        let mut round = vec![(ROOT, self.start(0, ROOT, root, false, &memory)?)];
        self.wait_for(&round)?;
        let root_ended = os::now();
        loop {
            self.add_requests(&memory, &mut family)?;
            for (number, event) in round.drain(..) {
                if let Some((handle, times)) = family.event_of(number).zip(event.times()) {
                    events.record_times(handle, times);
                }
                family.end_launch(number);
            }
            // SAFETY: the buffer is large enough and aligned, any bytes are a valid table, and no kernel is running.
            let table = unsafe { &mut *memory.events.host().as_ptr().cast::<EventTable>() };
            let captures = events.exchange(table, &mut family);
            if !captures.is_empty() {
                self.write_times(captures, &memory)?;
            }
            if let Some(has_failed) = family.outcome() {
                require!(!has_failed, Device, "a child has waited for a user event that a kernel has failed");
                self.nanos_in_children = os::now() - root_ended;
                return Ok(());
            }
            let started = self.start_round(&mut family, &memory, &mut round);
            self.wait_for(&round).and(started)?;
            require!(
                !round.is_empty(),
                Device,
                "a child waits for a user event that no kernel is left to set"
            );
        }
    }

    fn take_memory(&self, root: &mut Launch) -> Result<FamilyMemory> {
        let device = &self.code.device;
        let mut queues = Vec::<(Arc<DeviceQueue>, _)>::new();
        for queue in self.default_queue.iter().chain(self.queue_arguments.iter().map(|(_, queue)| queue)) {
            if !queues.iter().any(|(known, _)| Arc::ptr_eq(known, queue)) {
                queues.push((queue.clone(), RequestBuffer::new(device, queue)?));
            }
        }
        for (index, queue) in &self.queue_arguments {
            if let Some((_, buffer)) = queues.iter().find(|(known, _)| Arc::ptr_eq(known, queue)) {
                root.set_queue(*index, buffer.address());
            }
        }
        let limits = self.code.blocks().iter().map(|block| limits_of(block)).collect::<Result<Vec<_>>>()?;
        let limits: &[u8] = bytemuck::cast_slice(&limits);
        let no_events = [0; std::mem::offset_of!(EventTable, recycled)];
        Ok(FamilyMemory {
            queues,
            events: HostBuffer::starting_with(device, &no_events, size_of::<EventTable>())?,
            blocks: HostBuffer::starting_with(device, limits, limits.len())?,
            _arguments: root.take_kept_alive()?,
        })
    }

    /// Enqueues the launch that has this `number` in its family, and this `place` in its round.
    fn start(
        &self,
        place: usize,
        number: u64,
        mut launch: Box<Launch>,
        is_timed: bool,
        memory: &Arc<FamilyMemory>,
    ) -> Result<Arc<Event>> {
        let block = ParentBlock {
            default_queue: self.default_queue.as_ref().map_or(0, |_| memory.queues[0].1.address().0),
            events: memory.events.address.0,
            blocks: memory.blocks.address.0,
            launch: number,
        };
        launch.join_family(&block, memory.clone());
        let when = When { after: &[], observed: is_timed, blocking: true };
        Ok(self.internal_queue(place).commands.enqueue(when, launch)?)
    }

    /// The launches of a round are independent, so they are spread over several rings.
    fn internal_queue(&self, place: usize) -> &Queue {
        &self.internal_queues[place % self.internal_queues.len()]
    }

    fn start_round(
        &self,
        family: &mut Family<Box<Child>>,
        memory: &Arc<FamilyMemory>,
        round: &mut Vec<(u64, Arc<Event>)>,
    ) -> Result<()> {
        while round.len() < MAX_ROUND
            && let Some((number, child)) = family.take_ready()
        {
            let (place, code) = (round.len(), &self.code.blocks()[child.block]);
            let launch = Launch::new(self.internal_queue(place), code, &child.arguments, &child.range)?;
            round.push((number, self.start(place, number, launch, child.is_timed, memory)?));
        }
        Ok(())
    }

    fn wait_for(&self, round: &[(u64, Arc<Event>)]) -> Result<()> {
        let used = &self.internal_queues[..round.len().min(self.internal_queues.len())];
        if used.len() > 1 {
            used.iter().for_each(Queue::flush);
        }
        if round.iter().rev().filter(|(_, event)| event.wait().is_err()).count() == 0 {
            return Ok(());
        }
        let errors: Vec<_> = used.iter().filter_map(|queue| queue.commands.take_error()).collect();
        Err(errors
            .into_iter()
            .next()
            .map_or(Error::new(ErrorKind::Device, "a launch has failed"), Error::from))
    }

    fn add_requests(&self, memory: &FamilyMemory, family: &mut Family<Box<Child>>) -> Result<()> {
        const DAMAGED: &str = "a kernel has overwritten a queue on the device";
        for (queue, buffer) in &memory.queues {
            // SAFETY: the whole round has completed.
            let mut words = unsafe { buffer.take_requests() };
            while ChildRequest::is_next(words) {
                let Some(request) = ChildRequest::take(&mut words) else { reject!(Device, "{DAMAGED}") };
                let (limit, RequestHeader { parent, event, .. }) = (queue.child_limit, *request.header);
                require!(
                    family.added() < limit,
                    Device,
                    "it and its children have enqueued more than {limit} commands, which is OCHRE_CHILD_LIMIT"
                );
                let child = self.child(&request, queue.is_timed && event != 0)?;
                require!(
                    family.add(parent, child, (event != 0).then_some(event), request.waits),
                    Device,
                    "{DAMAGED}"
                );
            }
        }
        Ok(())
    }

    /// The launch that a request asks for. A marker has none, and nor has an empty range.
    fn child(&self, request: &ChildRequest<'_>, is_timed: bool) -> Result<Option<Box<Child>>> {
        let RequestHeader { block, dimensions, offset, items, group, .. } = *request.header;
        if block == RequestHeader::MARKER {
            return Ok(None);
        }
        let Some(code) = self.code.blocks().get(block as usize) else {
            reject!(Device, "there is no block {block}")
        };
        let (info, device) = (code.info(), code.device.properties());
        let fits = info.args.len() == 1 + request.locals.len() && (1..=3).contains(&dimensions);
        let Some(literal) = info
            .args
            .first()
            .and_then(|literal| request.literal.get(..literal.size as usize))
            .filter(|_| fits)
        else {
            reject!(Device, "a request does not fit {}", info.name)
        };
        let mut arguments = SmallVec::from_buf([Argument::Value(SmallVec::from_slice(literal))]);
        for &len in request.locals {
            arguments.push(Argument::Local(len as usize));
        }
        let local = local_memory(info, arguments.iter());
        require!(
            local <= device.local_memory.into(),
            OutOfLocalMemory,
            "{} needs {local} bytes of local memory",
            info.name
        );
        let lists = [offset, items, group].map(|list| list.map(|number| number as usize));
        let [offset, size, group] = lists.each_ref().map(|list| &list[..dimensions as usize]);
        let range = RangeRequest { dimensions, offset, size, group: if group[0] == 0 { &[] } else { group } };
        Ok(range
            .check(info, device)?
            .map(|range| Box::new(Child { block: block as usize, arguments, range, is_timed })))
    }

    /// Carries out the calls of `capture_event_profiling_info` that came before their events had ended.
    fn write_times(&self, captures: Vec<Capture>, memory: &Arc<FamilyMemory>) -> Result<()> {
        let (queue, mut fills) = (self.internal_queue(0), Vec::new());
        let enqueued = captures.into_iter().try_for_each(|(address, times)| {
            let mut pattern = Pattern::zeros(size_of_val(&times))?;
            pattern.bytes_mut().copy_from_slice(bytemuck::bytes_of(&times));
            let (devices, len) = (&queue.context.device_set, size_of_val(&times));
            // SAFETY: a kernel gave this address to `capture_event_profiling_info`. The caller of `set_launch`
            // guarantees the memory that kernels name.
            let place = unsafe {
                Buffer::borrowing(devices, queue.device_index, address, len, Box::new(memory.clone()))
            };
            let fill = queue.lower(0, &Operation::fill(place.range(0, len)?, pattern)?, true)?;
            fills.push((ROOT, queue.commands.enqueue(When::default(), fill)?));
            Ok(())
        });
        self.wait_for(&fills).and(enqueued)
    }
}

fn limits_of(block: &KernelCode) -> Result<BlockLimits> {
    let (info, device) = (block.info(), block.device.properties());
    Ok(BlockLimits {
        max_group_size: device.max_group_size,
        local_memory: device
            .local_memory
            .saturating_sub(info.static_local.next_multiple_of(LOCAL_ALIGN as u32)),
        group_size: block.group_size()?,
        group_multiple: device.lanes,
        sub_group_sizes: [info.sub_group_size, info.sub_group_size_in([1, 2, 1], &device.target)],
    })
}

impl Work for Parent {
    fn subject(&self) -> Subject<'_> {
        Subject { reason: &self.code.info().name, ..Subject::new(Topic::Other, "kernel and children") }
    }

    fn route(&mut self, _readiness: Readiness) -> ochre_agent::Result<Route> {
        Ok(Route::Thread)
    }

    fn run(&mut self) -> ochre_agent::Result<()> {
        let Some(root) = self.launch.take() else { return Ok(()) };
        self.run_family(root).map_err(|error| {
            let reason = format!("kernel {} has failed: {error}", self.code.info().name);
            ochre_agent::Error::new(ochre_agent::ErrorKind::Refused, reason)
        })
    }

    fn nanos_in_children(&self) -> u64 {
        self.nanos_in_children
    }
}

impl Queue {
    /// Every core of the CPU can run a child of its own. A GPU has few rings to spare.
    fn make_queues_for_children(&self) -> Arc<[Self]> {
        let properties = self.device().properties();
        let count =
            if properties.kind == DeviceKind::Cpu { properties.compute_units as usize } else { BRANCHES };
        (0..count)
            .map(|_| Self::around(&self.context, self.device_index, self.commands.for_children()))
            .collect()
    }
}
