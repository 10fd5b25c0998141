//! A lock that outlasts a call of a driver before it sleeps. Waking takes ten times as long as such a call.

use std::time::Duration;

use rustix_futex_sync::lock_api::{self, RawMutex as _};

use crate::spin;

const SPIN: Duration = Duration::from_micros(20);

/// A lock around a value.
pub type Mutex<T> = lock_api::Mutex<Patient, T>;

/// A thread's hold on a [`Mutex`].
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, Patient, T>;

/// The word of a [`Mutex`].
pub struct Patient(rustix_futex_sync::RawMutex);

impl Patient {
    #[cold]
    fn wait(&self) {
        if !spin(SPIN, || self.0.try_lock()) {
            self.0.lock();
        }
    }
}

// SAFETY: the inner lock does all the excluding.
unsafe impl lock_api::RawMutex for Patient {
    const INIT: Self = Self(rustix_futex_sync::RawMutex::INIT);

    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        if !self.0.try_lock() {
            self.wait();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        self.0.try_lock()
    }

    #[inline]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds the lock.
        unsafe { self.0.unlock() }
    }
}
