//! What the subcommands' output has in common.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use ochre_runtime::Settings;
use serde::Serialize;

/// Writes to standard output. Unlike `print!`, it does not panic on a broken pipe.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref())?;
    Ok(out.flush()?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Reads the settings, and prints the complaints about them.
pub fn settings() -> Settings {
    let settings = Settings::from_env();
    for complaint in &settings.complaints {
        eprintln!("ochre: {complaint}");
    }
    settings
}

pub fn status(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A number of bytes, for people.
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift != 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => format!("{bytes} bytes"),
    }
}

/// Quotes a path for a shell, for use in a command that the user is told to run.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c)) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_largest_unit_that_fits() {
        assert_eq!([1023, 1536, 1 << 30].map(size), ["1023 bytes", "1.5 KiB", "1.0 GiB"]);
    }

    #[test]
    fn a_path_is_quoted_only_if_a_shell_would_change_it() {
        let words = ["/usr/lib/a.so", "/it's $here"].map(|path| shell_word(Path::new(path)));
        assert_eq!(words, ["/usr/lib/a.so", r"'/it'\''s $here'"]);
    }
}
