//! Warm `ochre-cc` processes.
//!
//! A process does one job at a time, so a crash fails only the build that caused it. Nothing here
//! blocks on a lock or uses thread-local state, so it works after `fork` and in exit handlers.

mod channel;
mod spawn;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use self::channel::Channel;
use self::spawn::AdoptedChild;
use crate::protocol::{self, GREETING, Request, Response, SERVE};
use crate::{Error, Result};

/// How many processes stay warm after concurrent jobs.
const KEPT: usize = 8;

/// How often a job that has no process tries again.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// The most of a process's standard error that goes into a build log.
const OUTPUT_SIZE: u64 = 64 << 10;

/// What LLVM, C++ and Rust say before they abort for a failed allocation.
const OUT_OF_MEMORY: [&str; 3] = ["LLVM ERROR: out of memory", "std::bad_alloc", "memory allocation of"];

const REINSTALL: &str = "Install both from one release, and restart programs that use the old one";

pub(crate) struct Pool {
    program: PathBuf,
    /// These are only locked with `try_lock`, since a fork may have copied a slot while it was locked.
    idle: [Mutex<Option<Process>>; KEPT],
    /// The jobs that processes are doing. A forked child may count some of its parent's.
    busy: AtomicUsize,
}

impl Pool {
    pub fn new(program: PathBuf) -> Self {
        Self { program, idle: Default::default(), busy: AtomicUsize::new(0) }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Makes sure that a process can start.
    pub fn check(&self, identity: u128, timeout: Duration) -> Result<()> {
        let process = self.start(identity, timeout)?;
        self.keep(process);
        Ok(())
    }

    /// Gives `request` to a process that was started from the file with this `identity`. If the system lets no
    /// further one start, the job waits for one that is busy.
    pub fn run(&self, identity: u128, request: &Request, timeout: Duration) -> Result<Response> {
        let began = Instant::now();
        loop {
            let others_were_busy = self.busy.load(Ordering::Acquire) > 0;
            let warm = std::iter::from_fn(|| self.take_idle()).find(|process| process.identity == identity);
            let was_idle = warm.is_some();
            let mut process = match warm.map_or_else(|| self.start(identity, timeout), Ok) {
                Ok(process) => process,
                Err(_)
                    if (others_were_busy || self.busy.load(Ordering::Acquire) > 0)
                        && began.elapsed() < timeout =>
                {
                    thread::sleep(RETRY_INTERVAL);
                    continue;
                }
                Err(error) => return Err(error),
            };
            let _busy = Busy::count(&self.busy);
            let sent = protocol::send(&mut process.channel, request);
            match sent.and_then(|()| protocol::receive(&mut process.channel)) {
                Ok(response) => {
                    self.keep(process);
                    return Ok(response);
                }
                // Both errors mean that the process was killed while idle, so the job is tried again.
                Err(error)
                    if was_idle
                        && matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {}
                Err(error) => return Err(process.failure(&error)),
            }
        }
    }

    fn start(&self, identity: u128, timeout: Duration) -> Result<Process> {
        Process::start(&self.program, identity, timeout).map_err(|error| {
            Error::Unavailable(format!("error: cannot run {}: {error}\n", self.program.display()))
        })
    }

    fn take_idle(&self) -> Option<Process> {
        self.idle.iter().filter_map(|slot| slot.try_lock().ok()?.take()).find_map(Process::still_ours)
    }

    fn keep(&self, mut process: Process) {
        // A child that stayed alive would block an application that waits for all its children.
        if process.adopted.is_some() {
            return;
        }
        if process.output.set_len(0).and_then(|()| process.output.rewind()).is_ok()
            && let Some(mut slot) =
                self.idle.iter().filter_map(|slot| slot.try_lock().ok()).find(|slot| slot.is_none())
        {
            *slot = Some(process);
        }
    }
}

/// One job's part of a count, for as long as it lives.
struct Busy<'a>(&'a AtomicUsize);

impl<'a> Busy<'a> {
    fn count(jobs: &'a AtomicUsize) -> Self {
        jobs.fetch_add(1, Ordering::Relaxed);
        Self(jobs)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

struct Process {
    channel: Channel,
    /// What the process wrote to its standard error.
    output: File,
    identity: u128,
    owner: Owner,
    adopted: Option<AdoptedChild>,
}

/// The process that started a compiler, and the device and inode numbers of the two descriptors that it
/// keeps.
#[derive(PartialEq)]
struct Owner {
    process: u32,
    files: [(u64, u64); 2],
}

impl Owner {
    fn now(channel: &Channel, output: &File) -> io::Result<Self> {
        let file = |file: &File| file.metadata().map(|metadata| (metadata.dev(), metadata.ino()));
        Ok(Self { process: std::process::id(), files: [file(channel.socket())?, file(output)?] })
    }
}

impl Process {
    fn start(program: &Path, identity: u128, timeout: Duration) -> io::Result<Self> {
        // If the application has closed a standard stream, a new descriptor may get its number. A copy never
        // does.
        let (ours, theirs) = {
            let (ours, theirs) = UnixStream::pair()?;
            (ours.try_clone()?, theirs.try_clone()?)
        };
        let (channel, output) = (Channel::new(ours, timeout), memory_file()?.try_clone()?);
        let owner = Owner::now(&channel, &output)?;
        let adopted = spawn::detached(program, SERVE, theirs.into(), &output)?;
        let mut process = Self { channel, output, identity, owner, adopted };
        let fault = match protocol::receive::<String>(&mut process.channel) {
            Ok(greeting) if greeting == GREETING => return Ok(process),
            Ok(other) => format!("it is {other}, but the library needs {GREETING}. {REINSTALL}"),
            Err(error) if error.kind() == ErrorKind::TimedOut => "it does not answer".to_owned(),
            Err(_) => why_it_did_not_start(process.output().trim_end()),
        };
        Err(io::Error::other(fault))
    }

    /// Gives none, and closes nothing, if the descriptors no longer belong to this process and this compiler.
    /// A forked child inherits them, and a daemon closes them all and reuses their numbers.
    fn still_ours(self) -> Option<Self> {
        if Owner::now(&self.channel, &self.output).is_ok_and(|owner| owner == self.owner) {
            return Some(self);
        }
        std::mem::forget(self);
        None
    }

    /// Explains why a job had no response. `ochre-cc` gives its own reason unless it was killed.
    fn failure(&mut self, error: &io::Error) -> Error {
        let output = self.output();
        Error::Failed(match error.kind() {
            ErrorKind::TimedOut => {
                let limit = self.channel.timeout().as_secs_f64();
                format!("error: the build took more than {limit} s; OCHRE_BUILD_TIME sets this limit\n")
            }
            ErrorKind::InvalidData => format!("error: the exchange with ochre-cc failed: {error}\n"),
            _ if output.is_empty() => {
                "error: ochre-cc was killed during the build; the system may have run out of memory\n".into()
            }
            _ if OUT_OF_MEMORY.iter().any(|words| output.contains(words)) => {
                "error: the system has no more memory for the build\n".into()
            }
            _ => output + "note: ochre-cc ended during the build\n",
        })
    }

    fn output(&mut self) -> String {
        let mut bytes = Vec::new();
        // If reading fails, the log gets as much as was read.
        let _ = self.output.metadata().and_then(|metadata| {
            self.output.seek(io::SeekFrom::Start(metadata.len().saturating_sub(OUTPUT_SIZE)))?;
            self.output.read_to_end(&mut bytes)
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn why_it_did_not_start(output: &str) -> String {
    match output.split_once("error while loading shared libraries: ") {
        // The dynamic linker stops at the first library that it lacks, so both packages are named.
        Some((_, library)) => format!(
            "{library}\nnote: it needs the libraries of LLVM 22 and clang 22. On Debian or Ubuntu: \
             sudo apt-get install libllvm22 libclang-cpp22"
        ),
        None => format!("it ended without a greeting. {REINSTALL}\n{output}").trim_end().to_owned(),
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
