//! The application's memory.

use std::ops::{Deref, DerefMut};
use std::{slice, thread};

use ochre_agent::{HostPtr, Memory};
use ochre_os as os;

/// Application memory on pages of its own. If a test fails with work in flight, it is leaked.
pub struct Host {
    block: Option<os::Block>,
    pub start: HostPtr,
    len: usize,
}

impl Host {
    pub fn of(bytes: &[u8]) -> Self {
        let block = os::Block::new(bytes.len(), os::page_size()).unwrap();
        let mut host = Self { start: HostPtr::new(block.host()), block: Some(block), len: bytes.len() };
        host.copy_from_slice(bytes);
        host
    }

    pub fn zeros(len: usize) -> Self {
        Self::of(&vec![0; len])
    }
}

impl Deref for Host {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the block has this many bytes. Tests look only when no command touches them.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        std::mem::forget(self.block.take().filter(|_| thread::panicking()));
    }
}
