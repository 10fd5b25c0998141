//! Why a build gave no program.

use std::fmt;

/// The result of a call to the compiler.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a build gave no program. Each variant holds text that is fit for the build log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The options are unknown, malformed or not allowed in this call.
    InvalidOptions(String),
    /// The program has errors, or the compiler crashed on it.
    Failed(String),
    /// The bytes are not a program binary that this release can read.
    InvalidBinary(String),
    /// `ochre-cc` is missing or does not start.
    Unavailable(String),
}

impl Error {
    /// The build log.
    pub fn log(&self) -> &str {
        let (Self::InvalidOptions(log)
        | Self::Failed(log)
        | Self::InvalidBinary(log)
        | Self::Unavailable(log)) = self;
        log
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.log())
    }
}

impl std::error::Error for Error {}
