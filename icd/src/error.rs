//! Rejected calls, and the boundary that turns them into error codes.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::{fmt, ptr};

use ochre_runtime::ErrorKind;
use ochre_runtime::process::heap;
use opencl_sys::*;

use crate::abi::Out;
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

    /// Replaces an allocation failure's code with one that the specification gives to `call`.
    #[cold]
    fn for_call(mut self, call: &str) -> Self {
        if self.code() == CL_MEM_OBJECT_ALLOCATION_FAILURE && !allocates_memory_objects(call) {
            self.0.0 = CL_OUT_OF_RESOURCES;
        }
        self
    }
}

/// Whether the specification lists `CL_MEM_OBJECT_ALLOCATION_FAILURE` among the errors of `call`.
///
/// It does for the calls that create a memory object, and for the commands that use the contents of one,
/// whether they are enqueued or recorded. Unmapping and the SVM commands are not among them.
fn allocates_memory_objects(call: &str) -> bool {
    const CREATED: [&str; 4] = ["Buffer", "SubBuffer", "Image", "Pipe"];
    const COMMANDS: [&str; 14] = [
        "ReadBuffer",
        "WriteBuffer",
        "CopyBuffer",
        "FillBuffer",
        "MapBuffer",
        "ReadImage",
        "WriteImage",
        "CopyImage",
        "FillImage",
        "MapImage",
        "MigrateMemObjects",
        "NDRangeKernel",
        "Task",
        "NativeKernel",
    ];
    // A name also stands for its variants, such as `CopyBufferRect` and `ImageWithProperties`.
    let is_among = |prefix, names: &[&str]| {
        call.strip_prefix(prefix).is_some_and(|rest| names.iter().any(|name| rest.starts_with(name)))
    };
    is_among("clCreate", &CREATED) || is_among("clEnqueue", &COMMANDS) || is_among("clCommand", &COMMANDS)
}

impl From<ochre_runtime::Error> for Error {
    fn from(error: ochre_runtime::Error) -> Self {
        let code = match error.kind {
            ErrorKind::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ErrorKind::Host => CL_OUT_OF_HOST_MEMORY,
            ErrorKind::Device => CL_OUT_OF_RESOURCES,
            ErrorKind::Unavailable => CL_DEVICE_NOT_AVAILABLE,
            ErrorKind::NotAllowed => CL_INVALID_OPERATION,
            ErrorKind::InvalidOptions => CL_INVALID_BUILD_OPTIONS,
            ErrorKind::InvalidBinary => CL_INVALID_BINARY,
            ErrorKind::BuildFailed => CL_BUILD_PROGRAM_FAILURE,
            ErrorKind::NoCompiler => CL_COMPILER_NOT_AVAILABLE,
            ErrorKind::NoExecutable => CL_INVALID_PROGRAM_EXECUTABLE,
            ErrorKind::NoSuchKernel => CL_INVALID_KERNEL_NAME,
            ErrorKind::KernelMismatch => CL_INVALID_KERNEL_DEFINITION,
            ErrorKind::MissingArgument => CL_INVALID_KERNEL_ARGS,
            ErrorKind::InvalidValue => CL_INVALID_VALUE,
            ErrorKind::InvalidSize => CL_INVALID_BUFFER_SIZE,
            ErrorKind::InvalidHandle => CL_INVALID_PROPERTY,
            ErrorKind::InvalidImageDescriptor => CL_INVALID_IMAGE_DESCRIPTOR,
            ErrorKind::InvalidImageSize => CL_INVALID_IMAGE_SIZE,
            ErrorKind::InvalidImageFormat => CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            ErrorKind::CopyOverlap => CL_MEM_COPY_OVERLAP,
            ErrorKind::WrongContext => CL_INVALID_CONTEXT,
            ErrorKind::WrongDevice => CL_INVALID_DEVICE,
            ErrorKind::InvalidArgumentIndex => CL_INVALID_ARG_INDEX,
            ErrorKind::InvalidArgumentSize => CL_INVALID_ARG_SIZE,
            ErrorKind::InvalidArgumentValue => CL_INVALID_ARG_VALUE,
            ErrorKind::WrongImageType => CL_INVALID_MEM_OBJECT,
            ErrorKind::InvalidDimensions => CL_INVALID_WORK_DIMENSION,
            ErrorKind::InvalidGlobalSize => CL_INVALID_GLOBAL_WORK_SIZE,
            ErrorKind::InvalidGlobalOffset => CL_INVALID_GLOBAL_OFFSET,
            ErrorKind::InvalidGroupSize => CL_INVALID_WORK_GROUP_SIZE,
            ErrorKind::InvalidGroupExtent => CL_INVALID_WORK_ITEM_SIZE,
            ErrorKind::OutOfLocalMemory => CL_OUT_OF_RESOURCES,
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

/// Runs an entry point that returns an error code. It tells the tools of the call, turns a panic into an
/// error, and logs the reason for an error.
#[inline]
pub fn entry(name: &str, body: impl FnOnce() -> Result<()>) -> cl_int {
    tracing::trace!("{name}");
    let call = tool::enter(name);
    let outcome = catch_panic(body).map_err(|error| error.for_call(name));
    if let Some(call) = call {
        tool::leave(call, &outcome);
    }
    outcome.map_or_else(|error| log_error(name, error), |()| CL_SUCCESS)
}

/// The same for code that is not an OpenCL call of the application, so tools are not told of it.
pub fn entry_without_tools(name: &str, body: impl FnOnce() -> Result<()>) -> cl_int {
    catch_panic(body).map_or_else(|error| log_error(name, error), |()| CL_SUCCESS)
}

#[inline]
fn catch_panic(body: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(CL_OUT_OF_RESOURCES, "internal error")))
}

/// Runs an entry point that returns a new object or a pointer, and stores its error code. The call is
/// refused while the process is out of memory.
#[inline]
pub fn creating(name: &str, code: Out<cl_int>, body: impl FnOnce() -> Result<*mut c_void>) -> *mut c_void {
    let mut made = ptr::null_mut();
    code.set(entry(name, || {
        heap::require_memory()?;
        made = body()?;
        Ok(())
    }));
    made
}

#[cold]
fn log_error(name: &str, error: Error) -> cl_int {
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

    #[test]
    fn only_calls_on_memory_objects_return_their_allocation_failure() {
        let code =
            |call| entry(call, || Err(ochre_runtime::Error::new(ErrorKind::OutOfMemory, "full").into()));
        for call in [
            "clCreateBufferWithProperties",
            "clCreateImage2D",
            "clEnqueueCopyImageToBuffer",
            "clEnqueueMapBuffer",
            "clEnqueueTask",
            "clCommandNDRangeKernelKHR",
        ] {
            assert_eq!(code(call), CL_MEM_OBJECT_ALLOCATION_FAILURE, "{call}");
        }
        for call in [
            "clCreateUserEvent",
            "clCreateCommandQueue",
            "clCreateCommandBufferKHR",
            "clCreateKernel",
            "clBuildProgram",
            "clGetMemObjectInfo",
            "clEnqueueUnmapMemObject",
            "clEnqueueMarkerWithWaitList",
            "clEnqueueSVMMemcpy",
            "clCommandSVMMemFillKHR",
            "clFinalizeCommandBufferKHR",
            "clEnqueueCommandBufferKHR",
        ] {
            assert_eq!(code(call), CL_OUT_OF_RESOURCES, "{call}");
        }
    }
}
