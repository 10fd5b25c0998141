//! Starts a program that the application never sees as its child.
//!
//! An intermediate process starts the program and ends at once, which leaves the program to `init`. The
//! intermediate process is cloned with no exit signal, so it raises no SIGCHLD and `wait` does not report it.
//! It shares the application's memory as after `vfork`, so no page tables are copied and no fork
//! handlers run.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, io, ptr};

/// The intermediate process only calls `posix_spawn`.
const STACK_SIZE: usize = 64 << 10;

/// A compiler that became the application's child after all, since the application is `init` or a subreaper.
/// Dropping this ends and reaps it.
pub(super) struct AdoptedChild(libc::pid_t);

impl Drop for AdoptedChild {
    fn drop(&mut self) {
        // SAFETY: no pointer is passed. The first call shows that the ID is still that of a live child.
        unsafe {
            if libc::waitpid(self.0, ptr::null_mut(), libc::WNOHANG) == 0 {
                libc::kill(self.0, libc::SIGKILL);
                reap(self.0);
            }
        }
    }
}

/// All that the intermediate process needs, since it must not allocate.
struct Launch {
    arguments: Vec<*mut c_char>,
    environment: Vec<*mut c_char>,
    input: c_int,
    output: c_int,
    process: libc::pid_t,
    error: c_int,
}

/// Runs `program` in a process group of its own, where the terminal's signals do not reach.
/// Neither descriptor may be one of the standard three.
pub(super) fn detached(
    program: &Path,
    argument: &str,
    input: OwnedFd,
    output: &File,
) -> io::Result<Option<AdoptedChild>> {
    let arguments = [CString::new(program.as_os_str().as_bytes())?, CString::new(argument)?];
    let environment: Vec<_> = env::vars_os()
        .filter(|(name, _)| name != "LD_PRELOAD")
        .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()))
        .collect::<Result<_, _>>()?;
    let mut launch = Launch {
        arguments: pointers(&arguments),
        environment: pointers(&environment),
        input: input.as_raw_fd(),
        output: output.as_raw_fd(),
        process: 0,
        error: 0,
    };
    // QEMU's user mode cannot clone without an exit signal.
    with_signals_blocked(|| {
        run_intermediate(&mut launch, 0).or_else(|_| run_intermediate(&mut launch, libc::SIGCHLD))
    })?;
    if launch.error != 0 {
        return Err(io::Error::from_raw_os_error(launch.error));
    }
    // Valgrind does not share the memory, so there the ID stays 0.
    Ok((launch.process != 0 && adopts_orphans()).then(|| AdoptedChild(launch.process)))
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

/// Blocks all signals during `work`, since the application's handlers must not run in the intermediate
/// process.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let outcome = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        outcome
    }
}

fn run_intermediate(launch: &mut Launch, exit_signal: c_int) -> io::Result<()> {
    extern "C" fn run(launch: *mut c_void) -> c_int {
        // SAFETY: the thread that lent the launch is suspended, and its strings are C strings.
        unsafe { spawn(&mut *launch.cast()) };
        0
    }
    let mut stack = vec![0_u128; STACK_SIZE / size_of::<u128>()];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | exit_signal;
    // SAFETY: the stack is aligned, and this thread sleeps until the intermediate process has finished with
    // it.
    match unsafe {
        libc::clone(run, stack.as_mut_ptr_range().end.cast(), flags, ptr::from_mut(launch).cast())
    } {
        -1 => return Err(io::Error::last_os_error()),
        process => reap(process),
    }
    Ok(())
}

/// # Safety
/// The caller is the intermediate process, whose descriptors are its own, and the launch's lists are valid.
unsafe fn spawn(launch: &mut Launch) {
    let (mut attributes, mut none) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the attributes and the set are filled before they are read, and the caller guarantees the rest.
    unsafe {
        libc::dup2(launch.input, libc::STDIN_FILENO);
        libc::dup2(launch.output, libc::STDOUT_FILENO);
        libc::dup2(launch.output, libc::STDERR_FILENO);
        libc::setpgid(0, 0);
        libc::sigemptyset(none.as_mut_ptr());
        libc::posix_spawnattr_init(attributes.as_mut_ptr());
        libc::posix_spawnattr_setsigmask(attributes.as_mut_ptr(), none.as_ptr());
        libc::posix_spawnattr_setflags(attributes.as_mut_ptr(), libc::POSIX_SPAWN_SETSIGMASK as _);
        launch.error = libc::posix_spawn(
            &mut launch.process,
            launch.arguments[0],
            ptr::null(),
            attributes.as_ptr(),
            launch.arguments.as_ptr(),
            launch.environment.as_ptr(),
        );
    }
}

/// Waits for a child's end. It is no error if the application has reaped it first.
fn reap(process: libc::pid_t) {
    // SAFETY: no pointer is passed.
    while unsafe { libc::waitpid(process, ptr::null_mut(), libc::__WALL) } == -1
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
}

fn adopts_orphans() -> bool {
    let mut subreaper: c_int = 0;
    // SAFETY: the call writes one `int`.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut subreaper) };
    subreaper != 0 || std::process::id() == 1
}
