//! Turns a fatal signal into a line of the build log, with no core file.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

use crate::STACK_SIZE;

const FATAL: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGABRT, libc::SIGXCPU];

/// A fault this near the end of the stack is an overflow.
const NEAR: usize = 1 << 20;

/// About where the jobs' stack ends.
static STACK_END: AtomicUsize = AtomicUsize::new(0);

/// Installs the handlers. Jobs run on the calling thread, which has used little of its stack.
pub fn explain_crashes() {
    let here = 0_u8;
    STACK_END.store((&raw const here).addr() - STACK_SIZE, Ordering::Relaxed);
    let stack = Vec::leak(vec![0_u8; 128 << 10]);
    let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
    // SAFETY: the stack lasts for ever, zeros are a valid action, and the handler only writes and exits.
    unsafe {
        libc::sigaltstack(&stack, ptr::null_mut());
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = explain as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in FATAL {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn explain(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, which for this signal holds an address.
    let address = (signal == libc::SIGSEGV).then(|| unsafe { (*info).si_addr().addr() });
    let line = if address.is_some_and(|address| address.abs_diff(STACK_END.load(Ordering::Relaxed)) < NEAR) {
        "error: the program nests too deeply for the compiler's stack\n"
    } else if signal == libc::SIGXCPU {
        "error: the compiler has used all the processor time that `ulimit -t` allows\n"
    } else {
        "error: the compiler crashed\n"
    };
    // SAFETY: the pointer and length are those of one string, and both calls are allowed in a handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::_exit(128 + signal);
    }
}
