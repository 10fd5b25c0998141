//! Having the driver compile PTX and load the result.

use std::ffi::{CStr, c_int, c_uint};
use std::ptr;

use ochre_agent::{Error, ErrorKind, Result};

use crate::context::Current;
use crate::driver::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO, CU_JIT_INPUT_PTX,
    CU_JIT_MAX_REGISTERS, Handle, call,
};
use crate::module::c_string;

const LOG_SIZE: usize = 8192;

/// The compiler's options, with the log that one of them points to.
struct Options {
    names: Vec<c_int>,
    values: Vec<usize>,
    log: Vec<u8>,
}

impl Options {
    fn new(ptx: &CStr) -> Self {
        let mut log = vec![0; LOG_SIZE];
        let mut options = Self {
            names: vec![CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES],
            values: vec![log.as_mut_ptr() as usize, LOG_SIZE],
            log,
        };
        // Only a program that is built with `-g` names its files.
        if ptx.to_string_lossy().contains("\t.file\t") {
            options.names.push(CU_JIT_GENERATE_LINE_INFO);
            options.values.push(1);
        }
        options
    }

    /// The count and the two lists, as the driver takes them.
    fn parts(&mut self) -> (c_uint, *const c_int, *mut usize) {
        (self.names.len() as c_uint, self.names.as_ptr(), self.values.as_mut_ptr())
    }

    fn add_log(&self, error: Error) -> Error {
        Error::new(ErrorKind::Refused, format!("{error}\n{}", c_string(&self.log).to_string_lossy()))
    }
}

/// Compiles with no limit on registers, and returns the module.
pub(crate) fn load(cuda: &Current<'_>, ptx: &CStr) -> Result<Handle> {
    let mut options = Options::new(ptx);
    let (count, names, values) = options.parts();
    // SAFETY: the text ends with NUL, and each option has a value of its type.
    let module = unsafe { call!(cuda, cuModuleLoadDataEx(out, ptx.as_ptr().cast(), count, names, values)) };
    module.map_err(|error| options.add_log(error))
}

/// Compiles with at most this many `registers` for each thread, if a number is given, and returns the module.
///
/// This is for a time when the application is launching kernels. The driver blocks every launch in the
/// context for as long as a load takes. So its linker compiles the PTX, and only the cubin is loaded.
pub(crate) fn load_beside_launches(cuda: &Current<'_>, ptx: &CStr, registers: Option<u32>) -> Result<Handle> {
    let mut options = Options::new(ptx);
    if let Some(registers) = registers {
        options.names.push(CU_JIT_MAX_REGISTERS);
        options.values.push(registers as usize);
    }
    let (count, names, values) = options.parts();
    let mut linker = Handle::default();
    // SAFETY: each option has a value of its type, and the options outlive the linker.
    let module = unsafe {
        call!(cuda, cuLinkCreate_v2(count, names, values, &mut linker))?;
        let module = link_and_load(cuda, linker, ptx);
        (cuda.cuLinkDestroy)(linker);
        module
    };
    module.map_err(|error| options.add_log(error))
}

/// # Safety
/// The linker is a new one of the current context.
unsafe fn link_and_load(cuda: &Current<'_>, linker: Handle, ptx: &CStr) -> Result<Handle> {
    let (text, len) = (ptx.as_ptr().cast(), ptx.to_bytes_with_nul().len());
    let (mut cubin, mut cubin_len) = (ptr::null(), 0);
    // SAFETY: the caller's promise. The cubin lasts as long as the linker, and the load copies it.
    unsafe {
        let name = c"program".as_ptr();
        call!(
            cuda,
            cuLinkAddData_v2(linker, CU_JIT_INPUT_PTX, text, len, name, 0, ptr::null(), ptr::null_mut())
        )?;
        call!(cuda, cuLinkComplete(linker, &mut cubin, &mut cubin_len))?;
        call!(cuda, cuModuleLoadDataEx(out, cubin, 0, ptr::null(), ptr::null_mut()))
    }
}
