//! An event: a status, and everyone who wants to hear when it changes.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use ochre_sync::Mutex;
use smallvec::SmallVec;

use crate::bell::Bell;
use crate::command::Slot;
use crate::gate::Latch;
use crate::timing::Watch;
use crate::{Device, Failure, Scheduler, Stage, Status, Unit, rules};

/// Commands whose obstacles may be gone. A list, so that long chains need no recursion.
pub(crate) type Worklist = VecDeque<Arc<Event>>;

type Callback = Box<dyn FnOnce(Status) + Send>;

/// A command's or a user event's progress.
pub struct Event {
    pub(crate) scheduler: Arc<Scheduler>,
    /// The last [`Stage`] reached, or 0.
    stage: AtomicU8,
    /// It has ended, and so has all that precedes it. A failed command can end before that.
    settled: AtomicBool,
    /// Set once the event is bound to fail, which may be before it ends.
    pub(crate) failure: OnceLock<Failure>,
    pub(crate) place: OnceLock<Place>,
    /// A user event's signal, where a device can wait for it.
    pub(crate) latch: Option<Arc<Latch>>,
    pub(crate) watch: Option<Box<Mutex<Watch>>>,
    /// Someone can read its times. Otherwise its watch only carries the end of earlier commands to later ones.
    pub(crate) timed: bool,
    pub(crate) inner: Mutex<Inner>,
}

pub(crate) struct Inner {
    pub slot: Slot,
    /// A helper has been asked to advance the command, and has not begun.
    pub posted: bool,
    /// The last failure's walk that came by.
    pub walk: u64,
    /// The commands that were held or parked for this one.
    pub dependents: SmallVec<[Arc<Event>; 1]>,
    /// Threads to wake at the next change.
    pub sleepers: Vec<Arc<Bell>>,
    callbacks: Vec<(Stage, Callback)>,
}

/// Where a command is on a device.
pub(crate) struct Place {
    pub device: Arc<Device>,
    pub lane: usize,
    pub unit: Unit,
    pub sequence: u64,
    /// The gate that it is parked behind.
    pub latch: Option<Arc<Latch>>,
    pub finishes_on_host: bool,
}

impl Place {
    /// Whether only the application can let the command run.
    pub fn is_parked(&self) -> bool {
        self.latch.as_ref().is_some_and(|latch| latch.is_closed())
    }
}

impl Inner {
    pub fn wake_sleepers(&mut self) {
        self.sleepers.drain(..).for_each(|bell| bell.ring());
    }
}

impl Event {
    pub(crate) fn new(
        scheduler: &Arc<Scheduler>,
        slot: Slot,
        latch: Option<Arc<Latch>>,
        watch: Option<Box<Mutex<Watch>>>,
    ) -> Self {
        Self {
            scheduler: scheduler.clone(),
            stage: AtomicU8::new(if matches!(slot, Slot::Unset) { Stage::Submitted as u8 } else { 0 }),
            settled: AtomicBool::new(false),
            failure: OnceLock::new(),
            place: OnceLock::new(),
            latch,
            watch,
            timed: false,
            inner: Mutex::new(Inner {
                slot,
                posted: false,
                walk: 0,
                dependents: SmallVec::new(),
                sleepers: Vec::new(),
                callbacks: Vec::new(),
            }),
        }
    }

    /// The status, after a look at the device.
    pub fn poll(&self) -> Status {
        if let Some(place) = self.place.get().filter(|_| !self.has_ended()) {
            place.device.poll(place);
        }
        self.status()
    }

    /// Calls `callback` once, on the callback thread, when the event has reached `stage`.
    pub fn on(&self, stage: Stage, callback: Box<dyn FnOnce(Status) + Send>) {
        let stale =
            (!rules::holds(21)).then(|| (self.has_reached(stage), std::thread::sleep(rules::RACE_WINDOW)).0);
        // R21: the stage changes under this lock, so the callback is either listed in time or posted here.
        let mut inner = self.inner.lock();
        if stale.unwrap_or(self.has_reached(stage)) {
            return self.post(stage, callback);
        }
        inner.callbacks.push((stage, callback));
        drop(inner);
        self.hurry();
    }

    pub(crate) fn status(&self) -> Status {
        if self.has_ended() {
            self.failure.get().map_or(Status::Complete, |&failure| Status::Failed(failure))
        } else if self.has_reached(Stage::Running) {
            Status::Running
        } else if self.has_reached(Stage::Submitted) {
            Status::Submitted
        } else {
            Status::Queued
        }
    }

    fn has_reached(&self, stage: Stage) -> bool {
        self.stage.load(Ordering::Acquire) >= stage as u8
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_reached(Stage::Complete)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.settled.load(Ordering::Acquire)
    }

    /// Asks the device to report this command's end promptly.
    pub(crate) fn hurry(&self) {
        if let Some(place) = self.place.get().filter(|place| !place.is_parked()) {
            place.device.hurry(place);
        }
    }

    /// Publishes a later stage.
    pub(crate) fn reach(&self, stage: Stage) {
        self.reach_locked(&mut self.inner.lock(), stage);
    }

    fn reach_locked(&self, inner: &mut Inner, stage: Stage) {
        if !self.has_reached(stage) {
            self.stage.store(stage as u8, Ordering::Release);
        }
        if !inner.callbacks.is_empty() {
            for (wanted, callback) in inner.callbacks.extract_if(.., |(wanted, _)| *wanted <= stage) {
                self.post(wanted, callback);
            }
        }
        inner.wake_sleepers();
    }

    fn post(&self, stage: Stage, callback: Callback) {
        let status = match (self.status(), stage) {
            (failed @ Status::Failed(_), _) => failed,
            (_, Stage::Submitted) => Status::Submitted,
            (_, Stage::Running) => Status::Running,
            (_, Stage::Complete) => Status::Complete,
        };
        self.scheduler.callbacks.post(Box::new(move || callback(status)));
    }

    /// Tells dependents that the command is on the device, or that its gate is no longer closed.
    pub(crate) fn announce(&self, next: &mut Worklist) {
        let mut inner = self.inner.lock();
        self.reach_locked(&mut inner, Stage::Submitted);
        next.extend(inner.dependents.iter().cloned());
        let awaited = !inner.callbacks.is_empty();
        drop(inner);
        if awaited {
            self.hurry();
        }
    }

    /// Ends the event, if it has not ended, and lets its dependents go.
    pub(crate) fn settle(&self, next: &mut Worklist) {
        let mut inner = self.inner.lock();
        inner.slot = Slot::Gone;
        self.reach_locked(&mut inner, Stage::Complete);
        self.settled.store(true, Ordering::Release);
        next.extend(mem::take(&mut inner.dependents));
    }
}
