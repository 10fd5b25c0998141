//! `ochre doctor`: each part that an OpenCL program relies on, checked in turn.

mod devices;
mod drivers;
mod loader;
mod probe;
mod registration;
mod report;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use ochre_abi::Target;
use ochre_compiler::Cache;
use ochre_runtime::Settings;

pub use self::probe::Probe;
use self::report::{Finding, Report};
use crate::cache::amount;
use crate::installation::Installation;
use crate::output::{print, print_json, size, status};

const MORE: &str = "\
It checks the settings, the loader, the registration, the compiler, the cache and each driver, and then runs a
kernel and transfers on each device. The exit status is 1 if a check fails, but not for a warning.";

/// Check that Ochre works here, and say how to mend what does not
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (ochre, settings) = (Installation::find()?, Settings::from_env());
    let mut report = Report::new();
    let library = ochre.library();
    report.add(
        "library",
        [match &library {
            Ok(path) => Finding::ok(path.display()),
            Err(error) => Finding::failed(error),
        }],
    );
    report.add("settings", check_settings(&settings));
    report.add("loader", loader::check(&ochre));
    report.add("registration", registration::check(&ochre));
    report.add("compiler", [check_compiler(&ochre, &settings)]);
    report.add("cache", [check_cache(&settings)]);
    if let Ok(library) = library {
        drivers::check(&library, &settings, &mut report);
    }
    if arguments.json { print_json(&report) } else { print(report.to_string()) }?;
    Ok(status(report.is_ok()))
}

fn check_settings(settings: &Settings) -> Vec<Finding> {
    let set =
        env::vars_os().map(|(name, value)| [name, value].map(|text| text.to_string_lossy().into_owned()));
    let mut set: Vec<_> =
        set.filter(|[name, value]| name.starts_with("OCHRE_") && !value.is_empty()).collect();
    set.sort();
    let (known, unknown): (Vec<_>, Vec<_>) =
        set.into_iter().partition(|[name, _]| Settings::variables().any(|(known, _)| known == name));
    let known: Vec<_> = known.iter().map(|pair| pair.join("=")).collect();
    let summary =
        Finding::ok(if known.is_empty() { "all at their defaults".into() } else { known.join(" ") });
    let bad = settings
        .complaints
        .iter()
        .map(|complaint| Finding::warning(complaint).remedy("Correct it, or unset it."));
    let unknown = unknown.iter().map(|[name, _]| {
        Finding::warning(format!("{name} is not a setting of the library"))
            .remedy("Check its spelling: `man ochre` and docs/settings.md list the settings.")
    });
    let problems: Vec<_> = bad.chain(unknown).collect();
    if problems.is_empty() { vec![summary] } else { problems }
}

fn check_compiler(ochre: &Installation, settings: &Settings) -> Finding {
    let build = || -> Result<_> {
        ochre.compiler(settings)?.build(b"kernel void k(global int *p) { *p = 1; }", "", &Target::Host)?;
        ochre.compiler_path()
    };
    match build() {
        Ok(path) => Finding::ok(format!("{} builds a kernel", path.display())),
        // The build log names the remedy.
        Err(error) => Finding::failed(error.to_string().trim_start_matches("error: ").trim_end()),
    }
}

fn check_cache(settings: &Settings) -> Finding {
    let unused = |reason| Finding::warning(format!("every run compiles its kernels again, since {reason}"));
    let check = |folder: &Path| {
        let (cache, place) = (Cache::new(folder.to_owned(), settings.limits.cache_size), folder.display());
        match cache.check().and_then(|()| cache.usage()) {
            Ok(usage) => Finding::ok(format!(
                "{place} holds {}, of at most {}",
                amount(usage),
                size(settings.limits.cache_size)
            )),
            Err(error) => unused(format!("{place} cannot be used: {error}")),
        }
    };
    match &settings.cache_folder {
        _ if !settings.cache => Finding::note("OCHRE_CACHE turns it off"),
        Some(folder) => check(folder),
        None => unused("HOME is not set".into()).remedy("Set OCHRE_CACHE_DIR to a folder of your own."),
    }
}
