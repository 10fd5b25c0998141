//! `ochre cache`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use ochre_compiler::{Cache, CacheUsage};
use serde_json::json;

use crate::output::{print, print_json, settings, size};

/// Show or clear the cache of compiled kernels
#[derive(clap::Args)]
pub struct Arguments {
    /// What to do
    #[arg(default_value = "show")]
    action: Action,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Say where it is and how much it holds
    Show,
    /// Remove every build, which is safe while programs run
    Clear,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let settings = settings();
    let limit = settings.limits.cache_size;
    let folder = settings.cache_folder.as_ref().context("there is no cache; set HOME or OCHRE_CACHE_DIR")?;
    let (cache, place) = (Cache::new(folder.clone(), limit), folder.display());
    let (report, text) = match arguments.action {
        Action::Show => {
            let usage = cache.usage().with_context(|| format!("cannot read {place}"))?;
            let problem = match settings.cache {
                true => cache.check().err().map(|error| error.to_string()),
                false => Some("OCHRE_CACHE turns it off".to_owned()),
            };
            let unused =
                problem.iter().map(|reason| format!("It is not used: {reason}.\n")).collect::<String>();
            let report = json!({
                "folder": place.to_string(),
                "entries": usage.entries,
                "bytes": usage.bytes,
                "limit_bytes": limit,
                "unused_because": problem,
            });
            (report, format!("{place} holds {}, of at most {}.\n{unused}", amount(usage), size(limit)))
        }
        Action::Clear => {
            let usage = cache.clear().with_context(|| format!("cannot clear {place}"))?;
            let report =
                json!({ "folder": place.to_string(), "entries": usage.entries, "bytes": usage.bytes });
            (report, format!("Removed {} from {place}.\n", amount(usage)))
        }
    };
    if arguments.json { print_json(&report) } else { print(text) }?;
    Ok(ExitCode::SUCCESS)
}

pub fn amount(usage: CacheUsage) -> String {
    format!("{} build{} ({})", usage.entries, if usage.entries == 1 { "" } else { "s" }, size(usage.bytes))
}
