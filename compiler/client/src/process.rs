//! Warm `ochre-cc` processes.
//!
//! A process does one job at a time, so a crash fails only the build that caused it. It detaches
//! itself at once: the application never has a lasting child to reap or to wait for. Nothing here
//! blocks on a lock or uses thread-local state, so it works after `fork` and in exit handlers.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::protocol::{self, GREETING, Request, Response, SERVE};
use crate::{Error, Result};

/// How many processes stay warm after concurrent builds.
const KEPT: usize = 4;

pub(crate) struct Pool {
    program: PathBuf,
    /// Only ever tried, never waited for: a fork may have copied a slot while it was locked.
    idle: [Mutex<Option<Process>>; KEPT],
}

impl Pool {
    pub fn new(program: PathBuf) -> Self {
        Self { program, idle: Default::default() }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn run(&self, request: &Request) -> Result<Response> {
        let mut process = match self.take_idle() {
            Some(process) => process,
            None => Process::start(&self.program).map_err(|error| {
                Error::Unavailable(format!("error: cannot run {}: {error}\n", self.program.display()))
            })?,
        };
        let sent = protocol::send(&mut process, request);
        match sent.and_then(|()| protocol::receive(&mut process.socket)) {
            Ok(response) => {
                self.keep(process);
                Ok(response)
            }
            Err(_) => {
                let output = process.output();
                Err(Error::Failed(format!("{output}error: ochre-cc ended during the build\n")))
            }
        }
    }

    fn take_idle(&self) -> Option<Process> {
        self.idle.iter().filter_map(|slot| slot.try_lock().ok()?.take()).find_map(Process::usable)
    }

    fn keep(&self, process: Process) {
        let mut slots = self.idle.iter().filter_map(|slot| slot.try_lock().ok());
        if let Some(mut slot) = slots.find(|slot| slot.is_none()) {
            *slot = Some(process);
        }
    }
}

struct Process {
    socket: UnixStream,
    /// What the process wrote to its standard error.
    output: File,
    /// The process that started it, and alone may talk to it.
    owner: u32,
}

impl Process {
    fn start(program: &Path) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let output = memory_file()?;
        let mut child = Command::new(program)
            .arg(SERVE)
            .env_remove("LD_PRELOAD")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(output.try_clone()?)
            .spawn()?;
        // This fails if the application ignores SIGCHLD or has reaped the child, which is as good.
        let _ = child.wait();
        let mut process = Self { socket, output, owner: std::process::id() };
        match protocol::receive::<String>(&mut process.socket) {
            Ok(greeting) if greeting == GREETING => Ok(process),
            Ok(other) => Err(io::Error::other(format!("it is {other}, not {GREETING}"))),
            Err(_) => Err(io::Error::other(format!("it ended at once. {}", process.output()))),
        }
    }

    /// Keeps an idle process if it is ours and still there.
    fn usable(self) -> Option<Self> {
        if self.owner != std::process::id() {
            // A forked child may have closed these descriptors and reused their numbers.
            std::mem::forget(self);
            return None;
        }
        let mut poll = libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `poll` is one valid entry. An idle process says nothing, so any event is its end.
        (unsafe { libc::poll(&mut poll, 1, 0) } == 0).then_some(self)
    }

    fn output(&mut self) -> String {
        let mut bytes = Vec::new();
        // What could be read is all there is to report.
        let _ = self.output.rewind().and_then(|()| self.output.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Write for Process {
    /// Writes without raising SIGPIPE in the application when the process has gone.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let socket = self.socket.as_raw_fd();
        // SAFETY: the pointer and length are those of one slice.
        let sent = unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"ochre-cc".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new and has no other owner.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}
