//! The runtime's side of `ochre check`. `docs/debugging.md` says what it finds.
//!
//! `launch` gives a checked kernel its bounds, and reads its faults afterwards. On the CPU, `watcher` follows the
//! kernel's accesses and barriers in `shadow` memory. `order` looks for the host's mistakes. All of them make
//! [`Finding`]s, which [`report`] writes out once each.

mod description;
mod finding;
mod launch;
mod order;
mod shadow;
mod source;
mod watcher;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use ochre_abi::CheckLevel;
use ochre_compiler::protocol;
use ochre_os::Mutex;

pub use self::finding::{Finding, FindingKind, Party};
pub(crate) use self::launch::LaunchChecks;
pub(crate) use self::order::{Command, Order, Use, report_mapped};
use crate::settings::Settings;

/// It is there only while checks are on.
static REPORTS: OnceLock<Reports> = OnceLock::new();

struct Reports {
    /// Each finding so far, [folded](Finding::folded).
    seen: Mutex<HashSet<Finding>>,
    /// Where `ochre check` collects them.
    file: Option<PathBuf>,
}

/// Turns the checks on, if the settings ask for them.
pub(crate) fn start(settings: &Settings) {
    if settings.overrides.checks != CheckLevel::Off {
        REPORTS.get_or_init(|| Reports { seen: Mutex::default(), file: settings.findings_file.clone() });
    }
}

pub(crate) fn is_on() -> bool {
    REPORTS.get().is_some()
}

/// Writes a finding to standard error, unless it repeats an earlier one.
fn report(finding: &Finding) {
    let Some(reports) = REPORTS.get().filter(|reports| reports.seen.lock().insert(finding.folded())) else {
        return;
    };
    // Each is one write, so those of several processes do not mix.
    _ = io::stderr().write_all(finding.to_string().as_bytes());
    if let Some(path) = &reports.file
        && let Err(error) =
            File::options().append(true).open(path).and_then(|mut file| protocol::send(&mut file, finding))
    {
        tracing::error!("cannot add a finding to {}: {error}", path.display());
    }
}
