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
use std::sync::{Arc, Mutex};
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
    /// Each process has a clone, whether it is idle, busy or between the two. A forked child may count
    /// some of its parent's.
    count: Arc<()>,
}

impl Pool {
    pub fn new(program: PathBuf) -> Self {
        Self { program, idle: Default::default(), count: Arc::default() }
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
    /// further one start, the job waits for one that another job has.
    pub fn run(&self, identity: u128, request: &Request, timeout: Duration) -> Result<Response> {
        let began = Instant::now();
        loop {
            // A process that ends during a failed start may leave room for the next.
            let had_processes = self.has_processes();
            let warm = std::iter::from_fn(|| self.take_idle()).find(|process| process.identity == identity);
            let was_idle = warm.is_some();
            let mut process = match warm.map_or_else(|| self.start(identity, timeout), Ok) {
                Ok(process) => process,
                Err(_) if (had_processes || self.has_processes()) && began.elapsed() < timeout => {
                    thread::sleep(RETRY_INTERVAL);
                    continue;
                }
                Err(error) => return Err(error),
            };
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

    fn has_processes(&self) -> bool {
        Arc::strong_count(&self.count) > 1
    }

    fn start(&self, identity: u128, timeout: Duration) -> Result<Process> {
        let process = Process::start(&self.program, identity, timeout).map_err(|error| {
            Error::Unavailable(format!("error: cannot run {}: {error}\n", self.program.display()))
        })?;
        Ok(Process { count: Some(self.count.clone()), ..process })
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

struct Process {
    channel: Channel,
    /// What the process wrote to its standard error.
    output: File,
    identity: u128,
    owner: Owner,
    adopted: Option<AdoptedChild>,
    /// The pool's count, once the process has greeted.
    count: Option<Arc<()>>,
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
        let mut process = Self { channel, output, identity, owner, adopted, count: None };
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
    fn still_ours(mut self) -> Option<Self> {
        if Owner::now(&self.channel, &self.output).is_ok_and(|owner| owner == self.owner) {
            return Some(self);
        }
        drop(self.count.take());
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

#[cfg(test)]
mod tests {
    use ochre_abi::Target;

    use super::*;
    use crate::protocol::{Failure, Input, Job};

    const IDENTITY: u128 = 1;

    #[test]
    fn a_job_that_can_start_no_process_waits_for_one_that_another_has_only_just_taken() {
        let pool = Pool::new("/dev/null/ochre-cc".into());
        let job = Job::build(Input::Modules(Vec::new()), &Target::Host);
        let request = Request { directory: None, memory_limit: 0, job };
        let run = || pool.run(IDENTITY, &request, Duration::from_secs(60));
        assert!(matches!(run(), Err(Error::Unavailable(_))));

        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let (channel, output) = (Channel::new(ours, Duration::from_secs(60)), memory_file().unwrap());
        let (owner, count) = (Owner::now(&channel, &output).unwrap(), Some(pool.count.clone()));
        let taken = Process { channel, output, identity: IDENTITY, owner, adopted: None, count };
        let answer = Response { log: "done".into(), listing: String::new(), product: Err(Failure::Program) };
        protocol::send(&mut theirs, &answer).unwrap();
        thread::scope(|scope| {
            let waiting = scope.spawn(run);
            thread::sleep(3 * RETRY_INTERVAL);
            pool.keep(taken);
            assert_eq!(waiting.join().unwrap().unwrap().log, "done");
        });
    }
}
