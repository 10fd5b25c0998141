//! The client's end of the socket to `ochre-cc`. It raises no SIGPIPE and never waits for ever.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

pub(super) struct Channel {
    socket: File,
    timeout: Duration,
}

impl Channel {
    /// A read or write times out when the other end has done nothing for `timeout`.
    pub fn new(socket: UnixStream, timeout: Duration) -> Self {
        Self { socket: OwnedFd::from(socket).into(), timeout }
    }

    pub fn socket(&self) -> &File {
        &self.socket
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Polls the socket. Its own timeout is of no use, since it would start again after each signal that the
    /// application handles.
    fn wait_for(&self, events: i16) -> io::Result<()> {
        let start = Instant::now();
        let mut entry = libc::pollfd { fd: self.socket.as_raw_fd(), events, revents: 0 };
        loop {
            let left = self.timeout.saturating_sub(start.elapsed());
            // SAFETY: `entry` is one valid entry.
            if unsafe { libc::poll(&mut entry, 1, left.as_millis().min(60_000) as i32 + 1) } > 0 {
                return Ok(());
            }
            if left.is_zero() {
                // This ends the compiler even if a forked child holds a copy of the socket.
                // SAFETY: the descriptor is open.
                unsafe { libc::shutdown(entry.fd, libc::SHUT_RDWR) };
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}

impl Read for Channel {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.wait_for(libc::POLLIN)?;
        self.socket.read(bytes)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (socket, flags) = (self.socket.as_raw_fd(), libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT);
        loop {
            // SAFETY: the pointer and length are those of one slice.
            let sent = unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), flags) };
            match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait_for(libc::POLLOUT)?,
                outcome => return outcome,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
