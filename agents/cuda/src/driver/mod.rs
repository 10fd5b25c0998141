//! The part of the CUDA driver API that the agent uses, opened at run time.

mod constants;
mod functions;
#[cfg(test)]
mod header;
mod types;

use std::ffi::CStr;
use std::ptr;

use ochre_agent::{Error, ErrorKind, Result};

pub use self::constants::*;
pub use self::functions::Driver;
pub use self::types::*;

/// The sticky errors, after which every call in the context fails and its work never completes. The
/// last three mean that the context, the driver or the GPU itself has gone.
const STICKY_ERRORS: [CUresult; 18] = [
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUDA_ERROR_CONTAINED,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUDA_ERROR_EXTERNAL_DEVICE,
    CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUDA_ERROR_DEINITIALIZED,
    CUDA_ERROR_UNKNOWN,
];

/// The kind of error that a code other than success is.
pub fn error_kind(code: CUresult) -> ErrorKind {
    if code == CUDA_ERROR_OUT_OF_MEMORY {
        ErrorKind::OutOfMemory
    } else if STICKY_ERRORS.contains(&code) {
        ErrorKind::Lost
    } else {
        ErrorKind::Refused
    }
}

impl Driver {
    /// Turns a code into a result. `what` names the call or the work that gave it.
    #[inline]
    pub fn check(&self, what: &str, code: CUresult) -> Result<()> {
        if code == CUDA_SUCCESS { Ok(()) } else { Err(self.error(what, code)) }
    }

    /// Describes a code other than success.
    #[cold]
    pub fn error(&self, what: &str, code: CUresult) -> Error {
        let mut name = ptr::null();
        // SAFETY: the call needs no context, and on success points `name` at a static string.
        let name = unsafe {
            if (self.cuGetErrorName)(code, &mut name) == CUDA_SUCCESS {
                CStr::from_ptr(name)
            } else {
                c"error"
            }
        };
        Error::new(error_kind(code), format!("CUDA, {what}: {} ({code})", name.to_string_lossy()))
    }
}

/// Calls the driver, and checks the result. With `out` as the first argument, it passes a pointer
/// there and returns what the driver wrote.
macro_rules! call {
    ($driver:expr, $function:ident(out $(, $argument:expr)*)) => {{
        let mut out = Default::default();
        $crate::driver::call!($driver, $function(&mut out $(, $argument)*)).map(|()| out)
    }};
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.$function)($($argument),*))
    };
}
pub(crate) use call;
