//! Programs from SPIR-V, and the device queries about SPIR-V.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use ochre_compiler::il::support::{self, DEBUG_SETS, OPENCL_SET, VERSIONS};
use ochre_compiler::il::{Il, Mismatch};
use ochre_compiler::support::Version;
use ochre_runtime as runtime;
use ochre_runtime::process::compiler;
use opencl_sys::*;

use crate::abi::Out;
use crate::context::Context;
use crate::error::{Error, Result, creating, entry, reject, require};
use crate::info::{self, InfoOut};
use crate::object::Handle;
use crate::program::Program;

pub const EXTENSIONS: [(&str, Version); 5] = [
    ("cl_khr_expect_assume", (1, 0, 0)),
    ("cl_khr_il_program", (1, 0, 0)),
    ("cl_khr_spirv_linkonce_odr", (1, 0, 0)),
    ("cl_khr_spirv_no_integer_wrap_decoration", (1, 0, 0)),
    ("cl_khr_spirv_queries", (1, 0, 0)),
];

pub const DEVICE_QUERIES: [cl_device_info; 5] = [
    CL_DEVICE_IL_VERSION,
    CL_DEVICE_ILS_WITH_VERSION,
    CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS,
    CL_DEVICE_SPIRV_EXTENSIONS,
    CL_DEVICE_SPIRV_CAPABILITIES,
];

pub fn device_info(name: cl_device_info, out: InfoOut) -> Result<()> {
    match name {
        CL_DEVICE_IL_VERSION => {
            out.text(VERSIONS.map(|(major, minor, _)| format!("SPIR-V_{major}.{minor}")).join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => out.names_with_versions(VERSIONS.map(|version| ("SPIR-V", version))),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => strings(out, [OPENCL_SET].into_iter().chain(DEBUG_SETS)),
        CL_DEVICE_SPIRV_EXTENSIONS => strings(out, support::extensions()),
        CL_DEVICE_SPIRV_CAPABILITIES => out.list::<cl_uint>(&support::capabilities().collect::<Vec<_>>()),
        _ => info::unknown(name),
    }
}

fn strings(out: InfoOut, names: impl Iterator<Item = &'static CStr>) -> Result<()> {
    out.list::<*const c_char>(&names.map(CStr::as_ptr).collect::<Vec<_>>())
}

pub unsafe extern "C" fn create_program(
    context: Handle<Context>,
    il: *const c_void,
    length: usize,
    code: Out<cl_int>,
) -> cl_program {
    creating("clCreateProgramWithIL", code, || {
        let context = context.get()?;
        require!(!il.is_null() && length > 0, CL_INVALID_VALUE, "the module is null or empty");
        runtime::require_memory_for_build(length)?;
        // SAFETY: the application gives `length` bytes.
        let bytes = unsafe { slice::from_raw_parts(il.cast(), length) };
        let il = Il::new(bytes).map_err(|why| Error::new(CL_INVALID_VALUE, why))?;
        let from_il = |devices| runtime::Program::from_il(devices, il);
        Ok(Program::new(&context, context.devices.clone(), from_il)?.retain())
    })
}

pub unsafe extern "C" fn set_constant(
    program: Handle<Program>,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    entry("clSetProgramSpecializationConstant", || {
        let program = program.get()?;
        let Some(il) = program.runtime.il() else {
            reject!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V")
        };
        require!(compiler().is_available(), CL_COMPILER_NOT_AVAILABLE, "ochre-cc is missing");
        require!(!value.is_null(), CL_INVALID_VALUE, "spec_value is null");
        // SAFETY: the application gives `size` bytes.
        let read = || unsafe { slice::from_raw_parts(value.cast(), size) };
        match il.lock().specialize(id, size, read) {
            Ok(()) => Ok(()),
            Err(Mismatch::Id) => reject!(CL_INVALID_SPEC_ID, "no specialization constant has the ID {id}"),
            Err(Mismatch::Size(own)) => {
                reject!(CL_INVALID_VALUE, "specialization constant {id} has {own} bytes, not {size}")
            }
        }
    })
}
