//! What all the devices and events of a platform share.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::failure::Failures;
use crate::Hooks;
use crate::threads::Threads;

/// A platform's threads, its tools, and its record of failures.
pub struct Scheduler {
    threads: Threads,
    hooks: &'static Hooks,
    failures: Failures,
    /// How many live user events are not yet set.
    pub(super) gates: AtomicUsize,
}

impl Scheduler {
    /// A scheduler with no threads yet.
    pub fn new(hooks: &'static Hooks) -> Arc<Self> {
        Arc::new(Self { threads: Threads::new(), hooks, failures: Failures::default(), gates: 0.into() })
    }

    /// The tools that watch its commands.
    pub fn hooks(&self) -> &'static Hooks {
        self.hooks
    }

    /// Whether any user event is not yet set. If none is, no command is gated.
    pub fn has_gates(&self) -> bool {
        self.gates.load(Ordering::Relaxed) > 0
    }

    /// Starts one thread of each kind. With those, every command and callback ends, whether or not
    /// more can be started.
    pub fn start(&self) -> io::Result<()> {
        self.threads.start()
    }

    /// Runs application code on the callback thread.
    pub fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        self.threads.call_back(callback);
    }

    /// Runs `job` on a helper thread.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.threads.run_on_helper(job);
    }

    /// Runs an application's destructor callback: at once if the application released the object
    /// last, and on the callback thread if a command did.
    pub fn call_destructor(&self, callback: impl FnOnce() + Send + 'static) {
        self.threads.call_destructor(callback);
    }

    pub(super) fn threads(&self) -> &Threads {
        &self.threads
    }

    pub(super) fn failures(&self) -> &Failures {
        &self.failures
    }
}
