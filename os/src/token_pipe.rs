//! A queue of bytes that processes share through one descriptor each, and that knows who else still has it.
//!
//! It is a pipe that each holder has opened for both reading and writing. So any holder can add a token or take one,
//! and tokens outlive the process that added them. Each holder opens the pipe anew through `/proc`, and takes a read
//! lock on that open file. The kernel drops the lock when the file is closed, also if the process is killed.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;
use std::{io, mem};

use rustix::event::{self, PollFd, PollFlags, Timespec};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::pipe::{self, PipeFlags};

/// One holder of the queue.
pub struct TokenPipe(OwnedFd);

impl TokenPipe {
    /// Makes an empty queue.
    pub fn new() -> io::Result<Self> {
        let (reader, _writer) = pipe::pipe_with(PipeFlags::CLOEXEC)?;
        // A process of another user can then open it too, if it is given a descriptor.
        _ = fs::fchmod(&reader, Mode::from_raw_mode(0o666));
        Self::open(reader.as_fd())
    }

    /// Becomes another holder of the queue that a descriptor from [`Self::export`] names.
    pub fn import(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let is_pipe = FileType::from_raw_mode(fs::fstat(descriptor)?.st_mode) == FileType::Fifo;
        if !is_pipe || fs::fcntl_getfl(descriptor)? & OFlags::RWMODE != OFlags::RDWR {
            return Err(io::Error::other("it is not the descriptor of an Ochre semaphore"));
        }
        Self::open(descriptor)
    }

    /// A descriptor for the queue. It counts as a holder until its last copy is closed.
    pub fn export(&self) -> io::Result<OwnedFd> {
        Ok(Self::open(self.0.as_fd())?.0)
    }

    fn open(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let path = format!("/proc/self/fd/{}", descriptor.as_raw_fd());
        let holder = Self(fs::open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
        // Without locks, a holder never learns that it is the last.
        _ = holder.lock(libc::F_OFD_SETLK, libc::F_RDLCK);
        Ok(holder)
    }

    /// Adds a token. It fails if the queue is full.
    pub fn add(&self, token: u8) -> io::Result<()> {
        Ok(rustix::io::write(&self.0, &[token]).map(drop)?)
    }

    /// Takes the oldest token, if there is one.
    pub fn take(&self) -> Option<u8> {
        let mut token = [0];
        (rustix::io::read(&self.0, &mut token) == Ok(1)).then_some(token[0])
    }

    /// Waits at most `timeout` for the queue to hold a token, and says whether it does.
    pub fn wait_for_token(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).unwrap_or_default();
        event::poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout)) == Ok(1)
    }

    /// Whether it is certain that the queue has no other holder.
    pub fn is_last_holder(&self) -> bool {
        self.lock(libc::F_OFD_GETLK, libc::F_WRLCK) == Some(libc::F_UNLCK)
    }

    /// Sets or tests a lock of the whole file, and returns the kind of lock that the kernel answers with.
    fn lock(&self, command: i32, kind: i32) -> Option<i32> {
        // SAFETY: all zeros is a valid `flock`, and both commands take a pointer to one.
        unsafe {
            let mut lock = libc::flock { l_type: kind as i16, ..mem::zeroed() };
            (libc::fcntl(self.0.as_raw_fd(), command, &mut lock) == 0).then_some(lock.l_type.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_outlive_their_sender_and_the_last_holder_knows_it() {
        let first = TokenPipe::new().unwrap();
        assert!(first.is_last_holder());
        let descriptor = first.export().unwrap();
        assert!(!first.is_last_holder());
        let second = TokenPipe::import(descriptor.as_fd()).unwrap();
        drop(descriptor);
        assert!(!second.is_last_holder() && !second.wait_for_token(Duration::ZERO));
        first.add(7).unwrap();
        drop(first);
        assert!(second.is_last_holder() && second.wait_for_token(Duration::ZERO));
        assert_eq!([second.take(), second.take()], [Some(7), None]);
    }

    #[test]
    fn an_end_of_an_ordinary_pipe_is_refused() {
        let (reader, writer) = pipe::pipe().unwrap();
        assert!(TokenPipe::import(reader.as_fd()).is_err() && TokenPipe::import(writer.as_fd()).is_err());
    }
}
