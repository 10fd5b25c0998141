//! The device files. All are one sparse file in memory, so that ROCr's `mmap` needs no hook.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem, ptr, slice};

/// Room for every allocation that a process will ever make, since offsets are not reused.
const SIZE: u64 = 1 << 56;

const PAGE: u64 = 4096;

static FILE: OnceLock<File> = OnceLock::new();

pub fn in_memory(name: &CStr) -> File {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    assert!(fd >= 0, "memfd_create: {}", io::Error::last_os_error());
    // SAFETY: the descriptor is new, and nothing else owns it.
    unsafe { File::from_raw_fd(fd) }
}

/// A descriptor for a new file, which has this text.
pub fn holding(text: &str) -> RawFd {
    let file = in_memory(c"amd-sim");
    file.write_all_at(text.as_bytes(), 0).expect("room for a small file");
    file.into_raw_fd()
}

fn file() -> &'static File {
    FILE.get_or_init(|| {
        let file = in_memory(c"amd-sim");
        file.set_len(SIZE).expect("a sparse file");
        file
    })
}

/// A new descriptor for the file.
pub fn open() -> RawFd {
    file().try_clone().map_or(-1, File::into_raw_fd)
}

pub fn is_open_as(fd: RawFd) -> bool {
    let Some(Ok(ours)) = FILE.get().map(File::metadata) else { return false };
    // SAFETY: all zeros is a valid `stat`, and `fstat` accepts any descriptor.
    unsafe {
        let mut theirs: libc::stat = mem::zeroed();
        libc::fstat(fd, &mut theirs) == 0 && (theirs.st_dev, theirs.st_ino) == (ours.dev(), ours.ino())
    }
}

/// A part of the file, mapped for the device's own use.
pub struct Extent {
    pub offset: u64,
    pub host: usize,
    len: usize,
    /// It is a dma-buf's, so its pages are not freed with it.
    is_shared: bool,
}

impl Extent {
    pub fn new(len: u64) -> io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1 << 40);
        Self::at(file().as_raw_fd(), NEXT.fetch_add(len.next_multiple_of(PAGE), Ordering::Relaxed), len)
    }

    /// ROCr 5.2 takes the low 32 bits of a doorbell's offset to be its place in these pages.
    pub fn doorbells(gpu: usize) -> io::Result<Self> {
        Self::at(file().as_raw_fd(), (gpu as u64) << 32, 2 * PAGE)
    }

    /// All of a dma-buf.
    pub fn shared(fd: RawFd, len: u64) -> io::Result<Self> {
        let mut extent = Self::at(fd, 0, len)?;
        extent.is_shared = true;
        Ok(extent)
    }

    /// Makes a dma-buf of the same size hold the bytes from now on.
    pub fn move_to(&mut self, dma_buf: &File) -> io::Result<()> {
        let (start, access) = (self.host as *mut _, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the range is this extent's, and the caller keeps the device from running meanwhile.
        unsafe {
            dma_buf.write_all_at(slice::from_raw_parts(self.host as *const u8, self.len), 0)?;
            libc::madvise(start, self.len, libc::MADV_REMOVE);
            libc::mmap(start, self.len, access, libc::MAP_SHARED | libc::MAP_FIXED, dma_buf.as_raw_fd(), 0);
        }
        self.is_shared = true;
        Ok(())
    }

    fn at(fd: RawFd, offset: u64, len: u64) -> io::Result<Self> {
        let (len, access) = (len as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel chooses a free address.
        match unsafe { libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, fd, offset as i64) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            host => Ok(Self { offset, host: host as usize, len, is_shared: false }),
        }
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        // SAFETY: `at` mapped this range, and the device has no other pointer into it.
        unsafe {
            if !self.is_shared {
                libc::madvise(self.host as *mut _, self.len, libc::MADV_REMOVE);
            }
            libc::munmap(self.host as *mut _, self.len);
        }
    }
}
