//! Removes the assumptions that clang and libclc put into the IR, and that working kernels break.
//!
//! This is done when code is made, and not in the front end, so that it also covers the library and stored binaries.

use super::calls;
use crate::llvm::{Module, Opcode};

/// This must come before any optimisation, and again after a library has been linked.
pub fn remove(module: Module) {
    allow_undefined_arguments(module);
    for instruction in module.instructions() {
        if instruction.is(Opcode::LLVMGetElementPtr) {
            // Clang assumes that an unsigned index never moves a pointer backwards. But `p[get_global_id(0) - 1]`
            // and `vload4(-1, p)` do, with a `size_t` that has wrapped.
            instruction.allow_negative_offset();
        } else if instruction.address().is_some() {
            // libclc is built with type-based alias analysis, and kernels pun types.
            instruction.remove_metadata("tbaa");
        }
    }
}

/// Removes `noundef` from parameters and arguments. Kernels pass a variable that only one work-item has set
/// to a broadcast, and LLVM would conclude that every work-item takes the branch that sets it.
fn allow_undefined_arguments(module: Module) {
    for function in module.functions().into_iter().filter(|function| function.intrinsic_id() == 0) {
        for site in calls::callers(function).into_iter().chain([function]) {
            site.remove_from_parameters("noundef");
        }
    }
}
