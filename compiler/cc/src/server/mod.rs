//! Serves the client on the socket that is standard input.
//!
//! Whatever ends the process during a job first says why on standard error, which the client puts
//! in the build log.

mod crash;
mod watchdog;

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use ochre_compiler::protocol::{self, GREETING, Request};

use self::watchdog::Watchdog;

/// Closes the descriptors that were inherited from the application, and leaves its working directory.
pub fn detach() {
    // SAFETY: the process has one thread, and nothing in it owns a descriptor above the standard three.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::chdir(c"/".as_ptr());
    }
}

/// Answers requests until the client has gone. The caller's stack is [`crate::STACK_SIZE`] bytes.
pub fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    crash::explain_crashes();
    let watchdog = Watchdog::start()?;
    protocol::send(&mut socket, &GREETING)?;
    loop {
        let Request { directory, memory_limit, job } = match protocol::receive(&mut socket) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            request => request?,
        };
        let response = watchdog.supervise(memory_limit, || ochre_cc::respond(&job, directory.as_deref()));
        protocol::send(&mut socket, &response)?;
        drop((job, response));
        watchdog::return_memory();
    }
}
