//! A GPU's caches, which keep every line for as long as the HSA memory model lets them.
//!
//! Each AQL queue has a first level, which stands for the vector and scalar caches of the compute units that run its
//! kernels. It writes through, and keeps stale lines until an acquire of agent scope. The second level is the whole
//! GPU's. It keeps stale lines until an acquire of system scope, and keeps written bytes to itself until a release of
//! system scope. It does not hold fine-grained memory, which the driver maps as uncached.
//!
//! Lines are found by host address, so two device addresses for the same memory share them.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::memory::Translated;

const LINE: usize = 64;
const PAGE: usize = 4096;
const LINES_PER_PAGE: usize = PAGE / LINE;
const FIRST_LEVEL_LINES: usize = 256;

type Line = [u8; LINE];

/// How far a fence reaches.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scope {
    None,
    Agent,
    System,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["none", "agent", "system"][*self as usize])
    }
}

/// It is direct-mapped.
pub struct FirstLevel {
    /// The host address of each line, or 0.
    tags: [usize; FIRST_LEVEL_LINES],
    lines: [Line; FIRST_LEVEL_LINES],
}

impl Default for FirstLevel {
    fn default() -> Self {
        Self { tags: [0; _], lines: [[0; _]; _] }
    }
}

/// It never evicts.
#[derive(Default)]
pub struct SecondLevel {
    /// By host address.
    pages: FxHashMap<usize, Box<Page>>,
    /// The pages that have written bytes.
    dirty: Vec<usize>,
}

struct Page {
    lines: [Line; LINES_PER_PAGE],
    /// The lines that have been read from memory since the last acquire, one bit each.
    valid: u64,
    /// The written bytes of each line, one bit each.
    written: [u64; LINES_PER_PAGE],
    is_dirty: bool,
}

impl Page {
    /// The line at this host address, which is read from memory unless it is valid.
    fn line(&mut self, address: usize) -> &mut Line {
        let index = address % PAGE / LINE;
        if self.valid & 1 << index == 0 {
            self.valid |= 1 << index;
            let mut fresh = read_memory(address);
            copy_selected(&mut fresh, &self.lines[index], self.written[index]);
            self.lines[index] = fresh;
        }
        &mut self.lines[index]
    }
}

fn read_memory(line: usize) -> Line {
    // SAFETY: the line is in a page that the bus has translated.
    unsafe { (line as *const Line).read() }
}

/// Copies the bytes whose bits are set.
fn copy_selected(to: &mut Line, from: &Line, bytes: u64) {
    match bytes {
        0 => {}
        u64::MAX => *to = *from,
        _ => (0..LINE).filter(|byte| bytes & 1 << byte != 0).for_each(|byte| to[byte] = from[byte]),
    }
}

impl SecondLevel {
    /// The page at this host address. It is listed as dirty if it is for a write.
    fn page(&mut self, address: usize, for_write: bool) -> &mut Page {
        let start = address - address % PAGE;
        let page = self.pages.entry(start).or_insert_with(|| {
            Box::new(Page { lines: [[0; _]; _], valid: 0, written: [0; _], is_dirty: false })
        });
        if for_write && !page.is_dirty {
            page.is_dirty = true;
            self.dirty.push(start);
        }
        page
    }

    fn invalidate(&mut self) {
        self.pages.retain(|_, page| {
            page.valid = 0;
            page.is_dirty
        });
    }

    fn write_back(&mut self) {
        for start in self.dirty.drain(..) {
            let Some(page) = self.pages.get_mut(&start) else { continue };
            for (index, (line, &written)) in page.lines.iter().zip(&page.written).enumerate() {
                // SAFETY: the page is still the device's, or `forget` would have removed it.
                copy_selected(unsafe { &mut *((start + index * LINE) as *mut Line) }, line, written);
            }
            (page.written, page.is_dirty) = ([0; _], false);
        }
    }

    /// Discards the pages at these host addresses, with any bytes that were never released.
    pub fn forget(&mut self, addresses: &Range<usize>) {
        self.pages.retain(|start, _| !addresses.contains(start));
    }
}

/// Both levels, as one queue's packets and kernels use them.
pub struct Caches<'a> {
    pub first: &'a mut FirstLevel,
    pub second: &'a mut SecondLevel,
}

impl Caches<'_> {
    pub fn acquire(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            self.first.tags.fill(0);
        }
        if scope == Scope::System {
            self.second.invalidate();
        }
    }

    pub fn release(&mut self, scope: Scope) {
        if scope == Scope::System {
            self.second.write_back();
        }
    }

    /// A `coherent` read does not take a line that is already in the first level.
    #[inline]
    pub fn read<const N: usize>(&mut self, from: Translated<N>, coherent: bool) -> [u8; N] {
        let mut bytes = [0; N];
        for (line, in_line, in_access) in pieces(from.host(), N) {
            let slot = line / LINE % FIRST_LEVEL_LINES;
            if coherent || self.first.tags[slot] != line {
                self.first.tags[slot] = line;
                self.first.lines[slot] = if from.is_cached() {
                    *self.second.page(line, false).line(line)
                } else {
                    read_memory(line)
                };
            }
            bytes[in_access].copy_from_slice(&self.first.lines[slot][in_line]);
        }
        bytes
    }

    #[inline]
    pub fn write<const N: usize>(&mut self, to: Translated<N>, bytes: [u8; N]) {
        for (line, in_line, in_access) in pieces(to.host(), N) {
            let (slot, bytes) = (line / LINE % FIRST_LEVEL_LINES, &bytes[in_access]);
            if self.first.tags[slot] == line {
                self.first.lines[slot][in_line.clone()].copy_from_slice(bytes);
            }
            if to.is_cached() {
                let page = self.second.page(line, true);
                page.written[line % PAGE / LINE] |= ((1 << bytes.len()) - 1) << in_line.start;
                page.line(line)[in_line].copy_from_slice(bytes);
            }
        }
        if !to.is_cached() {
            // SAFETY: the bus has translated these bytes for a write.
            unsafe { (to.host() as *mut [u8; N]).write(bytes) };
        }
    }
}

/// The parts of an access that lie in one line each: the line's address, the bytes in it, and those in the access.
#[inline]
fn pieces(address: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    let (line, start) = (address - address % LINE, address % LINE);
    let first = len.min(LINE - start);
    let second = (first < len).then(|| (line + LINE, 0..len - first, first..len));
    [(line, start..start + first, 0..first)].into_iter().chain(second)
}
