//! The application's destructor callbacks of a memory object or a context.

use std::mem;
use std::sync::Arc;

use ochre_events::Scheduler;
use ochre_os::Mutex;

pub(crate) type Destructor = Box<dyn FnOnce() + Send>;

/// Runs its callbacks when dropped, the last added first.
pub(crate) struct Destructors {
    scheduler: Arc<Scheduler>,
    callbacks: Mutex<Vec<Destructor>>,
}

impl Destructors {
    pub fn new(scheduler: &Arc<Scheduler>) -> Self {
        Self { scheduler: scheduler.clone(), callbacks: Mutex::default() }
    }

    pub fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    pub fn add(&self, callback: Destructor) {
        self.callbacks.lock().push(callback);
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        for callback in mem::take(self.callbacks.get_mut()).into_iter().rev() {
            self.scheduler.call_destructor(callback);
        }
    }
}
