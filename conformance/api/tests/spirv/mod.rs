//! Programs of SPIR-V. `build.rs` makes their modules from the files in `modules/`.

/// The bytes of one of those modules.
macro_rules! module {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".spv"))
    };
}

mod instructions;
mod programs;
mod refusals;

use crate::support::*;

fn program(rig: &Rig, module: &[u8]) -> Owned {
    new!(clCreateProgramWithIL(*rig.context, input(module), module.len()), clReleaseProgram)
}

fn built(rig: &Rig, module: &[u8]) -> Owned {
    let program = rig.build(program(rig, module), "");
    assert_eq!(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text(), "");
    program
}
