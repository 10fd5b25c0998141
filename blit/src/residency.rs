//! Where a buffer's current bytes are, and fetching them for a command that needs them elsewhere.
//!
//! That is needed in a context with several devices, and at a sole GPU's first use of borrowed memory.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::Result;
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};
use ochre_sync::Mutex;
use rangemap::RangeMap;
use smallvec::SmallVec;

use crate::{Site, Store};

/// The sites at which a range is current.
#[derive(Clone, PartialEq, Eq)]
enum Current {
    /// It has never been written, so any bytes will do.
    Everywhere,
    At(SmallVec<[Site; 2]>),
}

pub(crate) struct Residency {
    ranges: Mutex<RangeMap<usize, Current>>,
    /// Held during a migration, so that two readers do not both make it.
    moving: Mutex<()>,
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
    pub store: Arc<Store>,
    /// The bytes.
    pub range: Range<usize>,
    /// Where the command uses them.
    pub site: Site,
    /// How.
    pub intent: Intent,
}

impl Residency {
    pub fn new(len: usize, initial: Option<Site>) -> Self {
        let current = initial.map_or(Current::Everywhere, Current::only);
        Self { ranges: Mutex::new([(0..len, current)].into_iter().collect()), moving: Mutex::new(()) }
    }
}

impl Current {
    fn only(site: Site) -> Self {
        Self::At([site].into_iter().collect())
    }
}

impl Access {
    fn needs_fetch(&self) -> bool {
        match self.store.pending_upload() {
            Some(_) => !self.replaces_the_store(),
            None => self.missing(self.range.start).is_some(),
        }
    }

    fn replaces_the_store(&self) -> bool {
        self.intent == Intent::Overwrite && self.range.len() == self.store.len()
    }

    /// The first part from `start` on that is not current at the command's site, and the sites where it is.
    fn missing(&self, start: usize) -> Option<(Range<usize>, SmallVec<[Site; 2]>)> {
        let ranges =
            self.store.residency.as_ref().filter(|_| self.intent != Intent::Overwrite)?.ranges.lock();
        ranges.overlapping(start..self.range.end).find_map(|(range, current)| match current {
            Current::At(sites) if !sites.contains(&self.site) => {
                Some((range.start.max(start)..range.end.min(self.range.end), sites.clone()))
            }
            _ => None,
        })
    }

    fn fetch(&self) -> Result<()> {
        if let Some(upload) = self.store.pending_upload().filter(|_| !self.replaces_the_store()) {
            upload.get_or_try(|| self.store.transfer(0..self.store.len(), Site::Host, Site::Device(0)))?;
        }
        let Some(residency) = &self.store.residency else { return Ok(()) };
        let _moving = residency.moving.lock();
        let mut start = self.range.start;
        while let Some((range, mut sites)) = self.missing(start) {
            start = range.start;
            let source = if sites.contains(&Site::Host) { Site::Host } else { sites[0] };
            self.store.transfer(range.clone(), source, self.site)?;
            let mut ranges = residency.ranges.lock();
            // If another device has claimed part of the range meanwhile, the next round fetches that.
            let before = Current::At(sites.clone());
            let unchanged = ranges.overlapping(&range).filter(|(_, current)| **current == before);
            let parts: Vec<_> =
                unchanged.map(|(part, _)| part.start.max(range.start)..part.end.min(range.end)).collect();
            sites.push(self.site);
            parts.into_iter().for_each(|part| ranges.insert(part, Current::At(sites.clone())));
        }
        Ok(())
    }

    fn commit(&self) {
        if let Some(upload) = self.store.pending_upload() {
            // The command has replaced every byte, so there is nothing left to upload.
            upload.set(());
        }
        if let Some(residency) = self.store.residency.as_ref().filter(|_| self.intent != Intent::Read) {
            residency.ranges.lock().insert(self.range.clone(), Current::only(self.site));
        }
    }
}

/// Makes `work` bring its ranges to their sites first. That is decided when the command is ready,
/// and its writes count from when it starts, so a command that fails moves and claims nothing.
#[inline]
pub fn migrating(accesses: Vec<Access>, work: Box<dyn Work>) -> Box<dyn Work> {
    if accesses.is_empty() { work } else { Box::new(Migrating { accesses, work }) }
}

struct Migrating {
    accesses: Vec<Access>,
    work: Box<dyn Work>,
}

impl Work for Migrating {
    fn subject(&self) -> Subject<'_> {
        self.work.subject()
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        if readiness == Readiness::Gated {
            // The work prepares itself. It is never parked, since its gate may still fail.
            return self.work.route(readiness).map(|_| Route::Wait);
        }
        if self.accesses.iter().any(Access::needs_fetch) {
            Ok(Route::Fetch)
        } else {
            self.work.route(readiness)
        }
    }

    fn fetch(&mut self) -> Result<()> {
        self.accesses.iter().try_for_each(Access::fetch)?;
        self.work.fetch()
    }

    fn suspend(&mut self) {
        self.work.suspend();
    }

    fn stage(&mut self) {
        self.work.stage();
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        self.work.encode(encoder).inspect(|()| self.accesses.iter().for_each(Access::commit))
    }

    fn run(&mut self) -> Result<()> {
        self.work.run().inspect(|()| self.accesses.iter().for_each(Access::commit))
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
}
