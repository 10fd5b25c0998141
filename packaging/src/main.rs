//! The `ochre` command.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, io};

use clap::Parser;

/// The exit statuses of `env` and the shells, for failures before the program starts.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const SETTINGS: &str = "\
Environment:
  OCHRE_DEVICES=cpu,nvidia,amd  List only these kinds of device
  OCHRE_LOG=error               Say why each rejected call was rejected (or: warn, info, debug, trace)

Example:
  ochre run -- clinfo --list";

/// Ochre, an OpenCL 3.0 implementation for CPUs and GPUs
#[derive(Parser)]
#[command(version, after_help = SETTINGS)]
enum Action {
    /// Run a program with Ochre as its only OpenCL platform, without installing anything
    #[command(after_help = SETTINGS)]
    Run {
        /// The program to run, and its arguments
        #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let Action::Run { command } = Action::parse();
    let (status, message) = match library() {
        Ok(library) => run(library, &command),
        Err(message) => (OWN_FAILURE, message),
    };
    eprintln!("ochre: {message}");
    status.into()
}

/// Finds `libochre.so`, which is built beside this command, and `ochre-cc` beside it.
fn library() -> Result<PathBuf, String> {
    let command = env::current_exe().map_err(|error| format!("cannot find its own folder: {error}"))?;
    let beside = |name| match command.with_file_name(name) {
        path if path.is_file() => Ok(path),
        path => Err(format!("{} is missing; `cargo build --release` puts it there", path.display())),
    };
    beside("libochre.so").and_then(|library| beside("ochre-cc").and(Ok(library)))
}

/// Becomes the program, so that signals and the exit status are its own. Returns only on failure.
fn run(library: PathBuf, command: &[OsString]) -> (u8, String) {
    // ocl-icd takes a library in the first variable and ignores the second. To the Khronos loader
    // the first is a folder with nothing in it, and the second names the library.
    let variables = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"].map(|name| (name, &library));
    let error = Command::new(&command[0]).args(&command[1..]).envs(variables).exec();
    let status = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    (status, format!("cannot run {}: {error}", command[0].display()))
}
