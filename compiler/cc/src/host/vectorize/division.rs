//! Widens integer division, for which x86 has no vector instruction.
//!
//! Integers of up to 32 bits are divided as doubles. A double holds their quotient so closely that it never
//! rounds up to the next integer, so truncating it is exact. 64-bit operands take the same path if all of them
//! fit 31 bits, as IDs and sizes mostly do. Otherwise AVX-512 divides them in two rounds of doubles, and on older
//! CPUs the division is scalarised.

use super::emitter::Emitter;
use crate::llvm::{IntPredicate, Opcode, Value};

impl Emitter<'_> {
    /// Emits a division or a remainder whose divisor is not a constant.
    pub fn divide(&self, old: Value, signed: bool) -> Option<Value> {
        let (b, ty) = (&self.b, self.wide_type(old.ty()));
        // An inactive lane may hold anything, so it computes 1 / 1.
        let [dividend, divisor] = [0, 1].map(|index| {
            self.blend(self.active_mask(), self.vector(old.operand(index)), ty.splat_constant(1))
        });
        if ty.scalar().bits() <= 32 {
            return Some(self.divide_as_doubles(old, [dividend, divisor], signed));
        }
        // One lane's undefined dividend must not make the branch undefined for the others.
        let both = b.or(b.freeze(dividend), divisor);
        let is_large = b.compare(IntPredicate::LLVMIntUGT, both, ty.splat_constant(i32::MAX as u64));
        let all_are_small = b.is_zero(b.bitcast(is_large, b.cx.int(ty.components())));
        let in_32_bits = || {
            let narrow = |value| b.resize_int(value, b.cx.int(32).vector(ty.components()), false);
            Some(b.resize_int(self.divide_as_doubles(old, [dividend, divisor].map(narrow), true), ty, false))
        };
        let in_full = || match ty.scalar().bits() {
            64 if self.isa.has_mask_registers() => Some(self.divide_long(old, [dividend, divisor], signed)),
            _ => self.scalarize(old),
        };
        b.if_else_value(all_are_small, in_32_bits, in_full)
    }

    /// Divides the magnitudes. An inverse that is a little too small gives part of the quotient, and never too much.
    /// The first round leaves a quotient below 2^16, and the second one of 0 or 1.
    fn divide_long(&self, old: Value, operands: [Value; 2], signed: bool) -> Value {
        use Opcode::*;
        let (b, ty) = (&self.b, operands[0].ty());
        let doubles = ty.with_scalar(b.cx.double());
        let sign_of =
            |value| if signed { b.binary(LLVMAShr, value, ty.splat_constant(63)) } else { ty.zero() };
        let with_sign = |value, sign| b.binary(LLVMSub, b.binary(LLVMXor, value, sign), sign);
        let operands = operands.map(|value| b.freeze(value));
        let [mut rest, divisor] = operands.map(|value| with_sign(value, sign_of(value)));
        let nearly_one = doubles.float_constant(1.0 - 4.0 * f64::EPSILON);
        let inverse = b.binary(LLVMFDiv, nearly_one, b.cast(LLVMUIToFP, divisor, doubles));
        let mut quotient = ty.zero();
        for _ in 0..2 {
            let part = b.cast(LLVMFPToUI, b.binary(LLVMFMul, b.cast(LLVMUIToFP, rest, doubles), inverse), ty);
            (quotient, rest) = (b.add(quotient, part), b.binary(LLVMSub, rest, b.mul(part, divisor)));
        }
        let fits_again = b.compare(IntPredicate::LLVMIntUGE, rest, divisor);
        if old.is(LLVMSRem) || old.is(LLVMURem) {
            with_sign(b.select(fits_again, b.binary(LLVMSub, rest, divisor), rest), sign_of(operands[0]))
        } else {
            let sign = sign_of(b.binary(LLVMXor, operands[0], operands[1]));
            with_sign(b.add(quotient, b.resize_int(fits_again, ty, false)), sign)
        }
    }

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
