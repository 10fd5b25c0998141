//! A command queue: the order that it adds to the wait lists of its commands.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::{array, mem};

use ochre_agent::{Error, ErrorKind, Priority, Result};
use ochre_os::{Mutex, rank};

use super::command::Command;
use super::decide::Effort;
use super::dependencies::Edge;
use super::timing::Timestamps;
use super::work::{Marker, ReleaseWrites};
use super::{BRANCHES, Device, Event, RingAssignment, Work, execute, wait};
use crate::Interests;
use crate::device::Contention;

/// A thread that keeps enqueuing retires completed commands this often (R17).
const RETIRE_EVERY: u32 = 64;

/// How a queue behaves.
#[derive(Clone, Copy, Debug)]
pub struct QueueOptions {
    /// Each command follows the one before it.
    pub in_order: bool,
    /// [Observed](When::observed) events record [`Times`](crate::Times).
    pub profiling: bool,
    /// The priority that its ring should have.
    pub priority: Priority,
}

impl QueueOptions {
    /// Out of order, without times, and of normal priority.
    pub const DEFAULT: Self = Self { in_order: false, profiling: false, priority: Priority::Normal };
}

/// What a command waits for, and who waits for it.
#[derive(Clone, Copy, Default)]
pub struct When<'a> {
    /// The wait list.
    pub after: &'a [Arc<Event>],
    /// The application asked for the event.
    pub observed: bool,
    /// The caller is about to wait for the event, so the enqueue may do the work itself.
    pub blocking: bool,
}

/// A queue. Its commands keep it alive, so dropping it neither waits nor loses work (R22).
pub struct Queue {
    device: Arc<Device>,
    /// What tools know it by. It is 0 for the runtime's own queues.
    number: u64,
    options: QueueOptions,
    may_park: bool,
    /// Its commands are listed in `order`. If not, nothing follows them, and they are waited for one by one.
    keeps_order: bool,
    ring: RingAssignment,
    order: Mutex<QueueOrder, rank::QueueOrder>,
    /// Counts its commands, to pace their retirement.
    enqueued: AtomicU32,
    errors: Arc<Errors>,
    /// The queues for the branches of its command buffers. They report their errors to this one.
    branches: OnceLock<[Arc<Self>; BRANCHES]>,
}

#[derive(Default)]
struct Errors {
    /// An error that came after its enqueue had returned.
    first: Mutex<Option<Error>, rank::QueueErrors>,
    /// There has been one. Until then, a wait need not take the lock.
    any: AtomicBool,
    listener: OnceLock<Listener>,
}

type Listener = Box<dyn Fn(&Error) + Send + Sync>;

#[derive(Default)]
struct QueueOrder {
    /// What every new command follows: the last command, or in an out-of-order queue the last barrier.
    tail: Option<Arc<Event>>,
    /// In an out-of-order queue, the commands that no marker or barrier follows yet.
    unordered: Vec<Arc<Event>>,
    /// How many commands there have been.
    count: u64,
}

/// How a command is ordered with the others in an out-of-order queue.
#[derive(Clone, Copy, Default)]
struct Synchronisation {
    /// It follows all the earlier commands.
    after_earlier: bool,
    /// All the later commands follow it.
    before_later: bool,
}

impl Queue {
    /// A queue. Its gated commands may be parked only if its work never needs another device.
    pub fn new(device: &Arc<Device>, options: QueueOptions, sole_device: bool) -> Arc<Self> {
        let mut queue = Self::with(device, options, true);
        queue.number = device.scheduler().hooks().next_queue();
        queue.may_park = sole_device && options.in_order && device.hardware().capabilities().parks;
        Arc::new(queue)
    }

    /// A queue for the runtime's own commands. It is out of order.
    pub fn internal(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self::with(device, QueueOptions::DEFAULT, true))
    }

    /// A queue for launches that this one's kernels ask for. It keeps its errors to itself, and leaves the private
    /// rings to the application's queues. It keeps no order, so markers and [`Self::finish`] wait for nothing.
    pub fn for_children(&self) -> Arc<Self> {
        let mut queue =
            Self::with(&self.device, QueueOptions { profiling: true, ..QueueOptions::DEFAULT }, false);
        queue.number = self.number;
        queue.keeps_order = false;
        Arc::new(queue)
    }

    fn with(device: &Arc<Device>, options: QueueOptions, prefers_private_ring: bool) -> Self {
        Self {
            device: device.clone(),
            number: 0,
            options,
            may_park: false,
            keeps_order: true,
            ring: RingAssignment::new(prefers_private_ring, options.priority),
            order: Mutex::default(),
            enqueued: AtomicU32::new(0),
            errors: Arc::default(),
            branches: OnceLock::new(),
        }
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Whether each command follows the one before it.
    pub fn is_in_order(&self) -> bool {
        self.options.in_order
    }

    /// Adds a command, and submits it from this thread if it can go. Unless the call is
    /// [`blocking`](When::blocking), it waits for no gate, room or command (R4).
    /// After an error, none of the work has begun.
    pub fn enqueue(self: &Arc<Self>, when: When<'_>, work: Box<dyn Work>) -> Result<Arc<Event>> {
        self.add(when, work, Synchronisation::default())
    }

    /// Adds a command that ends after its wait list or, if that is empty, after all earlier ones.
    pub fn marker(self: &Arc<Self>, when: When<'_>) -> Result<Arc<Event>> {
        self.add(
            when,
            Box::new(Marker),
            Synchronisation { after_earlier: when.after.is_empty(), before_later: false },
        )
    }

    /// Adds a marker that all later commands follow.
    pub fn barrier(self: &Arc<Self>, when: When<'_>) -> Result<Arc<Event>> {
        self.add(
            when,
            Box::new(Marker),
            Synchronisation { after_earlier: when.after.is_empty(), before_later: true },
        )
    }

    /// Waits until peers can see what the device's completed commands wrote (R11).
    pub fn release_writes(self: &Arc<Self>) -> Result<()> {
        if !self.device.hardware().has_unreleased_writes() {
            return Ok(());
        }
        let event = self.enqueue(When { blocking: true, ..When::default() }, Box::new(ReleaseWrites))?;
        event.wait().map_err(|_| Error::new(ErrorKind::Lost, "the device did not release its writes"))
    }

    /// Starts any work that the device has kept back.
    pub fn flush(&self) {
        if let Some(ring) = self.ring.get() {
            ring.flush();
        }
        for branch in self.branches.get().into_iter().flatten() {
            branch.flush();
        }
    }

    /// Events that are all done once every command so far is.
    pub fn outstanding(&self) -> Vec<Arc<Event>> {
        let order = self.order.lock();
        order.unordered.iter().chain(&order.tail).filter(|event| !event.is_done()).cloned().collect()
    }

    /// Waits for all commands so far, and then takes the queue's error.
    pub fn finish(&self) -> Result<()> {
        let order = self.order.lock();
        let tail = order.tail.as_ref().filter(|tail| !tail.is_done()).cloned();
        let unordered = (!order.unordered.is_empty()).then(|| order.unordered.clone());
        drop(order);
        if let Some(unordered) = unordered {
            // The newest comes first, since its signal often shows that the others have completed too.
            for event in unordered.iter().rev() {
                wait::until(event, Event::is_done);
            }
            self.order.lock().forget_done();
        }
        if let Some(tail) = tail {
            wait::until(&tail, Event::is_done);
        }
        self.take_error().map_or(Ok(()), Err)
    }

    /// The first error that came after its enqueue had returned, since the last such call. A command
    /// that was terminated by its wait list is no such error.
    #[inline]
    pub fn take_error(&self) -> Option<Error> {
        if !self.errors.any.load(Ordering::Acquire) {
            return None;
        }
        let error = self.errors.first.lock().take();
        error.filter(|_| !self.device.hardware().is_exiting())
    }

    /// Tells `listener` of each error that [`Self::take_error`] will give. It runs under a lock, so it
    /// may only pass the news on. A queue keeps its first listener.
    pub fn on_error(&self, listener: impl Fn(&Error) + Send + Sync + 'static) {
        self.errors.listener.get_or_init(|| Box::new(listener));
    }

    fn add(
        self: &Arc<Self>,
        when: When<'_>,
        work: Box<dyn Work>,
        sync: Synchronisation,
    ) -> Result<Arc<Event>> {
        let (event, mut command) = self.new_command(when, work);
        if self.keeps_order {
            self.order.lock().append(&event, &mut command, sync);
        }
        let mut refusal = None;
        let effort = if when.blocking { Effort::Full } else { Effort::Brief };
        self.start(&event, command, effort, Some(&mut refusal));
        refusal.map_or(Ok(event), Err)
    }
}

/// For the rest of the graph.
impl Queue {
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn ring(&self) -> &RingAssignment {
        &self.ring
    }

    pub(super) fn may_park(&self) -> bool {
        self.may_park
    }

    /// Whether the application can ask for a command's times.
    pub(super) fn is_timed(&self, when: When<'_>) -> bool {
        self.options.profiling && when.observed
    }

    /// The queue for one branch of a command buffer. It leaves the private rings to the application's queues.
    pub(super) fn branch(&self, index: usize) -> &Arc<Self> {
        let new_branch = |_| {
            let mut branch = Self::with(&self.device, QueueOptions::DEFAULT, false);
            branch.number = self.number;
            branch.errors = self.errors.clone();
            Arc::new(branch)
        };
        &self.branches.get_or_init(|| array::from_fn(new_branch))[index]
    }

    /// Records the error of a command whose enqueue has returned.
    pub(super) fn report(&self, error: Error) {
        let mut first = self.errors.first.lock();
        self.errors.any.store(true, Ordering::Release);
        if first.is_none() {
            if let Some(listener) = self.errors.listener.get() {
                listener(&error);
            }
            *first = Some(error);
        }
    }

    /// A command that follows only its wait list, and its event. This thread has claimed it.
    #[inline]
    pub(super) fn new_command(
        self: &Arc<Self>,
        when: When<'_>,
        work: Box<dyn Work>,
    ) -> (Arc<Event>, Box<Command>) {
        let hooks = self.device.scheduler().hooks();
        let span = if hooks.wanted(Interests::COMMANDS) { hooks.span(work.subject().topic) } else { None };
        let measured = self.is_timed(when) || span.is_some();
        let timestamps =
            (measured || (self.options.profiling && self.keeps_order)).then(|| Timestamps::new(measured));
        let event = Event::of_command(&self.device, timestamps);
        let command = Command::new(self, when, work, span);
        command.trace_start(&event);
        (event, command)
    }

    /// Puts new commands into the queue's order, with no other command between them.
    pub(super) fn append_together(&self, commands: [(&Arc<Event>, &mut Command); 2]) {
        let mut order = self.order.lock();
        for (event, command) in commands {
            order.append(event, command, Synchronisation::default());
        }
    }

    /// As [`execute::start`]. It then retires the queue's completed commands, if that is due.
    #[inline]
    pub(super) fn start(
        &self,
        event: &Arc<Event>,
        command: Box<Command>,
        effort: Effort,
        refusal: Option<&mut Option<Error>>,
    ) {
        execute::start(event, command, effort, refusal);
        // The count only paces retirement, so it may lose a race.
        let enqueued = self.enqueued.load(Ordering::Relaxed).wrapping_add(1);
        self.enqueued.store(enqueued, Ordering::Relaxed);
        // A held command may be behind work that has completed, and the held ones must not pile up there.
        let is_held = event.placement().is_none() && !event.is_done();
        if is_held || enqueued.is_multiple_of(RETIRE_EVERY) {
            for queue in self.ring.get().into_iter().chain([self.device.hardware().engines()]) {
                if queue.is_busy() {
                    self.device.retire(queue, Contention::Skip);
                }
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(ring) = self.ring.get() {
            self.device.hardware().release_ring(ring);
        }
    }
}

impl QueueOrder {
    /// Adds a command, and makes it depend on those that it comes after.
    fn append(&mut self, event: &Arc<Event>, command: &mut Command, sync: Synchronisation) {
        let before_later = sync.before_later || command.queue.options.in_order;
        self.count += 1;
        event.queue_position().set(before_later.then_some(command.queue.number), self.count);
        if sync.after_earlier {
            for earlier in mem::take(&mut self.unordered) {
                command.dependencies.add(earlier, Edge::Order);
            }
        }
        let tail = if before_later { self.tail.replace(event.clone()) } else { self.tail.clone() };
        if let Some(tail) = tail {
            command.dependencies.add(tail, Edge::Order);
        }
        if !before_later {
            if self.unordered.len() == self.unordered.capacity() {
                self.forget_done();
                // With room for as many again, this takes constant time for each command.
                self.unordered.reserve(self.unordered.len());
            }
            self.unordered.push(event.clone());
        }
    }

    fn forget_done(&mut self) {
        self.unordered.retain(|event| !event.is_done());
    }
}
