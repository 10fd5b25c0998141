//! A context's `pfn_notify`, which hears of failed allocations and failed commands.

use std::mem;
use std::sync::Arc;

use ochre_os::{Mutex, rank};

use super::Context;
use crate::error::{Error, ErrorKind, Result};

/// Receives the reason for each error. It runs on any thread, with no lock held.
pub type ErrorCallback = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(super) struct Notifications {
    callback: Mutex<Option<ErrorCallback>>,
    /// The reasons for failed commands, which the core reports while it holds locks. The callback thread
    /// delivers them later. A call that returns such a failure delivers them itself first, because the
    /// application may exit as soon as it has the error code.
    undelivered: Mutex<Vec<String>>,
}

impl Context {
    /// Sets the error callback. After `None`, it is not called again.
    pub fn set_error_callback(&self, callback: Option<ErrorCallback>) {
        *self.notifications.callback.lock() = callback;
    }

    /// Calls the error callback, on this thread.
    pub fn notify(&self, reason: &str) {
        let callback = self.notifications.callback.lock().clone();
        if let Some(callback) = callback {
            rank::assert_no_lock_held();
            callback(reason);
        }
    }

    /// Passes a result on, and calls the error callback if it is an error.
    #[inline]
    pub fn notify_on_error<T>(&self, result: Result<T, impl Into<Error>>) -> Result<T> {
        let result = result.map_err(Into::into);
        if let Err(error) = &result {
            self.notify(&error.reason);
        }
        result
    }

    /// The function that a queue calls when a command fails after its enqueue has returned.
    pub(crate) fn failure_handler(self: &Arc<Self>) -> impl Fn(&ochre_agent::Error) + Send + Sync + use<> {
        let notifications = self.notifications.clone();
        let scheduler = self.scheduler().clone();
        let context = Arc::downgrade(self);
        move |error| {
            notifications.undelivered.lock().push(failure_reason(error));
            let context = context.clone();
            scheduler.call_back(move || {
                if let Some(context) = context.upgrade() {
                    context.deliver_notifications();
                }
            });
        }
    }

    /// Turns such a failure into the error of a call that waited for the command.
    #[cold]
    pub(crate) fn report_failure(&self, error: ochre_agent::Error) -> Error {
        self.deliver_notifications();
        Error::new(ErrorKind::Device, failure_reason(&error))
    }

    fn deliver_notifications(&self) {
        let undelivered = mem::take(&mut *self.notifications.undelivered.lock());
        for reason in undelivered {
            self.notify(&reason);
        }
    }
}

fn failure_reason(error: &ochre_agent::Error) -> String {
    format!("a command failed: {error}")
}
