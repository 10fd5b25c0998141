//! Shadow memory: who has last written and read each byte during one launch.

use std::hash::BuildHasher;
use std::iter;
use std::ops::Range;

use ochre_abi::{Action, Site};
use rustc_hash::FxBuildHasher;

/// The bytes that one [`Page`] covers.
pub const PAGE: u64 = 1024;

/// A cell covers at most this power of two of bytes.
const MAX_SHIFT: u32 = 4;

/// Stands for a value that is not known, and counts as equal to any.
const ANY_VALUE: u32 = 0;

/// A work-item at a site, at one time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// The linear ID of its group.
    pub group: u32,
    /// The number of barriers that it has passed.
    pub epoch: u32,
    /// Its linear ID in the group.
    pub item: u16,
    pub site: u16,
}

impl Stamp {
    const NOBODY: Self = Self { group: 0, epoch: 0, item: 0, site: u16::MAX };

    /// Whether neither the work-item's own order nor a barrier separates the two.
    fn is_concurrent_with(self, other: Self) -> bool {
        other != Self::NOBODY
            && (self.group != other.group || self.epoch == other.epoch && self.item != other.item)
    }
}

/// One access, within one page.
pub struct Touch<'a> {
    pub stamp: Stamp,
    pub bytes: Range<usize>,
    /// What a write stores, if that is known.
    pub value: Option<&'a [u8]>,
}

/// What an access has met.
#[derive(Default)]
pub struct Outcome {
    /// An earlier access that it races with.
    pub rival: Option<Stamp>,
    /// Whether any of its bytes had been written.
    pub was_written: bool,
}

/// The cells of one page. They are split when an access covers only part of one.
pub struct Page {
    shift: u32,
    /// The last write of each cell, and a hash of its value. Either list is empty until it is needed.
    writes: Vec<(Stamp, u32)>,
    /// Two reads of each cell. Any writer races with one of two readers that are concurrent with each other.
    reads: Vec<[Stamp; 2]>,
}

impl Default for Page {
    fn default() -> Self {
        Self { shift: MAX_SHIFT, writes: Vec::new(), reads: Vec::new() }
    }
}

impl Page {
    /// Forgets all accesses, but keeps its memory.
    pub fn clear(&mut self) {
        self.writes.clear();
        self.reads.clear();
    }

    pub fn touch(&mut self, touch: &Touch<'_>, sites: &[Site]) -> Outcome {
        let (me, action) = (touch.stamp, sites[usize::from(touch.stamp.site)].action);
        self.split_for(&touch.bytes);
        let (shift, mut outcome) = (self.shift, Outcome::default());
        if action.writes() {
            self.writes.resize(PAGE as usize >> shift, (Stamp::NOBODY, ANY_VALUE));
        } else {
            self.reads.resize(PAGE as usize >> shift, [Stamp::NOBODY; 2]);
        }
        for (index, cell) in (touch.bytes.start >> shift..touch.bytes.end >> shift).enumerate() {
            let (writer, old) = self.writes.get(cell).copied().unwrap_or((Stamp::NOBODY, ANY_VALUE));
            let is_plain = writer != Stamp::NOBODY && !sites[usize::from(writer.site)].action.is_atomic();
            outcome.was_written |= writer != Stamp::NOBODY;
            if action == Action::Write {
                let hash =
                    |value: &[u8]| FxBuildHasher.hash_one(&value[index << shift..][..1 << shift]) as u32 | 1;
                let new = touch.value.map_or(ANY_VALUE, hash);
                // To store again what a work-item has stored changes nothing for anybody.
                if !is_plain || old != new && old != ANY_VALUE && new != ANY_VALUE {
                    let mut others =
                        iter::once(writer).chain(self.reads.get(cell).into_iter().flatten().copied());
                    outcome.rival =
                        outcome.rival.or_else(|| others.find(|&other| me.is_concurrent_with(other)));
                }
                self.writes[cell] = (me, new);
                continue;
            }
            // A plain read beside atomic writes is how a loop of compare-exchange starts, so only plain writes count.
            if is_plain && me.is_concurrent_with(writer) {
                outcome.rival.get_or_insert(writer);
            }
            if !action.writes() {
                remember_read(&mut self.reads[cell], me);
            } else if !(is_plain && (writer.group, writer.epoch) == (me.group, me.epoch)) {
                self.writes[cell] = (me, ANY_VALUE);
            }
        }
        outcome
    }

    fn split_for(&mut self, bytes: &Range<usize>) {
        let shift = (bytes.start | bytes.end).trailing_zeros();
        if shift < self.shift {
            let parts = 1 << (self.shift - shift);
            self.writes = self
                .writes
                .iter()
                .flat_map(|&(stamp, _)| iter::repeat_n((stamp, ANY_VALUE), parts))
                .collect();
            self.reads = self.reads.iter().flat_map(|&stamps| iter::repeat_n(stamps, parts)).collect();
            self.shift = shift;
        }
    }
}

/// Keeps the two readers that the most later writers would race with.
fn remember_read([first, second]: &mut [Stamp; 2], me: Stamp) {
    if !me.is_concurrent_with(*first) {
        *first = me;
    } else if me.group != first.group || second.group == me.group || *second == Stamp::NOBODY {
        *second = me;
    }
}
