//! Memory that a command uses.

use std::sync::Arc;

/// A buffer's bytes as one device reaches them.
#[derive(Clone)]
pub struct Region {
    /// The device address of the first byte.
    pub address: usize,
    /// Its host address, if the bytes lie in host memory.
    pub host: Option<usize>,
    /// Keeps the memory alive.
    pub owner: Arc<dyn Send + Sync>,
}
