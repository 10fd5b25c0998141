//! Where a buffer's current bytes are, and fetching them for a command that needs them elsewhere.
//!
//! That is needed in a context with several devices, and at a sole GPU's first use of borrowed memory.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::Result;
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};
use ochre_os::{Mutex, rank};
use rangemap::RangeMap;
use smallvec::{SmallVec, smallvec};

use crate::{Location, Storage};

type Locations = SmallVec<[Location; 2]>;

/// Where a range of bytes is current.
#[derive(Clone, PartialEq, Eq)]
enum Current {
    /// It has never been written, so any bytes will do.
    Everywhere,
    At(Locations),
}

pub(crate) struct Residency {
    ranges: Mutex<RangeMap<usize, Current>>,
    /// Held during a migration, so that two readers do not both make it.
    migrating: Mutex<(), rank::Migration>,
}

/// What a command does with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It only reads.
    Read,
    /// It may read, and write some bytes.
    Change,
    /// It replaces every byte.
    Overwrite,
}

/// A range of a buffer that a command uses.
#[derive(Clone)]
pub struct Access {
    /// The buffer.
    pub storage: Arc<Storage>,
    /// The bytes.
    pub range: Range<usize>,
    /// Where the command uses them.
    pub location: Location,
    /// How it uses them.
    pub intent: Intent,
}

impl Residency {
    /// For a buffer whose initial contents, if it has any, are at one location.
    pub fn new(len: usize, initial: Option<Location>) -> Self {
        let current = initial.map_or(Current::Everywhere, |location| Current::At(smallvec![location]));
        Self { ranges: Mutex::new([(0..len, current)].into_iter().collect()), migrating: Mutex::new(()) }
    }

    /// The first part of `range` that is not current at `location`, and where it is current.
    fn first_missing(&self, range: Range<usize>, location: Location) -> Option<(Range<usize>, Locations)> {
        self.ranges.lock().overlapping(&range).find_map(|(part, current)| match current {
            Current::At(sources) if !sources.contains(&location) => {
                Some((intersection(part, &range), sources.clone()))
            }
            _ => None,
        })
    }

    /// Records that a range which was current at `sources` has been copied to `location`. Any part that
    /// another command has begun to write meanwhile is left as it is, and so is still missing.
    fn add_copy(&self, range: &Range<usize>, sources: Locations, location: Location) {
        let mut with_copy = sources.clone();
        with_copy.push(location);
        let before = Current::At(sources);
        let mut ranges = self.ranges.lock();
        let unchanged = ranges.overlapping(range).filter(|(_, current)| **current == before);
        let unchanged: Vec<_> = unchanged.map(|(part, _)| intersection(part, range)).collect();
        for part in unchanged {
            ranges.insert(part, Current::At(with_copy.clone()));
        }
    }
}

fn intersection(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

impl Access {
    fn needs_fetch(&self) -> bool {
        if self.storage.pending_upload().is_some() {
            return !self.overwrites_the_buffer();
        }
        self.residency_to_check()
            .is_some_and(|residency| residency.first_missing(self.range.clone(), self.location).is_some())
    }

    fn overwrites_the_buffer(&self) -> bool {
        self.intent == Intent::Overwrite && self.range.len() == self.storage.size()
    }

    /// The buffer's residency, unless the command needs none of the old bytes.
    fn residency_to_check(&self) -> Option<&Residency> {
        self.storage.residency.as_ref().filter(|_| self.intent != Intent::Overwrite)
    }

    fn fetch(&self) -> Result<()> {
        let storage = &self.storage;
        if let Some(upload) = storage.pending_upload().filter(|_| !self.overwrites_the_buffer()) {
            upload.get_or_try(|| storage.transfer(0..storage.size(), Location::Host, Location::Device(0)))?;
        }
        let Some(residency) = self.residency_to_check() else { return Ok(()) };
        let _migrating = residency.migrating.lock();
        let mut left = self.range.clone();
        while let Some((missing, sources)) = residency.first_missing(left.clone(), self.location) {
            let source = if sources.contains(&Location::Host) { Location::Host } else { sources[0] };
            storage.transfer(missing.clone(), source, self.location)?;
            residency.add_copy(&missing, sources, self.location);
            left.start = missing.start;
        }
        Ok(())
    }

    /// Records that the command has begun. What it writes is now current only where it writes it.
    fn record_writes(&self) {
        if let Some(upload) = self.storage.pending_upload() {
            // The command replaces every byte, so there is nothing left to upload.
            upload.set(());
        }
        if let Some(residency) = self.storage.residency.as_ref().filter(|_| self.intent != Intent::Read) {
            residency.ranges.lock().insert(self.range.clone(), Current::At(smallvec![self.location]));
        }
    }
}

/// Makes `work` bring its ranges to their locations first. That is decided when the command is ready,
/// and its writes count from when it starts, so a command that is terminated changes nothing.
#[inline]
pub fn migrating(accesses: Vec<Access>, work: Box<dyn Work>) -> Box<dyn Work> {
    if accesses.is_empty() { work } else { Box::new(Migrating { accesses, work }) }
}

struct Migrating {
    accesses: Vec<Access>,
    work: Box<dyn Work>,
}

impl Migrating {
    fn record_writes(&self) {
        for access in &self.accesses {
            access.record_writes();
        }
    }
}

impl Work for Migrating {
    fn subject(&self) -> Subject<'_> {
        self.work.subject()
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        if readiness == Readiness::Blocked {
            // The work prepares itself. It is never parked, since its writes would count as begun
            // while its gate may still fail.
            self.work.route(readiness)?;
            return Ok(Route::Wait);
        }
        if self.accesses.iter().any(Access::needs_fetch) {
            Ok(Route::Fetch)
        } else {
            self.work.route(readiness)
        }
    }

    fn fetch(&mut self) -> Result<()> {
        for access in &self.accesses {
            access.fetch()?;
        }
        self.work.fetch()
    }

    fn suspend(&mut self) {
        self.work.suspend();
    }

    fn stage(&mut self) {
        self.work.stage();
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        self.work.encode(encoder)?;
        self.record_writes();
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.work.run()?;
        self.record_writes();
        Ok(())
    }

    fn finish(&mut self) {
        self.work.finish();
    }

    fn has_output(&self) -> bool {
        self.work.has_output()
    }

    fn write_output(&mut self) {
        self.work.write_output();
    }

    fn nanos_in_children(&self) -> u64 {
        self.work.nanos_in_children()
    }
}
