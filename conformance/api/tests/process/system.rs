//! What the system knows about the test's process, and can do to it.

use std::{fs, panic};

use crate::support::*;

/// Columns of `/proc/self/statm`.
const MAPPED: usize = 0;
const RESIDENT: usize = 1;

fn size_in_bytes(column: usize) -> usize {
    let sizes = fs::read_to_string("/proc/self/statm").unwrap();
    4096 * sizes.split(' ').nth(column).unwrap().parse::<usize>().unwrap()
}

pub fn resident_kib() -> usize {
    size_in_bytes(RESIDENT) >> 10
}

/// A lowered limit, which is raised again when this is dropped.
pub struct Limit(libc::__rlimit_resource_t, libc::rlimit);

impl Limit {
    pub fn new(resource: libc::__rlimit_resource_t, most: usize) -> Self {
        let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        assert_eq!(call!(libc::getrlimit(resource, &mut usual)), 0);
        assert_eq!(call!(libc::setrlimit(resource, &libc::rlimit { rlim_cur: most as _, ..usual })), 0);
        Self(resource, usual)
    }

    /// Lets the process map only this many more bytes.
    pub fn room(bytes: usize) -> Self {
        Self::new(libc::RLIMIT_AS, size_in_bytes(MAPPED) + bytes)
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        call!(libc::setrlimit(self.0, &self.1));
    }
}

/// Runs `body` in a forked child, which then exits as a C program does.
pub fn in_fork(body: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the child ends here, and the process's other threads hold no lock that it needs.
    unsafe {
        match libc::fork() {
            0 => {
                // The watchdog's thread stays behind.
                libc::alarm(number("OCHRE_TEST_TIMEOUT").unwrap_or(300) as u32);
                libc::exit(panic::catch_unwind(panic::AssertUnwindSafe(body)).is_err().into())
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(status, 0, "the forked child failed");
}
