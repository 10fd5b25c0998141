//! The null `local` pointer.
//!
//! It is 0 in portable IR, but on a GPU 0 is also the address of the first `local` variable. That
//! shows when such a pointer is made generic, or comes from `to_local`. A program that does either
//! therefore gets -1 as its null. Others keep 0, which is also what zeroed memory holds.

use crate::llvm::{Builder, Compare, Module, Opcode, Value};
use crate::program::space;

/// Whether a program, before the built-in library joins it, mixes `local` and generic pointers.
pub fn is_ambiguous(module: Module) -> bool {
    module.function("__to_local").is_some() || module.instructions().any(casts_local)
}

fn casts_local(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAddrSpaceCast)
        && [instruction, instruction.operand(0)].iter().any(|pointer| pointer.ty().points_into(space::LOCAL))
}

/// Makes -1 the null `local` pointer, and makes casts turn one null into the other.
pub fn move_aside(module: Module) {
    let cx = module.context();
    let local = cx.pointer(space::LOCAL);
    let local_null = cx.int(64).ones().constant_to_pointer(local);
    let null = |pointer: Value| if pointer.ty() == local { local_null } else { pointer.ty().zero() };
    for instruction in module.instructions() {
        for (index, _) in (0..).zip(instruction.operands()).filter(|&(_, operand)| operand == local.zero()) {
            instruction.set_operand(index, local_null);
        }
        if casts_local(instruction) {
            let (b, from) = (Builder::before(instruction), instruction.operand(0));
            let is_null = b.compare(Compare::LLVMIntEQ, from, null(from));
            instruction.replace_with(b.select(
                is_null,
                null(instruction),
                b.cast_pointer(from, instruction.ty()),
            ));
        }
    }
}
