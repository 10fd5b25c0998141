//! Probes: the checks that load an ICD loader or a driver. Each runs in a child process, as `ochre probe`, so
//! that a crash or a hang is reported as a finding. It sends its answers as lines of JSON on standard output.

use std::env;
use std::error::Error as _;
use std::ffi::{OsStr, c_void};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, anyhow};
use libloading::Library;
use opencl_sys::{CL_SUCCESS, cl_int};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{devices, loader};
use crate::output::print;

/// The seconds after which a probe counts as hung.
const TIMEOUT_SECONDS: u32 = 120;

/// This starts each answer, to tell it from whatever a driver prints.
const ANSWER_PREFIX: &str = "ochre-probe: ";

/// One check of `ochre doctor`, which runs it in a child process
#[derive(clap::Subcommand)]
pub enum Probe {
    Loader { library: PathBuf },
    Devices { library: PathBuf },
}

/// What a probe's process reported.
pub struct Outcome<T> {
    pub answers: Vec<T>,
    /// Its standard error.
    pub log: String,
    /// Why it failed, crashed or was stopped, if it did not end normally.
    pub failure: Option<String>,
}

impl Probe {
    /// Runs the probe in a new process, with more variables.
    pub fn run<T: DeserializeOwned>(&self, variables: &[(&str, &OsStr)]) -> Outcome<T> {
        let (name, library) = match self {
            Self::Loader { library } => ("loader", library),
            Self::Devices { library } => ("devices", library),
        };
        let output = env::current_exe().and_then(|ochre| {
            Command::new(ochre).args(["probe", name]).arg(library).envs(variables.iter().copied()).output()
        });
        let output = match output {
            Ok(output) => output,
            Err(error) => {
                let failure = Some(format!("cannot start the check: {error}"));
                return Outcome { answers: Vec::new(), log: String::new(), failure };
            }
        };
        let [out, log] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let answers =
            out.lines().filter_map(|line| serde_json::from_str(line.split_once(ANSWER_PREFIX)?.1).ok());
        let failure = (!output.status.success()).then(|| {
            match (output.status.signal(), log.lines().rev().find_map(|line| line.strip_prefix("ochre: "))) {
                (Some(libc::SIGALRM), _) => format!("the check did not end within {TIMEOUT_SECONDS} seconds"),
                (None, Some(reason)) => reason.to_owned(),
                _ => format!("the check ended with {}", output.status),
            }
        });
        Outcome { answers: answers.collect(), log, failure }
    }

    /// Performs the probe. This runs in the child process.
    pub fn main(&self) -> Result<ExitCode> {
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(TIMEOUT_SECONDS) };
        match self {
            Self::Loader { library } => loader::probe(open(library)?),
            Self::Devices { library } => devices::probe(open(library)?),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Sends the doctor one answer.
pub fn answer(value: &impl Serialize) -> Result<()> {
    print(format!("{ANSWER_PREFIX}{}\n", serde_json::to_string(value)?))
}

/// Calls an OpenCL query with a buffer's size and address, and returns the string that it writes there.
pub fn text(query: impl FnOnce(usize, *mut c_void) -> cl_int) -> Option<String> {
    let mut bytes = [0_u8; 1024];
    if query(bytes.len(), bytes.as_mut_ptr().cast()) != CL_SUCCESS {
        return None;
    }
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}

fn open(path: &Path) -> Result<&'static Library> {
    // SAFETY: this is a loader or Ochre, as any OpenCL program would load it. It is never unloaded.
    let library =
        unsafe { Library::new(path) }.map_err(|error| anyhow!("{}", error.source().unwrap_or(&error)))?;
    Ok(Box::leak(Box::new(library)))
}
