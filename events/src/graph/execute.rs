//! Carrying out what [`decide`] chooses for a command, until the command is done or must wait.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind};
use ochre_os::{self as os, contain};
use smallvec::SmallVec;

use super::command::{Command, Role};
use super::decide::{Action, Effort, Situation, decide};
use super::dependencies::{DependencyStatus, Edge, Registered};
use super::event::Placement;
use super::state::{Obstacle, Phase};
use super::{Event, Readiness, Stage, Worklist};
use crate::device::{Refusal, Request, Written};
use crate::threads::discard;
use crate::{Batch, Failure, Interests, PacketEncoder, Topic, Unit};

/// Advances these commands, and all that they let go in turn.
#[inline]
pub(super) fn advance_all(mut next: Worklist, effort: Effort) {
    while let Some(event) = next.pop_front() {
        advance(&event, effort, &mut next);
    }
}

/// Advances this command with full effort, and its dependents briefly.
pub(super) fn advance_with_full_effort(event: &Arc<Event>) {
    let mut next = Worklist::new();
    advance(event, Effort::Full, &mut next);
    advance_all(next, Effort::Brief);
}

fn advance(event: &Arc<Event>, effort: Effort, next: &mut Worklist) {
    if let Some((phase, command)) = event.claim() {
        Executor::new(event, phase, effort, next).run(command);
    }
}

/// Takes a new command as far as it can go. If it fails before any of it has begun, the error goes
/// to `refusal` if there is one, and otherwise to the command's queue.
#[inline]
pub(super) fn start(
    event: &Arc<Event>,
    command: Box<Command>,
    effort: Effort,
    refusal: Option<&mut Option<Error>>,
) {
    let mut next = Worklist::new();
    Executor { refusal, ..Executor::new(event, Phase::NotBegun, effort, &mut next) }.run(command);
    advance_all(next, Effort::Brief);
}

/// Goes on with a command whose packets have completed. If they were timed, `ran` says when.
pub(super) fn retire(event: &Arc<Event>, ran: Option<Range<u64>>, next: &mut Worklist) {
    let Some(mut command) = event.claim_submitted() else { return };
    command.ran = ran;
    let mut executor = Executor::new(event, Phase::Completing, Effort::Brief, next);
    // This does not wait for earlier commands to be done. Their packets have completed too, and the
    // work may have a staging slot that others need.
    if event.failure().is_none() {
        let finished = command.call(|work| {
            work.finish();
            Ok(())
        });
        executor.fail_on_error(&mut command, finished);
    }
    executor.run(command);
}

/// Terminates a command whose packets a fault has abandoned. It has been marked as failed. If they
/// `may_still_run`, the memory that its work keeps is never freed.
pub(super) fn abandon(event: &Arc<Event>, error: Option<Error>, may_still_run: bool, next: &mut Worklist) {
    let Some(mut command) = event.claim_submitted() else { return };
    command.error = command.error.take().or(error);
    if may_still_run {
        command.trace_end(event);
        mem::forget(command.work.take());
    }
    Executor::new(event, Phase::Completing, Effort::Submit, next).run(command);
}

/// A thread's turn with one claimed command.
///
/// The methods that take the command return it if it needs another decision, and return `None` once
/// they have given it to its event or have ended it.
struct Executor<'a> {
    event: &'a Arc<Event>,
    phase: Phase,
    effort: Effort,
    /// The commands to advance after this one.
    next: &'a mut Worklist,
    /// Where an enqueue that has yet to return wants the command's error.
    refusal: Option<&'a mut Option<Error>>,
}

impl<'a> Executor<'a> {
    fn new(event: &'a Arc<Event>, phase: Phase, effort: Effort, next: &'a mut Worklist) -> Self {
        Self { event, phase, effort, next, refusal: None }
    }

    fn run(mut self, mut command: Box<Command>) {
        while let Some(undecided) = self.step(command) {
            command = undecided;
        }
    }

    fn step(&mut self, mut command: Box<Command>) -> Option<Box<Command>> {
        // A submission is refused if the device has had a fault since this look at the dependencies.
        let faults_seen = command.queue.device().hardware().faults();
        let status = command.dependencies.check(&command.queue, self.event.timestamps().is_some());
        let mut situation = Situation {
            phase: self.phase,
            // A failure is marked on all its dependents before it is done, so this comes after the look.
            failed: self.event.failure().is_some(),
            dependencies: status.summary,
            route: None,
            effort: self.effort,
            may_park: command.queue.may_park(),
            prepared: command.prepared,
            has_output: self.phase == Phase::Completing
                && command.work.as_ref().is_some_and(|work| work.has_output()),
        };
        loop {
            return match decide(situation) {
                Action::AskRoute(readiness) => {
                    command.prepared |= readiness == Readiness::Blocked;
                    let route = command.call(|work| work.route(readiness));
                    situation.route = self.fail_on_error(&mut command, route);
                    situation.failed |= situation.route.is_none();
                    continue;
                }
                Action::Submit(engine, batch) => self.submit(command, engine, batch, &status, faults_seen),
                // A gate that fails must find all that is parked behind it.
                Action::Park(batch) => match Registered::new(command, self.event, self.next) {
                    Ok(command) => self.submit(command.into_inner(), None, batch, &status, faults_seen),
                    Err(command) => Some(command),
                },
                Action::Fetch => {
                    let fetched = command.call(|work| work.fetch());
                    self.fail_on_error(&mut command, fetched);
                    Some(command)
                }
                Action::Run { may_block } => self.run_on_host(command, may_block),
                Action::WriteOutput => self.write_output(command),
                Action::Refuse => {
                    let error = Error::new(ErrorKind::Refused, "its work waits, but no dependency is left");
                    self.fail_on_error::<()>(&mut command, Err(error));
                    Some(command)
                }
                Action::Terminate => Some(self.terminate(command)),
                Action::Complete => self.complete(command),
                Action::WaitForDependency => self.wait_for_dependency(command, &status),
                Action::WaitForThread => self.set_aside(command, Obstacle::Thread),
            };
        }
    }

    /// Marks the command as failed if `result` is an error. The next decision then terminates it.
    fn fail_on_error<T>(&mut self, command: &mut Command, result: ochre_agent::Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                tracing::warn!("a command failed: {error}");
                command.error = Some(error);
                self.event.scheduler().failures().mark_failed(self.event, Failure::Device, self.next);
                None
            }
        }
    }

    fn wait_for_dependency(
        &mut self,
        command: Box<Command>,
        status: &DependencyStatus,
    ) -> Option<Box<Command>> {
        let Some(dependency) = command.dependencies.obstacle(status).cloned() else { return Some(command) };
        self.set_aside(command, Obstacle::Dependency(dependency))
    }

    /// Gives the command to its event, until the obstacle is gone.
    fn set_aside(&mut self, command: Box<Command>, obstacle: Obstacle) -> Option<Box<Command>> {
        let mut command = match Registered::new(command, self.event, self.next) {
            Ok(command) => command,
            Err(command) => return Some(command),
        };
        // A thread that makes full effort goes on to wait for the dependency itself.
        if let Obstacle::Dependency(dependency) = &obstacle
            && self.effort < Effort::Full
        {
            dependency.request_notification();
        }
        if let (Phase::NotBegun, Some(work)) = (self.phase, &mut command.get_mut().work) {
            contain(|| work.suspend());
        }
        self.event.set_waiting(self.phase, command, obstacle)
    }

    /// Writes the command's packets. If the dependencies' `status` has a gate, this parks them.
    fn submit(
        &mut self,
        mut command: Box<Command>,
        engine: Option<u32>,
        batch: Batch,
        status: &DependencyStatus,
        faults_seen: u64,
    ) -> Option<Box<Command>> {
        let (event, queue) = (self.event, command.queue.clone());
        let device = queue.device();
        if batch.stages {
            let staged = command.call(|work| {
                work.stage();
                Ok(())
            });
            if self.fail_on_error(&mut command, staged).is_none() {
                return Some(command);
            }
        }
        let is_serial = event.scheduler().hooks().wanted(Interests::SERIAL) && command.is_kernel();
        let mut last_kernel = is_serial.then(|| device.lock_last_kernel());
        if let Some(last) = last_kernel.as_ref().map(|last| last.upgrade()) {
            if status.gate.is_some() {
                // Every later kernel of the device would wait for the gate of one that was parked.
                drop(last_kernel);
                return self.wait_for_dependency(command, status);
            }
            let follows = |last| command.dependencies.events().any(|known| Arc::ptr_eq(known, last));
            if let Some(last) = last.as_ref().filter(|last| !last.is_done() && !follows(last)) {
                command.dependencies.add(last.clone(), Edge::Order);
                return Some(command);
            }
        }
        if let Some(timestamps) = event.timestamps() {
            timestamps.record_submission();
        }
        let Command { dependencies, work, awaited, blocking, .. } = &mut *command;
        let mut after = SmallVec::<[_; 4]>::new();
        for placement in dependencies.events().filter_map(|dependency| dependency.placement()) {
            after.push(&placement.position);
        }
        let request = Request {
            owner: event,
            ring: queue.ring(),
            engine,
            batch,
            after: &after,
            gate: status.gate.as_ref(),
            awaited: *awaited,
            may_wait: *blocking && self.effort == Effort::Full,
            timed: event.is_timed(),
            faults_seen,
        };
        let encode =
            |encoder: &mut PacketEncoder<'_>| work.as_mut().map_or(Ok(()), |work| work.encode(encoder));
        let outcome = contain(|| device.hardware().submit(&request, encode));
        drop(after);
        match outcome.unwrap_or_else(|| Err(Error::panicked().into())) {
            Ok(written) => {
                if let Some(last_kernel) = &mut last_kernel {
                    **last_kernel = Arc::downgrade(event);
                }
                self.record_submission(command, written, engine, batch);
                None
            }
            Err(refusal) => {
                drop(last_kernel);
                self.handle_refusal(command, refusal, status)
            }
        }
    }

    /// Gives a command whose packets have gone out to its event, and unlocks their hardware queue.
    fn record_submission(
        &mut self,
        mut command: Box<Command>,
        Written { position, error, lock }: Written<'_, Arc<Event>>,
        engine: Option<u32>,
        batch: Batch,
    ) {
        let is_cut_short = error.is_some();
        if let Some(error) = error {
            // Some of its packets may be using the application's memory, so the command cannot end yet.
            tracing::warn!("a command was cut short: {error}");
            command.error = Some(error);
            self.event.mark_device_failure();
            self.event.scheduler().failures().spread(self.event, self.next);
        }
        let unit = match engine {
            Some(engine) => Unit::Engine(engine),
            None => Unit::Ring(position.queue().ring_index().unwrap_or_default() as u32),
        };
        let placement = Placement { position, unit, finishes_on_host: batch.finishes_on_host };
        let has_callbacks = self.event.set_submitted(command, placement, self.next);
        drop(lock);
        if has_callbacks || is_cut_short {
            self.event.request_notification();
        }
    }

    fn handle_refusal(
        &mut self,
        mut command: Box<Command>,
        refusal: Refusal<Arc<Event>>,
        status: &DependencyStatus,
    ) -> Option<Box<Command>> {
        match refusal {
            Refusal::Full(queue) => self.set_aside(command, Obstacle::Room(queue)),
            Refusal::CannotPark => self.wait_for_dependency(command, status),
            Refusal::WaitFirst(positions) => {
                // This happens only once, since other queues could make a new release necessary each time.
                command.blocking = false;
                for position in &positions {
                    command.queue.device().wait_for_submission(position);
                }
                Some(command)
            }
            Refusal::Stale => Some(command),
            Refusal::Error(error) => {
                self.fail_on_error::<()>(&mut command, Err(error));
                Some(command)
            }
        }
    }

    fn run_on_host(&mut self, mut command: Box<Command>, may_block: bool) -> Option<Box<Command>> {
        if let Some(timestamps) = self.event.timestamps() {
            timestamps.record_submission();
        }
        if may_block {
            self.event.publish(Stage::Running);
        }
        let started = self.event.is_timed().then(os::now);
        // The host could still copy a lost device's buffer in host memory, but its bytes cannot be trusted.
        let lost = command.queue.device().hardware().require_alive().err();
        let outcome = command.call(|work| match lost {
            Some(error) if work.subject().topic == Topic::Transfer => Err(error),
            _ => work.run(),
        });
        if self.fail_on_error(&mut command, outcome).is_none() {
            return Some(command);
        }
        command.ran = started.map(|started| started..os::now());
        if let Some((timestamps, work)) = self.event.timestamps().zip(command.work.as_ref()) {
            timestamps.record_children(work.nanos_in_children());
        }
        self.complete(command)
    }

    fn write_output(&mut self, mut command: Box<Command>) -> Option<Box<Command>> {
        let written = command.call(|work| {
            work.write_output();
            Ok(())
        });
        match self.fail_on_error(&mut command, written) {
            Some(()) => self.complete(command),
            None => Some(command),
        }
    }

    /// Reports the command's failure and drops its work. It stays in its queue's order until it is done.
    fn terminate(&mut self, mut command: Box<Command>) -> Box<Command> {
        let failures = self.event.scheduler().failures();
        if self.event.failure().is_none() {
            failures.mark_failed(self.event, Failure::Dependency, self.next);
        }
        match (command.error.take(), &mut self.refusal) {
            (Some(error), Some(refusal)) => **refusal = Some(error),
            (Some(error), None) => command.queue.report(error),
            (None, _) => {}
        }
        command.trace_end(self.event);
        discard(command.work.take());
        command.dependencies.drop_wait_list(!matches!(command.role, Role::Ordinary));
        self.phase = Phase::Terminated;
        let ends_now = match &command.role {
            Role::Ordinary => true,
            // The commands on the branches may still be using the application's memory, unless the
            // fork has failed and none has begun.
            Role::Join { fork, spans_queues } => fork.failure().is_some() && !spans_queues,
            Role::Branch => false,
        };
        // R3: no status shows a failure before all its dependents are marked.
        failures.wait_for_marking();
        if ends_now {
            self.event.publish(Stage::Complete);
        }
        command
    }

    /// Lets go of the command's pins and buffers, and only then ends its event (R5, R7).
    fn complete(&mut self, mut command: Box<Command>) -> Option<Box<Command>> {
        if let Some(timestamps) = self.event.timestamps() {
            timestamps.record_end(command.ran.take(), command.dependencies.latest_end());
            if let Role::Join { fork, .. } = &command.role
                && let Some(of_fork) = fork.timestamps()
            {
                timestamps.begin_after(of_fork.get());
            }
        }
        command.trace_end(self.event);
        if let Some(survivor) = command.survivor {
            self.event.scheduler().failures().remove_survivor(survivor);
        }
        discard(command);
        self.event.set_done(self.next);
        None
    }
}
