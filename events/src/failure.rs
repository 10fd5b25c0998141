//! How a failure reaches every dependent (R3).

use crate::command::Command;
use crate::event::Worklist;
use crate::scheduler::discard;
use crate::{Event, Failure, Stage, rules};

impl Event {
    /// Binds this event to fail, with all that depend on it now. Each of them ends when it is next
    /// advanced or, if it is on the device, when its packets have drained.
    pub(crate) fn doom(&self, failure: Failure, next: &mut Worklist) {
        let mut walks = self.scheduler.failing.lock();
        if self.failure.get().is_none() {
            *walks += 1;
            self.walk(failure, *walks, next);
        }
    }

    /// Dooms the dependents of an event whose failure was noted where no lock could be taken.
    pub(crate) fn spread_failure(&self, next: &mut Worklist) {
        let mut walks = self.scheduler.failing.lock();
        *walks += 1;
        self.walk(Failure::Device, *walks, next);
    }

    /// A walk goes on through commands that failed earlier, to those enqueued behind them since.
    fn walk(&self, failure: Failure, walk: u64, next: &mut Worklist) {
        let mut victims = Vec::new();
        // Marking and listing are one step: a command that registers later was enqueued after the
        // failure, and shares it only if its wait list says so.
        let mark = |event: &Self, failure, victims: &mut Vec<_>| {
            let mut inner = event.inner.lock();
            let first_visit = std::mem::replace(&mut inner.walk, walk) != walk && !event.is_settled();
            if first_visit {
                event.failure.get_or_init(|| failure);
                victims.extend(inner.dependents.iter().cloned());
            }
            first_visit
        };
        mark(self, failure, &mut victims);
        while let Some(victim) = victims.pop() {
            if rules::holds(3) && mark(&victim, Failure::Dependency, &mut victims) {
                next.push_back(victim);
            }
        }
    }

    /// Ends a doomed command that never reached the device. It settles later, after the commands
    /// before it in its queue, so those behind it still keep their order.
    pub(crate) fn abandon(&self, command: &mut Command) {
        if rules::holds(26) {
            command.conclude(self);
        }
        command.span = None;
        discard(command.work.take());
        command.dependencies.retain(|dependency| !std::mem::take(&mut dependency.named) || command.outlasts);
        drop(self.scheduler.failing.lock());
        // A bracket does not report its failure while some of its commands may still be running.
        if !command.outlasts
            || command.opening.as_ref().is_some_and(|opening| opening.failure.get().is_some())
        {
            self.reach(Stage::Complete);
        }
    }
}
