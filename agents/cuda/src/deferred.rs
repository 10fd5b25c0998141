//! The thread that releases a GPU's objects.
//!
//! Unregistering host memory, unloading a module and destroying a context all wait for the work that
//! is running on the GPU, and a release in OpenCL must not wait.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ochre_os::{self as os, Condvar, Mutex, MutexGuard};

/// With more jobs than this overdue, the thread counts as having fallen behind.
const MAX_OVERDUE: usize = 32;

/// A queue of jobs, and the thread that runs them. The thread starts with the first job.
#[derive(Default)]
pub(crate) struct DeferredRelease {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// In the order in which they are due.
    jobs: VecDeque<Job>,
    /// The host pages that the running job unregisters.
    unregistering: Range<usize>,
    started: bool,
}

struct Job {
    due: Instant,
    unregisters: Range<usize>,
    body: Box<dyn FnOnce() + Send>,
}

impl DeferredRelease {
    /// Runs `body` after the jobs that are already due.
    pub fn defer(self: &Arc<Self>, body: impl FnOnce() + Send + 'static) {
        self.defer_by(Duration::ZERO, body);
    }

    /// Runs `body` once `delay` has passed. Other jobs do not wait for it meanwhile.
    pub fn defer_by(self: &Arc<Self>, delay: Duration, body: impl FnOnce() + Send + 'static) {
        self.add(Job { due: Instant::now() + delay, unregisters: 0..0, body: Box::new(body) });
    }

    /// Defers a job that unregisters these host pages.
    pub fn defer_unregister(self: &Arc<Self>, pages: Range<usize>, body: impl FnOnce() + Send + 'static) {
        self.add(Job { due: Instant::now(), unregisters: pages, body: Box::new(body) });
    }

    /// Waits at most `timeout` for the jobs that unregister any of these pages. Says whether they are done.
    pub fn wait_until_unregistered(&self, pages: &Range<usize>, timeout: Duration) -> bool {
        let overlaps = |other: &Range<usize>| other.start < pages.end && pages.start < other.end;
        self.wait_while(timeout, |state| {
            overlaps(&state.unregistering) || state.jobs.iter().any(|job| overlaps(&job.unregisters))
        })
    }

    /// Waits at most `timeout` for the thread to catch up, if it has fallen behind. Says whether it has caught up.
    pub fn wait_until_caught_up(&self, timeout: Duration) -> bool {
        let now = Instant::now();
        self.wait_while(timeout, |state| state.jobs.get(MAX_OVERDUE).is_some_and(|job| job.due <= now))
    }

    fn wait_while(&self, timeout: Duration, condition: impl Fn(&State) -> bool) -> bool {
        let start = Instant::now();
        let mut state = self.state.lock();
        while condition(&state) {
            let Some(left) = timeout.checked_sub(start.elapsed()) else { return false };
            self.changed.wait_for(&mut state, left);
        }
        true
    }

    /// If the thread cannot be started, the job stays queued, and the next one tries again.
    fn add(self: &Arc<Self>, job: Job) {
        let mut state = self.state.lock();
        let position = state.jobs.partition_point(|other| other.due <= job.due);
        state.jobs.insert(position, job);
        if !state.started {
            let this = self.clone();
            state.started = os::spawn("ochre-cuda", move || this.run_jobs()).is_ok();
        }
        self.changed.notify_all();
    }

    fn run_jobs(&self) {
        let mut state = self.state.lock();
        loop {
            let now = Instant::now();
            if let Some(job) = state.jobs.pop_front_if(|job| job.due <= now) {
                state.unregistering = job.unregisters;
                MutexGuard::unlocked(&mut state, job.body);
                state.unregistering = 0..0;
                self.changed.notify_all();
            } else if let Some(due) = state.jobs.front().map(|job| job.due) {
                self.changed.wait_for(&mut state, due - now);
            } else {
                self.changed.wait(&mut state);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn only_jobs_that_are_overdue_make_a_backlog() {
        let (deferred, (resume, stall)) = (Arc::<DeferredRelease>::default(), mpsc::channel::<()>());
        deferred.defer(move || _ = stall.recv());
        (0..2 * MAX_OVERDUE).for_each(|_| deferred.defer_by(Duration::from_secs(3600), || ()));
        assert!(deferred.wait_until_caught_up(Duration::ZERO));
        (0..=MAX_OVERDUE).for_each(|_| deferred.defer(|| ()));
        assert!(!deferred.wait_until_caught_up(Duration::from_millis(1)));
        drop(resume);
        assert!(deferred.wait_until_caught_up(Duration::from_secs(600)));
    }
}
