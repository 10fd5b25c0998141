//! The primitives under the lock-free code. The model checker's tests put their own in this place.

pub use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

pub use ochre_sync::{Condvar, Mutex};
