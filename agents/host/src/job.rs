//! Sharing a task's units between threads.

use std::ops::Range;

use ochre_agent::Signal;

use crate::signal::HostSignal;
use crate::sync::{AtomicU64, Ordering};

/// Hands out each unit once, in ascending order and in shrinking runs: long ones cost few claims, and short
/// ones at the end let the threads finish together.
pub(crate) struct Job<Task> {
    pub task: Task,
    next: AtomicU64,
    end: u64,
    unfinished: AtomicU64,
    threads: u64,
    /// The most units that one claim takes.
    longest_run: u64,
    /// How many more threads may join.
    seats: AtomicU64,
    /// Drops when every unit has been run.
    pub finished: HostSignal,
}

impl<Task> Job<Task> {
    /// A job for its maker and up to `threads - 1` others. There is at least one unit.
    pub fn new(task: Task, units: Range<u64>, threads: u64, longest_run: u64) -> Self {
        Self {
            task,
            next: AtomicU64::new(units.start),
            end: units.end,
            unfinished: AtomicU64::new(units.end - units.start),
            threads,
            longest_run,
            seats: AtomicU64::new(threads - 1),
            finished: HostSignal::new(false),
        }
    }

    /// How many more threads could join and find work.
    pub fn open_seats(&self) -> u64 {
        self.seats.load(Ordering::Relaxed).min(self.end - self.next.load(Ordering::Relaxed))
    }

    pub fn take_seat(&self) -> bool {
        let take = |seats: u64| seats.checked_sub(1);
        self.open_seats() > 0 && self.seats.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }

    /// Runs units until none is left to claim.
    pub fn work(&self, mut run: impl FnMut(Range<u64>)) {
        let after = |start: u64| start + (self.end - start).div_ceil(4 * self.threads).min(self.longest_run);
        let claim = |start: u64| (start < self.end).then(|| after(start));
        let mut ran = 0;
        while let Ok(start) = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            run(start..after(start));
            ran += after(start) - start;
        }
        if ran > 0 && self.unfinished.fetch_sub(ran, Ordering::AcqRel) == ran {
            self.finished.lower();
        }
    }
}
