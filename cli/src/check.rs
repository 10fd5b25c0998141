//! `ochre check`.

use std::collections::HashSet;
use std::io::{self, BufReader};
use std::process::ExitCode;
use std::{iter, path};

use anyhow::{Context, Result};
use ochre_compiler::protocol;
use ochre_runtime::Finding;
use serde_json::json;

use crate::output::print_json;
use crate::run;

/// The exit status if anything was found.
const FOUND: u8 = 99;

const MORE: &str = "\
Examples:
  ochre check -- ./my-program
  ochre check --only-bounds --json -- ./my-tests >findings.json

Each finding goes to standard error when its command ends. The exit status is 99 if there is any, and
otherwise as for `ochre trace`.";

/// Run a program with checked kernels, and report its bad accesses, races and missing dependencies
#[derive(clap::Args)]
#[command(after_help = MORE)]
// clap names a group after its struct, and this one contains another `Arguments`.
#[group(skip)]
pub struct Arguments {
    /// Leave out the CPU's checks for races, barriers and uninitialised memory, which are slow
    #[arg(long)]
    only_bounds: bool,
    /// Print the findings as JSON at the end. The program's own output then goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    program: run::Arguments,
}

pub fn main(arguments: &Arguments) -> ExitCode {
    check(arguments).unwrap_or_else(|error| run::own_failure(&error))
}

fn check(Arguments { only_bounds, json, program }: &Arguments) -> Result<ExitCode> {
    let file =
        tempfile::Builder::new().prefix("ochre-check-").tempfile().context("cannot make a file in TMPDIR")?;
    let mut command = program.command()?;
    command
        .env("OCHRE_CHECK", if *only_bounds { "bounds" } else { "all" })
        .env("OCHRE_CHECK_FILE", path::absolute(file.path())?);
    if *json {
        command.stdout(io::stderr());
    }
    let status = match command.spawn() {
        Ok(child) => run::wait_through_interrupts(child)?,
        Err(error) => return Ok(program.cannot_run(&error)),
    };

    let (mut records, mut seen) = (BufReader::new(file.as_file()), HashSet::new());
    let findings = iter::from_fn(|| protocol::receive::<Finding>(&mut records).ok());
    // Several processes may have found the same.
    let findings = Vec::from_iter(findings.filter(|finding| seen.insert(finding.folded())));
    if !status.success() {
        eprintln!("The program ended with {status}.");
    }
    match findings.len() {
        0 => eprintln!("ochre check found nothing."),
        1 => eprintln!("ochre check found 1 mistake."),
        count => eprintln!("ochre check found {count} mistakes."),
    }
    if *json {
        print_json(
            &json!({ "ok": findings.is_empty(), "status": run::shell_status(status), "findings": findings }),
        )?;
    }
    Ok(if findings.is_empty() { run::shell_status(status) } else { FOUND }.into())
}
