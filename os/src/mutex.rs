//! Locks with a [rank](crate::rank), which spin briefly before they sleep.

use std::marker::PhantomData;
use std::time::Duration;

use rustix_futex_sync::lock_api::{self, RawMutex as _};

use crate::rank::{self, Leaf, Rank};
use crate::spin;

/// This is longer than most calls of a driver. Waking a thread takes ten times as long as such a call.
const SPIN: Duration = Duration::from_micros(20);

/// A lock around a value.
pub type Mutex<T, R = Leaf> = lock_api::Mutex<AdaptiveRawMutex<R>, T>;

/// A thread's hold on a [`Mutex`].
pub type MutexGuard<'a, T, R = Leaf> = lock_api::MutexGuard<'a, AdaptiveRawMutex<R>, T>;

/// The futex word of a [`Mutex`].
pub struct AdaptiveRawMutex<R> {
    word: rustix_futex_sync::RawMutex,
    rank: PhantomData<fn() -> R>,
}

impl<R> AdaptiveRawMutex<R> {
    #[cold]
    fn lock_contended(&self) {
        if !spin(SPIN, || self.word.try_lock()) {
            self.word.lock();
        }
    }
}

// SAFETY: the inner lock does all the excluding.
unsafe impl<R: Rank> lock_api::RawMutex for AdaptiveRawMutex<R> {
    const INIT: Self = Self { word: rustix_futex_sync::RawMutex::INIT, rank: PhantomData };

    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        rank::check::<R>();
        if !self.word.try_lock() {
            self.lock_contended();
        }
        rank::set_held::<R>(true);
    }

    #[inline]
    fn try_lock(&self) -> bool {
        rank::check::<R>();
        let locked = self.word.try_lock();
        if locked {
            rank::set_held::<R>(true);
        }
        locked
    }

    #[inline]
    unsafe fn unlock(&self) {
        rank::set_held::<R>(false);
        // SAFETY: the caller holds the lock.
        unsafe { self.word.unlock() }
    }
}
