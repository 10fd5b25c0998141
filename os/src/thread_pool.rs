//! Threads that start when there are jobs and leave when there are none. The last one stays, so
//! jobs still run once the system has no more threads to give.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::{Condvar, Mutex, MutexGuard, contain, spawn, spin};

/// How long a thread waits for another job.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a thread that has done a job looks for the next before it sleeps. Transfers come in bursts.
const SPIN: Duration = Duration::from_micros(150);

type Job = Box<dyn FnOnce() + Send>;

/// Starts jobs in order. Dropping it lets its threads finish the jobs that are left.
pub struct ThreadPool(Arc<Shared>);

struct Shared {
    name: &'static str,
    limit: usize,
    state: Mutex<State>,
    posted: Condvar,
    /// Counts the jobs, for threads that spin.
    posts: AtomicU64,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    busy: usize,
    spinning: usize,
    closed: bool,
}

impl ThreadPool {
    /// A pool of at most `limit` threads with this name. It starts none yet.
    pub fn new(name: &'static str, limit: usize) -> Self {
        Self(Arc::new(Shared {
            name,
            limit,
            state: Mutex::default(),
            posted: Condvar::new(),
            posts: 0.into(),
        }))
    }

    /// Makes sure that there is a thread.
    pub fn start(&self) -> io::Result<()> {
        let mut state = self.0.state.lock();
        if state.threads == 0 { self.add_thread(&mut state) } else { Ok(()) }
    }

    fn add_thread(&self, state: &mut State) -> io::Result<()> {
        let shared = self.0.clone();
        spawn(self.0.name, move || shared.run())?;
        state.threads += 1;
        Ok(())
    }

    /// Whether no job is running or waiting.
    pub fn is_idle(&self) -> bool {
        let state = self.0.state.lock();
        state.busy == 0 && state.jobs.is_empty()
    }

    /// Adds a job, and starts a thread for it if all are busy and the limit allows.
    pub fn post(&self, job: Job) {
        let mut state = self.0.state.lock();
        state.jobs.push_back(job);
        if state.threads < self.0.limit.min(state.busy + state.jobs.len())
            && let Err(error) = self.add_thread(&mut state)
        {
            tracing::warn!("cannot start another {} thread: {error}", self.0.name);
        }
        // A thread that is spinning takes a job without being woken.
        let needs_wake_up = state.jobs.len() > state.spinning;
        self.0.posts.fetch_add(1, Ordering::Relaxed);
        drop(state);
        if needs_wake_up {
            self.0.posted.notify_one();
        }
    }
}

impl Shared {
    fn run(&self) {
        let mut state = self.state.lock();
        let mut last_job_ended = None::<Instant>;
        loop {
            if let Some(job) = state.jobs.pop_front() {
                state.busy += 1;
                MutexGuard::unlocked(&mut state, || contain(job));
                state.busy -= 1;
                last_job_ended = Some(Instant::now());
            } else if state.closed {
                break;
            } else if let Some(left) = last_job_ended.and_then(|since| SPIN.checked_sub(since.elapsed())) {
                let seen = self.posts.load(Ordering::Relaxed);
                state.spinning += 1;
                MutexGuard::unlocked(&mut state, || {
                    spin(left, || self.posts.load(Ordering::Relaxed) != seen)
                });
                state.spinning -= 1;
            } else if state.threads == 1 {
                self.posted.wait(&mut state);
            } else if !self.posted.wait_for(&mut state, IDLE_TIMEOUT)
                && state.jobs.is_empty()
                && state.threads > 1
            {
                break;
            }
        }
        state.threads -= 1;
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.posted.notify_all();
    }
}
