//! What a command consists of, from its enqueue until it is done.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Error, Result};
use ochre_hooks::Span;
use ochre_os::{self as os, contain};

use super::dependencies::{DependencyList, Edge};
use super::failure::Survivor;
use super::{Event, Queue, When, Work};
use crate::{Record, Subject, Topic, Unit};

/// It belongs to the thread that has claimed it, and otherwise to its event.
pub(super) struct Command {
    pub queue: Arc<Queue>,
    /// `None` once the command is terminated.
    pub work: Option<Box<dyn Work>>,
    pub dependencies: DependencyList,
    pub role: Role,
    /// The host is likely to wait for this very command.
    pub awaited: bool,
    /// Its enqueue blocks, and the caller has not yet waited in place of an engine.
    pub blocking: bool,
    /// Its work has been told that it is blocked.
    pub prepared: bool,
    /// Why the device could not carry it out, until that has been reported.
    pub error: Option<Error>,
    /// When it ran, if it is timed.
    pub ran: Option<Range<u64>>,
    /// Set if it was enqueued behind a command that had failed.
    pub survivor: Option<Survivor>,
    /// Set while tools are waiting to hear of its end.
    span: Option<Span>,
}

/// A command's part in a [`ForkJoin`](super::ForkJoin).
pub(super) enum Role {
    /// It has none, or it is the fork.
    Ordinary,
    /// It is on one of the branches.
    Branch,
    /// It is the join that belongs to this fork. It may also wait for the joins of other queues.
    Join { fork: Arc<Event>, spans_queues: bool },
}

impl Command {
    /// A command that follows only its wait list.
    #[inline]
    pub fn new(queue: &Arc<Queue>, when: When<'_>, work: Box<dyn Work>, span: Option<Span>) -> Box<Self> {
        let mut command = Box::new(Self {
            queue: queue.clone(),
            work: Some(work),
            dependencies: DependencyList::default(),
            role: Role::Ordinary,
            awaited: when.observed || when.blocking,
            blocking: when.blocking,
            prepared: false,
            error: None,
            ran: None,
            survivor: None,
            span,
        });
        for event in when.after {
            command.dependencies.add(event.clone(), Edge::WaitList);
        }
        command
    }

    /// Calls the work, if there still is any. A panic in it counts as an error.
    #[inline]
    pub fn call<T>(&mut self, body: impl FnOnce(&mut dyn Work) -> Result<T>) -> Result<T> {
        let outcome = self.work.as_deref_mut().and_then(|work| contain(|| body(work)));
        outcome.unwrap_or_else(|| Err(Error::panicked()))
    }

    pub fn is_kernel(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.subject().topic == Topic::Kernel)
    }

    /// Tells the tools that watch it of a new command.
    #[inline]
    pub fn trace_start(&self, event: &Event) {
        if let Some(span) = &self.span {
            let started = event.timestamps().map_or(0, |timestamps| timestamps.get().queued);
            span.publish(&Record { started, ..self.record(span) });
        }
    }

    /// Tells them that it has ended (R26). This comes before its work is dropped or its status changes.
    #[inline]
    pub fn trace_end(&mut self, event: &Event) {
        if let Some(span) = self.span.take() {
            self.publish_end(&span, event);
        }
    }

    #[cold]
    fn publish_end(&self, span: &Span, event: &Event) {
        let failure = event.failure();
        let (started, ended) = match (failure, event.timestamps()) {
            (None, Some(timestamps)) => (timestamps.get().started, timestamps.get().ended),
            _ => {
                let now = os::now();
                (now, now)
            }
        };
        let unit = event.placement().map_or(Unit::Host, |placement| placement.unit);
        span.publish(&Record { ends: true, unit, failure, started, ended, ..self.record(span) });
    }

    fn record(&self, span: &Span) -> Record<'_> {
        let subject = self.work.as_ref().map_or(Subject::new(Topic::Other, ""), |work| work.subject());
        let device = &self.queue.device().agent().properties().name;
        Record { device, queue: self.queue.number(), ..span.record(subject) }
    }
}
