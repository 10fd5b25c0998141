//! The atomics and locks of `job` and `signal`. The `loom` tests compile those files against `loom`'s instead.

#[cfg(not(all(test, feature = "loom")))]
pub use {
    ochre_os::{Condvar, Mutex},
    std::sync::atomic,
};

#[cfg(all(test, feature = "loom"))]
pub use ochre_test_support::interleavings::{Condvar, Mutex, atomic};
