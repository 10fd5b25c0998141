//! Host memory that other processes can map: a memfd.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::page_size;

/// A mapping of whole pages of a memfd. The memory lasts as long as any process maps it or has its descriptor.
pub struct SharedMemory {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: it is plain memory, and hands out only raw pointers.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Allocates at least `len` bytes. Their file is sealed, so that no process can take the pages from another.
    pub fn new(len: usize) -> io::Result<(Self, OwnedFd)> {
        let file = fs::memfd_create("ochre", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::ftruncate(&file, len as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
        Ok((Self::map(file.as_fd(), len)?, file))
    }

    /// Whether a descriptor names a file in memory.
    pub fn can_map(file: BorrowedFd<'_>) -> bool {
        fs::fcntl_get_seals(file).is_ok()
    }

    /// Maps the first `len` bytes of such a file.
    pub fn map(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        let available = fs::fstat(file)?.st_size as u64;
        if available < len as u64 {
            return Err(io::Error::other(format!("the file has only {available} bytes")));
        }
        let (size, access) = (len.next_multiple_of(page_size()), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel chooses a free address, so no other mapping changes.
        let start = unsafe { mm::mmap(ptr::null_mut(), size, access, MapFlags::SHARED, file, 0) }?;
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, size })
    }

    /// The first byte.
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The bytes in its pages.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: `map` mapped this range.
        _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.size) };
    }
}
