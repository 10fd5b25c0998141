//! When a command was enqueued, began and ended.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::os;
use ochre_sync::Mutex;

use crate::{Event, Status, Times};

/// The timestamps of a command.
pub(crate) struct Watch {
    times: Times,
    /// The marker that opened the bracket which this command closes.
    opening: Option<Arc<Event>>,
}

impl Watch {
    pub fn start() -> Box<Mutex<Self>> {
        Box::new(Mutex::new(Self { times: Times { queued: os::now(), ..Times::default() }, opening: None }))
    }
}

impl Event {
    /// The timestamps, once a timed command has completed.
    pub fn times(&self) -> Option<Times> {
        self.watch
            .as_ref()
            .filter(|_| self.timed && self.poll() == Status::Complete)
            .map(|watch| watch.lock().times)
    }

    /// Makes this command count as begun once `opening` has ended.
    pub(crate) fn start_with(&self, opening: &Arc<Self>) {
        self.watch.iter().for_each(|watch| watch.lock().opening = Some(opening.clone()));
    }

    /// Notes that the command leaves the host's hold now.
    pub(crate) fn stamp_submission(&self) {
        self.watch.iter().for_each(|watch| watch.lock().times.submitted = os::now());
    }

    /// Notes when the command ran. A device's clock only estimates the host's, so the span is
    /// clamped between the end of the events it came `after` and the present. A command that is not
    /// timed counts as taking no time, at the earliest that it could have run.
    pub(crate) fn stamp_end<'a>(&self, span: Option<Range<u64>>, after: impl Iterator<Item = &'a Self>) {
        let Some(watch) = &self.watch else { return };
        let ready = after.filter_map(|event| Some(event.stamps()?.ended)).max().unwrap_or(0);
        let (Watch { times, opening }, now) = (&mut *watch.lock(), os::now());
        let span = span.unwrap_or(if self.timed { now..now } else { 0..0 });
        times.started = span.start.min(now).max(ready).max(times.submitted);
        times.ended = (times.started + span.end.saturating_sub(span.start)).min(now).max(times.started);
        if let Some(opening) = opening.take().and_then(|opening| opening.stamps()) {
            *times = Times { started: opening.ended, ended: times.ended.max(opening.ended), ..opening };
        }
    }

    pub(crate) fn stamps(&self) -> Option<Times> {
        self.watch.as_ref().map(|watch| watch.lock().times)
    }
}
