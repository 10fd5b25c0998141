//! Speculates that a value is linear where that is usual but cannot be proved.
//!
//! An index that is clamped to an edge, multiplied by an increment argument, or split into a row and a column
//! would need a gather. Yet it is linear in every vector that does not straddle the edge or the end of a row, or
//! when the increment is 1. So the analysis assumes that case, and the value's `is_exact` flag tests the
//! assumption at run time with a few scalar instructions. Where it fails, the access falls back on a gather.

use super::emitter::Emitter;
use super::linear::{self, LinearForm};
use super::shapes::Shapes;
use crate::host::safety::division_is_signed;
use crate::llvm::{IntPredicate, Opcode, Value};

/// What must hold for an instruction to be linear. `linear` is the index of the operand whose stride it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumption {
    /// The other factor of a product is 1.
    FactorIsOne { linear: u32 },
    /// No lane reaches the other operand of a minimum or a maximum.
    NotClamped { linear: u32 },
    /// All lanes of a division or a remainder have the same quotient.
    SameQuotient,
    /// The lanes differ only in this many low bits, which are shifted out or masked off.
    SameHighBits { low_bits: u32 },
    /// All lanes of a `select` choose the same operand. If the two have different strides, it is `linear`.
    SameChoice { linear: Option<u32> },
}

/// The assumption under which an instruction is linear, and its stride then. Gives none if it needs no
/// assumption, or if none would help.
pub fn of(instruction: Value, shapes: &Shapes) -> Option<(Assumption, i64)> {
    use Opcode::*;
    if linear::stride_limit(instruction.ty()).is_none() || linear::stride(instruction, shapes).is_some() {
        return None;
    }
    let stride_of = |index| shapes.stride(instruction.operand(index));
    // The index and the stride of one of the first two operands, if the other has a stride of 0.
    let linear_operand = || match (stride_of(0)?, stride_of(1)?) {
        (stride, 0) => Some((0, stride)),
        (0, stride) => Some((1, stride)),
        _ => None,
    };
    let constant = || instruction.operand(1).as_int();
    let same_high_bits = |low_bits: u32| {
        let is_possible =
            low_bits < instruction.ty().bits() - 1 && shapes.span(stride_of(0)?) >> low_bits == 0;
        is_possible.then_some((Assumption::SameHighBits { low_bits }, 0))
    };
    match instruction.opcode() {
        LLVMMul if constant().is_none() => {
            let (linear, stride) = linear_operand()?;
            Some((Assumption::FactorIsOne { linear }, stride))
        }
        LLVMCall if MinMax::of(instruction).is_some() => {
            let (linear, stride) = linear_operand()?;
            Some((Assumption::NotClamped { linear }, stride))
        }
        LLVMLShr | LLVMAShr => same_high_bits(constant()?.try_into().ok()?),
        LLVMAnd => same_high_bits(constant()?.trailing_zeros()),
        LLVMSelect => {
            let (then, otherwise) = (stride_of(1)?, stride_of(2)?);
            if then == otherwise {
                return Some((Assumption::SameChoice { linear: None }, then));
            }
            // The likelier choice has a stride that is not 0, then one that is positive, then the smaller one.
            let unlikeliness = |&(_, stride): &(u32, i64)| (stride == 0, stride < 0, stride.abs());
            let (linear, stride) = [(1, then), (2, otherwise)].into_iter().min_by_key(unlikeliness)?;
            Some((Assumption::SameChoice { linear: Some(linear) }, stride))
        }
        opcode if division_is_signed(instruction).is_some() && stride_of(1)? == 0 => {
            let dividend_stride = stride_of(0)?;
            let is_possible = constant().is_none_or(|divisor| divisor > shapes.span(dividend_stride) as i64);
            let stride = if matches!(opcode, LLVMURem | LLVMSRem) { dividend_stride } else { 0 };
            is_possible.then_some((Assumption::SameQuotient, stride))
        }
        _ => None,
    }
}

/// A call of one of LLVM's intrinsics for the minimum or the maximum of integers.
pub struct MinMax {
    is_signed: bool,
    is_maximum: bool,
}

impl MinMax {
    pub fn of(instruction: Value) -> Option<Self> {
        match &*instruction.callee()?.intrinsic_name()? {
            "llvm.smin" => Some(Self { is_signed: true, is_maximum: false }),
            "llvm.smax" => Some(Self { is_signed: true, is_maximum: true }),
            "llvm.umin" => Some(Self { is_signed: false, is_maximum: false }),
            "llvm.umax" => Some(Self { is_signed: false, is_maximum: true }),
            _ => None,
        }
    }
}

impl Emitter<'_> {
    /// Emits the linear form of an instruction, with a flag that tests `assumption`.
    pub fn speculative_form(&self, old: Value, assumption: Assumption) -> LinearForm {
        use IntPredicate::*;
        let (b, ty) = (&self.b, old.ty());
        let form = |index| self.linear_form(old.operand(index));
        let (first, holds) = match assumption {
            Assumption::SameChoice { linear } => return self.same_choice(old, linear),
            Assumption::FactorIsOne { linear } => {
                (form(linear).first, b.compare(LLVMIntEQ, form(1 - linear).first, ty.constant(1)))
            }
            Assumption::NotClamped { linear } => {
                let MinMax { is_signed, is_maximum } = MinMax::of(old).expect("only these are clamped");
                let (value, limit) = (old.operand(linear), form(1 - linear).first);
                let [least, greatest] = self.lane_range(value);
                let (low, high) = if is_maximum { (limit, least) } else { (greatest, limit) };
                let is_inside = b.compare(if is_signed { LLVMIntSLE } else { LLVMIntULE }, low, high);
                (form(linear).first, self.all([self.does_not_wrap(value, is_signed, u64::MAX), is_inside]))
            }
            Assumption::SameHighBits { low_bits } => {
                let high_bits = |end| b.binary(Opcode::LLVMLShr, end, ty.constant(low_bits.into()));
                let [least, greatest] = self.lane_range(old.operand(0)).map(high_bits);
                let first = self.on_first_lane(old, [form(0).first]);
                (first, b.compare(LLVMIntEQ, least, greatest))
            }
            Assumption::SameQuotient => self.same_quotient(old),
        };
        LinearForm { first, is_exact: self.all([form(0).is_exact, form(1).is_exact, holds]) }
    }

    /// Gives the first lane's result, and the test. Negative operands fail the test, so an unsigned division
    /// serves for a signed one too.
    fn same_quotient(&self, old: Value) -> (Value, Value) {
        use IntPredicate::*;
        let (b, ty, dividend) = (&self.b, old.ty(), old.operand(0));
        let divisor = b.freeze(self.linear_form(old.operand(1)).first);
        let divisor_is_positive = b.compare(LLVMIntSGT, divisor, ty.zero());
        let divisor = b.select(divisor_is_positive, divisor, ty.constant(1));
        let [least, greatest] = self.lane_range(dividend);
        let quotient = b.binary(Opcode::LLVMUDiv, least, divisor);
        let remainder_of = |value| b.binary(Opcode::LLVMSub, value, b.mul(quotient, divisor));
        let none_is_negative = b.compare(LLVMIntSGE, b.or(least, greatest), ty.zero());
        let last_has_same_quotient = b.compare(LLVMIntULT, remainder_of(greatest), divisor);
        let holds = self.all([divisor_is_positive, none_is_negative, last_has_same_quotient]);
        let is_remainder = old.is(Opcode::LLVMURem) || old.is(Opcode::LLVMSRem);
        let first = if is_remainder { remainder_of(self.linear_form(dividend).first) } else { quotient };
        (first, holds)
    }

    fn same_choice(&self, select: Value, linear: Option<u32>) -> LinearForm {
        let b = &self.b;
        let true_lanes = self.mask_bits(b.and(b.freeze(self.vector(select.operand(0))), self.active_mask()));
        let all_true = b.compare(IntPredicate::LLVMIntEQ, true_lanes, self.mask_bits(self.active_mask()));
        let all_false = b.is_zero(true_lanes);
        let [then, otherwise] = [(1, all_true), (2, all_false)].map(|(index, is_chosen)| {
            let LinearForm { first, is_exact } = self.linear_form(select.operand(index));
            LinearForm { first, is_exact: self.all([is_chosen, is_exact]) }
        });
        match linear {
            Some(1) => then,
            Some(_) => otherwise,
            None => LinearForm {
                first: b.select(all_false, otherwise.first, then.first),
                is_exact: b.select(all_false, otherwise.is_exact, then.is_exact),
            },
        }
    }
}
