//! Keeps a kernel from raising a signal where a GPU would carry on.

use crate::llvm::{Builder, Compare, Module, Opcode, Place, Value};

/// Whether this is an integer division or remainder, and if so whether it is signed.
pub fn division(instruction: Value) -> Option<bool> {
    match instruction.opcode() {
        Opcode::LLVMSDiv | Opcode::LLVMSRem => Some(true),
        Opcode::LLVMUDiv | Opcode::LLVMURem => Some(false),
        _ => None,
    }
}

/// Divides by 1 where the divisor is 0, for which OpenCL leaves the result open, or -1, which may overflow.
/// The test looks only at the divisor, which is mostly the same for all work-items.
pub fn guard_divisions(module: Module) {
    for instruction in module.instructions() {
        let Some(signed) = division(instruction) else { continue };
        if instruction.operand(1).as_int().is_some_and(|divisor| divisor > 0) {
            continue;
        }
        let (b, ty) = (Builder::before(instruction), instruction.ty());
        let divisor = b.freeze(instruction.operand(1));
        let negates =
            if signed { b.compare(Compare::LLVMIntEQ, divisor, ty.ones()) } else { b.is_zero(ty.ones()) };
        instruction.set_operand(1, b.select(b.or(b.is_zero(divisor), negates), ty.repeated(1), divisor));
        if instruction.is(Opcode::LLVMSDiv) {
            let dividend = instruction.operand(0);
            instruction
                .set_operand(0, b.select(negates, b.binary(Opcode::LLVMSub, ty.zero(), dividend), dividend));
        }
    }
}

/// Forgets the alignment of every access, since a buffer may start at any address.
pub fn allow_any_alignment(module: Module) {
    for instruction in module.instructions() {
        if instruction.address().is_some() && !instruction.is_atomic() {
            instruction.set_alignment(1);
        } else if instruction.calls("llvm.mem") || instruction.calls("llvm.masked.") {
            (0..2).for_each(|index| instruction.remove_attribute(Place::Parameter(index), "align"));
        }
    }
}
