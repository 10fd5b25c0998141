//! Ends a job that takes too much memory, or whose client has gone or has stopped waiting.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{fs, io, thread};

/// The time between two checks. A job can exceed its limit by the memory that it touches meanwhile.
const INTERVAL: Duration = Duration::from_millis(20);

/// A process that is larger than this after a job gives its free memory back.
const WARM_SIZE: u64 = 256 << 20;

/// A handle to the watchdog thread. It sends the memory limit when a job starts, and none when it ends.
pub struct Watchdog(Sender<Option<u64>>);

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let (sender, limits) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while let Ok(Some(limit)) = limits.recv() {
                while limits.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    check(limit);
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub fn supervise<T>(&self, memory_limit: u64, job: impl FnOnce() -> T) -> T {
        // The thread listens for as long as the sender lives.
        let _ = self.0.send(Some(memory_limit));
        let outcome = job();
        let _ = self.0.send(None);
        outcome
    }
}

/// Returns free memory to the system, so that one large job does not count against the next one's limit.
pub fn return_memory() {
    if resident_size().is_some_and(|size| size > WARM_SIZE) {
        // SAFETY: the call has no preconditions.
        unsafe { libc::malloc_trim(0) };
    }
}

fn check(limit: u64) {
    if resident_size().is_some_and(|size| size > limit) {
        let limit = limit >> 20;
        eprintln!(
            "error: the build needs more than {limit} MiB of memory; OCHRE_BUILD_MEMORY sets this limit"
        );
    } else if !client_has_gone() {
        return;
    }
    // SAFETY: no destructor runs, so the job's thread is never left with freed state.
    unsafe { libc::_exit(1) }
}

fn client_has_gone() -> bool {
    let mut socket = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: `socket` is one valid entry.
    unsafe { libc::poll(&mut socket, 1, 0) == 1 }
}

fn resident_size() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
