//! Host memory that does not come from the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::{error, fmt};

/// The bytes in a page of memory, which is the unit of mapping and pinning.
pub fn page_size() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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
    Block::new(len, page_size()).is_ok()
}

/// The process could not get a block of this many bytes.
#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory(usize);

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no host memory for {} bytes", self.0)
    }
}

impl error::Error for OutOfMemory {}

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

    /// Allocates at least `len` bytes. With `align` equal to [`page_size`] the block is a mapping of its
    /// own, so what a driver does to its pages, such as hiding them from a fork, ends with it.
    pub fn new(len: usize, align: usize) -> Result<Self, OutOfMemory> {
        let layout = Layout::from_size_align(len.max(1), align).map_err(|_| OutOfMemory(len))?.pad_to_align();
        let start = if align == page_size() {
            map(layout.size())
        } else {
            // The global allocator may have a reserve, which is for allocations that cannot fail.
            // SAFETY: the size is not zero.
            unsafe { System.alloc(layout) }
        };
        let start = NonNull::new(start).ok_or(OutOfMemory(len))?;
        if len >= 2 * Self::HUGE_PAGE {
            let skip = start.align_offset(page_size());
            // SAFETY: the range is inside the block, and the advice does not change its contents.
            unsafe { libc::madvise(start.as_ptr().add(skip).cast(), len - page_size(), libc::MADV_HUGEPAGE) };
        }
        Ok(Self { start, layout })
    }

    /// Allocates whole pages, which Linux places on this NUMA node while that has room.
    pub fn on_node(len: usize, node: u32) -> Result<Self, OutOfMemory> {
        let (block, mut nodes) = (Self::new(len, page_size())?, vec![0u64; node as usize / 64 + 2]);
        nodes[node as usize / 64] = 1 << (node % 64);
        // SAFETY: the range is the block's own mapping, and the mask has that many bits. A refusal changes nothing.
        unsafe {
            libc::syscall(
                libc::SYS_mbind,
                block.start(),
                block.size(),
                libc::MPOL_PREFERRED,
                nodes.as_ptr(),
                64 * nodes.len(),
                0,
            )
        };
        Ok(block)
    }

    /// The first byte.
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The bytes in the block.
    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` mapped or allocated this pointer with this layout.
        unsafe {
            if self.layout.align() == page_size() {
                libc::munmap(self.start.as_ptr().cast(), self.layout.size());
            } else {
                System.dealloc(self.start.as_ptr(), self.layout);
            }
        }
    }
}
