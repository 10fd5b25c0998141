//! Finds the code that only one architecture can run: inline assembly, and a vendor's built-in functions.

use ochre_abi::Architecture;

use crate::llvm::{Module, Value};

/// Marks a function with the architecture that its assembly, if it has any, was written for.
pub fn record_architecture(function: Value, architecture: Architecture) {
    if function.instructions().into_iter().any(is_assembly) {
        function.add_metadata_flag(&flag(architecture));
    }
}

/// The only architecture that can run this function's own instructions, or this intrinsic.
pub fn architecture_of(function: Value) -> Option<Architecture> {
    if function.is_declaration() {
        return match function.name().strip_prefix("llvm.")?.split('.').next()? {
            "nvvm" => Some(Architecture::Nvptx),
            "amdgcn" => Some(Architecture::Amdgcn),
            _ => None,
        };
    }
    let marked = Architecture::ALL.into_iter().find(|&known| function.metadata(&flag(known)).is_some());
    // The first release parsed all assembly as PTX, and left no mark.
    function.instructions().into_iter().any(is_assembly).then(|| marked.unwrap_or(Architecture::Nvptx))
}

/// The only architecture that can run all of a module of portable IR.
pub fn tied_to(module: Module) -> Option<Architecture> {
    module.functions().into_iter().find_map(architecture_of)
}

fn flag(architecture: Architecture) -> String {
    format!("ochre.assembly.{}", architecture.name())
}

/// An empty statement with no operands only keeps the compiler from moving accesses, and suits any target.
fn is_assembly(call: Value) -> bool {
    call.assembly().is_some_and(|text| !text.is_empty() || call.argument_count() > 0 || !call.ty().is_void())
        && call.is_opaque_assembly()
}
