//! Why a call to the runtime failed.

use std::borrow::Cow;
use std::fmt;

/// The result of a call to the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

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
    /// Memory for a buffer, an image or an SVM allocation cannot be allocated.
    OutOfMemory,
    /// The process is short of memory or threads for the runtime's own needs.
    Host,
    /// The device refused the request, or has stopped.
    Device,
    /// The device cannot be opened just now.
    Unavailable,
    /// The object's state does not allow this.
    NotAllowed,
    /// The build options are not valid.
    InvalidOptions,
    /// The bytes are not a program binary.
    InvalidBinary,
    /// The program has errors.
    BuildFailed,
    /// `ochre-cc` is missing or does not start.
    NoCompiler,
    /// The program has not been built for the device.
    NoExecutable,
    /// The program has no kernel of that name.
    NoSuchKernel,
    /// The kernel's arguments differ between devices.
    KernelMismatch,
    /// A kernel argument has not been set, or is a memory object that has been released.
    MissingArgument,
    /// A range, a pitch or another value is out of bounds or makes no sense.
    InvalidValue,
    /// An allocation is empty, or larger than a device allows.
    InvalidSize,
    /// A descriptor does not name memory or a semaphore that can be imported as asked.
    InvalidHandle,
    /// An image's extent or pitches make no sense.
    InvalidImageDescriptor,
    /// An image is larger than the limits, or than its buffer.
    InvalidImageSize,
    /// An image's format does not fit the memory that it shares.
    InvalidImageFormat,
    /// The source and the destination of a copy overlap.
    CopyOverlap,
    /// An object belongs to another context than the queue.
    WrongContext,
    /// A kernel's code or a queue is for another device.
    WrongDevice,
    /// The kernel has no argument with this index.
    InvalidArgumentIndex,
    /// A value does not have the size of the kernel's parameter.
    InvalidArgumentSize,
    /// The kernel's parameter does not take this kind of argument.
    InvalidArgumentValue,
    /// The kernel's parameter does not take this type of image.
    WrongImageType,
    /// A range does not have 1, 2 or 3 dimensions.
    InvalidDimensions,
    /// A range has too many work-items.
    InvalidGlobalSize,
    /// A range's offset takes it past the largest global ID.
    InvalidGlobalOffset,
    /// The kernel or the device cannot run work-groups of this size.
    InvalidGroupSize,
    /// A work-group is too long in one dimension.
    InvalidGroupExtent,
    /// A work-group needs more local memory than the device has.
    OutOfLocalMemory,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, reason: reason.into() }
    }

    /// The same with a formatted reason, kept out of line so that a check which passes stays cheap.
    #[cold]
    pub(crate) fn formatted(kind: ErrorKind, reason: fmt::Arguments<'_>) -> Self {
        Self::new(kind, reason.to_string())
    }
}

/// Returns an error of the named [`ErrorKind`], with a formatted reason.
macro_rules! reject {
    ($kind:ident, $($reason:tt)+) => {
        return Err($crate::error::Error::formatted($crate::error::ErrorKind::$kind, format_args!($($reason)+)))
    };
}

/// Returns such an error unless a condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($reason:tt)+) => {
        if !$condition {
            $crate::error::reject!($kind, $($reason)+);
        }
    };
}

pub(crate) use {reject, require};

impl From<ochre_agent::Error> for Error {
    fn from(error: ochre_agent::Error) -> Self {
        let kind = match error.kind {
            ochre_agent::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            ochre_agent::ErrorKind::Refused | ochre_agent::ErrorKind::Lost => ErrorKind::Device,
        };
        Self::new(kind, error.reason)
    }
}

impl From<ochre_compiler::Error> for Error {
    fn from(error: ochre_compiler::Error) -> Self {
        match error {
            ochre_compiler::Error::InvalidOptions(log) => Self::new(ErrorKind::InvalidOptions, log),
            ochre_compiler::Error::Failed(log) => Self::new(ErrorKind::BuildFailed, log),
            ochre_compiler::Error::InvalidBinary(log) => Self::new(ErrorKind::InvalidBinary, log),
            ochre_compiler::Error::Unavailable(log) => Self::new(ErrorKind::NoCompiler, log),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Error {}
