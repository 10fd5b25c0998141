//! When a command was enqueued, began and ended.

use std::ops::Range;

use ochre_os::{self as os, Mutex};

use super::Times;

/// The timestamps of a command.
pub(super) struct Timestamps {
    times: Mutex<Times>,
    measured: bool,
}

impl Timestamps {
    /// For a command that is enqueued now. Measuring costs a timed signal, so it is done only where
    /// someone can read the result. Other commands of a profiling queue count as taking no time, and
    /// only pass the end of earlier commands on to later ones.
    pub fn new(measured: bool) -> Box<Self> {
        Box::new(Self { times: Mutex::new(Times { queued: os::now(), ..Times::default() }), measured })
    }

    pub fn are_measured(&self) -> bool {
        self.measured
    }

    pub fn get(&self) -> Times {
        *self.times.lock()
    }

    /// Records that the command goes to the device, or begins on the host, now.
    pub fn record_submission(&self) {
        self.times.lock().submitted = os::now();
    }

    pub fn record_children(&self, nanos: u64) {
        self.times.lock().in_children = nanos;
    }

    /// Records when the command `ran`. A device's clock only estimates the host's, so the interval is
    /// moved and cut to lie between the time when the command was `ready` and the present.
    pub fn record_end(&self, ran: Option<Range<u64>>, ready: u64) {
        let now = os::now();
        let ran = ran.unwrap_or(if self.measured { now..now } else { 0..0 });
        let duration = ran.end.saturating_sub(ran.start);
        let mut times = self.times.lock();
        times.started = ran.start.min(now).max(ready).max(times.submitted);
        times.ended = (times.started + duration).min(now).max(times.started);
    }

    /// Makes a join stand for its whole command buffer, which began when its `fork` ended.
    pub fn begin_after(&self, fork: Times) {
        let mut times = self.times.lock();
        *times = Times { started: fork.ended, ended: times.ended.max(fork.ended), ..fork };
    }
}
