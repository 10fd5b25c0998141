//! A value that is made on first use, by an attempt that may fail.

use std::sync::OnceLock;

use crate::Mutex;
use crate::rank::{Leaf, Rank};

/// Keeps the first success. A failure is not kept, since its cause may pass.
pub struct Once<T, R = Leaf> {
    value: OnceLock<T>,
    making: Mutex<(), R>,
}

impl<T, R: Rank> Default for Once<T, R> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }
}

impl<T, R: Rank> Once<T, R> {
    /// The value, if it has been made.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Stores a value at once, unless there is one already.
    pub fn set(&self, value: T) {
        self.value.get_or_init(|| value);
    }

    /// The value, which one thread at a time tries to make.
    #[inline]
    pub fn get_or_try<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _making = self.making.lock();
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let made = make()?;
        Ok(self.value.get_or_init(|| made))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_is_tried_again_and_a_success_is_kept() {
        let once = super::Once::<_>::default();
        let outcomes =
            [Err("no memory"), Ok(1), Ok(2), Err("late")].map(|made| once.get_or_try(|| made).copied());
        assert_eq!(outcomes, [Err("no memory"), Ok(1), Ok(1), Ok(1)]);
    }
}
