//! The commands that order a queue with other queues, processes and APIs: semaphores, and the fences of shared memory.

use std::sync::Arc;

use ochre_agent::{Error, ErrorKind};
use ochre_events::{Batch, Event, Readiness, Route, Subject, Topic, When, Work};

use super::Queue;
use crate::check::Command;
use crate::error::Result;
use crate::semaphore::{PendingSignal, Semaphore, Wait};

impl Queue {
    /// Adds a command that ends once each semaphore has been signalled, and that fails if one never can be.
    pub fn wait_for_semaphores(&self, when: When<'_>, semaphores: &[Arc<Semaphore>]) -> Result<Arc<Event>> {
        let gates = semaphores.iter().map(|_| self.context.user_event()).collect::<Result<Vec<_>>>()?;
        let after = [when.after, &gates].concat();
        let waits =
            semaphores.iter().zip(gates).map(|(semaphore, gate)| semaphore.begin_wait(gate)).collect();
        self.checked(when, Command::opaque, || {
            Ok(self.commands.enqueue(When { after: &after, ..when }, Box::new(SemaphoreWait(waits)))?)
        })
    }

    /// Adds a command that signals semaphores.
    pub fn signal_semaphores(&self, when: When<'_>, semaphores: &[Arc<Semaphore>]) -> Result<Arc<Event>> {
        let signals = semaphores.iter().map(Semaphore::begin_signal).collect();
        self.checked(when, Command::opaque, || {
            Ok(self.commands.enqueue(when, Box::new(SemaphoreSignal(signals)))?)
        })
    }

    /// Adds a command after which the device sees what other processes and APIs have written.
    pub fn acquire_shared_memory(&self, when: When<'_>) -> Result<Arc<Event>> {
        self.fence(when, "acquire", Batch { reads_outside: true, ..Batch::default() })
    }

    /// Adds a command after which other processes and APIs see what the device has written.
    pub fn release_shared_memory(&self, when: When<'_>) -> Result<Arc<Event>> {
        self.fence(when, "release", Batch { writes_outside: true, ..Batch::default() })
    }

    fn fence(&self, when: When<'_>, name: &'static str, batch: Batch) -> Result<Arc<Event>> {
        let route =
            if self.device().agent().capabilities().coherent { Route::Nothing } else { Route::Ring(batch) };
        self.checked(when, Command::opaque, || {
            Ok(self.commands.enqueue(when, Box::new(Fence { name, route }))?)
        })
    }
}

struct SemaphoreWait(Vec<Arc<Wait>>);

impl Work for SemaphoreWait {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "semaphore wait")
    }

    fn route(&mut self, _readiness: Readiness) -> ochre_agent::Result<Route> {
        // A wait that may still fail is not passed on to the device, where nothing could stop its dependents.
        let is_met = self.0.iter().all(|wait| wait.outcome.get() == Some(&Ok(())));
        Ok(if is_met { Route::Nothing } else { Route::Inline })
    }

    fn run(&mut self) -> ochre_agent::Result<()> {
        let failure = self.0.iter().find_map(|wait| wait.outcome.get()?.err());
        failure.map_or(Ok(()), |reason| Err(Error::new(ErrorKind::Refused, reason)))
    }
}

struct SemaphoreSignal(Vec<PendingSignal>);

impl Work for SemaphoreSignal {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "semaphore signal")
    }

    fn route(&mut self, _readiness: Readiness) -> ochre_agent::Result<Route> {
        Ok(Route::Inline)
    }

    fn run(&mut self) -> ochre_agent::Result<()> {
        for signal in self.0.drain(..) {
            signal.complete();
        }
        Ok(())
    }
}

/// A barrier packet with a fence of system scope, on a device that needs one.
struct Fence {
    name: &'static str,
    route: Route,
}

impl Work for Fence {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, self.name)
    }

    fn route(&mut self, _readiness: Readiness) -> ochre_agent::Result<Route> {
        Ok(self.route)
    }
}
