//! Benchmarks through the system's ICD loader. `docs/performance.md` describes them.

mod builtins;
mod children;
mod cl;
mod comparison;
mod counter;
mod kernels;
mod latency;
mod plot;
mod replay;
mod scale;
mod table;
mod transfers;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Instant;
use std::{env, fs};

use crate::cl::Device;
use crate::comparison::Comparison;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: ochre-bench SUITE[,SUITE...] [OPTION...] [LIBRARY...]

Runs suites on the first device of each OpenCL library in turn, and prints a table of the medians,
their spread, and the first library's ratio to the best of the others. With no library it runs
once, on the loader's first device. Times are in microseconds, so lower is better.

  all        the next four
  latency    launches of a kernel that does next to nothing
  transfers  writes, copies and reads, from 4 B to 1 GiB
  builds     building the kernel suite
  kernels    the kernel suite
  speed      latency and transfers
  builtins   each built-in function, and image reads and writes
  reduce     a reduction through local memory, and the same through sub-groups
  replay     a chain of small kernels, enqueued and as a command buffer
  children   kernels that kernels enqueue
  scale      deep queues: memory with no clFinish, and time behind a gate

  --rounds N         run each library N times (default 3)
  --only TEXT[,...]  leave out the kernels, builds, functions and transfers whose names hold none of these
  --save NAME        also write the table to NAME.md, and a plot of the ratios to NAME.svg";

/// A suite's name, and the function that measures and prints its figures.
type Suite = (&'static str, fn(&Device) -> Result<()>);

const SUITES: [Suite; 9] = [
    ("latency", latency::run),
    ("transfers", transfers::run),
    ("builds", kernels::build),
    ("kernels", kernels::run),
    ("builtins", builtins::run),
    ("reduce", kernels::reduce),
    ("replay", replay::run),
    ("children", children::run),
    ("scale", scale::run),
];

static ONLY: OnceLock<String> = OnceLock::new();

fn main() -> ExitCode {
    match run(env::args().skip(1)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut words: impl Iterator<Item = String>) -> Result<()> {
    let names = words.next().ok_or(USAGE)?;
    let suites = names.split(',').map(suites_named).collect::<Result<Vec<_>>>()?.concat();
    let (mut rounds, mut save, mut libraries) = (3, None, Vec::new());
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(USAGE);
        match &*word {
            "--rounds" => rounds = value()?.parse().ok().filter(|&rounds| rounds > 0).ok_or(USAGE)?,
            "--only" => _ = ONLY.set(value()?),
            "--save" => save = Some(PathBuf::from(value()?)),
            _ if word.starts_with('-') => return Err(USAGE.into()),
            _ => libraries.push(word),
        }
    }
    if libraries.is_empty() {
        let device = Device::open()?;
        print_line(device.describe()?.join("\n"))?;
        for (name, suite) in suites {
            print_line(format!("{name}:"))?;
            suite(&device)?;
        }
        return Ok(());
    }
    let only = ONLY.get().map(|only| ["--only", only]);
    let arguments: Vec<_> = [&*names].into_iter().chain(only.into_iter().flatten()).collect();
    let comparison = Comparison::measure(&arguments, &libraries, rounds)?;
    let table = table::markdown(&comparison);
    let printed = print_line(table.trim_end());
    if let Some(name) = save {
        fs::write(name.with_extension("md"), table)?;
        fs::write(name.with_extension("svg"), plot::svg(&comparison))?;
    }
    printed
}

fn suites_named(name: &str) -> Result<&'static [Suite]> {
    Ok(match name {
        "all" => &SUITES[..4],
        "speed" => &SUITES[..2],
        _ => SUITES.chunks(1).find(|suite| suite[0].0 == name).ok_or(USAGE)?,
    })
}

/// Whether `--only` lets a line be measured.
fn is_selected(name: &str) -> bool {
    ONLY.get().is_none_or(|only| only.split(',').any(|text| name.contains(text)))
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// Prints a line. Unlike `println!`, it does not panic on a broken pipe.
fn print_line(line: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn report(name: &str, figure: f64) -> Result<()> {
    print_line(format!("  {name:44} {figure:.3}"))
}

/// The microseconds that `body` takes.
fn time(body: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    body()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// Takes `runs` samples, each in microseconds, and reports their median.
fn measure(name: &str, runs: usize, mut sample: impl FnMut() -> Result<f64>) -> Result<()> {
    report(name, median(&(0..runs).map(|_| sample()).collect::<Result<Vec<_>>>()?))
}
