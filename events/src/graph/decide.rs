//! What to do next with a claimed command. This is a pure function, and `execute` carries it out.

use super::state::Phase;
use super::{Readiness, Route};
use crate::Batch;

/// How much the advancing thread may do itself. A helper does the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// It may write packets. This is all that a thread which opens a gate does.
    Submit,
    /// It may also copy up to the device's `inline_up_to` bytes, as a non-blocking enqueue does.
    Brief,
    /// It may also do long work, and block. It is a helper, or a thread that is waiting anyway.
    Full,
}

/// Where a command's dependencies stand, taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependencies {
    /// All are done.
    Done,
    /// The rest are submitted to the command's own device, which can wait for them.
    OnDevice,
    /// The same, except that one is a gate which the device can wait for, or is parked behind it.
    BehindGate,
    /// Only the host can wait for one of them.
    OnHost,
    /// One in the wait list has failed.
    Failed,
}

/// All that a decision depends on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Situation {
    pub phase: Phase,
    /// The command has been marked as failed.
    pub failed: bool,
    pub dependencies: Dependencies,
    /// The work's answer, once [`Action::AskRoute`] has been carried out.
    pub route: Option<Route>,
    pub effort: Effort,
    /// Its queue allows parking.
    pub may_park: bool,
    /// Its work has been told before that it is blocked, and has prepared itself.
    pub prepared: bool,
    /// Its work has output to write now that it has retired.
    pub has_output: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Ask the work for its route, and decide again.
    AskRoute(Readiness),
    /// Write its packets to its queue's ring, or give its copies to this engine.
    Submit(Option<u32>, Batch),
    /// Write its packets to its queue's ring, behind the gate's signal.
    Park(Batch),
    /// Have the work fetch what it needs, and decide again.
    Fetch,
    /// Run the work on this thread, and complete. If it `may_block`, its status shows that it runs.
    Run {
        may_block: bool,
    },
    /// Write the work's output on this thread, and complete.
    WriteOutput,
    /// Drop the work, and publish the failure.
    Terminate,
    /// Fail the command, because its work asks to wait when there is nothing to wait for.
    Refuse,
    /// Make the command done.
    Complete,
    WaitForDependency,
    WaitForThread,
}

#[inline]
pub(super) fn decide(situation: Situation) -> Action {
    let Situation { phase, failed, dependencies, .. } = situation;
    if phase != Phase::Terminated && (failed || dependencies == Dependencies::Failed) {
        return Action::Terminate;
    }
    match phase {
        Phase::NotBegun => decide_start(situation),
        // No command is done before those that it follows.
        Phase::Completing | Phase::Terminated if dependencies != Dependencies::Done => {
            Action::WaitForDependency
        }
        Phase::Completing if situation.has_output => situation.needing(Effort::Full, Action::WriteOutput),
        Phase::Completing | Phase::Terminated => Action::Complete,
    }
}

/// Decides for a command that has neither begun nor failed.
#[inline]
fn decide_start(situation: Situation) -> Action {
    let readiness = match situation.dependencies {
        Dependencies::Done => Readiness::Ready,
        Dependencies::OnDevice => Readiness::OnDevice,
        Dependencies::BehindGate | Dependencies::OnHost | Dependencies::Failed => Readiness::Blocked,
    };
    let parkable = situation.dependencies == Dependencies::BehindGate && situation.may_park;
    let Some(route) = situation.route else {
        let nothing_to_ask = readiness == Readiness::Blocked && situation.prepared && !parkable;
        return if nothing_to_ask { Action::WaitForDependency } else { Action::AskRoute(readiness) };
    };
    match readiness {
        Readiness::Blocked => match route {
            Route::Ring(batch) if parkable => Action::Park(batch),
            Route::Nothing if parkable => Action::Park(Batch::default()),
            _ => Action::WaitForDependency,
        },
        Readiness::OnDevice => match route {
            Route::Ring(batch) => situation.submitting(None, batch),
            Route::Engine(engine, batch) => situation.submitting(Some(engine), batch),
            Route::Nothing => situation.submitting(None, Batch::default()),
            Route::Inline | Route::Thread | Route::Fetch | Route::Wait => Action::WaitForDependency,
        },
        Readiness::Ready => match route {
            Route::Ring(batch) => situation.submitting(None, batch),
            Route::Engine(engine, batch) => situation.submitting(Some(engine), batch),
            Route::Nothing => Action::Run { may_block: false },
            Route::Inline => situation.needing(Effort::Brief, Action::Run { may_block: false }),
            Route::Wait => Action::Refuse,
            Route::Thread => situation.needing(Effort::Full, Action::Run { may_block: true }),
            Route::Fetch => situation.needing(Effort::Full, Action::Fetch),
        },
    }
}

impl Situation {
    /// The action, if this thread may make the effort.
    fn needing(self, effort: Effort, action: Action) -> Action {
        if self.effort >= effort { action } else { Action::WaitForThread }
    }

    fn submitting(self, engine: Option<u32>, batch: Batch) -> Action {
        let effort = if batch.stages { Effort::Brief } else { Effort::Submit };
        self.needing(effort, Action::Submit(engine, batch))
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::Dependencies::{BehindGate, Done, Failed, OnDevice, OnHost};
    use super::*;

    const BATCH: Batch = Batch {
        packets: 1,
        reads_outside: false,
        writes_outside: false,
        stages: false,
        finishes_on_host: false,
    };
    const NO_PACKETS: Batch = Batch { packets: 0, ..BATCH };
    const STAGED: Batch = Batch { stages: true, ..BATCH };
    const NEW: Situation = Situation {
        phase: Phase::NotBegun,
        failed: false,
        dependencies: Done,
        route: None,
        effort: Effort::Full,
        may_park: true,
        prepared: false,
        has_output: false,
    };

    /// The decisions with dependencies that are done, on the device, behind a gate, on the host and failed.
    fn by_dependencies(situation: Situation) -> [Action; 5] {
        [Done, OnDevice, BehindGate, OnHost, Failed]
            .map(|dependencies| decide(Situation { dependencies, ..situation }))
    }

    #[test]
    fn work_is_asked_for_its_route_unless_it_is_prepared_and_cannot_go() {
        let [ready, on_device, blocked] =
            [Readiness::Ready, Readiness::OnDevice, Readiness::Blocked].map(AskRoute);
        let wait = WaitForDependency;
        let table = [
            (false, true, [ready, on_device, blocked, blocked, Terminate]),
            (false, false, [ready, on_device, blocked, blocked, Terminate]),
            (true, true, [ready, on_device, blocked, wait, Terminate]),
            (true, false, [ready, on_device, wait, wait, Terminate]),
        ];
        for (prepared, may_park, expected) in table {
            assert_eq!(
                by_dependencies(Situation { prepared, may_park, ..NEW }),
                expected,
                "{prepared}, {may_park}"
            );
        }
    }

    #[test]
    fn each_route_goes_as_early_as_its_dependencies_allow() {
        let (ring, engine, wait) = (Submit(None, BATCH), Submit(Some(3), BATCH), WaitForDependency);
        let (brief, long) = (Run { may_block: false }, Run { may_block: true });
        let table = [
            (Route::Ring(BATCH), [ring, ring, Park(BATCH), wait, Terminate]),
            (Route::Engine(3, BATCH), [engine, engine, wait, wait, Terminate]),
            (Route::Nothing, [brief, Submit(None, NO_PACKETS), Park(NO_PACKETS), wait, Terminate]),
            (Route::Inline, [brief, wait, wait, wait, Terminate]),
            (Route::Thread, [long, wait, wait, wait, Terminate]),
            (Route::Fetch, [Fetch, wait, wait, wait, Terminate]),
            (Route::Wait, [Refuse, wait, wait, wait, Terminate]),
        ];
        for (route, mut expected) in table {
            let situation = Situation { route: Some(route), ..NEW };
            assert_eq!(by_dependencies(situation), expected, "{route:?}");
            expected[2] = wait;
            assert_eq!(by_dependencies(Situation { may_park: false, ..situation }), expected, "{route:?}");
        }
    }

    #[test]
    fn a_thread_does_only_what_its_effort_allows() {
        let routed = |route| Situation { route: Some(route), ..NEW };
        let table = [
            (routed(Route::Ring(BATCH)), Effort::Submit),
            (routed(Route::Nothing), Effort::Submit),
            (routed(Route::Ring(STAGED)), Effort::Brief),
            (routed(Route::Engine(0, STAGED)), Effort::Brief),
            (routed(Route::Inline), Effort::Brief),
            (routed(Route::Thread), Effort::Full),
            (routed(Route::Fetch), Effort::Full),
            (Situation { phase: Phase::Completing, ..NEW }, Effort::Submit),
            (Situation { phase: Phase::Completing, has_output: true, ..NEW }, Effort::Full),
            (Situation { failed: true, ..NEW }, Effort::Submit),
        ];
        for (situation, least) in table {
            for effort in [Effort::Submit, Effort::Brief, Effort::Full] {
                let action = decide(Situation { effort, ..situation });
                assert_eq!(action == WaitForThread, effort < least, "{situation:?} with {effort:?}");
            }
        }
    }

    #[test]
    fn a_failure_ends_a_command_at_once_but_none_is_done_before_its_dependencies() {
        let wait = WaitForDependency;
        let table = [
            (Phase::NotBegun, true, false, [Terminate; 5]),
            (Phase::Completing, true, true, [Terminate; 5]),
            (Phase::Completing, false, false, [Complete, wait, wait, wait, Terminate]),
            (Phase::Completing, false, true, [WriteOutput, wait, wait, wait, Terminate]),
            (Phase::Terminated, true, false, [Complete, wait, wait, wait, wait]),
        ];
        for (phase, failed, has_output, expected) in table {
            let situation = Situation { phase, failed, has_output, ..NEW };
            assert_eq!(by_dependencies(situation), expected, "{situation:?}");
        }
    }
}
