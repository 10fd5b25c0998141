//! Programs from binaries and from links, and their kernels.

use std::ffi::{CStr, CString};

use super::*;

pub fn binary_of(program: &Owned) -> Vec<u8> {
    let mut bytes = vec![0; ask!(clGetProgramInfo(**program, CL_PROGRAM_BINARY_SIZES)).get()];
    ok!(clGetProgramInfo(**program, CL_PROGRAM_BINARIES, 8, output(&mut [bytes.as_mut_ptr()]), null_mut()));
    bytes
}

pub fn from_binary(rig: &Rig, bytes: &[u8]) -> Owned {
    new!(
        clCreateProgramWithBinary(*rig.context, 1, &rig.device, &bytes.len(), &bytes.as_ptr(), null_mut()),
        clReleaseProgram
    )
}

pub fn compiled(rig: &Rig, text: &str) -> Owned {
    let program = rig.source(text);
    ok!(clCompileProgram(*program, 0, null(), null(), 0, null(), null(), None, null_mut()));
    program
}

pub fn linked(rig: &Rig, inputs: &[cl_program], options: &CStr) -> Owned {
    let (count, options) = (inputs.len() as _, options.as_ptr());
    new!(
        clLinkProgram(*rig.context, 0, null(), options, count, inputs.as_ptr(), None, null_mut()),
        clReleaseProgram
    )
}

pub fn kernel_named(program: &Owned, name: &str) -> Owned {
    let name = CString::new(name).unwrap();
    new!(clCreateKernel(**program, name.as_ptr()), clReleaseKernel)
}

pub fn kernel_of(program: &Owned) -> Owned {
    kernel_named(program, "k")
}
