//! Threads that live in another program's process.

use std::panic::{self, AssertUnwindSafe};
use std::{io, mem, ptr, thread};

use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::has_room;

/// The cores that the affinity mask and the cgroup quota allow.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The numbers of the cores in the process's affinity mask.
pub fn allowed_cores() -> Vec<usize> {
    let mask = sched_getaffinity(Some(getpid())).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect()
}

/// Lets the calling thread run only on these of the [`allowed_cores`].
pub fn bind_to_cores(cores: &[usize]) -> io::Result<()> {
    let mut mask = CpuSet::new();
    for &core in cores {
        mask.set(core);
    }
    Ok(sched_setaffinity(None, &mask)?)
}

/// Starts a detached thread that takes none of the application's signals, apart from its own faults.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Application callbacks run on these threads, and expect the stack that C gives them.
    const STACK: usize = 8 << 20;
    // The C library and `std` both abort if a new thread's first allocations fail.
    if !has_room(STACK + (1 << 20)) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    // SAFETY: all zeros is a valid signal set, and each call gets pointers to live sets.
    let previous = unsafe {
        let (mut blocked, mut previous) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        previous
    };
    let spawned = thread::Builder::new().name(name.into()).stack_size(STACK).spawn(|| {
        // SAFETY: this only makes the calling thread's short sleeps punctual.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000) };
        body();
    });
    // SAFETY: `previous` is the mask that this thread had.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, ptr::null_mut()) };
    spawned.map(drop)
}

/// Runs `body`, and turns a panic into `None` and a log line.
#[inline]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    if outcome.is_err() {
        tracing::error!("a thread of the runtime panicked");
    }
    outcome.ok()
}
