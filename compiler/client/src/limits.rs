//! The bounds on a build. `docs/limits.md` states them for users.

use std::time::Duration;

/// The most bytes in a program's source and all its headers, or in a SPIR-V module.
pub const SOURCE_SIZE: usize = 64 << 20;

/// The most bytes in the options of one call.
pub const OPTIONS_SIZE: usize = 1 << 20;

/// The most bytes in a program binary, and in all the inputs of a link.
pub const BINARY_SIZE: usize = 512 << 20;

/// The most bytes in a message or a cache entry: a binary's contents, with room for its log.
pub const MESSAGE_SIZE: usize = 2 * BINARY_SIZE;

/// How deeply each kind of bracket may nest.
pub const BRACKET_DEPTH: usize = 2048;

/// The most bytes of text that one launch prints.
pub const PRINTED_SIZE: usize = 256 << 20;

/// The limits that a user can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes that the disk cache keeps.
    pub cache_size: u64,
    /// The longest that one build may take, by the clock.
    pub build_time: Duration,
    /// The most bytes of memory that `ochre-cc` may occupy during a build.
    pub build_memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cache_size: 1 << 30, build_time: Duration::from_secs(1200), build_memory: 8 << 30 }
    }
}

/// A line of the build log, if `size` bytes of `what` are over `limit`.
pub fn check_size(what: &str, size: usize, limit: usize) -> Result<(), String> {
    if size <= limit {
        Ok(())
    } else {
        Err(format!("error: {what} is over the limit of {} MiB\n", limit >> 20))
    }
}
