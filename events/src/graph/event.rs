//! An event: the owner of a command's state, and of the lists of all who wait for it to change.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use ochre_os::{Mutex, rank};
use smallvec::SmallVec;

use super::command::Command;
use super::dependencies::Registered;
use super::failure::QueuePosition;
use super::state::{CommandState, Obstacle, Phase};
use super::timing::Timestamps;
use super::{
    Device, GateSignal, HwQueue, Position, Scheduler, Stage, Status, Times, Worklist, execute, user_event,
    wait,
};
use crate::threads::Sleeper;
use crate::{Failure, Unit};

type Callback = Box<dyn FnOnce(Status) + Send>;

/// The value of `Event::progress` once the state is `Done`. The lower values are those of [`Stage`].
const DONE: u8 = Stage::Complete as u8 + 1;

/// A command's or a user event's progress.
pub struct Event {
    origin: Origin,
    inner: Mutex<Inner, rank::Event>,
    /// What other threads may read of the state without the lock. It changes under the lock, and only rises.
    progress: AtomicU8,
    /// Somebody has waited for it, asked for its status or given it a callback.
    is_seen_by_application: AtomicBool,
    /// Set as soon as the event is bound to fail, which is before its status shows that.
    failure: OnceLock<Failure>,
    /// Set when the command is submitted.
    placement: OnceLock<Placement>,
    timestamps: Option<Box<Timestamps>>,
    queue_position: QueuePosition,
}

enum Origin {
    /// A command on this device.
    Command(Arc<Device>),
    /// A user event. It has a signal if a device can wait for one.
    User(Arc<Scheduler>, Option<Arc<GateSignal>>),
}

struct Inner {
    state: CommandState,
    /// The commands that have registered with this event.
    dependents: SmallVec<[Arc<Event>; 1]>,
    /// Threads to wake at the next change.
    sleepers: Vec<Arc<Sleeper>>,
    callbacks: Vec<(Stage, Callback)>,
    /// A helper has been asked to advance the command, and has not begun.
    helper_requested: bool,
}

/// Where a command was submitted.
pub(super) struct Placement {
    pub position: Position,
    pub unit: Unit,
    /// As in [`Batch`](crate::Batch).
    pub finishes_on_host: bool,
}

/// What a thread that waits for an event can do about it just now.
pub(super) enum Blocker<'a> {
    /// Nothing is in the way. The event is done, or the thread can advance it.
    None,
    /// The command is running on the device, or is queued there.
    Device(&'a Device, &'a Position),
    Dependency(Arc<Event>),
    Room(Arc<Device>, Arc<HwQueue>),
    /// Another thread must act: the one that has claimed the command, or the one that sets a gate.
    OtherThread,
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Origin::User(scheduler, _) = &self.origin
            && self.inner.get_mut().state.is_unset()
        {
            scheduler.gates.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Event {
    /// A user event. It gets a signal from the first of `devices` that can wait for one.
    pub fn user<'a>(
        scheduler: &Arc<Scheduler>,
        devices: impl IntoIterator<Item = &'a Arc<Device>>,
    ) -> ochre_agent::Result<Arc<Self>> {
        let origin = Origin::User(scheduler.clone(), user_event::gate_signal(devices)?);
        scheduler.gates.fetch_add(1, Ordering::Relaxed);
        Ok(Self::new(origin, CommandState::NEW_USER_EVENT, Stage::Submitted as u8, None))
    }

    /// Completes a user event or fails it with a code, and submits what was held for it. Returns
    /// false if it is not a user event or was set before.
    pub fn set(self: &Arc<Self>, outcome: Result<(), i32>) -> bool {
        let claimed = self.inner.lock().state.claim_user_event();
        if claimed {
            user_event::set(self, outcome);
        }
        claimed
    }

    /// Whether this is a user event that is not yet set, and commands wait for it.
    pub fn holds_commands(&self) -> bool {
        let inner = self.inner.lock();
        inner.state.is_unset() && !inner.dependents.is_empty()
    }

    /// Waits until the event has ended.
    pub fn wait(self: &Arc<Self>) -> Result<(), Failure> {
        self.is_seen_by_application.store(true, Ordering::Relaxed);
        wait::until(self, Self::has_ended);
        self.failure().map_or(Ok(()), Err)
    }

    /// The same, but it gives up and returns false where only a user event would let it go on.
    pub fn wait_unless_gated(self: &Arc<Self>) -> bool {
        wait::until_ended_or_gated(self);
        self.has_ended()
    }

    /// Waits until the event has ended, and so have all that it depends on.
    pub fn wait_until_done(self: &Arc<Self>) {
        self.is_seen_by_application.store(true, Ordering::Relaxed);
        wait::until(self, Self::is_done);
    }

    /// Polls the device, and says whether the event is done.
    pub fn poll_done(&self) -> bool {
        self.poll();
        self.is_done()
    }

    /// The status, after a look at the device.
    pub fn poll(&self) -> Status {
        self.is_seen_by_application.store(true, Ordering::Relaxed);
        if let Some((device, placement)) = self.submission().filter(|_| !self.has_ended()) {
            device.poll_submission(&placement.position);
        }
        self.status()
    }

    /// Calls `callback` once, on the callback thread, when the event has reached `stage`.
    pub fn on(&self, stage: Stage, callback: Box<dyn FnOnce(Status) + Send>) {
        self.is_seen_by_application.store(true, Ordering::Relaxed);
        // R21: the stage changes under this lock, so the callback is either listed in time or posted here.
        let mut inner = self.inner.lock();
        if self.has_reached(stage) {
            return self.post_callback(stage, callback);
        }
        inner.callbacks.push((stage, callback));
        drop(inner);
        self.request_notification();
    }

    /// Whether anybody has waited for it, asked for its status or given it a callback, and so may know of its end.
    pub fn is_seen_by_application(&self) -> bool {
        self.is_seen_by_application.load(Ordering::Relaxed)
    }

    /// The timestamps, once a timed command has completed.
    pub fn times(&self) -> Option<Times> {
        let timestamps = self.timestamps().filter(|timestamps| timestamps.are_measured())?;
        (self.poll() == Status::Complete).then(|| timestamps.get())
    }
}

/// What the rest of the graph may read.
impl Event {
    /// The event of a new command, which the calling thread has claimed.
    #[inline]
    pub(super) fn of_command(device: &Arc<Device>, timestamps: Option<Box<Timestamps>>) -> Arc<Self> {
        Self::new(Origin::Command(device.clone()), CommandState::NEW_COMMAND, 0, timestamps)
    }

    #[inline]
    fn new(
        origin: Origin,
        state: CommandState,
        progress: u8,
        timestamps: Option<Box<Timestamps>>,
    ) -> Arc<Self> {
        let inner = Inner {
            state,
            dependents: SmallVec::new(),
            sleepers: Vec::new(),
            callbacks: Vec::new(),
            helper_requested: false,
        };
        Arc::new(Self {
            origin,
            inner: Mutex::new(inner),
            progress: AtomicU8::new(progress),
            is_seen_by_application: AtomicBool::new(false),
            failure: OnceLock::new(),
            placement: OnceLock::new(),
            timestamps,
            queue_position: QueuePosition::default(),
        })
    }

    pub(super) fn scheduler(&self) -> &Arc<Scheduler> {
        match &self.origin {
            Origin::Command(device) => device.scheduler(),
            Origin::User(scheduler, _) => scheduler,
        }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        self.failure.get().copied()
    }

    pub(super) fn placement(&self) -> Option<&Placement> {
        self.placement.get()
    }

    /// The command's device and its placement there, once it has been submitted.
    pub(super) fn submission(&self) -> Option<(&Arc<Device>, &Placement)> {
        let Origin::Command(device) = &self.origin else { return None };
        Some((device, self.placement()?))
    }

    pub(super) fn gate_signal(&self) -> Option<&Arc<GateSignal>> {
        let Origin::User(_, signal) = &self.origin else { return None };
        signal.as_ref()
    }

    pub(super) fn timestamps(&self) -> Option<&Timestamps> {
        self.timestamps.as_deref()
    }

    /// Whether the command's times are measured.
    pub(super) fn is_timed(&self) -> bool {
        self.timestamps().is_some_and(Timestamps::are_measured)
    }

    pub(super) fn queue_position(&self) -> &QueuePosition {
        &self.queue_position
    }

    /// Whether its status is final. A terminated command can have ended before it is done.
    pub(super) fn has_ended(&self) -> bool {
        self.has_reached(Stage::Complete)
    }

    /// Whether it has ended, and so have all those that it depends on.
    pub fn is_done(&self) -> bool {
        self.progress.load(Ordering::Acquire) == DONE
    }

    fn has_reached(&self, stage: Stage) -> bool {
        self.progress.load(Ordering::Acquire) >= stage as u8
    }

    fn status(&self) -> Status {
        if self.has_ended() {
            self.failure().map_or(Status::Complete, Status::Failed)
        } else if self.has_reached(Stage::Running) {
            Status::Running
        } else if self.has_reached(Stage::Submitted) {
            Status::Submitted
        } else {
            Status::Queued
        }
    }

    /// Asks the device to report the command's end promptly, if it is running there.
    pub(super) fn request_notification(&self) {
        if let Some((device, placement)) = self.submission()
            && !placement.position.is_parked()
        {
            device.hardware().request_notification(&placement.position);
        }
    }
}

/// The changes of state, each with the notifications that go with it.
impl Event {
    /// As [`CommandState::claim`].
    pub(super) fn claim(&self) -> Option<(Phase, Box<Command>)> {
        self.inner.lock().state.claim()
    }

    /// As [`CommandState::retire`].
    pub(super) fn claim_submitted(&self) -> Option<Box<Command>> {
        self.inner.lock().state.retire()
    }

    /// As [`CommandState::wait`]. It asks for a helper if that is what the command waits for.
    pub(super) fn set_waiting(
        self: &Arc<Self>,
        phase: Phase,
        command: Registered,
        obstacle: Obstacle,
    ) -> Option<Box<Command>> {
        let needs_helper = matches!(obstacle, Obstacle::Thread);
        let mut inner = self.inner.lock();
        if let Some(command) = inner.state.wait(phase, command, obstacle) {
            return Some(command);
        }
        inner.wake_sleepers();
        if needs_helper && !inner.helper_requested {
            inner.helper_requested = true;
            drop(inner);
            let event = self.clone();
            self.scheduler().spawn(move || {
                event.inner.lock().helper_requested = false;
                execute::advance_with_full_effort(&event);
            });
        }
        None
    }

    /// Keeps a command whose packets have been written, and lets its dependents follow it to the
    /// device. Returns whether a callback waits for the event.
    pub(super) fn set_submitted(
        &self,
        command: Box<Command>,
        placement: Placement,
        next: &mut Worklist,
    ) -> bool {
        self.placement.get_or_init(|| placement);
        let mut inner = self.inner.lock();
        inner.state.submit(command);
        self.announce(&mut inner, next)
    }

    /// Tells all who wait for a parked command that its gate has been set.
    pub(super) fn unpark(&self, next: &mut Worklist) {
        let has_callbacks = self.announce(&mut self.inner.lock(), next);
        if has_callbacks {
            self.request_notification();
        }
    }

    /// Lets the status show a later stage.
    pub(super) fn publish(&self, stage: Stage) {
        self.raise_progress(&mut self.inner.lock(), stage as u8);
    }

    /// Makes a claimed event done, and lets its dependents go.
    pub(super) fn set_done(&self, next: &mut Worklist) {
        let mut inner = self.inner.lock();
        inner.state.finish();
        self.raise_progress(&mut inner, DONE);
        if !inner.dependents.is_empty() {
            next.extend(mem::take(&mut inner.dependents));
        }
    }

    fn announce(&self, inner: &mut Inner, next: &mut Worklist) -> bool {
        self.raise_progress(inner, Stage::Submitted as u8);
        for dependent in &inner.dependents {
            next.push_back(dependent.clone());
        }
        !inner.callbacks.is_empty()
    }

    fn raise_progress(&self, inner: &mut Inner, progress: u8) {
        if self.progress.load(Ordering::Relaxed) < progress {
            self.progress.store(progress, Ordering::Release);
        }
        if !inner.callbacks.is_empty() {
            for (stage, callback) in inner.callbacks.extract_if(.., |(stage, _)| *stage as u8 <= progress) {
                self.post_callback(stage, callback);
            }
        }
        inner.wake_sleepers();
    }

    fn post_callback(&self, stage: Stage, callback: Callback) {
        let status = match (self.status(), stage) {
            (failed @ Status::Failed(_), _) => failed,
            (_, Stage::Submitted) => Status::Submitted,
            (_, Stage::Running) => Status::Running,
            (_, Stage::Complete) => Status::Complete,
        };
        self.scheduler().call_back(move || callback(status));
    }
}

/// Dependents, and how a failure reaches them.
impl Event {
    /// Registers a command that waits for this event. Returns whether this event had failed by then.
    pub(super) fn add_dependent(&self, dependent: &Arc<Self>) -> bool {
        let mut inner = self.inner.lock();
        if !self.is_done() {
            inner.dependents.push(dependent.clone());
        }
        self.failure().is_some()
    }

    /// Marks a submitted command as failed. The caller then has the failure spread to its dependents.
    pub(super) fn mark_device_failure(&self) {
        self.failure.get_or_init(|| Failure::Device);
    }

    /// Marks the event as failed and returns its dependents, unless it is done or has failed before.
    /// Both happen under the lock, so a command that registers later sees the failure itself.
    pub(super) fn mark_failed(&self, failure: Failure) -> Option<SmallVec<[Arc<Self>; 1]>> {
        let inner = self.inner.lock();
        (!self.is_done() && self.failure.set(failure).is_ok()).then(|| inner.dependents.clone())
    }

    pub(super) fn dependents(&self) -> SmallVec<[Arc<Self>; 1]> {
        self.inner.lock().dependents.clone()
    }
}

/// What a waiting thread asks.
impl Event {
    pub(super) fn blocker(&self) -> Blocker<'_> {
        let inner = self.inner.lock();
        if let Some((command, obstacle)) = inner.state.waiting() {
            return match obstacle {
                Obstacle::Dependency(event) => Blocker::Dependency(event.clone()),
                Obstacle::Room(queue) => Blocker::Room(command.queue.device().clone(), queue.clone()),
                Obstacle::Thread => Blocker::None,
            };
        }
        match self.submission() {
            _ if self.is_done() => Blocker::None,
            Some((device, placement)) if inner.state.is_submitted() && !placement.position.is_parked() => {
                Blocker::Device(device, &placement.position)
            }
            _ => Blocker::OtherThread,
        }
    }

    pub(super) fn is_gate_or_parked(&self) -> bool {
        self.inner.lock().state.is_unset()
            || self.placement().is_some_and(|placement| placement.position.is_parked())
    }

    /// Whether `obstacle` is what this command waits for just now.
    pub(super) fn waits_for(&self, obstacle: &Arc<Self>) -> bool {
        let inner = self.inner.lock();
        match inner.state.waiting() {
            Some((_, Obstacle::Dependency(event))) => Arc::ptr_eq(event, obstacle),
            _ => false,
        }
    }

    /// Has `sleeper` woken at the next change of the event.
    pub(super) fn add_sleeper(&self, sleeper: &Arc<Sleeper>) {
        self.inner.lock().sleepers.push(sleeper.clone());
    }

    pub(super) fn remove_sleeper(&self, sleeper: &Arc<Sleeper>) {
        self.inner.lock().sleepers.retain(|other| !Arc::ptr_eq(other, sleeper));
    }
}

impl Inner {
    fn wake_sleepers(&mut self) {
        while let Some(sleeper) = self.sleepers.pop() {
            sleeper.wake();
        }
    }
}
