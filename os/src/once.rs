//! A value that is made on first use, by an attempt that may fail.

use std::sync::OnceLock;

use crate::Mutex;

/// Keeps the first success. A failure is not kept, since its cause may pass.
pub struct Once<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }
}

impl<T> Once<T> {
    /// The value, if it has been made.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Stores a value at once, unless there is one already.
    pub fn set(&self, value: T) {
        self.value.get_or_init(|| value);
    }

    /// The value, which one thread at a time tries to make.
    pub fn get_or_try<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _making = self.get().is_none().then(|| self.making.lock());
        self.get().map_or_else(|| make().map(|made| self.value.get_or_init(|| made)), Ok)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_is_tried_again_and_a_success_is_kept() {
        let once = super::Once::default();
        let outcomes =
            [Err("no memory"), Ok(1), Ok(2), Err("late")].map(|made| once.get_or_try(|| made).copied());
        assert_eq!(outcomes, [Err("no memory"), Ok(1), Ok(1), Ok(1)]);
    }
}
