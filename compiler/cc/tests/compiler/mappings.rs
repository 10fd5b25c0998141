//! Memory that shows what a kernel must not do: a stray access faults, and a dropped one changes the result.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{ptr, slice};

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ, PROT_WRITE};

use crate::launch::Argument;

pub const PAGE: usize = 4096;

/// A range of addresses between two guard pages. Only the parts that have been opened can be accessed.
pub struct Mapping {
    start: *mut u8,
    size: usize,
}

impl Mapping {
    pub fn reserve(size: usize) -> Self {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let whole = unsafe { libc::mmap(ptr::null_mut(), size + 2 * PAGE, PROT_NONE, flags, -1, 0) };
        assert_ne!(whole, MAP_FAILED);
        Self { start: whole.cast::<u8>().wrapping_add(PAGE), size }
    }

    /// Two pages that are the same memory. A compiler takes them for different, unless accesses are volatile.
    pub fn mirrored_page() -> Self {
        let mapping = Self::reserve(2 * PAGE);
        let file = tempfile::tempfile().unwrap();
        file.set_len(PAGE as u64).unwrap();
        for offset in [0, PAGE] {
            let (at, access) = (mapping.start.wrapping_add(offset).cast(), PROT_READ | PROT_WRITE);
            // SAFETY: the page that is replaced belongs to this mapping, and nothing refers to it yet.
            let mapped = unsafe { libc::mmap(at, PAGE, access, MAP_SHARED | MAP_FIXED, file.as_raw_fd(), 0) };
            assert_eq!(mapped, at);
        }
        mapping
    }

    /// Makes whole pages accessible, and gives their bytes.
    pub fn open(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.end <= self.size);
        let start = self.start.wrapping_add(range.start);
        // SAFETY: the range lies in this mapping, which stays borrowed for as long as the slice lives.
        unsafe {
            assert_eq!(libc::mprotect(start.cast(), range.len(), PROT_READ | PROT_WRITE), 0);
            slice::from_raw_parts_mut(start, range.len())
        }
    }

    pub fn argument(&self) -> Argument<'static> {
        Argument::Address(self.start)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `reserve` mapped, and no slice of it outlives `self`.
        unsafe { libc::munmap(self.start.wrapping_sub(PAGE).cast(), self.size + 2 * PAGE) };
    }
}
