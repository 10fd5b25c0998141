//! What agents and the core both need from the operating system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::{io, mem, thread};

use crate::{DevicePtr, Error, ErrorKind, HostPtr, Memory, Result};

/// The unit of pinning.
pub const PAGE: usize = 4096;

/// Nanoseconds on the clock of all timestamps.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The cores that the affinity mask and the cgroup quota allow.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// A new private mapping, or null.
pub fn map(len: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping replaces nothing.
    let mapped = unsafe { libc::mmap(ptr::null_mut(), len, access, kind, -1, 0) };
    if mapped == libc::MAP_FAILED { ptr::null_mut() } else { mapped.cast() }
}

/// Whether the process could map this many more bytes just now.
pub fn has_room(len: usize) -> bool {
    Block::new(len, PAGE).is_ok()
}

/// Starts a detached thread that takes none of the application's signals, apart from its own faults.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Application callbacks run on these threads, and expect the stack that C gives them.
    const STACK: usize = 8 << 20;
    // The C library and `std` both abort if a new thread's first allocations fail.
    if !has_room(STACK + (1 << 20)) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    // SAFETY: all zeros is a valid signal set, and each call gets pointers to live sets.
    let previous = unsafe {
        let (mut blocked, mut previous) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        previous
    };
    let spawned = thread::Builder::new().name(name.into()).stack_size(STACK).spawn(|| {
        // SAFETY: this only makes the calling thread's short sleeps punctual.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000) };
        body();
    });
    // SAFETY: `previous` is the mask that this thread had.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, ptr::null_mut()) };
    spawned.map(drop)
}

/// An owned block of ordinary host memory, with undefined contents.
pub struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block is plain memory, and hands out only raw pointers.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    const HUGE_PAGE: usize = 2 << 20;

    /// Allocates at least `len` bytes. With `align` equal to [`PAGE`] the block is a mapping of its
    /// own, so what a driver does to its pages, such as hiding them from a fork, ends with it.
    pub fn new(len: usize, align: usize) -> Result<Self> {
        let exhausted = || Error::new(ErrorKind::OutOfMemory, format!("no host memory for {len} bytes"));
        let layout = Layout::from_size_align(len.max(1), align).map_err(|_| exhausted())?.pad_to_align();
        let start = if align == PAGE {
            map(layout.size())
        } else {
            // The global allocator may have a reserve, which is for allocations that cannot fail.
            // SAFETY: the size is not zero.
            unsafe { System.alloc(layout) }
        };
        let start = NonNull::new(start).ok_or_else(exhausted)?;
        if len >= 2 * Self::HUGE_PAGE {
            let skip = start.align_offset(PAGE);
            // SAFETY: the range is inside the block, and the advice does not change its contents.
            unsafe { libc::madvise(start.as_ptr().add(skip).cast(), len - PAGE, libc::MADV_HUGEPAGE) };
        }
        Ok(Self { start, layout })
    }

    /// The bytes in the block.
    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

// SAFETY: the block owns its bytes and never moves them, and the CPU is the device that uses them.
unsafe impl Memory for Block {
    fn address(&self) -> DevicePtr {
        DevicePtr::same_as_host(HostPtr::new(self.host()))
    }

    fn host(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` mapped or allocated this pointer with this layout.
        unsafe {
            if self.layout.align() == PAGE {
                libc::munmap(self.start.as_ptr().cast(), self.layout.size());
            } else {
                System.dealloc(self.start.as_ptr(), self.layout);
            }
        }
    }
}
