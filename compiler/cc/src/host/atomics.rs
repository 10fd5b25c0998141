//! Does without a locked instruction where an atomic update needs none. A lock costs about 20 cycles, and far
//! more if another core has the cache line.

use llvm_sys::LLVMAtomicRMWBinOp::*;

use crate::llvm::IntPredicate::{self, *};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::program::space;

pub fn avoid_locks(module: Module) {
    for atomic in module.instructions().filter(|instruction| instruction.is_atomic()) {
        // A fence has no operands.
        if atomic.operand_count() > 0 && atomic.operand(0).ty().points_into(space::LOCAL) {
            // One thread runs a whole group, so no other sees its local memory.
            atomic.lower_atomic();
        } else if let Some(changes) = test_for_change(atomic) {
            load_first(atomic, changes);
        }
    }
}

/// For a minimum or a maximum, how its operand compares with an old value that it replaces.
fn test_for_change(atomic: Value) -> Option<IntPredicate> {
    match atomic.is(Opcode::LLVMAtomicRMW).then(|| atomic.atomic_operation())? {
        LLVMAtomicRMWBinOpMin => Some(LLVMIntSLT),
        LLVMAtomicRMWBinOpMax => Some(LLVMIntSGT),
        LLVMAtomicRMWBinOpUMin => Some(LLVMIntULT),
        LLVMAtomicRMWBinOpUMax => Some(LLVMIntUGT),
        _ => None,
    }
}

/// Most such updates change nothing, and a load shows that.
fn load_first(atomic: Value, changes: IntPredicate) {
    let (head, rest) = (atomic.block(), atomic.split_before());
    head.terminator().erase();
    let b = Builder::at_end(head);
    let old = b.load(atomic.ty(), atomic.operand(0), atomic.alignment());
    old.set_volatile(true);
    let update = || Some(b.insert_copy(atomic, []));
    let result = b.if_else_value(b.compare(changes, atomic.operand(1), old), update, || Some(old));
    b.jump(rest);
    atomic.replace_with(result.expect("both sides have a value"));
}
