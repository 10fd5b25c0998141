//! The atomics and locks of `job` and `signal`. The `loom` tests compile those files against `loom`'s instead.

pub use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

pub use ochre_sync::{Condvar, Mutex};
