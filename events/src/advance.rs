//! Moving a command on: to the device, through the host, or back into its hold.

use std::mem;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Result, os};

use crate::command::{Command, Dependency, Obstacle, Slot, Survey};
use crate::event::Worklist;
use crate::gate::Latch;
use crate::scheduler::discard;
use crate::submit::Submission;
use crate::{Batch, Event, Failure, Order, Route, Stage, Work, contain, rules};

/// How much the advancing thread may do itself. A helper does the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effort {
    /// Write packets. This is all that a thread which opens a gate does.
    Submit,
    /// Also copy a few bytes.
    Brief,
    /// Also do long work, and wait. Such a thread watches the device itself.
    Full,
}

/// What one look at a command led to.
enum Step {
    Gone,
    Again(Box<Command>),
    Held(Box<Command>, Obstacle),
    Failed(Box<Command>, Error),
}

/// Advances these commands, and all that they let go in turn.
pub(crate) fn advance_all(mut next: Worklist, effort: Effort) {
    while let Some(event) = next.pop_front() {
        event.advance_one(effort, &mut next);
    }
}

impl Event {
    /// Advances this command with full effort, and its dependents briefly.
    pub(crate) fn advance(self: &Arc<Self>) {
        let mut next = Worklist::new();
        self.advance_one(Effort::Full, &mut next);
        advance_all(next, Effort::Brief);
    }

    fn advance_one(self: &Arc<Self>, effort: Effort, next: &mut Worklist) {
        let mut inner = self.inner.lock();
        if !matches!(inner.slot, Slot::Held(..) | Slot::Claimed { .. }) {
            return;
        }
        let again = matches!(inner.slot, Slot::Claimed { .. });
        if let Slot::Held(command, _) = mem::replace(&mut inner.slot, Slot::Claimed { again }) {
            drop(inner);
            self.drive(command, effort, next, |command, error| command.queue.report(error));
        }
    }

    /// Takes a claimed command as far as it can go. `report` hears of an error before anyone else.
    pub(crate) fn drive(
        self: &Arc<Self>,
        mut command: Box<Command>,
        effort: Effort,
        next: &mut Worklist,
        mut report: impl FnMut(&Command, Error),
    ) {
        loop {
            command = match self.step(command, effort, next) {
                Step::Gone => return,
                Step::Again(command) => command,
                Step::Failed(command, error) => {
                    tracing::warn!("a command failed: {error}");
                    report(&command, error);
                    self.doom(Failure::Device, next);
                    command
                }
                Step::Held(command, obstacle) => match self.hold(command, obstacle) {
                    Some(command) => command,
                    None => return,
                },
            }
        }
    }

    /// Puts the command back, or returns it if something changed while it was claimed.
    fn hold(self: &Arc<Self>, mut command: Box<Command>, obstacle: Obstacle) -> Option<Box<Command>> {
        if let Some(work) = &mut command.work {
            work.suspend();
        }
        let mut inner = self.inner.lock();
        if let Slot::Claimed { again: again @ true } = &mut inner.slot {
            *again = false;
            return Some(command);
        }
        let post = matches!(obstacle, Obstacle::Effort) && !mem::replace(&mut inner.posted, true);
        inner.slot = Slot::Held(command, obstacle);
        inner.wake_sleepers();
        drop(inner);
        if post {
            let event = self.clone();
            self.scheduler.spawn(move || {
                event.inner.lock().posted = false;
                event.advance();
            });
        }
        None
    }

    fn step(self: &Arc<Self>, mut command: Box<Command>, effort: Effort, next: &mut Worklist) -> Step {
        let survey = command.survey();
        if matches!(survey, Survey::Failed) {
            self.doom(Failure::Dependency, next);
        }
        // A failure marks its victims before it settles, so this check must follow the survey.
        if self.failure.get().is_some() && command.work.is_some() {
            self.abandon(&mut command);
            return Step::Again(command);
        }
        let Some(work) = &mut command.work else {
            return match survey {
                Survey::Pending(last) | Survey::Gated(last, _) | Survey::Blocked(last) => {
                    self.wait_for(command, last, effort, next)
                }
                _ => self.end(command, next),
            };
        };
        let (order, last, latch) = match survey {
            Survey::Pending(last) => (Order::Pending, Some(last), None),
            Survey::Gated(last, latch) if command.queue.may_park() => (Order::Gated, Some(last), Some(latch)),
            Survey::Gated(last, _) | Survey::Blocked(last) if command.prepared => {
                return self.wait_for(command, last, effort, next);
            }
            Survey::Gated(last, _) | Survey::Blocked(last) => (Order::Gated, Some(last), None),
            _ => (Order::Settled, None, None),
        };
        let route = match work.route(order) {
            Ok(route) => route,
            Err(error) => return Step::Failed(command, error),
        };
        command.prepared |= order == Order::Gated;
        let (engine, batch) = match (route, last.clone()) {
            // Parking needs a registered command, so that a failed gate finds it.
            (_, Some(last)) if order == Order::Gated && !(latch.is_some() && command.registered) => {
                return self.wait_for(command, last, effort, next);
            }
            (Route::Ring(batch), _) => (None, batch),
            (Route::Engine(engine, batch), _) if order != Order::Gated => (Some(engine), batch),
            (Route::Nothing, Some(_)) => (None, Batch::default()),
            (_, Some(last)) => return self.wait_for(command, last, effort, next),
            (route, None) => return self.run_on_host(command, route, effort, next),
        };
        if batch.stages {
            if effort < Effort::Brief {
                return Step::Held(command, Obstacle::Effort);
            }
            command.work.iter_mut().for_each(|work| work.stage());
        }
        let device = command.queue.device().clone();
        match (device.submit(self, command, engine, batch, latch.as_ref()), last) {
            (Submission::Placed, _) => self.placed(latch, next),
            (Submission::CutShort, _) => {
                self.spread_failure(next);
                self.placed(latch, next)
            }
            (Submission::Behind(mut command, event), _) => {
                command.dependencies.push(Dependency { event, named: false });
                command.registered = false;
                Step::Again(command)
            }
            (Submission::Refused(command, error), _) => Step::Failed(command, error),
            (Submission::Full(command, _), Some(last)) if latch.is_some() => {
                self.wait_for(command, last, effort, next)
            }
            (Submission::Stale(command), _) => Step::Again(command),
            // Only a registered command hears of a failure before it.
            (Submission::Full(command, _), Some(last)) if !command.registered => {
                self.wait_for(command, last, effort, next)
            }
            (Submission::Full(command, lane), _) if !rules::holds(4) => {
                device.wait_for_room(lane);
                Step::Again(command)
            }
            (Submission::Full(command, lane), _) => Step::Held(command, Obstacle::Room(lane)),
        }
    }

    fn wait_for(
        self: &Arc<Self>,
        mut command: Box<Command>,
        obstacle: Arc<Self>,
        effort: Effort,
        next: &mut Worklist,
    ) -> Step {
        if !command.registered {
            if !command.register(self) {
                self.doom(Failure::Dependency, next);
            }
            // The dependencies may have moved before they knew of this command.
            return Step::Again(command);
        }
        if effort < Effort::Full {
            obstacle.hurry();
        }
        Step::Held(command, Obstacle::Event(obstacle))
    }

    fn placed(self: &Arc<Self>, latch: Option<Arc<Latch>>, next: &mut Worklist) -> Step {
        self.inner.lock().slot = Slot::Gone;
        if let Some(latch) = latch {
            latch.adopt(self);
        }

        self.announce(next);
        Step::Gone
    }

    fn run_on_host(
        self: &Arc<Self>,
        mut command: Box<Command>,
        route: Route,
        effort: Effort,
        next: &mut Worklist,
    ) -> Step {
        let needed = match route {
            Route::Nothing => Effort::Submit,
            Route::Inline => Effort::Brief,
            _ => Effort::Full,
        };
        if effort < needed {
            return Step::Held(command, Obstacle::Effort);
        }
        if route == Route::Fetch {
            return match attempt(&mut command, |work| work.fetch()) {
                Ok(()) => Step::Again(command),
                Err(error) => Step::Failed(command, error),
            };
        }
        self.stamp_submission();
        if route == Route::Thread {
            self.reach(Stage::Running);
        }
        let started = self.timed.then(os::now);
        if let Err(error) = attempt(&mut command, |work| work.run()) {
            return Step::Failed(command, error);
        }
        self.stamp_end(started.map(|started| started..os::now()), [].into_iter());
        self.end(command, next)
    }

    fn end(&self, mut command: Box<Command>, next: &mut Worklist) -> Step {
        command.conclude(self);
        discard(command);
        self.settle(next);
        Step::Gone
    }
}

/// Runs host work. A panic in it fails the command, and so strands no waiter.
fn attempt(command: &mut Command, body: impl FnOnce(&mut (dyn Work + 'static)) -> Result<()>) -> Result<()> {
    let outcome = contain(|| command.work.as_deref_mut().map_or(Ok(()), body));
    outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Refused, "the runtime panicked")))
}
