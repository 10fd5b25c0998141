//! Keeps a kernel from raising a signal where a GPU would carry on.
//!
//! x86 traps on a division by zero, on an overflowing division, and on a misaligned vector access. A signal would
//! end the application, so divisors are replaced where they would trap, and no access claims to be aligned.
//! A kernel's own trap ends only its work-item.

use crate::llvm::{AttributeLoc, Builder, IntPredicate, Module, Opcode, Value};

/// The intrinsics of `__builtin_trap` and its like.
pub const TRAPS: [&str; 3] = ["llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"];

/// Makes a work-item function return where it would trap. All that calls a trap has been inlined into it.
pub fn return_at_traps(item: Value) {
    for trap in item.instructions().into_iter().filter(|call| TRAPS.iter().any(|name| call.calls(name))) {
        let block = trap.block();
        trap.split_before();
        block.terminator().erase();
        Builder::at_end(block).ret_void();
    }
}

/// Whether an integer division or remainder is signed. Gives none for any other instruction.
pub fn division_is_signed(instruction: Value) -> Option<bool> {
    match instruction.opcode() {
        Opcode::LLVMSDiv | Opcode::LLVMSRem => Some(true),
        Opcode::LLVMUDiv | Opcode::LLVMURem => Some(false),
        _ => None,
    }
}

/// Replaces a divisor of 0 with 1, since OpenCL leaves that result unspecified. A division by -1 may overflow,
/// so it becomes a division of the negated dividend by 1. The tests look only at the divisor, which is mostly
/// uniform.
pub fn guard_divisions(module: Module) {
    for instruction in module.instructions() {
        let Some(signed) = division_is_signed(instruction) else { continue };
        if instruction.operand(1).as_int().is_some_and(|divisor| divisor > 0) {
            continue;
        }
        let (b, ty) = (Builder::before(instruction), instruction.ty());
        let divisor = b.freeze(instruction.operand(1));
        let always_false = b.is_zero(ty.all_ones());
        let is_minus_one =
            if signed { b.compare(IntPredicate::LLVMIntEQ, divisor, ty.all_ones()) } else { always_false };
        instruction
            .set_operand(1, b.select(b.or(b.is_zero(divisor), is_minus_one), ty.splat_constant(1), divisor));
        if instruction.is(Opcode::LLVMSDiv) {
            let dividend = instruction.operand(0);
            instruction.set_operand(
                0,
                b.select(is_minus_one, b.binary(Opcode::LLVMSub, ty.zero(), dividend), dividend),
            );
        }
    }
}

/// Lowers the alignment of every access to 1, since a buffer may start at any address.
pub fn allow_any_alignment(module: Module) {
    for instruction in module.instructions() {
        if instruction.address().is_some() && !instruction.is_atomic() {
            instruction.set_alignment(1);
        } else if instruction.calls("llvm.mem") || instruction.calls("llvm.masked.") {
            for index in 0..2 {
                instruction.remove_attribute(AttributeLoc::Parameter(index), "align");
            }
        }
    }
}
