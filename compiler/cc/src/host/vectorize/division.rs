//! Widens integer division, for which the vector unit has no instruction.

use super::emitter::Emitter;
use crate::llvm::{Compare, Opcode, Value};

impl Emitter<'_> {
    /// Emits a division or a remainder whose divisor is not a constant.
    pub fn divide(&self, old: Value, signed: bool) -> Option<Value> {
        let (b, ty) = (&self.b, self.wide_type(old.ty()));
        // A lane that is masked off may hold anything.
        let [dividend, divisor] =
            [0, 1].map(|at| self.blend(self.running(), self.vector(old.operand(at)), ty.repeated(1)));
        if ty.scalar().bits() <= 32 {
            return Some(self.divide_as_doubles(old, [dividend, divisor], signed));
        }
        // Most long numbers are IDs and sizes, which are short.
        // One lane's undefined dividend must not make the branch undefined for the others.
        let both = b.or(b.freeze(dividend), divisor);
        let large = b.compare(Compare::LLVMIntUGT, both, ty.repeated(i32::MAX as u64));
        let short = || {
            let narrow = |value| b.resize_int(value, b.cx.int(32).vector(ty.components()), false);
            Some(b.resize_int(self.divide_as_doubles(old, [dividend, divisor].map(narrow), true), ty, false))
        };
        b.choose(b.is_zero(b.bitcast(large, b.cx.int(ty.components()))), short, || self.lane_by_lane(old))
    }

    /// A double holds the quotient of two words so closely that it never rounds up to the next integer.
    fn divide_as_doubles(&self, old: Value, operands: [Value; 2], signed: bool) -> Value {
        use Opcode::*;
        let (b, ty) = (&self.b, operands[0].ty());
        let (to, from) = if signed { (LLVMSIToFP, LLVMFPToSI) } else { (LLVMUIToFP, LLVMFPToUI) };
        let [dividend, divisor] =
            operands.map(|value| b.cast(to, value, b.cx.double().vector(ty.components())));
        let quotient = b.cast(from, b.binary(LLVMFDiv, dividend, divisor), ty);
        if old.is(LLVMSRem) || old.is(LLVMURem) {
            b.binary(LLVMSub, operands[0], b.mul(quotient, operands[1]))
        } else {
            quotient
        }
    }
}
