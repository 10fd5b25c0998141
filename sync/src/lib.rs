//! Locks that are only a futex word, and are never poisoned.
//!
//! `parking_lot` lists its sleeping threads in a table for the whole process. A forked child
//! inherits that table with threads that no longer exist, and crashes when it next sleeps. Nothing
//! here has state outside the lock itself, so a child's new objects are as good as its parent's.

mod condvar;
mod contain;
mod door;
mod mutex;
mod once;
pub mod rank;
mod spin;

pub use condvar::Condvar;
pub use contain::contain;
pub use door::{Door, Visit};
pub use mutex::{Mutex, MutexGuard};
pub use once::Once;
pub use rustix_futex_sync::RwLock;
pub use spin::spin;
