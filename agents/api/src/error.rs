//! The few ways in which a device can fail.

use std::borrow::Cow;
use std::fmt;

/// The result of a call to an agent.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, and why.
#[derive(Clone, Debug)]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// Why, for the log.
    pub reason: Cow<'static, str>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The memory asked for is not there.
    OutOfMemory,
    /// The driver refused this request, but the device still works.
    Refused,
    /// The device or ring has stopped for good.
    Lost,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, reason: reason.into() }
    }

    /// What a panic that was caught counts as.
    pub fn panicked() -> Self {
        Self::new(ErrorKind::Refused, "the runtime panicked")
    }
}

impl From<ochre_os::OutOfMemory> for Error {
    fn from(error: ochre_os::OutOfMemory) -> Self {
        Self::new(ErrorKind::OutOfMemory, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Error {}
