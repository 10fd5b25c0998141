//! `ochre trace`.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ochre_trace::{Process, SPOOL_VARIABLE, write_json, write_summary};

use crate::installation::Installation;
use crate::run;

const TOOL: &str = "libochre_trace.so";

const MORE: &str = "\
Example:
  ochre trace -o trace.json -- ./my-program    Then open trace.json at https://ui.perfetto.dev

The summary goes to standard error. The exit status is as for `ochre run`, or 128 plus the number of
the signal that ended the program.";

/// Run a program on Ochre, and show where its time goes
#[derive(clap::Args)]
#[command(after_help = MORE)]
// clap names a group after its struct, and this one contains another `Arguments`.
#[group(skip)]
pub struct Arguments {
    /// Where to write the trace, which Perfetto opens
    #[arg(short, long, value_name = "FILE", default_value = "trace.json")]
    output: PathBuf,
    #[command(flatten)]
    program: run::Arguments,
}

pub fn main(arguments: &Arguments) -> ExitCode {
    trace(arguments).unwrap_or_else(|error| run::own_failure(&error))
}

fn trace(Arguments { output, program }: &Arguments) -> Result<ExitCode> {
    let tool = Installation::find()?.file(TOOL)?;
    ensure!(
        !tool.to_string_lossy().contains(':'),
        "OCHRE_TOOLS cannot name {}: it has a colon",
        tool.display()
    );
    let tools: Vec<OsString> = [tool.into()].into_iter().chain(env::var_os("OCHRE_TOOLS")).collect();
    let spool = tempfile::Builder::new()
        .prefix("ochre-trace-")
        .tempdir()
        .context("cannot make a folder in TMPDIR")?;
    let cannot_write = || format!("cannot write {}", output.display());
    // This checks that the file can be written before the program runs, without truncating an older trace.
    File::options().append(true).create(true).open(output).with_context(cannot_write)?;

    let mut command = program.command()?;
    command
        .env("OCHRE_TOOLS", tools.join(":".as_ref()))
        .env(SPOOL_VARIABLE, std::path::absolute(spool.path())?);
    let status = match command.spawn() {
        Ok(child) => run::wait_through_interrupts(child)?,
        Err(error) => return Ok(program.cannot_run(&error)),
    };

    let processes = Process::all_in(spool.path()).context("cannot read the records back")?;
    File::create(output)
        .and_then(|file| write_json(&processes, BufWriter::new(file)))
        .with_context(cannot_write)?;
    eprintln!();
    write_summary(&processes, io::stderr().lock())?;
    if !status.success() {
        eprintln!("The program ended with {status}.");
    }
    eprintln!("The trace is in {}.", output.display());
    Ok(run::shell_status(status).into())
}
