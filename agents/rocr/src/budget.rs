//! An APU's share of the host's memory. Pinned pages cannot be swapped out, and ROCr would give nearly all there are.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_agent::{Error, ErrorKind, Result};

pub(crate) struct Budget {
    left: AtomicU64,
}

/// Bytes that go back to their budget when this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Budget {
    pub fn new(bytes: u64) -> Arc<Self> {
        Arc::new(Self { left: bytes.into() })
    }

    pub fn left(&self) -> u64 {
        self.left.load(Ordering::Relaxed)
    }

    pub fn reserve(self: &Arc<Self>, len: usize) -> Result<Reservation> {
        let bytes = len as u64;
        match self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)) {
            Ok(_) => Ok(Reservation { budget: self.clone(), bytes }),
            Err(left) => Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("the APU has only {left} bytes of memory left"),
            )),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.bytes, Ordering::Relaxed);
    }
}
