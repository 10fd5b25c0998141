//! Unpinning and unloading wait for the whole device, so a thread of their own does them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ochre_agent::os;
use ochre_sync::{Condvar, Mutex, MutexGuard};

use crate::gpu::{Current, Gpu};

type Chore = Box<dyn FnOnce(&Current<'_>) + Send>;

#[derive(Default)]
pub(crate) struct Janitor {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the host pages that it unpins. A chore stays listed until it is done.
    chores: VecDeque<(Range<usize>, Option<Chore>)>,
    started: bool,
}

impl Gpu {
    pub fn later(self: &Arc<Self>, unpins: Range<usize>, chore: impl FnOnce(&Current<'_>) + Send + 'static) {
        let mut state = self.janitor.state.lock();
        state.chores.push_back((unpins, Some(Box::new(chore))));
        if !state.started {
            let gpu = self.clone();
            state.started = os::spawn("ochre-cuda", move || gpu.do_chores()).is_ok();
        }
        self.janitor.changed.notify_all();
    }

    /// Waits a moment for the old pins of these pages to go, and says whether they have.
    pub fn await_unpinned(&self, pages: &Range<usize>, limit: Duration) -> bool {
        let (start, mut state) = (Instant::now(), self.janitor.state.lock());
        while state.chores.iter().any(|(old, _)| old.start < pages.end && pages.start < old.end) {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return false };
            self.janitor.changed.wait_for(&mut state, left);
        }
        true
    }

    fn do_chores(&self) {
        let mut state = self.janitor.state.lock();
        loop {
            match state.chores.front_mut().and_then(|(_, chore)| chore.take()) {
                Some(chore) => {
                    MutexGuard::unlocked(&mut state, || {
                        self.enter().into_iter().next().map(|cuda| chore(&cuda))
                    });
                    state.chores.pop_front();
                    self.janitor.changed.notify_all();
                }
                None => self.janitor.changed.wait(&mut state),
            }
        }
    }
}
