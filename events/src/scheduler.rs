//! The threads that all devices of a platform share.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use ochre_sync::Mutex;

use crate::Hooks;
use crate::completion::Completion;
use crate::pool::Pool;

/// Host functions may block, so there can be more helpers than cores.
const MAX_HELPERS: usize = 32;

thread_local! {
    /// Whether this thread is dropping a command's work.
    static DISCARDING: Cell<bool> = const { Cell::new(false) };
}

/// The completion thread, the helpers and the callback thread.
pub struct Scheduler {
    pub(crate) hooks: &'static Hooks,
    pub(crate) completion: Arc<Completion>,
    pub(crate) helpers: Pool,
    pub(crate) callbacks: Pool,
    /// Held while a failure marks its victims, so that none of them reports it before all know.
    /// It counts these walks.
    pub(crate) failing: Mutex<u64>,
}

impl Scheduler {
    /// A scheduler with no threads yet.
    pub fn new(hooks: &'static Hooks) -> Arc<Self> {
        Arc::new(Self {
            hooks,
            completion: Arc::default(),
            helpers: Pool::new("ochre-helper", MAX_HELPERS),
            callbacks: Pool::new("ochre-callback", 1),
            failing: Mutex::new(0),
        })
    }

    /// The tools that watch its commands.
    pub fn hooks(&self) -> &'static Hooks {
        self.hooks
    }

    /// Starts one thread of each kind. With those, every command and callback ends, whether or not
    /// more can be started.
    pub fn start(&self) -> io::Result<()> {
        self.completion.start()?;
        self.helpers.start()?;
        self.callbacks.start()
    }

    /// Runs application code on the callback thread.
    pub fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        self.callbacks.post(Box::new(callback));
    }

    /// Runs `job` on a helper thread.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.helpers.post(Box::new(job));
    }

    /// Runs an application's destructor callback: at once if the application let go last, and on
    /// the callback thread if a command did.
    pub fn call_destructor(&self, callback: impl FnOnce() + Send + 'static) {
        if DISCARDING.get() { self.call_back(callback) } else { callback() }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.completion.close();
    }
}

/// Drops what a command kept alive, without running application code on this thread.
pub(crate) fn discard<T>(value: T) {
    let before = DISCARDING.replace(true);
    drop(value);
    DISCARDING.set(before);
}

/// Runs `body`, and turns a panic into `None` and a log line.
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    outcome.inspect_err(|_| tracing::error!("a thread of the runtime panicked")).ok()
}
