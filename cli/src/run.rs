//! `ochre run`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};

use anyhow::{Error, Result};

use crate::installation::Installation;
use crate::loaders;

const FORWARDER: &str = "libochre_forwarder.so";

/// The exit statuses of `env` and the shells, for failures before the program starts.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const MORE: &str = "\
Examples:
  ochre run -- clinfo --list
  OCHRE_DEVICES=cpu ochre run -- ./my-program    List only the CPU
  OCHRE_LOG=error ochre run -- ./my-program      Say why each rejected call was rejected

The exit status is the program's, or 125 if part of Ochre is missing, 126 if the program cannot be run
and 127 if it was not found.";

/// Run a program with Ochre as its only OpenCL platform, registered or not
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Replaces this process with the program, which thus gets signals and sets the exit status itself. It returns
/// only on failure.
pub fn main(arguments: &Arguments) -> ExitCode {
    match arguments.command() {
        Ok(mut command) => arguments.cannot_run(&command.exec()),
        Err(error) => own_failure(&error),
    }
}

pub fn own_failure(error: &Error) -> ExitCode {
    eprintln!("ochre: {error:#}");
    OWN_FAILURE.into()
}

/// Waits with SIGINT and SIGQUIT ignored. A terminal sends them to both processes, and this one must live on to report
/// on the interrupted program.
pub fn wait_through_interrupts(mut child: Child) -> io::Result<ExitStatus> {
    // SAFETY: ignoring a signal, and going back to what was there, runs no handler of ours.
    let set_action = |signal, action| unsafe { libc::signal(signal, action) };
    let on_interrupt = set_action(libc::SIGINT, libc::SIG_IGN);
    let on_quit = set_action(libc::SIGQUIT, libc::SIG_IGN);
    let status = child.wait();
    set_action(libc::SIGINT, on_interrupt);
    set_action(libc::SIGQUIT, on_quit);
    status
}

/// The program's own status, or 128 plus the number of the signal that ended it.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

impl Arguments {
    /// The program, with this copy of Ochre as its only platform.
    pub fn command(&self) -> Result<Command> {
        let ochre = Installation::find()?;
        let library = ochre.library()?;
        ochre.compiler_path()?;
        if !loaders::any_exists(&ochre) {
            eprintln!("ochre: there is no {}. {}", loaders::SYSTEM_LOADER, loaders::HOW_TO_GET_ONE);
        }
        let mut command = Command::new(&self.command[0]);
        // Every ocl-icd takes a library in OCL_ICD_VENDORS, and the Khronos loader takes one only in
        // OCL_ICD_FILENAMES. ocl-icd 2.3.5 reads both variables, and would list the library twice, so the
        // second names the forwarder, which only the Khronos loader accepts.
        let for_khronos = ochre.file(FORWARDER).unwrap_or_else(|_| library.clone());
        command
            .args(&self.command[1..])
            .env("OCL_ICD_VENDORS", library)
            .env("OCL_ICD_FILENAMES", for_khronos);
        Ok(command)
    }

    pub fn cannot_run(&self, error: &io::Error) -> ExitCode {
        eprintln!("ochre: cannot run {}: {error}", self.command[0].display());
        if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into()
    }
}
