//! Benchmarks through the system's ICD loader. `docs/performance.md` describes them.

mod cl;
mod latency;
mod replay;
mod scale;
mod transfers;

use std::error::Error;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use crate::cl::Device;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: ochre-bench SUITE [LIBRARY...]

Runs a suite on the first device of each OpenCL library in turn, three times, and prints the
medians and the first library's ratio to the best of the others. With no library it runs once, on
the loader's first device. Lower is better.

  speed   builds, launches and transfers
  replay  a chain of small kernels, enqueued and as a command buffer
  scale   long lines of commands: memory with no clFinish, and time behind a gate";

const ROUNDS: usize = 3;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [suite] if suite == "speed" => {
            Device::open().and_then(|device| latency::run(&device).and(transfers::run(&device)))
        }
        [suite] if suite == "replay" => Device::open().and_then(|device| replay::run(&device)),
        [suite] if suite == "scale" => Device::open().and_then(|device| scale::run(&device)),
        [suite, libraries @ ..] if ["speed", "replay", "scale"].contains(&&**suite) => {
            compare(suite, libraries)
        }
        _ => Err(USAGE.into()),
    };
    outcome.map_or_else(|error| (eprintln!("{error}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}

fn compare(suite: &str, libraries: &[String]) -> Result<()> {
    let mut rows: Vec<(String, Vec<Vec<f64>>)> = Vec::new();
    for (column, library) in (0..ROUNDS).flat_map(|_| libraries.iter().enumerate()) {
        let library = fs::canonicalize(library).unwrap_or(library.into());
        let mut child = Command::new(env::current_exe()?);
        let output = child.arg(suite).env("OCL_ICD_VENDORS", &library).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("the suite failed on {}", library.display()).into());
        }
        for (row, line) in String::from_utf8(output.stdout)?.lines().enumerate() {
            let (name, value) = line.rsplit_once(' ').ok_or("a line has no figure")?;
            if row == rows.len() {
                rows.push((name.trim_end().into(), vec![Vec::new(); libraries.len()]));
            }
            rows[row].1[column].push(value.parse()?);
        }
    }
    for (name, columns) in rows {
        let figures: Vec<f64> = columns.into_iter().map(median).collect();
        let cells: String = figures.iter().map(|figure| format!("{figure:14.2}")).collect();
        let ratio =
            figures[1..].iter().copied().reduce(f64::min).map(|best| format!("{:10.3}x", figures[0] / best));
        println!("{name:44}{cells}{}", ratio.unwrap_or_default());
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn report(name: &str, figure: f64) {
    println!("{name:44} {figure:.2}");
}

/// The microseconds that `body` takes.
fn time(body: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    body().map(|()| start.elapsed().as_secs_f64() * 1e6)
}

/// Reports the median of a trial's microseconds.
fn measure(name: &str, runs: usize, mut trial: impl FnMut() -> Result<f64>) -> Result<()> {
    report(&format!("{name}, us"), median((0..runs).map(|_| trial()).collect::<Result<_>>()?));
    Ok(())
}
