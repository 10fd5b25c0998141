//! What Ochre needs from the operating system: locks, threads, memory, the clock and the environment.
//!
//! The locks are futex words with no state outside themselves, so a forked child's new objects work
//! whatever its parent's threads were doing. `parking_lot` would not do, since it keeps a table of
//! sleeping threads for the whole process. Unlike the locks of `std`, these are never poisoned, have a
//! [`rank`], spin briefly before they sleep, and can be released for the length of a call.

mod clock;
mod condvar;
mod environment;
mod memory;
mod mutex;
mod once;
pub mod rank;
mod shared_memory;
mod shutdown;
mod spin;
mod thread;
mod thread_pool;
mod token_pipe;
mod uncached_copy;

pub use clock::now;
pub use condvar::Condvar;
pub use environment::trusted_variable;
pub use memory::{Block, OutOfMemory, has_room, map, page_size};
pub use mutex::{Mutex, MutexGuard};
pub use once::Once;
pub use shared_memory::SharedMemory;
pub use shutdown::{ShutdownGuard, ShutdownLock};
pub use spin::spin;
pub use thread::{allowed_cores, bind_to_cores, contain, cores, spawn};
pub use thread_pool::ThreadPool;
pub use token_pipe::TokenPipe;
pub use uncached_copy::copy_uncached;
