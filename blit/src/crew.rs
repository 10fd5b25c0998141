//! Threads that share the host's half of a staged transfer. One thread's `memcpy` is slower than the link.
//!
//! They only copy. The driver stays with one thread, because a call costs twice as much when it follows
//! another core's.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use ochre_agent::{copy_uncached, os};
use ochre_events::Scheduler;
use ochre_sync::{Mutex, spin};

use crate::Rect;

/// The bytes that a thread takes at a time.
const PART: usize = 64 << 10;
/// How long a helper waits for the next copy before it leaves.
const SPIN: Duration = Duration::from_micros(200);

/// The helpers of one transfer. They leave when it is dropped.
pub(crate) struct Crew<'a> {
    scheduler: &'a Scheduler,
    size: usize,
    board: Arc<Board>,
}

#[derive(Default)]
struct Board {
    /// Oldest first.
    chores: Mutex<VecDeque<Arc<Chore>>>,
    posts: AtomicUsize,
    /// The helpers that have been called, and have not left.
    helpers: AtomicUsize,
    closed: AtomicBool,
}

struct Chore {
    rect: Rect,
    uncached: bool,
    parts: usize,
    claimed: AtomicUsize,
    done: AtomicUsize,
}

/// A copy that is under way. Dropping it joins in, and waits for its end.
pub(crate) struct Ticket(Arc<Chore>);

impl<'a> Crew<'a> {
    pub fn new(scheduler: &'a Scheduler, helpers: usize) -> Self {
        Self { scheduler, size: helpers, board: Arc::default() }
    }

    /// Calls any helpers that are missing.
    pub fn gather(&self) {
        while self.board.helpers.load(Ordering::Relaxed) < self.size {
            self.board.helpers.fetch_add(1, Ordering::Relaxed);
            let board = self.board.clone();
            self.scheduler.spawn(move || board.serve());
        }
    }

    /// Starts a copy. If it is `uncached`, long rows are written past the caches.
    ///
    /// # Safety
    /// Both sides are host addresses that stay valid until the ticket is dropped, which it must be.
    pub unsafe fn post(&self, rect: Rect, uncached: bool) -> Ticket {
        let (uncached, parts) = (uncached && rect.size[0] >= os::PAGE, rect.pieces(PART));
        let chore = Arc::new(Chore { rect, uncached, parts, claimed: 0.into(), done: 0.into() });
        if self.size > 0 {
            let mut chores = self.board.chores.lock();
            chores.retain(|earlier| earlier.is_open());
            chores.push_back(chore.clone());
            drop(chores);
            self.board.posts.fetch_add(1, Ordering::Relaxed);
            self.gather();
        }
        Ticket(chore)
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        self.board.closed.store(true, Ordering::Relaxed);
    }
}

impl Board {
    fn serve(&self) {
        let closed = || self.closed.load(Ordering::Relaxed);
        while !closed() {
            let seen = self.posts.load(Ordering::Relaxed);
            let oldest = self.chores.lock().iter().find(|chore| chore.is_open()).cloned();
            match oldest {
                Some(chore) => chore.work(),
                None if spin(SPIN, || closed() || self.posts.load(Ordering::Relaxed) != seen) => {}
                None => break,
            }
        }
        self.helpers.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Chore {
    fn is_open(&self) -> bool {
        self.claimed.load(Ordering::Relaxed) < self.parts
    }

    fn work(&self) {
        let claims = std::iter::repeat_with(|| self.claimed.fetch_add(1, Ordering::Relaxed));
        let mut copied = 0;
        for part in claims.take_while(|&part| part < self.parts) {
            // SAFETY: this part is not done, so the ticket still keeps both sides valid.
            unsafe {
                self.rect.piece(PART, part).copy_rows(if self.uncached { copy_uncached } else { ptr::copy })
            };
            copied += 1;
        }
        self.done.fetch_add(copied, Ordering::Release);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.work();
        // A helper that is this late has lost its core.
        while !spin(SPIN, || self.0.done.load(Ordering::Acquire) == self.0.parts) {
            thread::sleep(SPIN / 4);
        }
    }
}
