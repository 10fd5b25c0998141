//! For tests under `loom`, which tries every interleaving and every reordering that the memory model
//! allows. With a crate's `loom` feature, its lock-free code is compiled against these types.

#![allow(missing_docs, reason = "the locks stand in for those of the same names in the product")]

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use loom::cell::UnsafeCell;
pub use loom::sync::{Arc, atomic};
pub use loom::{model, thread};

/// Memory that is not atomic. `loom` fails the test if two accesses to it are not ordered.
#[derive(Default)]
pub struct Plain(UnsafeCell<u32>);

// SAFETY: `loom` runs one thread at a time, and reports what would have been a race.
unsafe impl Sync for Plain {}

impl Plain {
    /// Returns the new value.
    pub fn add(&self, amount: u32) -> u32 {
        self.0.with_mut(|value| {
            // SAFETY: as above.
            let value = unsafe { &mut *value };
            *value += amount;
            *value
        })
    }
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

pub struct Guard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

#[derive(Default)]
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
