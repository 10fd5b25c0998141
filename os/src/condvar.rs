//! A condition variable that costs no system call while nobody sleeps.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};

use crate::MutexGuard;
use crate::rank::Rank;

/// A wait may end for no reason. A notification must follow a change made under the waiters' lock.
#[derive(Default)]
pub struct Condvar {
    notifications: AtomicU32,
    sleepers: AtomicU32,
}

impl Condvar {
    /// One with no sleepers.
    pub const fn new() -> Self {
        Self { notifications: AtomicU32::new(0), sleepers: AtomicU32::new(0) }
    }

    /// Unlocks, sleeps, and locks again.
    pub fn wait<T, R: Rank>(&self, guard: &mut MutexGuard<'_, T, R>) {
        self.sleep(guard, None);
    }

    /// The same, for at most `timeout`. Returns false if the time ran out.
    pub fn wait_for<T, R: Rank>(&self, guard: &mut MutexGuard<'_, T, R>, timeout: Duration) -> bool {
        self.sleep(guard, Timespec::try_from(timeout).ok())
    }

    /// Wakes at least one sleeper, if there is one.
    pub fn notify_one(&self) {
        self.notify(1);
    }

    /// Wakes all sleepers.
    pub fn notify_all(&self) {
        self.notify(i32::MAX as u32);
    }

    // Relaxed order is enough: a sleeper counts itself under the lock that the notifier has held since.
    fn sleep<T, R: Rank>(&self, guard: &mut MutexGuard<'_, T, R>, timeout: Option<Timespec>) -> bool {
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        let seen = self.notifications.load(Ordering::Relaxed);
        MutexGuard::unlocked(guard, || {
            let woken = futex::wait(&self.notifications, Flags::PRIVATE, seen, timeout.as_ref());
            self.sleepers.fetch_sub(1, Ordering::Relaxed);
            woken != Err(Errno::TIMEDOUT)
        })
    }

    fn notify(&self, count: u32) {
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            self.notifications.fetch_add(1, Ordering::Relaxed);
            _ = futex::wake(&self.notifications, Flags::PRIVATE, count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mutex;

    #[test]
    fn two_threads_take_turns_without_losing_a_wake() {
        let (turn, changed) = (Mutex::<_>::new(0), Condvar::new());
        let play = |parity| {
            for _ in 0..500 {
                let mut turn = turn.lock();
                while *turn % 2 != parity {
                    changed.wait(&mut turn);
                }
                *turn += 1;
                drop(turn);
                changed.notify_one();
            }
        };
        std::thread::scope(|scope| _ = (scope.spawn(|| play(0)), play(1)));
        assert_eq!(*turn.lock(), 1000);
        assert!(!changed.wait_for(&mut turn.lock(), Duration::from_millis(1)));
    }
}
