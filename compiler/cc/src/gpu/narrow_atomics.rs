//! Hides the address of each atomic operation on less than a word.
//!
//! The back ends turn such an operation into a loop around a compare-exchange of the whole word. If LLVM 22 can tell
//! that the address is the word's own, it computes the new value from the first load and not from the latest one,
//! and other work-items' updates are lost.

use crate::llvm::{Builder, Module, Opcode};

/// The assembly, with these constraints, must copy a pointer.
pub fn hide_addresses(module: Module, assembly: &str, constraints: &str) {
    let is_update = |opcode| matches!(opcode, Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg);
    for atomic in module.instructions().filter(|instruction| is_update(instruction.opcode())) {
        if module.layout().size(atomic.operand(1).ty()) < 4 {
            let address = atomic.operand(0);
            atomic.set_operand(
                0,
                Builder::before(atomic).pure_assembly(assembly, constraints, address.ty(), &[address]),
            );
        }
    }
}
