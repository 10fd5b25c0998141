//! A ring: tasks that run one after another, on whichever thread has claimed the ring.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use ochre_agent::{Error, Fences, Packet, Result, Ring, Signal};
use ochre_sync::{Mutex, MutexGuard, spin};

use crate::job::Job;
use crate::scratch::Scratch;
use crate::signal::HostSignal;
use crate::task::Task;
use crate::workers::{self, SPIN, WORTH_WAKING, Workers};

pub(crate) struct HostRing {
    this: Weak<Self>,
    workers: Arc<Workers>,
    state: Mutex<State>,
    /// Counts the times that a waiter might find something new to do.
    changes: AtomicU64,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<(Task, Option<Arc<dyn Signal>>)>,
    /// The estimated nanoseconds of the tasks that were added while nobody drained the ring.
    backlog: u64,
    /// A thread is draining it.
    claimed: bool,
    /// It is on the workers' list.
    offered: bool,
    /// The running task, if others may join it.
    shared: Option<Arc<Job<Task>>>,
    fault: Option<Error>,
}

impl HostRing {
    pub fn new(workers: &Arc<Workers>) -> Arc<Self> {
        let (state, changes) = Default::default();
        Arc::new_cyclic(|this| Self { this: this.clone(), workers: workers.clone(), state, changes })
    }

    /// A worker's turn.
    pub fn serve(&self, scratch: &mut Scratch) {
        let mut state = self.state.lock();
        state.offered = false;
        self.drain(&mut state, scratch, || false);
    }

    /// Lets waiters join the running task.
    pub fn share(&self, job: Option<Arc<Job<Task>>>) {
        self.state.lock().shared = job;
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Runs tasks until there is none or the caller has had `enough`, unless another thread does.
    fn drain(&self, state: &mut MutexGuard<'_, State>, scratch: &mut Scratch, enough: impl Fn() -> bool) {
        if state.claimed {
            return;
        }
        state.claimed = true;
        while state.fault.is_none()
            && !enough()
            && let Some((task, signal)) = state.tasks.pop_front()
        {
            let ran = MutexGuard::unlocked(state, || {
                let span = self.workers.execute(task, self, scratch);
                scratch.trim();
                let span = span?;
                if let Some(signal) =
                    signal.as_deref().and_then(|s| (s as &dyn Any).downcast_ref::<HostSignal>())
                {
                    signal.time(span);
                    signal.lower();
                }
                Ok(())
            });
            state.fault = ran.err();
        }
        (state.claimed, state.backlog) = (false, 0);
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Hands the ring to the workers, if it has tasks that no thread is going to run.
    fn offer(&self, mut state: MutexGuard<'_, State>) {
        if !(state.claimed || state.offered || state.tasks.is_empty() || state.fault.is_some()) {
            state.offered = true;
            drop(state);
            self.this.upgrade().into_iter().for_each(|ring| self.workers.offer_ring(ring));
        }
    }
}

impl Ring for HostRing {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        _fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let task = Task::new(packet, self.workers.budget)?;
        let mut state = self.state.lock();
        state.backlog = state.backlog.saturating_add(task.estimate());
        state.tasks.push_back((task, completion.cloned()));
        if state.backlog > WORTH_WAKING {
            self.offer(state);
        }
        Ok(())
    }

    fn flush(&self) {
        self.offer(self.state.lock());
    }

    fn assist(&self, signal: &dyn Signal) {
        let dropped = || signal.value() < 1;
        self.workers.with_scratch(|scratch| {
            while !dropped() {
                let mut state = self.state.lock();
                if !state.claimed {
                    self.drain(&mut state, scratch, dropped);
                    return self.offer(state);
                }
                let seen = self.changes.load(Ordering::Relaxed);
                let job = state.shared.clone().filter(|job| job.take_seat());
                drop(state);
                match job {
                    Some(job) => workers::help(job, scratch),
                    None if spin(SPIN, || dropped() || self.changes.load(Ordering::Relaxed) != seen) => {}
                    None => return,
                }
            }
        });
    }

    fn fault(&self) -> Option<Error> {
        self.state.lock().fault.clone()
    }
}
