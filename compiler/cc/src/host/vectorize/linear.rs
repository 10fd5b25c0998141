//! Linear values: those that are `first + lane * stride`, for a stride that is known at compile time.
//!
//! A linear address lets a vector load replace a gather. But index arithmetic can wrap between one lane and the
//! next, so linearity can seldom be proved. Each linear value is therefore computed three ways: as a vector, as
//! the scalar of the first lane, and as a flag that says whether the active lanes really follow the stride.
//! Addition and multiplication keep the flag true even when they wrap. Extending, shifting right and masking
//! keep it true unless the lanes straddle a wrap, so they add a test of the first and the last lane to it.

use super::emitter::Emitter;
use super::shapes::{Shape, Shapes};
use super::speculation::{self, Assumption};
use super::volatile;
use crate::host::safety::division_is_signed;
use crate::llvm::{IntPredicate, Opcode, Type, Value};
use crate::program::address;

/// The most instructions that an extension to 64 bits is moved up past.
const EXTENSION_DEPTH: u32 = 6;

/// The scalar description of a linear value.
#[derive(Clone, Copy)]
pub struct LinearForm {
    /// The value of lane 0, even if that lane is inactive. It may be poison if `is_exact` is false.
    pub first: Value,
    /// An `i1` that says whether each active lane is `first + lane * stride`.
    pub is_exact: Value,
}

/// A bound on the strides of a type that can be linear, so that the distance across all lanes never overflows.
pub fn stride_limit(ty: Type) -> Option<u64> {
    if ty.is_pointer() || (ty.is_int() && ty.bits() == 64) {
        Some(1 << 48)
    } else if ty.is_int() && ty.bits() == 32 {
        Some(1 << 24)
    } else {
        None
    }
}

/// The stride of an instruction's result, if its operands' shapes give it one without speculation.
pub fn stride(instruction: Value, shapes: &Shapes) -> Option<i64> {
    use Opcode::*;
    let limit = stride_limit(instruction.ty())?;
    let stride_of = |index| shapes.stride(instruction.operand(index));
    let constant = || instruction.operand(1).as_int();
    let shift_factor = || constant().filter(|shift| (0..63).contains(shift)).map(|shift| 1i64 << shift);
    let stride = match instruction.opcode() {
        _ if has_only_zero_strides(instruction, shapes) => 0,
        LLVMAdd => stride_of(0)? + stride_of(1)?,
        LLVMOr if instruction.is_disjoint() => stride_of(0)? + stride_of(1)?,
        LLVMSub => stride_of(0)? - stride_of(1)?,
        LLVMXor if constant() == Some(-1) => -stride_of(0)?,
        LLVMMul => stride_of(0)?.checked_mul(constant()?)?,
        LLVMShl => stride_of(0)?.checked_mul(shift_factor()?)?,
        LLVMLShr | LLVMAShr if stride_of(0)? % shift_factor()? == 0 => stride_of(0)? / shift_factor()?,
        LLVMAnd if mask_keeps_stride(constant()?, stride_of(0)?, shapes) => stride_of(0)?,
        LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt => stride_of(0)?,
        LLVMCall if volatile::is_opaque_copy(instruction) => stride_of(0)?,
        LLVMIntToPtr if instruction.operand(0).ty().bits() == 64 => stride_of(0)?,
        LLVMSelect
            if shapes.get(instruction.operand(0)) == Shape::Uniform && stride_of(1) == stride_of(2) =>
        {
            stride_of(1)?
        }
        LLVMGetElementPtr => address_stride(instruction, shapes)?,
        _ => return None,
    };
    (stride.unsigned_abs() < limit).then_some(stride)
}

/// The stride of a `getelementptr`, in bytes.
fn address_stride(gep: Value, shapes: &Shapes) -> Option<i64> {
    let mut sum = shapes.stride(gep.operand(0))?;
    for (index, size) in address::terms(gep).scaled {
        let stride = shapes.stride(index)?;
        // A narrower index is extended implicitly, with no place to test whether it wraps.
        if stride != 0 && index.ty().bits() != 64 {
            return None;
        }
        sum = sum.checked_add(stride.checked_mul(size as i64)?)?;
    }
    Some(sum)
}

/// Whether an instruction is arithmetic that cannot trap, and all its operands have a stride of 0.
fn has_only_zero_strides(instruction: Value, shapes: &Shapes) -> bool {
    let cannot_trap = (instruction.is_binary() && division_is_signed(instruction).is_none())
        || speculation::MinMax::of(instruction).is_some();
    cannot_trap && instruction.operands().into_iter().all(|operand| shapes.stride(operand) == Some(0))
}

/// The bits from bit 0 to the end of a mask's lowest run of ones. For `0b1011_0100` that is `0b111`.
fn low_field(mask: i64) -> u64 {
    let trailing_zeros_set = (mask | mask.wrapping_sub(1)) as u64;
    trailing_zeros_set & !trailing_zeros_set.wrapping_add(1)
}

/// Whether `mask` keeps every bit that changes over the lanes, provided that no carry leaves its low field.
fn mask_keeps_stride(mask: i64, stride: i64, shapes: &Shapes) -> bool {
    stride.trailing_zeros() >= mask.trailing_zeros() && shapes.span(stride) <= low_field(mask)
}

impl Emitter<'_> {
    /// Emits the linear form of an instruction, from those of its operands.
    pub fn emit_linear_form(&self, old: Value) -> LinearForm {
        use Opcode::*;
        if let Some((assumption, _)) = speculation::of(old, self.shapes) {
            return self.speculative_form(old, assumption);
        }
        let (b, source) = (&self.b, old.operand(0));
        if (old.is(LLVMSExt) || old.is(LLVMZExt)) && old.ty().bits() == 64 {
            return self.extended_form(source, old.is(LLVMSExt) || old.is_non_negative(), EXTENSION_DEPTH);
        }
        let operands: Vec<_> = old.operands().into_iter().map(|operand| self.linear_form(operand)).collect();
        let first = if old.is(LLVMOr) && old.is_disjoint() {
            // The operands of an inactive first lane need not be disjoint.
            b.add(operands[0].first, operands[1].first)
        } else {
            self.on_first_lane(old, operands.iter().map(|operand| operand.first))
        };
        let own_test = match old.opcode() {
            LLVMSelect => {
                let is_exact = b.select(operands[0].first, operands[1].is_exact, operands[2].is_exact);
                return LinearForm { first, is_exact };
            }
            // The flag of an undefined value is undefined too, and a frozen value may be used as an address.
            LLVMFreeze => return LinearForm { first, is_exact: b.freeze(operands[0].is_exact) },
            _ if has_only_zero_strides(old, self.shapes) => b.cx.bool(true),
            LLVMAShr => self.does_not_wrap(source, true, u64::MAX),
            LLVMLShr => self.does_not_wrap(source, false, u64::MAX),
            LLVMAnd => self.does_not_wrap(source, false, low_field(old.operand(1).signed_value())),
            _ => b.cx.bool(true),
        };
        let is_exact = self.all(operands.iter().map(|operand| operand.is_exact).chain([own_test]));
        LinearForm { first, is_exact }
    }

    /// Repeats an instruction for the first lane. That lane may be inactive, and must not give poison then.
    pub fn on_first_lane(&self, old: Value, operands: impl IntoIterator<Item = Value>) -> Value {
        let copy = self.b.insert_copy(old, operands);
        copy.drop_poison_flags();
        copy
    }

    /// The linear form of `old` once it is extended to 64 bits. Arithmetic that is known not to wrap is done
    /// after the extension. That moves the test for a wrap up to operands that are mostly loop-invariant.
    fn extended_form(&self, old: Value, signed: bool, depth: u32) -> LinearForm {
        use Opcode::*;
        let b = &self.b;
        let extended_operand = |index| self.extended_form(old.operand(index), signed, depth - 1);
        if depth > 0 && old.is_instruction() && self.shapes.stride(old) != Some(0) {
            let opcode = match (speculation::of(old, self.shapes), old.opcode()) {
                (Some((Assumption::FactorIsOne { linear }, _)), _) => {
                    let LinearForm { first, is_exact } = extended_operand(linear);
                    return LinearForm {
                        first,
                        is_exact: self.all([self.linear_form(old).is_exact, is_exact]),
                    };
                }
                (None, LLVMOr) => Some(LLVMAdd),
                (None, opcode @ (LLVMAdd | LLVMSub | LLVMMul | LLVMShl)) => {
                    let cannot_wrap =
                        if signed { old.has_no_signed_wrap() } else { old.has_no_unsigned_wrap() };
                    cannot_wrap.then_some(opcode)
                }
                _ => None,
            };
            if let Some(opcode) = opcode {
                let (left, right) = (extended_operand(0), extended_operand(1));
                let first = b.binary(opcode, left.first, right.first);
                return LinearForm { first, is_exact: self.all([left.is_exact, right.is_exact]) };
            }
        }
        let LinearForm { first, is_exact } = self.linear_form(old);
        let first = b.resize_int(first, b.cx.int(64), signed);
        LinearForm { first, is_exact: self.all([is_exact, self.does_not_wrap(old, signed, u64::MAX)]) }
    }

    /// The least and the greatest lane of a linear value, provided that it does not wrap.
    pub fn lane_range(&self, old: Value) -> [Value; 2] {
        let (first, stride) = (self.linear_form(old).first, self.shapes.stride(old).unwrap_or(0));
        let last = self.b.add(first, first.ty().constant((stride * i64::from(self.lanes - 1)) as u64));
        if stride < 0 { [last, first] } else { [first, last] }
    }

    /// Emits the test that the bits of `field` in a linear value do not wrap between its first and last lane.
    pub fn does_not_wrap(&self, old: Value, signed: bool, field: u64) -> Value {
        let (b, stride) = (&self.b, self.shapes.stride(old).unwrap_or(0));
        if stride == 0 {
            return b.cx.bool(true);
        }
        let [low, high] = self.lane_range(old).map(|end| b.and(end, old.ty().constant(field)));
        b.compare(if signed { IntPredicate::LLVMIntSLE } else { IntPredicate::LLVMIntULE }, low, high)
    }

    /// The vector `first + lane * stride`.
    pub fn linear_vector(&self, first: Value, stride: i64) -> Value {
        let offsets = first.ty().constants((0..self.lanes.into()).map(|lane: i64| (lane * stride) as u64));
        self.b.add(self.splat(first), offsets)
    }
}
