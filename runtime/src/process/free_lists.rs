//! The small blocks that a thread has freed, kept for its next allocations.
//!
//! Each command takes a few blocks, and a batch of commands frees them all at once. The C library keeps only seven of
//! each size at hand, and is slow for the rest. With these lists, a thread that enqueues and waits in turn stops calling
//! it after the first batch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Sizes are rounded up to a multiple of this, which is also the alignment of every block.
const STEP: usize = 16;
/// The largest block that is kept.
const MAX_BLOCK: usize = 1024;
/// The most bytes that one thread keeps.
const MAX_KEPT: usize = 1 << 20;

thread_local! {
    static LISTS: FreeLists = const { FreeLists::new() };
}

struct FreeLists {
    /// The first block of each size, or null. Each block begins with the address of the next.
    heads: [Cell<*mut u8>; MAX_BLOCK / STEP + 1],
    /// The bytes in all lists.
    kept: Cell<usize>,
    /// The most that `kept` may be. It grows as the thread allocates, so one that only frees keeps nothing.
    limit: Cell<usize>,
}

impl FreeLists {
    const fn new() -> Self {
        Self {
            heads: [const { Cell::new(ptr::null_mut()) }; MAX_BLOCK / STEP + 1],
            kept: Cell::new(0),
            limit: Cell::new(0),
        }
    }

    #[inline]
    fn take(&self, size: usize) -> Option<*mut u8> {
        let head = &self.heads[size / STEP];
        let block = head.get();
        if block.is_null() {
            self.limit.set(MAX_KEPT.min(self.limit.get() + size));
            return None;
        }
        // SAFETY: the list owns the block, and `keep` has written its link.
        head.set(unsafe { block.cast::<*mut u8>().read() });
        self.kept.set(self.kept.get() - size);
        Some(block)
    }

    /// # Safety
    /// As for [`keep`].
    #[inline]
    unsafe fn keep(&self, block: *mut u8, size: usize) -> bool {
        let has_room = self.kept.get() + size <= self.limit.get();
        if has_room {
            // SAFETY: the block is unused, and is large enough and aligned for an address.
            unsafe { block.cast::<*mut u8>().write(self.heads[size / STEP].replace(block)) };
            self.kept.set(self.kept.get() + size);
        }
        has_room
    }

    fn clear(&self) {
        for size in (STEP..=MAX_BLOCK).step_by(STEP) {
            while let Some(block) = self.take(size) {
                // SAFETY: the block came from `System` with this layout.
                unsafe { System.dealloc(block, Layout::from_size_align_unchecked(size, STEP)) };
            }
        }
        self.limit.set(0);
    }
}

impl Drop for FreeLists {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Gives all of this thread's blocks back to `System`.
pub(super) fn clear() {
    _ = LISTS.try_with(FreeLists::clear);
}

#[inline]
fn is_small(layout: Layout) -> bool {
    layout.size() <= MAX_BLOCK && layout.align() <= STEP
}

/// The layout to ask `System` for, so that the block can serve any request of its list later.
#[inline]
pub(super) fn rounded(layout: Layout) -> Layout {
    if is_small(layout) {
        layout.align_to(STEP).map_or(layout, |layout| layout.pad_to_align())
    } else {
        layout
    }
}

/// A block for a [`rounded`] layout, if this thread has one.
#[inline]
pub(super) fn take(layout: Layout) -> Option<*mut u8> {
    if is_small(layout) { LISTS.try_with(|lists| lists.take(layout.size())).ok()? } else { None }
}

/// Takes over a block if there is room for it, and says whether it has.
///
/// # Safety
/// The block came from `System` with this [`rounded`] layout, and is no longer used.
#[inline]
pub(super) unsafe fn keep(block: *mut u8, layout: Layout) -> bool {
    // SAFETY: the caller's promise.
    is_small(layout) && LISTS.try_with(|lists| unsafe { lists.keep(block, layout.size()) }) == Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers the lists so many new blocks, and gives the number that they keep.
    fn offer(count: usize, layout: Layout) -> usize {
        // SAFETY: each block comes from `System`, and goes either to the lists or back.
        let is_kept = |_: &usize| unsafe {
            let block = System.alloc(layout);
            let is_kept = keep(block, layout);
            if !is_kept {
                System.dealloc(block, layout);
            }
            is_kept
        };
        (0..count).filter(is_kept).count()
    }

    #[test]
    fn a_thread_keeps_as_much_as_it_has_asked_for_up_to_the_limit() {
        let layout = rounded(Layout::new::<[u8; 1001]>());
        assert_eq!((layout.size(), layout.align(), offer(1, layout)), (1008, STEP, 0));
        assert_eq!([take(layout), take(layout)], [None; 2]);
        assert_eq!(offer(3, layout), 2);
        assert_eq!(take(rounded(Layout::new::<[u8; 1009]>())), None);
        let taken: Vec<_> = (0..5000).filter_map(|_| take(layout)).collect();
        assert_eq!((taken.len(), offer(5000, layout)), (2, MAX_KEPT / 1008));
        for block in taken {
            // SAFETY: `offer` got it from `System`.
            unsafe { System.dealloc(block, layout) };
        }
    }
}
