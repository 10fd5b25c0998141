//! Telling the application of the errors in a context: failed allocations and failed commands.

use std::mem;
use std::sync::Arc;

use ochre_sync::Mutex;

use crate::{Context, Error, ErrorKind, Result};

/// Hears the reason for each error. It runs with no lock held, on any thread.
pub type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Reports {
    listener: Mutex<Option<Listener>>,
    /// Errors that came up under a lock. The callback thread tells them, unless a call that returns
    /// one of them comes first: the application may exit as soon as it has the code.
    untold: Mutex<Vec<String>>,
}

impl Context {
    /// Sets the listener, or with `None` stops it from being called again.
    pub fn listen(&self, listener: Option<Listener>) {
        *self.reports.listener.lock() = listener;
    }

    /// Calls the listener, on this thread.
    pub fn tell(&self, reason: &str) {
        let listener = self.reports.listener.lock().clone();
        listener.inspect(|listener| listener(reason));
    }

    /// Passes on a result, and tells the listener if it is an error.
    #[inline]
    pub fn witness<T>(&self, result: std::result::Result<T, impl Into<Error>>) -> Result<T> {
        result.map_err(Into::into).inspect_err(|error| self.tell(&error.reason))
    }

    /// What a queue calls when a command fails after its enqueue has returned.
    pub(crate) fn reporter(self: &Arc<Self>) -> impl Fn(&ochre_agent::Error) + Send + Sync + use<> {
        let (reports, scheduler, context) =
            (self.reports.clone(), self.scheduler().clone(), Arc::downgrade(self));
        move |error| {
            reports.untold.lock().push(failed_command(error));
            let context = context.clone();
            scheduler.call_back(move || _ = context.upgrade().inspect(|context| context.tell_untold()));
        }
    }

    /// Such a failure, as the error of a call that waited.
    #[cold]
    pub(crate) fn late(&self, error: ochre_agent::Error) -> Error {
        self.tell_untold();
        Error::new(ErrorKind::Device, failed_command(&error))
    }

    fn tell_untold(&self) {
        let untold = mem::take(&mut *self.reports.untold.lock());
        untold.iter().for_each(|reason| self.tell(reason));
    }
}

fn failed_command(error: &ochre_agent::Error) -> String {
    format!("a command failed: {error}")
}
