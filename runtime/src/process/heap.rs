//! The library's allocator: the C library's, behind `free_lists`, and with a reserve for when it fails.
//!
//! Rust aborts the process when an allocation fails. So the runtime's own bookkeeping goes on in the
//! reserve, and the calls that would add to it are refused long before it is spent. Waits, queries
//! and releases always work, which lets the application recover.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use linked_list_allocator::Heap;
use ochre_os::{self as os, Mutex, rank};

use super::free_lists::{self, rounded};
use crate::error::{Result, require};

/// The size of the reserve, which is enough for the bookkeeping of retiring a million commands. Its pages
/// take no memory until they are used.
const RESERVE: usize = 64 << 20;
/// With more of the reserve in use than this, new objects and commands are refused.
const ALLOWANCE: usize = 256 << 10;

static HEAP: Mutex<Heap, rank::Heap> = Mutex::new(Heap::empty());
/// The address after the reserve, or 0 if there is none.
static END: AtomicUsize = AtomicUsize::new(0);
/// Whether more than [`ALLOWANCE`] bytes of the reserve are in use.
static OVER_ALLOWANCE: AtomicBool = AtomicBool::new(false);

/// Maps the reserve. It is called once.
pub(super) fn map_reserve() {
    let start = os::map(RESERVE);
    if !start.is_null() {
        END.store(start.addr() + RESERVE, Ordering::Relaxed);
        // SAFETY: the mapping is new, and is never unmapped.
        unsafe { HEAP.lock().init(start, RESERVE) };
    }
}

/// Refuses a call that would add an object or a command while the process is out of memory.
#[inline]
pub fn require_memory() -> Result<()> {
    let enough = !OVER_ALLOWANCE.load(Ordering::Relaxed) || has_recovered();
    require!(enough, Host, "the process is out of memory");
    Ok(())
}

/// Whether the C library has memory again. The reserve's use cannot tell, because the objects in it may
/// live on after the application has freed other memory.
#[cold]
fn has_recovered() -> bool {
    // The C library maps a large block by itself, and may still manage that when its heap cannot grow.
    const BLOCKS: usize = 8;
    free_lists::clear();
    let blocks = [(); BLOCKS].map(|()| os::Block::new(ALLOWANCE / BLOCKS, 1));
    blocks.iter().all(|block| block.is_ok()) && HEAP.lock().used() < RESERVE / 2
}

/// The allocator, which the library declares as its `#[global_allocator]`.
pub struct Allocator;

impl Allocator {
    #[inline]
    fn in_reserve(block: *mut u8) -> bool {
        let end = END.load(Ordering::Relaxed);
        (end.saturating_sub(RESERVE)..end).contains(&block.addr())
    }

    #[cold]
    fn with_reserve<T>(body: impl FnOnce(&mut Heap) -> T) -> T {
        let mut heap = HEAP.lock();
        let result = body(&mut heap);
        OVER_ALLOWANCE.store(heap.used() > ALLOWANCE, Ordering::Relaxed);
        result
    }
}

// SAFETY: each block comes from one of two sound allocators, and its address tells which.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let whole = rounded(layout);
        // SAFETY: `System::alloc` has the same contract as this function.
        let block = free_lists::take(whole).unwrap_or_else(|| unsafe { System.alloc(whole) });
        if !block.is_null() {
            return block;
        }
        Self::with_reserve(|heap| heap.allocate_first_fit(layout).map_or(ptr::null_mut(), NonNull::as_ptr))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to where it came from, with its layout.
        unsafe {
            if Self::in_reserve(block) {
                Self::with_reserve(|heap| heap.deallocate(NonNull::new_unchecked(block), layout));
            } else if OVER_ALLOWANCE.load(Ordering::Relaxed) || !free_lists::keep(block, rounded(layout)) {
                // When memory is short, a kept block could split the free space around it.
                System.dealloc(block, rounded(layout));
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller guarantees that the block is live and the new size is valid.
        // A failure leaves the block as it was.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            let (old, new) = (rounded(layout), rounded(wanted));
            if !Self::in_reserve(block) && old.align() == new.align() {
                let resized = System.realloc(block, old, new.size());
                if !resized.is_null() {
                    return resized;
                }
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
