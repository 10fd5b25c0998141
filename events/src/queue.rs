//! A command queue: the order that it adds to the wait lists.

use std::mem;
use std::sync::{Arc, OnceLock};

use ochre_agent::{Error, ErrorKind, Result};
use ochre_sync::Mutex;

use crate::advance::{Effort, advance_all};
use crate::command::{Command, Dependency, Slot};
use crate::event::Worklist;
use crate::lane::Track;
use crate::work::{NoWork, Release};
use crate::{Device, Event, Work, rules};

/// A thread that keeps enqueuing retires completed commands this often (R17).
const RETIRE_EVERY: u32 = 64;

/// How a queue behaves.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueOptions {
    /// Each command follows the one before it.
    pub in_order: bool,
    /// Events record [`Times`](crate::Times).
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
    options: QueueOptions,
    parks: bool,
    /// The lane of its ring, from its first packet on.
    pub(crate) ring: OnceLock<usize>,
    order: Mutex<Sequence>,
    /// An error that came after its enqueue had returned.
    error: Mutex<Option<Error>>,
    listener: OnceLock<Listener>,
}

type Listener = Box<dyn Fn(&Error) + Send + Sync>;

#[derive(Default)]
struct Sequence {
    /// What the next command follows: the last command, or out of order the last barrier.
    tail: Option<Arc<Event>>,
    /// Out of order, the commands that no marker or barrier follows yet.
    open: Vec<Arc<Event>>,
    enqueued: u32,
}

/// How a command relates to the others in an out-of-order queue.
#[derive(Clone, Copy, Default)]
struct Joins {
    earlier: bool,
    later: bool,
}

impl Queue {
    /// A queue. Its gated commands may be parked only if its work never needs another device.
    pub fn new(device: &Arc<Device>, options: QueueOptions, sole_device: bool) -> Arc<Self> {
        Arc::new(Self {
            device: device.clone(),
            options,
            parks: sole_device && options.in_order && device.capabilities.parks,
            ring: OnceLock::new(),
            order: Mutex::default(),
            error: Mutex::default(),
            listener: OnceLock::new(),
        })
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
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
        let error = self.error.lock().take();
        error.filter(|_| !self.device.state.lock().exiting)
    }

    /// Tells `listener` of each error that [`Self::take_error`] will give. It runs under locks, so it
    /// may only pass the news on. A queue keeps its first listener.
    pub fn on_error(&self, listener: impl Fn(&Error) + Send + Sync + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    pub(crate) fn may_park(&self) -> bool {
        self.parks
    }

    pub(crate) fn report(&self, error: Error) {
        self.error.lock().get_or_insert_with(|| {
            self.listener.get().inspect(|listener| listener(&error));
            error
        });
    }

    fn add(self: &Arc<Self>, when: When<'_>, work: Box<dyn Work>, joins: Joins) -> Result<Arc<Event>> {
        let slot = Slot::Claimed { again: false };
        let event = Arc::new(Event::new(self.device.scheduler(), slot, None, self.options.profiling));
        let named = when.after.iter().map(|event| Dependency { event: event.clone(), named: true });
        let mut command = Box::new(Command {
            queue: self.clone(),
            work: Some(work),
            dependencies: named.collect(),
            observed: when.observed || when.blocking,
            registered: false,
            prepared: false,
        });
        let mut follow = |event| command.dependencies.push(Dependency { event, named: false });
        let enqueued = self.order.lock().append(&event, self.options.in_order, joins, &mut follow);

        let effort = if when.blocking { Effort::Full } else { Effort::Brief };
        let (mut next, mut refusal) = (Worklist::new(), None);
        event.drive(command, effort, &mut next, |_, error| refusal = Some(error));
        advance_all(next, Effort::Brief);
        // A held command may be behind work that has completed, and a backlog must not outgrow that.
        if (enqueued.is_multiple_of(RETIRE_EVERY) || !event.has_left_hold()) && rules::holds(17) {
            self.device.try_retire();
        }
        refusal.map_or(Ok(event), Err)
    }
}

impl Sequence {
    /// Adds a command, and tells `follow` of those that it comes after. Returns how many were added.
    fn append(
        &mut self,
        event: &Arc<Event>,
        in_order: bool,
        joins: Joins,
        follow: &mut impl FnMut(Arc<Event>),
    ) -> u32 {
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
        self.enqueued = self.enqueued.wrapping_add(1);
        self.enqueued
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
