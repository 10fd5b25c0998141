//! Divides one task's units, which are work-groups or blocks of a copy, between threads.

use std::ops::Range;

use ochre_agent::Signal;

use crate::signal::HostSignal;
use crate::sync::atomic::{AtomicU64, Ordering};

/// A task that several threads run together, by guided self-scheduling.
///
/// Each thread claims the next chunk of units, in ascending order. The chunks shrink as the job goes on: large ones
/// keep the claims few, and small ones at the end let the threads finish together.
pub(crate) struct Job<Task> {
    pub task: Task,
    /// The first unit that no thread has claimed.
    next: AtomicU64,
    end: u64,
    /// The units that no thread has reported as run.
    unfinished: AtomicU64,
    threads: u64,
    /// The most units that one claim takes.
    max_chunk: u64,
    /// How many more threads may join.
    free_helper_slots: AtomicU64,
    /// It is lowered when every unit has been run.
    pub finished: HostSignal,
}

impl<Task> Job<Task> {
    /// A job for the calling thread and up to `threads - 1` helpers. There is at least one unit.
    pub fn new(task: Task, units: Range<u64>, threads: u64, max_chunk: u64) -> Self {
        Self {
            task,
            next: AtomicU64::new(units.start),
            end: units.end,
            unfinished: AtomicU64::new(units.end - units.start),
            threads,
            max_chunk,
            free_helper_slots: AtomicU64::new(threads - 1),
            finished: HostSignal::new(false),
        }
    }

    /// How many more threads could join and find work.
    pub fn helpers_wanted(&self) -> u64 {
        self.free_helper_slots.load(Ordering::Relaxed).min(self.end - self.next.load(Ordering::Relaxed))
    }

    /// Returns whether the calling thread may help, and counts it if so.
    pub fn try_join(&self) -> bool {
        let take = |slots: u64| slots.checked_sub(1);
        self.helpers_wanted() > 0
            && self.free_helper_slots.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }

    /// Runs units until none is left to claim.
    pub fn work(&self, mut run: impl FnMut(Range<u64>)) {
        let chunk_end =
            |start: u64| start + (self.end - start).div_ceil(4 * self.threads).min(self.max_chunk);
        let claim = |start: u64| (start < self.end).then(|| chunk_end(start));
        let mut ran = 0;
        while let Ok(start) = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            run(start..chunk_end(start));
            ran += chunk_end(start) - start;
        }
        if ran > 0 && self.unfinished.fetch_sub(ran, Ordering::AcqRel) == ran {
            self.finished.lower();
        }
    }
}
