//! `ochre run`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::installation::Installation;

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

pub fn main(arguments: &Arguments) -> ExitCode {
    let library = Installation::find().and_then(|ochre| {
        ochre.library().and_then(|library| {
            ochre.compiler_path()?;
            Ok(library)
        })
    });
    let (status, message) = match library {
        Ok(library) => run(&library, &arguments.command),
        Err(error) => (OWN_FAILURE, format!("{error:#}")),
    };
    eprintln!("ochre: {message}");
    status.into()
}

/// Becomes the program, so that signals and the exit status are its own. Returns only on failure.
fn run(library: &Path, command: &[OsString]) -> (u8, String) {
    // ocl-icd takes a library in the first variable. To the Khronos loader the first is a folder
    // with nothing in it, and the second names the library.
    let variables = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"].map(|name| (name, library));
    let error = Command::new(&command[0]).args(&command[1..]).envs(variables).exec();
    let status = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    (status, format!("cannot run {}: {error}", command[0].display()))
}
