//! Decides whether a build may leave the code of its kernels until they are needed.
//!
//! It may not if the kernels must share one image, or if the build log could still gain a line: a build has to
//! report every error that is the program's fault. Plain OpenCL C has none left once it has passed `legality`. So
//! this looks for what is not plain, and such a program is compiled whole.

use super::{Kernel, is_global_variable, vendor_code};
use crate::frontend::{EXPLAINED, VERBOSE};
use crate::llvm::{Module, Opcode, Value};

/// The most bytes of private and `local` variables in a kernel that every device can run.
const PLAIN_MEMORY: u64 = 48 << 10;

/// The most bytes in a constant that every device can load.
const PLAIN_CONSTANT: u64 = 16 << 20;

/// The starts of the intrinsics that the front ends emit for plain OpenCL C. Every target has them all.
const PLAIN_INTRINSICS: [&str; 9] = [
    "llvm.assume",
    "llvm.bswap.",
    "llvm.ctpop.",
    "llvm.expect.",
    "llvm.fmuladd.",
    "llvm.lifetime.",
    "llvm.memcpy.",
    "llvm.memmove.",
    "llvm.memset.",
];

/// Whether a module of portable IR allows it. The built-in library must not be linked yet.
pub fn is_allowed(module: Module, kernels: &[Kernel]) -> bool {
    let is_plain_variable = |variable: Value| {
        !is_global_variable(&variable) && module.layout().size(variable.value_type()) <= PLAIN_CONSTANT
    };
    let is_plain_kernel = |Kernel { function, info, required_lanes, .. }: &Kernel| {
        let has_remarks = [EXPLAINED, VERBOSE].iter().any(|option| function.metadata(option).is_some());
        let has_family = info.is_block || info.parent_offset.is_some();
        !has_remarks && !has_family && required_lanes.is_none() && info.required_sub_groups.is_none()
    };
    vendor_code::tied_to(module).is_none()
        && module.variables().into_iter().all(is_plain_variable)
        && kernels.iter().all(is_plain_kernel)
        && module.instructions().all(is_plain_instruction)
}

/// Whether the variables among the `globals` that a kernel can reach are sure to fit the device.
pub fn has_plain_memory(globals: &[Value], local_size: u32) -> bool {
    let functions = globals.iter().filter(|global| global.is_function());
    let slots =
        functions.flat_map(|function| function.instructions()).filter(|slot| slot.is(Opcode::LLVMAlloca));
    let sizes = slots.map(|slot| slot.block().function().module().layout().size(slot.allocated_type()));
    sizes.fold(0, u64::saturating_add).max(local_size.into()) <= PLAIN_MEMORY
}

/// The back ends refuse some of clang's own built-in functions and types, or need a library function for them.
fn is_plain_instruction(instruction: Value) -> bool {
    let is_plain_type = |value: Value| {
        let ty = value.ty().scalar();
        ty.number_bits().map_or(!ty.is_unusual_float(), |bits| bits <= 64)
    };
    let is_plain_callee = |callee: Value| {
        callee.intrinsic_id() == 0 || PLAIN_INTRINSICS.iter().any(|start| callee.name().starts_with(start))
    };
    !instruction.is_atomic()
        && is_plain_type(instruction)
        && instruction.callee().is_none_or(is_plain_callee)
        && !instruction.is(Opcode::LLVMVAArg)
}
