//! The log that `AMD_SIM_LOG` asks for. `docs/amd-simulator.md` lists its lines.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

/// Appends a line, given as for `format!`. Its arguments are evaluated only if there is a log.
macro_rules! log {
    ($($format:tt)*) => {
        if let Some(file) = &*$crate::log::FILE {
            $crate::log::append(file, format_args!($($format)*));
        }
    };
}

pub(crate) use log;

pub static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = std::env::var_os("AMD_SIM_LOG")?;
    Some(File::options().create(true).append(true).open(path).expect("the file that AMD_SIM_LOG names"))
});

/// One write for each line keeps the lines of several threads and processes whole.
pub fn append(mut file: &File, line: fmt::Arguments<'_>) {
    file.write_all(format!("{line}\n").as_bytes()).expect("room for the log");
}
