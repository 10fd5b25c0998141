//! The worker threads. They drain rings that nobody waits on, and join long tasks.
//!
//! There is one worker for each core. Kernels cannot be preempted, so work could starve behind kernels that run
//! for long or that wait for it. A watchdog thread then adds extra workers, which leave again when they are idle.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ochre_agent::{Priority, Result, Signal};
use ochre_os::{self as os, Condvar, Mutex, MutexGuard, spin};

use crate::job::Job;
use crate::ring::HostRing;
use crate::scratch::Scratch;
use crate::task::Task;

/// About how long it takes to wake a worker. Shorter work is done before a worker could help with it.
pub(crate) const WAKE_COST_NANOS: u64 = 25_000;
/// How long an idle thread looks for more work before it sleeps.
pub(crate) const SPIN: Duration = Duration::from_micros(100);
/// How long work may starve, with no worker taking any, before the watchdog adds a worker.
const STARVATION: Duration = Duration::from_millis(20);
/// How long an extra worker stays with nothing to do.
const EXTRA_WORKER_IDLE: Duration = Duration::from_secs(1);
const MAX_EXTRA_WORKERS: usize = 256;

pub(crate) struct Workers {
    pub cores: usize,
    /// The cores that a sub-device's workers are bound to.
    affinity: Option<Vec<usize>>,
    /// The bytes of scratch that all the threads of one task may use together.
    pub budget: usize,
    state: Mutex<State>,
    /// Idle workers sleep on this.
    offered: Condvar,
    /// The watchdog sleeps on this.
    all_busy: Condvar,
    /// It grows whenever a ring or a job is offered to the workers. Idle workers spin on it before they sleep.
    offers: AtomicU64,
    /// The scratch that application threads borrow while they run tasks.
    spare_scratch: Mutex<Vec<Scratch>>,
}

#[derive(Default)]
struct State {
    /// The rings that have tasks and no thread. In both lists, a higher priority comes first.
    rings: VecDeque<Arc<HostRing>>,
    jobs: Vec<(Priority, Arc<Job<Task>>)>,
    threads: usize,
    spinning: usize,
    sleeping: usize,
    /// Counts the times that a worker has taken a ring or joined a job.
    taken: u64,
    watchdog: Watchdog,
    closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Watchdog {
    #[default]
    NotStarted,
    Asleep,
    Watching,
}

impl State {
    /// How many more threads the rings and the jobs could use.
    fn threads_wanted(&self) -> usize {
        self.rings.len() + self.jobs.iter().map(|(_, job)| job.helpers_wanted() as usize).sum::<usize>()
    }

    /// Whether some work may never end unless another thread takes it up.
    fn has_starving_work(&self) -> bool {
        !self.rings.is_empty()
            || self.jobs.iter().any(|(_, job)| job.task.may_wait() && job.helpers_wanted() > 0)
    }
}

impl Workers {
    pub fn new(cores: usize, budget: usize, affinity: Option<Vec<usize>>) -> Arc<Self> {
        Arc::new(Self {
            cores,
            affinity,
            budget,
            state: Mutex::default(),
            offered: Condvar::new(),
            all_busy: Condvar::new(),
            offers: AtomicU64::new(0),
            spare_scratch: Mutex::default(),
        })
    }

    pub fn are_bound(&self) -> bool {
        self.affinity.is_some()
    }

    /// Makes sure that there is a worker. With one, every ring is drained in the end.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.threads == 0 { self.add_thread(&mut state) } else { Ok(()) }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let workers = self.clone();
        os::spawn("ochre-cpu", move || workers.serve())?;
        state.threads += 1;
        Ok(())
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.offered.notify_all();
        self.all_busy.notify_all();
    }

    pub fn offer_ring(self: &Arc<Self>, ring: Arc<HostRing>) {
        let mut state = self.state.lock();
        let place = state.rings.partition_point(|other| other.priority >= ring.priority);
        state.rings.insert(place, ring);
        self.wake_workers(state);
    }

    /// Lends `body` a scratch.
    pub fn with_scratch(&self, body: impl FnOnce(&mut Scratch)) {
        let mut scratch = self.spare_scratch.lock().pop().unwrap_or_default();
        body(&mut scratch);
        self.spare_scratch.lock().push(scratch);
    }

    /// Runs a task to its end, and returns when it started and ended. This thread starts alone, unless the task
    /// is expected to be long. As soon as it proves to be long, the remaining units become a job.
    ///
    /// If its groups may wait for one another, it is shared from the start and each thread claims one group at
    /// a time. As on a GPU, the lowest unfinished groups then run together, one on each core.
    pub fn execute(
        self: &Arc<Self>,
        task: Task,
        ring: &HostRing,
        scratch: &mut Scratch,
    ) -> Result<Range<u64>> {
        task.prepare(scratch)?;
        let (units, start) = (task.units(), os::now());
        let (mut done, mut now) = (0, start);
        let mut worth_sharing = task.may_wait() || task.estimated_nanos() > WAKE_COST_NANOS;
        while done < units {
            if worth_sharing && self.cores > 1 && units - done > 1 {
                self.execute_as_job(task, done, now - start, ring, scratch);
                return Ok(start..os::now());
            }
            // The first step is 1/32 of the task, and each later one is three times all before it, so the clock
            // is read only a few times.
            let next = units.min(done + (units / 32).max(3 * done).max(1));
            task.run(done..next, scratch);
            done = next;
            now = os::now();
            let remaining_nanos = (now - start).saturating_mul(units - done) / done;
            worth_sharing = remaining_nanos > WAKE_COST_NANOS;
        }
        task.record_time(now - start);
        Ok(start..now)
    }

    /// Runs the rest of a task together with other threads. This thread has run the first `done` units alone, in
    /// `nanos_alone`.
    fn execute_as_job(
        self: &Arc<Self>,
        task: Task,
        done: u64,
        nanos_alone: u64,
        ring: &HostRing,
        scratch: &mut Scratch,
    ) {
        let units = task.units();
        let threads = (units - done).min(self.cores.min(task.max_threads(self.budget)) as u64);
        let max_chunk = if task.may_wait() { 1 } else { u64::MAX };
        let job = Arc::new(Job::new(task, done..units, threads, max_chunk));
        ring.publish_job(Some(job.clone()));
        let mut state = self.state.lock();
        let place = state.jobs.partition_point(|&(priority, _)| priority >= ring.priority);
        state.jobs.insert(place, (ring.priority, job.clone()));
        self.wake_workers(state);

        let (mut own_units, joined) = (done, os::now());
        job.work(|units| {
            own_units += units.end - units.start;
            job.task.run(units, scratch);
        });
        // The whole task's time is extrapolated from this thread's part of it.
        let own_nanos = nanos_alone + (os::now() - joined);
        job.task.record_time(own_nanos.saturating_mul(units) / own_units.max(1));

        ring.publish_job(None);
        self.state.lock().jobs.retain(|(_, other)| !Arc::ptr_eq(other, &job));
        while !spin(SPIN, || job.finished.value() == 0) {
            job.finished.sleep(Duration::from_secs(1));
        }
    }

    /// Makes enough threads look at the offers, starting new ones if there are too few.
    fn wake_workers(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        self.offers.fetch_add(1, Ordering::Relaxed);
        let missing = state.threads_wanted().saturating_sub(state.spinning);
        let woken = missing.min(state.sleeping);
        if let Err(error) = self.add_threads(&mut state, missing - woken) {
            tracing::warn!("the CPU goes on with {} workers: {error}", state.threads);
        }
        drop(state);
        for _ in 0..woken {
            self.offered.notify_one();
        }
    }

    /// Starts `wanted` workers, up to one for each core. If that is too few, it alerts the watchdog.
    fn add_threads(self: &Arc<Self>, state: &mut State, wanted: usize) -> io::Result<()> {
        let allowed = self.cores.saturating_sub(state.threads);
        for _ in 0..wanted.min(allowed) {
            self.add_thread(state)?;
        }
        if wanted > allowed && state.has_starving_work() {
            match state.watchdog {
                Watchdog::NotStarted => {
                    let workers = self.clone();
                    os::spawn("ochre-cpu-watch", move || workers.watch_for_starvation())?;
                }
                Watchdog::Asleep => self.all_busy.notify_one(),
                Watchdog::Watching => {}
            }
            state.watchdog = Watchdog::Watching;
        }
        Ok(())
    }

    /// The body of the watchdog's thread.
    fn watch_for_starvation(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.closed {
            if !state.has_starving_work() {
                state.watchdog = Watchdog::Asleep;
                self.all_busy.wait(&mut state);
                continue;
            }
            state.watchdog = Watchdog::Watching;
            let taken = state.taken;
            self.all_busy.wait_for(&mut state, STARVATION);
            let all_stuck = state.taken == taken && state.spinning + state.sleeping == 0;
            if all_stuck
                && state.has_starving_work()
                && state.threads < self.cores + MAX_EXTRA_WORKERS
                && let Err(error) = self.add_thread(&mut state)
            {
                tracing::debug!("the CPU cannot add a worker: {error}");
            }
        }
    }

    /// The body of a worker's thread.
    fn serve(&self) {
        if let Some(Err(error)) = self.affinity.as_deref().map(os::bind_to_cores) {
            tracing::warn!("a worker cannot be bound to its sub-device's cores: {error}");
        }
        let mut scratch = Scratch::default();
        let mut state = self.state.lock();
        while !state.closed {
            if let Some(ring) = state.rings.pop_front() {
                state.taken += 1;
                MutexGuard::unlocked(&mut state, || ring.serve(&mut scratch));
            } else if let Some((_, job)) = state.jobs.iter().find(|(_, job)| job.try_join()).cloned() {
                state.taken += 1;
                MutexGuard::unlocked(&mut state, || help(job, &mut scratch));
            } else {
                let seen = self.offers.load(Ordering::Relaxed);
                let offered = || self.offers.load(Ordering::Relaxed) != seen;
                state.spinning += 1;
                MutexGuard::unlocked(&mut state, || spin(SPIN, offered));
                state.spinning -= 1;
                if !offered() && !state.closed {
                    state.sleeping += 1;
                    if state.threads > self.cores {
                        self.offered.wait_for(&mut state, EXTRA_WORKER_IDLE);
                    } else {
                        self.offered.wait(&mut state);
                    }
                    state.sleeping -= 1;
                    if state.threads > self.cores && !offered() {
                        state.threads -= 1;
                        return;
                    }
                }
            }
        }
    }
}

/// Works on a job that this thread has joined. If it cannot allocate the scratch, it leaves the job to the
/// other threads.
pub(crate) fn help(job: Arc<Job<Task>>, scratch: &mut Scratch) {
    if job.task.prepare(scratch).is_ok() {
        job.work(|units| job.task.run(units, scratch));
    }
    scratch.trim();
}
