//! `ochre-cc`: the compiler process that Ochre starts, and a command to see what it makes.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::{env, fs, thread};

use ochre_abi::Target;
use ochre_compiler::protocol::{self, GREETING, SERVE};

const USAGE: &str = "\
usage: ochre-cc TARGET SOURCE OUTPUT [BUILD-OPTIONS...]
TARGET is host, baseline, sm_90 or the like, or gfx1030 or the like.";

/// Clang and LLVM recurse as deeply as a program's expressions nest.
const STACK_SIZE: usize = 256 << 20;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [flag] if flag == SERVE => {
            detach();
            on_large_stack(|| serve().map_err(|error| format!("error: {error}")))
        }
        [target, source, output, options @ ..] => {
            on_large_stack(|| build(target, source, output, &options.join(" ")))
        }
        _ => Err(USAGE.to_owned()),
    };
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}", message.trim_end());
    ExitCode::FAILURE
}

fn on_large_stack(work: impl FnOnce() -> Result<(), String> + Send) -> Result<(), String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| format!("error: cannot start a thread: {error}"))?;
        worker.join().unwrap_or_else(|_| Err("error: this is a fault in ochre-cc".to_owned()))
    })
}

/// Leaves the application's family, terminal, open files and working directory.
fn detach() {
    // SAFETY: the process has one thread, and nothing in it owns a descriptor above the standard three.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        if libc::fork() != 0 {
            libc::_exit(0);
        }
        libc::setsid();
        libc::chdir(c"/".as_ptr());
    }
}

fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    thread::spawn(exit_on_hangup);
    protocol::send(&mut socket, &GREETING)?;
    loop {
        match protocol::receive(&mut socket) {
            Ok(request) => protocol::send(&mut socket, &ochre_cc::respond(&request))?,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// Ends the process when the application has gone, even in the middle of a long build.
fn exit_on_hangup() {
    let mut socket = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: `socket` is one valid entry, and no result is wanted once its peer has closed it.
    unsafe {
        while libc::poll(&mut socket, 1, -1) != 1 {}
        libc::_exit(0);
    }
}

fn build(target: &str, source: &str, output: &str, options: &str) -> Result<(), String> {
    let target = match (target, target.strip_prefix("sm_").map(str::parse)) {
        ("host", _) => Target::Host,
        ("baseline", _) => Target::HostBaseline,
        (_, Some(Ok(sm))) => Target::Nvidia { sm },
        (processor, _) if processor.starts_with("gfx") => Target::Amd { processor: processor.to_owned() },
        _ => return Err(USAGE.to_owned()),
    };
    let text = fs::read(source).map_err(|error| format!("error: cannot read {source}: {error}"))?;
    let code = ochre_cc::compile_source(&String::from_utf8_lossy(&text), options, &target)?;
    fs::write(output, code.image).map_err(|error| format!("error: cannot write {output}: {error}"))
}
