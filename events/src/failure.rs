//! How a failure reaches every dependent (R3).

use std::sync::Arc;

use crate::command::Command;
use crate::event::Worklist;
use crate::scheduler::discard;
use crate::{Event, Failure, Stage, rules};

impl Event {
    /// Binds this event to fail, with all that depend on it now. Each of them ends when it is next
    /// advanced or, if it is on the device, when its packets have drained.
    pub(crate) fn doom(&self, failure: Failure, next: &mut Worklist) {
        let _marking = self.scheduler.failing.lock();
        let mut victims = Vec::new();
        self.mark(failure, &mut victims);
        while let Some(victim) = victims.pop() {
            if victim.failure.get().is_none() && rules::holds(3) {
                victim.mark(Failure::Dependency, &mut victims);
                next.push_back(victim);
            }
        }
    }

    /// Marks the event and lists its dependents in one step: a command that registers later is
    /// "enqueued afterwards", and fails only if it names the event.
    fn mark(&self, failure: Failure, victims: &mut Vec<Arc<Self>>) {
        let mut inner = self.inner.lock();
        if !self.has_ended() && !std::mem::replace(&mut inner.mourned, true) {
            self.failure.get_or_init(|| failure);
            victims.extend(inner.dependents.iter().cloned());
        }
    }

    /// Ends a doomed command that never reached the device. It settles later, after the commands
    /// before it in its queue, so those behind it still keep their order.
    pub(crate) fn abandon(&self, command: &mut Command) {
        discard(command.work.take());
        command.dependencies.retain(|dependency| !dependency.named);
        drop(self.scheduler.failing.lock());
        self.reach(Stage::Complete);
    }
}
