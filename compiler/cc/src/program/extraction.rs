//! Takes one kernel out of a program's portable IR.
//!
//! The bitcode is opened lazily and linked into a module that declares only that kernel. So only the functions that
//! the kernel can reach are read, and a kernel of a large library costs no more than it would alone.

use super::PTX_KERNEL;
use crate::llvm::{Context, Module};

/// A module whose only kernel is the one with this `name`. Gives none if `ir` has no such kernel.
pub fn kernel(cx: Context, ir: &[u8], name: &str) -> Option<Module> {
    let (module, program) = (cx.parse(""), cx.open_copy_of_bitcode(ir)?);
    module.set_layout(program.layout());
    module.copy_triple(program);
    module.add_function(name, program.function(name)?.value_type());
    if !module.link_needed(program) {
        return None;
    }
    // A kernel that this one calls is an ordinary function here.
    for other in module.definitions() {
        if other.calling_convention() == PTX_KERNEL && other.name() != name {
            other.set_calling_convention(0);
        }
    }
    module.function(name).is_some_and(|kernel| !kernel.is_declaration()).then_some(module)
}
