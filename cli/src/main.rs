//! The `ochre` command. Each subcommand has a module, with its arguments and a `main`.

mod build;
mod cache;
mod check;
mod doctor;
mod installation;
mod loaders;
mod manual;
mod output;
mod register;
mod run;
mod trace;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Ochre, an OpenCL 3.1 implementation for CPUs and GPUs
#[derive(Parser)]
#[command(name = "ochre", version, after_help = "To see whether everything works, run `ochre doctor`.")]
enum Action {
    Run(run::Arguments),
    Trace(trace::Arguments),
    Check(check::Arguments),
    Doctor(doctor::Arguments),
    /// List this copy of Ochre for every OpenCL program, by adding ochre.icd to the loader's folder
    Register(register::Place),
    /// Remove that file again
    Unregister(register::Place),
    Build(build::Arguments),
    Cache(cache::Arguments),
    /// Print the manual page, in roff
    #[command(hide = true)]
    Manual,
    #[command(hide = true, subcommand)]
    Probe(doctor::Probe),
}

fn main() -> ExitCode {
    let outcome = match Action::parse() {
        Action::Run(arguments) => Ok(run::main(&arguments)),
        Action::Trace(arguments) => Ok(trace::main(&arguments)),
        Action::Check(arguments) => Ok(check::main(&arguments)),
        Action::Doctor(arguments) => doctor::main(&arguments),
        Action::Register(place) => register::register(&place),
        Action::Unregister(place) => register::unregister(&place),
        Action::Build(arguments) => build::main(&arguments),
        Action::Cache(arguments) => cache::main(&arguments),
        Action::Manual => manual::main(),
        Action::Probe(probe) => probe.main(),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` may close the pipe early, which needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("ochre: {error:#}");
        }
        ExitCode::FAILURE
    })
}
