//! A ring: tasks that run one after another, on whichever thread has claimed the ring.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use ochre_agent::{Error, Fences, Packet, Priority, Result, Ring, Signal};
use ochre_os::{Mutex, MutexGuard, rank, spin};

use crate::job::Job;
use crate::scratch::Scratch;
use crate::signal::HostSignal;
use crate::task::Task;
use crate::workers::{self, SPIN, WAKE_COST_NANOS, Workers};

pub(crate) struct HostRing {
    this: Weak<Self>,
    workers: Arc<Workers>,
    pub priority: Priority,
    state: Mutex<State, rank::AgentRing>,
    /// It grows whenever the ring is released or its running job changes. Waiting threads spin on it.
    changes: AtomicU64,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<(Task, Option<Arc<dyn Signal>>)>,
    /// The estimated nanoseconds of the tasks that were added while nobody drained the ring.
    backlog_nanos: u64,
    /// A thread is draining it.
    claimed: bool,
    /// It is in the workers' list of rings to drain.
    offered: bool,
    /// The running task, if others may join it.
    running_job: Option<Arc<Job<Task>>>,
    fault: Option<Error>,
}

impl HostRing {
    pub fn new(workers: &Arc<Workers>, priority: Priority) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            workers: workers.clone(),
            priority,
            state: Mutex::default(),
            changes: AtomicU64::new(0),
        })
    }

    /// Drains the ring on a worker that has taken it from the workers' list.
    pub fn serve(&self, scratch: &mut Scratch) {
        let mut state = self.state.lock();
        state.offered = false;
        self.drain(&mut state, scratch, || false);
    }

    /// Publishes the running job, so that threads which wait for this ring can help with it.
    pub fn publish_job(&self, job: Option<Arc<Job<Task>>>) {
        self.state.lock().running_job = job;
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Runs tasks until there is none left or `should_stop` says so. It returns at once if another thread is
    /// draining the ring.
    fn drain(
        &self,
        state: &mut MutexGuard<'_, State, rank::AgentRing>,
        scratch: &mut Scratch,
        should_stop: impl Fn() -> bool,
    ) {
        if state.claimed {
            return;
        }
        state.claimed = true;
        while state.fault.is_none()
            && !should_stop()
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
        state.claimed = false;
        state.backlog_nanos = 0;
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Hands the ring to the workers, if it has tasks that no thread is going to run.
    fn offer(&self, mut state: MutexGuard<'_, State, rank::AgentRing>) {
        if !(state.claimed || state.offered || state.tasks.is_empty() || state.fault.is_some()) {
            state.offered = true;
            drop(state);
            if let Some(ring) = self.this.upgrade() {
                self.workers.offer_ring(ring);
            }
        }
    }
}

// SAFETY: one thread at a time runs the tasks, in order, and a refused packet never becomes a task.
unsafe impl Ring for HostRing {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        _fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let task = Task::new(packet, self.workers.budget, self.workers.cores)?;
        let mut state = self.state.lock();
        state.backlog_nanos = state.backlog_nanos.saturating_add(task.estimated_nanos());
        state.tasks.push_back((task, completion.cloned()));
        if state.backlog_nanos > WAKE_COST_NANOS {
            self.offer(state);
        }
        Ok(())
    }

    fn flush(&self) {
        self.offer(self.state.lock());
    }

    fn assist(&self, signal: &dyn Signal) {
        // The application's threads are not on a sub-device's cores.
        if self.workers.are_bound() {
            return self.flush();
        }
        let is_lowered = || signal.value() < 1;
        self.workers.with_scratch(|scratch| {
            while !is_lowered() {
                let mut state = self.state.lock();
                if !state.claimed {
                    self.drain(&mut state, scratch, is_lowered);
                    self.offer(state);
                    return;
                }
                let seen = self.changes.load(Ordering::Relaxed);
                let job = state.running_job.clone().filter(|job| job.try_join());
                drop(state);
                if let Some(job) = job {
                    workers::help(job, scratch);
                    continue;
                }
                let changed = spin(SPIN, || is_lowered() || self.changes.load(Ordering::Relaxed) != seen);
                if !changed {
                    return;
                }
            }
        });
    }

    fn fault(&self) -> Option<Error> {
        self.state.lock().fault.clone()
    }
}
