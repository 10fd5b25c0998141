//! The process's pages that have been registered through the driver's SVM interface.
//!
//! A GPU reaches them at their host addresses. Nothing takes a registration back: it lasts until the process unmaps
//! the pages.

use std::ffi::c_void;
use std::ops::Range;

use rangemap::RangeMap;

const PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Attributes {
    /// The GPUs that can reach the pages, one bit each.
    pub mapped_on: u32,
    pub fine_grained: bool,
}

#[derive(Default)]
pub struct RegisteredPages(RangeMap<u64, Attributes>);

impl RegisteredPages {
    /// Changes the attributes of some pages, and registers those that are new.
    pub fn change(&mut self, pages: Range<u64>, change: impl Fn(&mut Attributes)) {
        let new = self.0.gaps(&pages).map(|gap| (gap, Attributes { mapped_on: 0, fine_grained: true }));
        let old = self
            .0
            .overlapping(&pages)
            .map(|(range, attributes)| (range.start.max(pages.start)..range.end.min(pages.end), *attributes));
        for (range, mut attributes) in new.chain(old).collect::<Vec<_>>() {
            change(&mut attributes);
            self.0.insert(range, attributes);
        }
    }

    pub fn remove(&mut self, pages: Range<u64>) {
        self.0.remove(pages);
    }

    /// The run of equal pages that has this address.
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Attributes)> {
        self.0.get_key_value(&address).map(|(range, attributes)| (range.clone(), *attributes))
    }

    /// How many pages there are. The simulator does not see `munmap`, so it asks about each page now.
    pub fn count(&self) -> usize {
        let pages = self.0.iter().flat_map(|(range, _)| range.clone().step_by(PAGE as usize));
        pages.filter(|&page| is_mapped(page..page + PAGE)).count()
    }
}

/// Whether the process has all these pages.
pub fn is_mapped(pages: Range<u64>) -> bool {
    // SAFETY: with this flag the call only checks the range.
    unsafe {
        libc::msync(pages.start as *mut c_void, (pages.end - pages.start) as usize, libc::MS_ASYNC) == 0
    }
}
