//! A GPU's cache. It never evicts, so whatever can be stale is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;

use crate::memory::{DISTANCE, Map};

const LINE: usize = 128;

#[derive(Default)]
pub(crate) struct Cache(BTreeMap<u64, Line>);

/// The masks have one bit for each byte.
struct Line {
    bytes: [u8; LINE],
    valid: u128,
    dirty: u128,
}

impl Cache {
    /// A kernel's load. A miss brings in all the mapped bytes of the line.
    pub fn read(&mut self, map: &Map, address: u64, len: usize) -> Result<Vec<u8>, String> {
        map.resolve(address, len)?;
        let mut read = Vec::with_capacity(len);
        for (start, part) in lines(address, len) {
            let line = self.line(start);
            if line.valid & mask(&part) != mask(&part) {
                let whole = if map.resolve(start, LINE).is_ok() { 0..LINE } else { part.clone() };
                for byte in whole.clone().filter(|&byte| line.valid >> byte & 1 == 0) {
                    // SAFETY: the byte is mapped.
                    line.bytes[byte] = unsafe { ptr::read_volatile(behind(start).add(byte)) };
                }
                line.valid |= mask(&whole);
            }
            read.extend(&line.bytes[part]);
        }
        Ok(read)
    }

    /// A kernel's store.
    pub fn write(&mut self, map: &Map, address: u64, mut bytes: &[u8]) -> Result<(), String> {
        map.resolve(address, bytes.len())?;
        for (start, part) in lines(address, bytes.len()) {
            let line = self.line(start);
            line.valid |= mask(&part);
            line.dirty |= mask(&part);
            let (these, rest) = bytes.split_at(part.len());
            line.bytes[part].copy_from_slice(these);
            bytes = rest;
        }
        Ok(())
    }

    /// A system-scope acquire.
    pub fn invalidate(&mut self) {
        self.0.retain(|_, line| {
            line.valid = line.dirty;
            line.dirty != 0
        });
    }

    /// A system-scope release.
    pub fn write_back(&mut self) {
        for (&start, line) in self.0.iter_mut().filter(|(_, line)| line.dirty != 0) {
            for byte in (0..LINE).filter(|&byte| line.dirty >> byte & 1 == 1) {
                // SAFETY: the byte was mapped when it was written, and unmapping discards such writes.
                unsafe { ptr::write_volatile(behind(start).add(byte), line.bytes[byte]) };
            }
            line.dirty = 0;
        }
    }

    /// Forgets the writes to whole lines that are being unmapped, and says whether there were any.
    pub fn discard_writes(&mut self, address: u64, len: usize) -> bool {
        let lines = self.0.range_mut(address..address + len as u64);
        lines.fold(false, |any, (_, line)| any | (std::mem::take(&mut line.dirty) != 0))
    }

    fn line(&mut self, start: u64) -> &mut Line {
        self.0.entry(start).or_insert(Line { bytes: [0; LINE], valid: 0, dirty: 0 })
    }
}

fn behind(address: u64) -> *mut u8 {
    (address % DISTANCE) as *mut u8
}

/// The lines of a range, and the part of each that it covers.
fn lines(address: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let (first, end) = (address as usize, address as usize + len);
    let part = move |line: usize| (line as u64, first.saturating_sub(line)..LINE.min(end - line));
    (first / LINE * LINE..end).step_by(LINE).map(part).filter(|(_, part)| !part.is_empty())
}

fn mask(part: &Range<usize>) -> u128 {
    u128::MAX >> (LINE - part.len()) << part.start
}
