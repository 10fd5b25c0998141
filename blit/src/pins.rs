//! The counted table of pinned host memory (R5, R6).

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Agent, Costs, Error, ErrorKind, Memory, Result, os::PAGE};
use ochre_sync::{Mutex, RwLock};
use rangemap::RangeMap;
use smallvec::SmallVec;

/// Each segment of a transfer costs a packet. With more than this, staging is the better way.
const MAX_SEGMENTS: usize = 64;

/// Pins never overlap. A transfer shares the segments that others have pinned and adds its own in
/// the gaps. Nothing is cached: a segment goes with its last user.
pub(crate) struct Pins {
    agent: Arc<dyn Agent>,
    piece: usize,
    budget: usize,
    table: Mutex<Table>,
    /// Host memory that the agent itself allocated, and how far its device addresses are from it.
    lasting: RwLock<RangeMap<usize, usize>>,
}

#[derive(Default)]
struct Table {
    /// By first address.
    segments: BTreeMap<usize, Segment>,
    bytes: usize,
}

struct Segment {
    end: usize,
    pin: Box<dyn Memory>,
    /// How many transfers use each range of its pages.
    users: BTreeMap<(usize, usize), usize>,
}

/// A run of host memory that the device can reach.
#[derive(Clone)]
pub(crate) struct Run {
    pub host: Range<usize>,
    pub address: usize,
}

/// One transfer's share of the table.
pub(crate) struct Pinned {
    pins: Arc<Pins>,
    pub runs: SmallVec<[Run; 1]>,
    /// The first address of each segment in use, and the pages used of it.
    shares: SmallVec<[(usize, Range<usize>); 1]>,
}

impl Segment {
    /// Whether transfers still use all these pages. If not, the application may have freed some
    /// and mapped others there, which the pin knows nothing of.
    fn is_live(&self, pages: &Range<usize>) -> bool {
        let reach = |reached: usize, &(start, end): &(usize, usize)| {
            if start <= reached { reached.max(end) } else { reached }
        };
        self.users.keys().fold(pages.start, reach) >= pages.end
    }
}

impl Pins {
    pub fn new(agent: Arc<dyn Agent>, costs: &Costs) -> Arc<Self> {
        let (table, lasting) = Default::default();
        Arc::new(Self { agent, piece: costs.pin_piece, budget: costs.pin_budget, table, lasting })
    }

    /// Notes the owner of an allocation once, so that no transfer has to ask the driver (R8).
    pub fn remember(&self, host: Range<usize>, address: usize) {
        self.lasting.write().insert(host.clone(), address.wrapping_sub(host.start));
    }

    pub fn forget(&self, host: Range<usize>) {
        self.lasting.write().remove(host);
    }

    /// The range as a run, if it lies in memory that was remembered.
    pub fn find(&self, host: Range<usize>) -> Option<Run> {
        let lasting = self.lasting.read();
        let (_, distance) = lasting.get_key_value(&host.start).filter(|(known, _)| host.end <= known.end)?;
        Some(Run { address: host.start.wrapping_add(*distance), host })
    }

    /// Pins a range, or leaves the table as it was.
    ///
    /// # Safety
    /// The range stays mapped while the device touches it.
    pub unsafe fn pin(self: &Arc<Self>, host: Range<usize>) -> Result<Pinned> {
        let mut pinned = Pinned { pins: self.clone(), runs: SmallVec::new(), shares: SmallVec::new() };
        // Declared after `pinned`, so that it is unlocked before a partial result is dropped.
        let mut table = self.table.lock();
        let (mut at, last) = (host.start / PAGE * PAGE, host.end.next_multiple_of(PAGE));
        while at < last {
            if pinned.runs.len() == MAX_SEGMENTS {
                return Err(refusal("the range is in too many pieces"));
            }
            let covering = table.segments.range(..=at).next_back().filter(|(_, segment)| at < segment.end);
            let start = match covering {
                Some((&start, segment)) if segment.is_live(&(at..segment.end.min(last))) => start,
                Some(_) => return Err(refusal("an older pin covers pages that may have been replaced")),
                // SAFETY: the caller's promise.
                None => unsafe { self.add(&mut table, at..last) }?,
            };
            let Some(segment) = table.segments.get_mut(&start) else { break };
            let pages = at..segment.end.min(last);
            *segment.users.entry((pages.start, pages.end)).or_default() += 1;
            let run = host.start.max(pages.start)..host.end.min(pages.end);
            pinned
                .runs
                .push(Run { address: segment.pin.address() as usize + (run.start - start), host: run });
            at = pages.end;
            pinned.shares.push((start, pages));
        }
        drop(table);
        Ok(pinned)
    }

    /// Pins the first piece of these pages that no segment covers, and returns its start.
    ///
    /// # Safety
    /// As for [`Self::pin`].
    unsafe fn add(&self, table: &mut Table, pages: Range<usize>) -> Result<usize> {
        let next = table.segments.range(pages.clone()).next().map_or(pages.end, |(&start, _)| start);
        let (start, end) = (pages.start, next.min(pages.start + self.piece));
        if table.bytes + (end - start) > self.budget {
            return Err(refusal("the pin budget is spent"));
        }
        // SAFETY: the caller's promise; no segment covers these pages.
        let pin = unsafe { self.agent.pin(start..end) }?;
        table.bytes += end - start;
        table.segments.insert(start, Segment { end, pin, users: BTreeMap::new() });
        Ok(start)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let mut table = self.pins.table.lock();
        for (start, pages) in self.shares.drain(..) {
            let Some(segment) = table.segments.get_mut(&start) else { continue };
            let key = (pages.start, pages.end);
            match segment.users.get_mut(&key) {
                Some(users @ 2..) => *users -= 1,
                _ => _ = segment.users.remove(&key),
            }
            if segment.users.is_empty() {
                table.bytes -= segment.end - start;
                table.segments.remove(&start);
            }
        }
    }
}

fn refusal(reason: &'static str) -> Error {
    Error::new(ErrorKind::Refused, reason)
}
