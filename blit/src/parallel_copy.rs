//! Threads that share the host's copies of a staged transfer. One thread's `memcpy` is slower than the link.
//!
//! The helpers only copy. The driver is called from one thread, because a call costs twice as much
//! when it follows another core's.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use ochre_agent::HostPtr;
use ochre_events::Scheduler;
use ochre_os::{self as os, Mutex, spin};

use crate::Rect;

/// The bytes that a thread takes at a time.
const PART: usize = 64 << 10;
/// How long a helper waits for the next copy before it leaves.
const SPIN: Duration = Duration::from_micros(200);

/// The helpers of one transfer. They leave when it is dropped.
pub(crate) struct ParallelCopy<'a> {
    scheduler: &'a Scheduler,
    wanted_helpers: usize,
    queue: Arc<JobQueue>,
}

#[derive(Default)]
struct JobQueue {
    /// Oldest first.
    jobs: Mutex<VecDeque<Arc<CopyJob>>>,
    /// Counts the jobs that have been added, for helpers that spin.
    added: AtomicUsize,
    /// The helpers that have been asked for, and have not left.
    helpers: AtomicUsize,
    closed: AtomicBool,
}

struct CopyJob {
    rect: Rect<HostPtr>,
    uncached: bool,
    parts: usize,
    /// The index of the next part that no thread has taken.
    next_part: AtomicUsize,
    copied_parts: AtomicUsize,
}

/// A copy that is under way. Dropping it has the effect of [`Self::join`].
pub(crate) struct JoinHandle(Arc<CopyJob>);

impl<'a> ParallelCopy<'a> {
    pub fn new(scheduler: &'a Scheduler, helpers: usize) -> Self {
        Self { scheduler, wanted_helpers: helpers, queue: Arc::default() }
    }

    /// Asks for any helpers that are missing.
    pub fn start_helpers(&self) {
        while self.queue.helpers.load(Ordering::Relaxed) < self.wanted_helpers {
            self.queue.helpers.fetch_add(1, Ordering::Relaxed);
            let queue = self.queue.clone();
            self.scheduler.spawn(move || queue.run_helper());
        }
    }

    /// Starts a copy. If it is `uncached`, long rows are written past the caches.
    ///
    /// # Safety
    /// Both sides stay valid until the handle is dropped, which it must be.
    pub unsafe fn start(&self, rect: Rect<HostPtr>, uncached: bool) -> JoinHandle {
        let job = Arc::new(CopyJob {
            rect,
            uncached: uncached && rect.size[0] >= os::page_size(),
            parts: rect.pieces(PART),
            next_part: AtomicUsize::new(0),
            copied_parts: AtomicUsize::new(0),
        });
        if self.wanted_helpers > 0 {
            let mut jobs = self.queue.jobs.lock();
            jobs.retain(|earlier| earlier.has_parts_left());
            jobs.push_back(job.clone());
            drop(jobs);
            self.queue.added.fetch_add(1, Ordering::Relaxed);
            self.start_helpers();
        }
        JoinHandle(job)
    }
}

impl Drop for ParallelCopy<'_> {
    fn drop(&mut self) {
        self.queue.closed.store(true, Ordering::Relaxed);
    }
}

impl JobQueue {
    fn run_helper(&self) {
        let is_closed = || self.closed.load(Ordering::Relaxed);
        while !is_closed() {
            let seen = self.added.load(Ordering::Relaxed);
            let oldest = self.jobs.lock().iter().find(|job| job.has_parts_left()).cloned();
            if let Some(job) = oldest {
                job.copy_parts();
            } else if !spin(SPIN, || is_closed() || self.added.load(Ordering::Relaxed) != seen) {
                break;
            }
        }
        self.helpers.fetch_sub(1, Ordering::Relaxed);
    }
}

impl CopyJob {
    fn has_parts_left(&self) -> bool {
        self.next_part.load(Ordering::Relaxed) < self.parts
    }

    /// Copies parts until none is left to take.
    fn copy_parts(&self) {
        let copy = if self.uncached { os::copy_uncached } else { ptr::copy };
        let mut copied = 0;
        loop {
            let part = self.next_part.fetch_add(1, Ordering::Relaxed);
            if part >= self.parts {
                break;
            }
            // SAFETY: this part is not counted as copied yet, so the handle still keeps both sides valid.
            unsafe { self.rect.piece(PART, part).copy_rows(copy) };
            copied += 1;
        }
        self.copied_parts.fetch_add(copied, Ordering::Release);
    }
}

impl JoinHandle {
    /// Copies the parts that no helper has taken, and waits for the rest.
    pub fn join(self) {}
}

impl Drop for JoinHandle {
    fn drop(&mut self) {
        let job = &self.0;
        job.copy_parts();
        // A helper that takes longer than this has been descheduled, so spinning would not help.
        while !spin(SPIN, || job.copied_parts.load(Ordering::Acquire) == job.parts) {
            thread::sleep(SPIN / 4);
        }
    }
}
