//! Gives `local` pointers a null value that no variable has.
//!
//! The null pointer is 0 in portable IR, but on a GPU 0 is also the address of the first `local` variable. The
//! difference matters when a `local` pointer is cast to or from a generic one, comes from `to_local`, or is tested
//! for null. In such a program -1 replaces the null `local` pointer, and each cast maps one null to the other.
//! Other programs keep 0, which is also what zeroed memory holds.

use super::{holds_local_pointer, stack_slots};
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Value};
use crate::program::space;

/// Whether a program, before the built-in library is linked, could take its first `local` variable for null.
pub fn is_ambiguous(module: Module) -> bool {
    // An array or a structure is initialised with zero bytes, which such a test must still find to be null.
    let has_zeroed_pointers = || {
        stack_slots(module)
            .map(|slot| slot.allocated_type())
            .any(|ty| !ty.is_pointer() && holds_local_pointer(ty))
    };
    module.function("__to_local").is_some()
        || module.instructions().any(casts_local)
        || (module.instructions().any(tests_local_for_null) && !has_zeroed_pointers())
}

/// `printf` tests the strings that it is given.
fn tests_local_for_null(instruction: Value) -> bool {
    if instruction.is(Opcode::LLVMICmp) {
        // Clang also writes it as a cast of the generic null pointer.
        let [local, generic] =
            [space::LOCAL, space::PRIVATE].map(|space| instruction.context().pointer(space));
        let nulls = [local.zero(), generic.zero().constant_to_space(local)];
        return nulls.contains(&instruction.operand(0)) || nulls.contains(&instruction.operand(1));
    }
    instruction.calls("printf")
        && instruction.arguments().iter().any(|text| text.ty().points_into(space::LOCAL))
}

fn casts_local(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAddrSpaceCast)
        && [instruction, instruction.operand(0)].iter().any(|pointer| pointer.ty().points_into(space::LOCAL))
}

/// Makes -1 the null `local` pointer, and makes casts turn one null into the other.
pub fn use_minus_one(module: Module) {
    let cx = module.context();
    let local = cx.pointer(space::LOCAL);
    let local_null = cx.int(64).all_ones().constant_to_pointer(local);
    let null = |pointer: Value| if pointer.ty() == local { local_null } else { pointer.ty().zero() };
    for instruction in module.instructions() {
        instruction.replace_operand(local.zero(), local_null);
        if casts_local(instruction) {
            let (b, from) = (Builder::before(instruction), instruction.operand(0));
            let is_null = b.compare(IntPredicate::LLVMIntEQ, from, null(from));
            instruction.replace_with(b.select(
                is_null,
                null(instruction),
                b.cast_pointer(from, instruction.ty()),
            ));
        }
    }
}
