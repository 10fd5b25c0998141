//! Binary semaphores, within a process and between processes.
//!
//! Each signal command leaves one token, which says whether it completed or was terminated. Each wait takes one, in the
//! order in which the waits were enqueued. Until then a wait is behind a gate, so it blocks no call and no other command.
//! A semaphore that has a descriptor keeps its tokens in a pipe, which a thread polls while a wait has none.

use std::collections::VecDeque;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ochre_events::{Event, Scheduler};
use ochre_os::{self as os, Condvar, Mutex, TokenPipe};

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, reject};

/// How long the polling thread waits for a token before it asks whether anybody could still send one. It also ends
/// after so long without a wait.
const POLL_PERIOD: Duration = Duration::from_millis(100);

const COMPLETED: u8 = 1;
const TERMINATED: u8 = 2;

/// Whether a wait was met, or why it never can be.
pub(crate) type Outcome = Result<(), &'static str>;

/// A binary semaphore.
pub struct Semaphore {
    scheduler: Arc<Scheduler>,
    pipe: Option<TokenPipe>,
    state: Mutex<State>,
    has_new_wait: Condvar,
}

#[derive(Default)]
struct State {
    /// The tokens, if there is no pipe.
    tokens: VecDeque<u8>,
    /// The waits that have no token yet, oldest first.
    waits: VecDeque<Arc<Wait>>,
    /// This object's signal commands that have not left their token yet.
    pending_signals: usize,
    /// The pipe has had another holder.
    is_shared: bool,
    has_polling_thread: bool,
}

/// One command's wait for one semaphore.
pub(crate) struct Wait {
    /// It opens once there is an outcome, good or bad.
    pub gate: Arc<Event>,
    pub outcome: OnceLock<Outcome>,
}

/// One command's signal of one semaphore. If it is dropped before it is [completed](Self::complete), it was terminated.
pub(crate) struct PendingSignal {
    semaphore: Arc<Semaphore>,
    token: u8,
}

impl Semaphore {
    /// A semaphore that is not signalled.
    pub fn new(context: &Context, is_exportable: bool) -> Result<Arc<Self>> {
        let pipe = is_exportable.then(TokenPipe::new).transpose();
        let pipe =
            pipe.map_err(|error| Error::new(ErrorKind::Host, format!("cannot make a pipe: {error}")))?;
        Ok(Self::with(context, pipe, State::default()))
    }

    /// A semaphore that is one with that of a descriptor from [`Self::export`]. The descriptor stays the caller's.
    pub fn import(context: &Context, descriptor: BorrowedFd<'_>) -> Result<Arc<Self>> {
        match TokenPipe::import(descriptor) {
            Ok(pipe) => Ok(Self::with(context, Some(pipe), State { is_shared: true, ..State::default() })),
            Err(error) => reject!(InvalidHandle, "cannot import the semaphore: {error}"),
        }
    }

    fn with(context: &Context, pipe: Option<TokenPipe>, state: State) -> Arc<Self> {
        let (scheduler, state) = (context.scheduler().clone(), Mutex::new(state));
        Arc::new(Self { scheduler, pipe, state, has_new_wait: Condvar::new() })
    }

    /// A new descriptor for the semaphore.
    pub fn export(&self) -> Result<OwnedFd> {
        let Some(pipe) = &self.pipe else { reject!(InvalidValue, "the semaphore is not exportable") };
        let descriptor =
            pipe.export().map_err(|error| Error::new(ErrorKind::Host, format!("cannot export: {error}")))?;
        self.state.lock().is_shared = true;
        Ok(descriptor)
    }

    /// Whether it has a token that no wait has taken.
    pub fn is_signalled(&self) -> bool {
        match &self.pipe {
            Some(pipe) => pipe.wait_for_token(Duration::ZERO),
            None => !self.state.lock().tokens.is_empty(),
        }
    }

    pub(crate) fn begin_signal(self: &Arc<Self>) -> PendingSignal {
        self.state.lock().pending_signals += 1;
        PendingSignal { semaphore: self.clone(), token: TERMINATED }
    }

    /// Adds a wait, whose `gate` no command depends on yet.
    pub(crate) fn begin_wait(self: &Arc<Self>, gate: Arc<Event>) -> Arc<Wait> {
        let wait = Arc::new(Wait { gate, outcome: OnceLock::new() });
        let mut state = self.state.lock();
        state.waits.push_back(wait.clone());
        let mut settled = self.give_out_tokens(&mut state);
        if self.pipe.is_some() && !state.waits.is_empty() && !state.has_polling_thread {
            let semaphore = self.clone();
            state.has_polling_thread = os::spawn("ochre-semaphore", move || semaphore.poll_pipe()).is_ok();
            if !state.has_polling_thread {
                settled.extend(state.fail_waits("no thread could be started to wait for the semaphore"));
            }
        }
        drop(state);
        self.has_new_wait.notify_one();
        open_gates(settled);
        wait
    }

    /// Gives the oldest waits the tokens that there are, and returns those waits.
    fn give_out_tokens(&self, state: &mut State) -> Vec<Arc<Wait>> {
        let mut settled = Vec::new();
        while !state.waits.is_empty()
            && let Some(token) = self.pipe.as_ref().map_or_else(|| state.tokens.pop_front(), TokenPipe::take)
            && let Some(wait) = state.waits.pop_front()
        {
            let outcome =
                if token == COMPLETED { Ok(()) } else { Err("the semaphore's signal was terminated") };
            wait.outcome.get_or_init(|| outcome);
            settled.push(wait);
        }
        settled
    }

    /// The body of the thread that polls the pipe.
    fn poll_pipe(self: &Arc<Self>) {
        let Some(pipe) = &self.pipe else { return };
        loop {
            let mut state = self.state.lock();
            if state.waits.is_empty() {
                self.has_new_wait.wait_for(&mut state, POLL_PERIOD);
            }
            if state.waits.is_empty() {
                state.has_polling_thread = false;
                return;
            }
            drop(state);
            // A holder's last token is in the pipe before its lock goes, so the tokens are taken after this.
            let is_abandoned = !pipe.wait_for_token(POLL_PERIOD) && pipe.is_last_holder();
            let mut state = self.state.lock();
            let mut settled = self.give_out_tokens(&mut state);
            // This thread's reference keeps a semaphore that the application has released.
            let is_signalled_only_by_others = state.is_shared || Arc::strong_count(self) == 1;
            if is_abandoned
                && is_signalled_only_by_others
                && state.pending_signals == 0
                && pipe.is_last_holder()
            {
                settled.extend(state.fail_waits("every other holder of the semaphore has gone"));
            }
            drop(state);
            os::contain(|| open_gates(settled));
        }
    }

    /// A gate's dependents may signal the next semaphore, so a long chain of them would overflow this thread's stack.
    fn open_gates_on_helper(&self, settled: Vec<Arc<Wait>>) {
        if !settled.is_empty() {
            self.scheduler.spawn(move || open_gates(settled));
        }
    }
}

impl State {
    fn fail_waits(&mut self, reason: &'static str) -> Vec<Arc<Wait>> {
        for wait in &self.waits {
            wait.outcome.get_or_init(|| Err(reason));
        }
        self.waits.drain(..).collect()
    }
}

fn open_gates(settled: Vec<Arc<Wait>>) {
    for wait in settled {
        wait.gate.set(Ok(()));
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        let settled = self.state.get_mut().fail_waits("the semaphore was released, and nothing signals it");
        self.open_gates_on_helper(settled);
    }
}

impl PendingSignal {
    pub fn complete(mut self) {
        self.token = COMPLETED;
    }
}

impl Drop for PendingSignal {
    fn drop(&mut self) {
        let semaphore = &self.semaphore;
        let mut state = semaphore.state.lock();
        state.pending_signals -= 1;
        match &semaphore.pipe {
            Some(pipe) => {
                pipe.add(self.token).unwrap_or_else(|error| tracing::error!("a signal is lost: {error}"))
            }
            None => state.tokens.push_back(self.token),
        }
        let settled = semaphore.give_out_tokens(&mut state);
        drop(state);
        semaphore.open_gates_on_helper(settled);
    }
}
