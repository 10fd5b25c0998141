//! `loom`'s primitives in the shape of `ochre-sync`.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

pub use loom::sync::atomic::{AtomicU8, AtomicU64, Ordering};

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

pub struct Guard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

pub struct Condvar(loom::sync::Condvar);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        Guard(self.0.lock().ok())
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl Condvar {
    pub fn new() -> Self {
        Self(loom::sync::Condvar::new())
    }

    pub fn wait_for<T>(&self, guard: &mut Guard<'_, T>, _timeout: Duration) {
        guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
