//! Rejected calls, and the boundary that turns them into error codes.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::{fmt, ptr};

use ochre_runtime::ErrorKind;
use opencl_sys::*;

use crate::abi::Out;
use crate::heap;
use crate::tool;

pub type Result<T> = std::result::Result<T, Error>;

/// An error code with its reason. It is boxed to keep successful calls cheap.
#[derive(Debug)]
pub struct Error(Box<(cl_int, String)>);

impl Error {
    #[cold]
    pub fn new(code: cl_int, reason: impl fmt::Display) -> Self {
        Self(Box::new((code, reason.to_string())))
    }

    pub fn code(&self) -> cl_int {
        self.0.0
    }

    pub fn reason(&self) -> &str {
        self.0.1.trim_end()
    }
}

impl From<ochre_runtime::Error> for Error {
    fn from(error: ochre_runtime::Error) -> Self {
        let code = match error.kind {
            ErrorKind::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ErrorKind::Host => CL_OUT_OF_HOST_MEMORY,
            ErrorKind::Device => CL_OUT_OF_RESOURCES,
            ErrorKind::NotAllowed => CL_INVALID_OPERATION,
            ErrorKind::InvalidOptions => CL_INVALID_BUILD_OPTIONS,
            ErrorKind::InvalidBinary => CL_INVALID_BINARY,
            ErrorKind::BuildFailed => CL_BUILD_PROGRAM_FAILURE,
            ErrorKind::NoCompiler => CL_COMPILER_NOT_AVAILABLE,
            ErrorKind::NoExecutable => CL_INVALID_PROGRAM_EXECUTABLE,
            ErrorKind::NoSuchKernel => CL_INVALID_KERNEL_NAME,
            ErrorKind::KernelMismatch => CL_INVALID_KERNEL_DEFINITION,
            ErrorKind::MissingArgument => CL_INVALID_KERNEL_ARGS,
        };
        Self::new(code, error)
    }
}

/// Returns an error code, with a formatted reason for the log.
macro_rules! reject {
    ($code:expr, $($reason:tt)+) => {
        return Err($crate::error::Error::new($code, format_args!($($reason)+)))
    };
}

/// Rejects the call unless a condition holds.
macro_rules! require {
    ($condition:expr, $code:expr, $($reason:tt)+) => {
        if !$condition {
            $crate::error::reject!($code, $($reason)+);
        }
    };
}

pub(crate) use {reject, require};

/// Runs an entry point that returns an error code.
#[inline]
pub fn entry(name: &str, body: impl FnOnce() -> Result<()>) -> cl_int {
    tracing::trace!("{name}");
    let call = tool::enter(name);
    let outcome = contained(body);
    if let Some(call) = call {
        tool::leave(call, &outcome);
    }
    outcome.map_or_else(|error| report(name, error), |()| CL_SUCCESS)
}

/// The same, for what is no OpenCL call and so does not concern tools.
pub fn unwatched(name: &str, body: impl FnOnce() -> Result<()>) -> cl_int {
    contained(body).map_or_else(|error| report(name, error), |()| CL_SUCCESS)
}

#[inline]
fn contained(body: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(CL_OUT_OF_RESOURCES, "internal error")))
}

/// Runs an entry point that returns a pointer and stores its error code.
#[inline]
pub fn creating(name: &str, code: Out<cl_int>, body: impl FnOnce() -> Result<*mut c_void>) -> *mut c_void {
    let mut made = ptr::null_mut();
    code.set(entry(name, || heap::admit().and_then(|()| body()).map(|pointer| made = pointer)));
    made
}

#[cold]
fn report(name: &str, error: Error) -> cl_int {
    tracing::error!("{name} returns {}: {}", error.code(), error.reason());
    error.code()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_code() {
        assert_eq!(entry("clFinish", || panic!("a bug")), CL_OUT_OF_RESOURCES);
    }
}
