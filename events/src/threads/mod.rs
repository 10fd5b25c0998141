//! The threads that all devices of a platform share, and the means by which threads sleep.

mod completion;
mod sleep_flag;
mod sleeper;

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use ochre_os::{ThreadPool, contain, rank};

pub(crate) use self::completion::{Attention, Completion, Polled};
pub(crate) use self::sleeper::{Sleeper, poll_interval};

/// Host functions may block, so there can be more helpers than cores.
const MAX_HELPERS: usize = 32;

thread_local! {
    /// Whether this thread is dropping a command's work.
    static DISCARDING: Cell<bool> = const { Cell::new(false) };
}

/// The completion thread, the helpers and the callback thread.
pub(crate) struct Threads {
    completion: Arc<Completion>,
    helpers: ThreadPool,
    callbacks: ThreadPool,
}

impl Threads {
    /// No thread is started yet.
    pub fn new() -> Self {
        Self {
            completion: Arc::default(),
            helpers: ThreadPool::new("ochre-helper", MAX_HELPERS),
            callbacks: ThreadPool::new("ochre-callback", 1),
        }
    }

    /// Starts one thread of each kind.
    pub fn start(&self) -> io::Result<()> {
        self.completion.start()?;
        self.helpers.start()?;
        self.callbacks.start()
    }

    pub fn completion(&self) -> &Arc<Completion> {
        &self.completion
    }

    pub fn run_on_helper(&self, job: impl FnOnce() + Send + 'static) {
        self.helpers.post(Box::new(job));
    }

    pub fn helpers_are_idle(&self) -> bool {
        self.helpers.is_idle()
    }

    pub fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        self.callbacks.post(Box::new(callback));
    }

    /// Runs a destructor callback on this thread, unless the thread is inside [`discard`].
    pub fn call_destructor(&self, callback: impl FnOnce() + Send + 'static) {
        if DISCARDING.get() {
            self.call_back(callback);
        } else {
            rank::assert_no_lock_held();
            callback();
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.completion.close();
    }
}

/// Drops what a command kept alive. Any destructor callback that this causes goes to the callback
/// thread, and a panic goes no further than this call.
pub(crate) fn discard<T>(value: T) {
    let was_discarding = DISCARDING.replace(true);
    contain(|| drop(value));
    DISCARDING.set(was_discarding);
}
