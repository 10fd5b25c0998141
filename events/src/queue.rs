//! A command queue: the order that it adds to the wait lists.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::{array, mem};

use ochre_agent::{Error, ErrorKind, Result};
use ochre_sync::Mutex;

use crate::advance::{Effort, advance_all};
use crate::command::{Command, Dependency, Slot};
use crate::event::Worklist;
use crate::lane::Track;
use crate::timing::Watch;
use crate::work::{NoWork, Release};
use crate::{Device, Event, Hooks, LANES, Topic, Work, rules};

/// A thread that keeps enqueuing retires completed commands this often (R17).
const RETIRE_EVERY: u32 = 64;

/// How a queue behaves.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueOptions {
    /// Each command follows the one before it.
    pub in_order: bool,
    /// [Observed](When::observed) events record [`Times`](crate::Times).
    pub profiling: bool,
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
    hooks: &'static Hooks,
    /// What tools know it by.
    pub(crate) number: u64,
    options: QueueOptions,
    parks: bool,
    /// The lane of its ring, from its first packet on.
    pub(crate) ring: OnceLock<usize>,
    pub(crate) order: Mutex<Sequence>,
    /// Commands so far.
    started: AtomicU32,
    errors: Arc<Errors>,
    /// The queues that carry the commands of its brackets, and report to it.
    sides: OnceLock<[Arc<Self>; LANES]>,
    /// It is one of those, and leaves the private rings to others.
    pub(crate) is_side: bool,
}

#[derive(Default)]
struct Errors {
    /// An error that came after its enqueue had returned.
    first: Mutex<Option<Error>>,
    listener: OnceLock<Listener>,
}

type Listener = Box<dyn Fn(&Error) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Sequence {
    /// What the next command follows: the last command, or out of order the last barrier.
    tail: Option<Arc<Event>>,
    /// Out of order, the commands that no marker or barrier follows yet.
    open: Vec<Arc<Event>>,
}

/// How a command relates to the others in an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub(crate) struct Joins {
    earlier: bool,
    later: bool,
}

impl Queue {
    /// A queue. Its gated commands may be parked only if its work never needs another device.
    pub fn new(device: &Arc<Device>, options: QueueOptions, sole_device: bool) -> Arc<Self> {
        let parks = sole_device && options.in_order && device.capabilities.parks;
        let number = device.scheduler().hooks.next_queue();
        let mut queue = Self::blank(device);
        (queue.options, queue.parks, queue.number) = (options, parks, number);
        Arc::new(queue)
    }

    /// A queue for the runtime's own commands. It is out of order.
    pub fn own(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self::blank(device))
    }

    fn blank(device: &Arc<Device>) -> Self {
        let (options, ring, order, started, errors, sides) = Default::default();
        let (device, hooks) = (device.clone(), device.scheduler().hooks);
        Self {
            device,
            hooks,
            number: 0,
            options,
            parks: false,
            ring,
            order,
            started,
            errors,
            sides,
            is_side: false,
        }
    }

    pub(crate) fn side(&self, lane: usize) -> &Arc<Self> {
        let make = |_| {
            let mut side = Self::blank(&self.device);
            (side.number, side.errors, side.is_side) = (self.number, self.errors.clone(), true);
            Arc::new(side)
        };
        &self.sides.get_or_init(|| array::from_fn(make))[lane]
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
    /// [`blocking`](When::blocking), it never waits (R4).
    pub fn enqueue(self: &Arc<Self>, when: When<'_>, work: Box<dyn Work>) -> Result<Arc<Event>> {
        self.add(when, work, Joins::default())
    }

    /// Adds a command that ends after its wait list or, if that is empty, after all earlier ones.
    pub fn marker(self: &Arc<Self>, when: When<'_>) -> Result<Arc<Event>> {
        self.add(when, Box::new(NoWork), Joins { earlier: when.after.is_empty(), later: false })
    }

    /// Adds a marker that all later commands follow.
    pub fn barrier(self: &Arc<Self>, when: When<'_>) -> Result<Arc<Event>> {
        self.add(when, Box::new(NoWork), Joins { earlier: when.after.is_empty(), later: true })
    }

    /// Waits until peers can see what the device's completed commands wrote (R11).
    pub fn release_writes(self: &Arc<Self>) -> Result<()> {
        if !self.device.state.lock().caches.hold_writes() {
            return Ok(());
        }
        let event = self.enqueue(When { blocking: true, ..When::default() }, Box::new(Release))?;
        event.wait().map_err(|_| Error::new(ErrorKind::Lost, "the device did not release its writes"))
    }

    /// Sets going any work that the device has kept back for a waiter.
    pub fn flush(&self) {
        if let Some(&lane) = self.ring.get() {
            self.device.flush(lane);
        }
        self.sides.get().into_iter().flatten().for_each(|side| side.flush());
    }

    /// Waits for all commands so far, and then takes the queue's error.
    pub fn finish(&self) -> Result<()> {
        let order = self.order.lock();
        let (open, tail) = (order.open.clone(), order.tail.clone());
        drop(order);
        open.iter().rev().chain(&tail).for_each(|event| event.work_until(Event::is_settled));
        self.take_error().map_or(Ok(()), Err)
    }

    /// The first error that came after its enqueue had returned, since the last such call. A command
    /// that was terminated by its wait list is no such error.
    pub fn take_error(&self) -> Option<Error> {
        let error = self.errors.first.lock().take();
        error.filter(|_| !self.device.state.lock().exiting)
    }

    /// Tells `listener` of each error that [`Self::take_error`] will give. It runs under locks, so it
    /// may only pass the news on. A queue keeps its first listener.
    pub fn on_error(&self, listener: impl Fn(&Error) + Send + Sync + 'static) {
        self.errors.listener.get_or_init(|| Box::new(listener));
    }

    /// Whether the application can ask for a command's times.
    pub(crate) fn is_timed(&self, when: When<'_>) -> bool {
        self.options.profiling && when.observed
    }

    pub(crate) fn may_park(&self) -> bool {
        self.parks
    }

    pub(crate) fn report(&self, error: Error) {
        self.errors.first.lock().get_or_insert_with(|| {
            self.errors.listener.get().inspect(|listener| listener(&error));
            error
        });
    }

    fn add(self: &Arc<Self>, when: When<'_>, work: Box<dyn Work>, joins: Joins) -> Result<Arc<Event>> {
        let (event, mut command) = self.command(when, work);
        self.order.lock().append(&event, &mut command, joins);
        self.start(&event, command, when.blocking).map(|()| event)
    }

    /// A command that follows only its wait list, and its event. This thread has claimed it.
    #[inline]
    pub(crate) fn command(
        self: &Arc<Self>,
        when: When<'_>,
        work: Box<dyn Work>,
    ) -> (Arc<Event>, Box<Command>) {
        let slot = Slot::Claimed { again: false };
        let mut event =
            Event::new(self.device.scheduler(), slot, None, self.options.profiling.then(Watch::start));
        event.timed = self.is_timed(when);
        let named = when.after.iter().map(|event| Dependency { event: event.clone(), named: true });
        let mut command = Box::new(Command {
            queue: self.clone(),
            work: Some(work),
            dependencies: named.collect(),
            observed: when.observed || when.blocking,
            span: None,
            outlasts: false,
            opening: None,
            registered: false,
            prepared: false,
        });
        if self.hooks.wanted(Topic::COMMANDS) {
            command.introduce(&mut event);
        }
        (Arc::new(event), command)
    }

    /// Takes a new command as far as it can go, and reports a refusal like any later failure.
    pub(crate) fn start_reporting(&self, event: &Arc<Event>, command: Box<Command>) {
        let mut next = Worklist::new();
        event.drive(command, Effort::Brief, &mut next, |command, error| command.queue.report(error));
        advance_all(next, Effort::Brief);
        self.device.try_retire();
    }

    /// Takes a new command as far as it can go.
    #[inline]
    pub(crate) fn start(&self, event: &Arc<Event>, command: Box<Command>, blocking: bool) -> Result<()> {
        let effort = if blocking { Effort::Full } else { Effort::Brief };
        let (mut next, mut refusal) = (Worklist::new(), None);
        event.drive(command, effort, &mut next, |_, error| refusal = Some(error));
        advance_all(next, Effort::Brief);
        // The count only paces retirement, so it may lose a race.
        let started = self.started.load(Ordering::Relaxed).wrapping_add(1);
        self.started.store(started, Ordering::Relaxed);
        // A held command may be behind work that has completed, and a backlog must not outgrow that.
        if (started.is_multiple_of(RETIRE_EVERY) || !event.has_left_hold()) && rules::holds(17) {
            self.device.try_retire();
        }
        refusal.map_or(Ok(()), Err)
    }
}

impl Sequence {
    /// Adds a command, and makes it depend on those that it comes after.
    pub fn append(&mut self, event: &Arc<Event>, command: &mut Command, joins: Joins) {
        let in_order = command.queue.options.in_order;
        let follow = &mut |event| command.dependencies.push(Dependency { event, named: false });
        if joins.earlier {
            mem::take(&mut self.open).into_iter().for_each(&mut *follow);
        }
        if in_order || joins.later {
            self.tail.replace(event.clone()).into_iter().for_each(follow);
        } else {
            self.tail.iter().cloned().for_each(follow);
            if self.open.len() == self.open.capacity() {
                self.open.retain(|event| !event.is_settled());
                // Room for as many again, so that pruning takes constant time for each command.
                self.open.reserve(self.open.len());
            }
            self.open.push(event.clone());
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Some(&lane) = self.ring.get() else { return };
        if let Track::Ring { queues, .. } = &mut self.device.state.lock().lanes[lane].track {
            *queues -= 1;
        }
    }
}
