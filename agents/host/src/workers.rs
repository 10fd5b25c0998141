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

use ochre_agent::{Result, Signal, os};
use ochre_sync::{Condvar, Mutex, MutexGuard, spin};

use crate::job::Job;
use crate::ring::HostRing;
use crate::scratch::Scratch;
use crate::task::Task;

/// Work shorter than this many nanoseconds is done before another thread could wake to help.
pub(crate) const WORTH_WAKING: u64 = 25_000;
/// How long an idle thread looks for more work before it sleeps.
pub(crate) const SPIN: Duration = Duration::from_micros(100);
/// How long work may starve, with no worker taking any, before the watchdog adds a worker.
const STARVATION: Duration = Duration::from_millis(20);
/// How long an extra worker stays with nothing to do.
const EXTRA_WORKER_IDLE: Duration = Duration::from_secs(1);
const MAX_EXTRA_WORKERS: usize = 256;

pub(crate) struct Workers {
    cores: usize,
    /// The scratch that all the threads of one task may use.
    pub budget: usize,
    state: Mutex<State>,
    offered: Condvar,
    /// The watchdog sleeps on this.
    all_busy: Condvar,
    /// Counts offers, for threads that spin.
    offers: AtomicU64,
    /// For threads that only visit.
    spare: Mutex<Vec<Scratch>>,
}

#[derive(Default)]
struct State {
    rings: VecDeque<Arc<HostRing>>,
    jobs: Vec<Arc<Job<Task>>>,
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
        self.rings.len() + self.jobs.iter().map(|job| job.open_seats() as usize).sum::<usize>()
    }

    /// Whether some work may never end unless another thread takes it up.
    fn has_starving_work(&self) -> bool {
        !self.rings.is_empty() || self.jobs.iter().any(|job| job.task.may_wait() && job.open_seats() > 0)
    }
}

impl Workers {
    pub fn new(cores: usize, budget: usize) -> Arc<Self> {
        Arc::new(Self {
            cores,
            budget,
            state: Mutex::default(),
            offered: Condvar::new(),
            all_busy: Condvar::new(),
            offers: AtomicU64::new(0),
            spare: Mutex::default(),
        })
    }

    /// Makes sure that there is a worker. With one, every ring is drained in the end.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.threads == 0 { self.add_thread(&mut state) } else { Ok(()) }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let workers = self.clone();
        os::spawn("ochre-cpu", move || workers.serve()).map(|()| state.threads += 1)
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.offered.notify_all();
        self.all_busy.notify_all();
    }

    pub fn offer_ring(self: &Arc<Self>, ring: Arc<HostRing>) {
        let mut state = self.state.lock();
        state.rings.push_back(ring);
        self.summon(state);
    }

    /// Lends `body` a scratch.
    pub fn with_scratch(&self, body: impl FnOnce(&mut Scratch)) {
        let mut scratch = self.spare.lock().pop().unwrap_or_default();
        body(&mut scratch);
        self.spare.lock().push(scratch);
    }

    /// Runs a task to its end, and says when. This thread starts alone unless the task is known to
    /// be long, and shares the rest as soon as it proves to be.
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
        let mut long = task.may_wait() || task.estimate() > WORTH_WAKING;
        while done < units && !(long && self.cores > 1 && units - done > 1) {
            let next = units.min(done + (units / 32).max(3 * done).max(1));
            task.run(done..next, scratch);
            (done, now) = (next, os::now());
            long = (now - start).saturating_mul(units - done) / done > WORTH_WAKING;
        }
        if done == units {
            task.learn(now - start);
            return Ok(start..now);
        }
        let threads = (units - done).min(self.cores.min(task.most_threads(self.budget)) as u64);
        let longest_run = if task.may_wait() { 1 } else { u64::MAX };
        let job = Arc::new(Job::new(task, done..units, threads, longest_run));
        ring.share(Some(job.clone()));
        let mut state = self.state.lock();
        state.jobs.push(job.clone());
        self.summon(state);
        let (mut own, joined) = (0, os::now());
        job.work(|units| {
            own += units.end - units.start;
            job.task.run(units, scratch);
        });
        job.task.learn((os::now() - joined + now - start).saturating_mul(units) / (own + done).max(1));
        ring.share(None);
        self.state.lock().jobs.retain(|other| !Arc::ptr_eq(other, &job));
        while !spin(SPIN, || job.finished.value() == 0) {
            job.finished.sleep(Duration::from_secs(1));
        }
        Ok(start..os::now())
    }

    /// Makes enough threads look at the offers, starting new ones if there are too few.
    fn summon(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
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

    fn serve(&self) {
        let mut scratch = Scratch::default();
        let mut state = self.state.lock();
        while !state.closed {
            if let Some(ring) = state.rings.pop_front() {
                state.taken += 1;
                MutexGuard::unlocked(&mut state, || ring.serve(&mut scratch));
            } else if let Some(job) = state.jobs.iter().find(|job| job.take_seat()).cloned() {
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

/// Works on a job in which this thread has a seat. Without the memory for that, it leaves the job
/// to the others.
pub(crate) fn help(job: Arc<Job<Task>>, scratch: &mut Scratch) {
    if job.task.prepare(scratch).is_ok() {
        job.work(|units| job.task.run(units, scratch));
    }
    scratch.trim();
}
