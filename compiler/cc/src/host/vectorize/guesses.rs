//! Values that are linear for most runs of lanes, though nothing proves it.
//!
//! An index that is clamped to an edge, scaled by an increment of 1, or split into a row and a column
//! is in a row wherever the lanes do not straddle an edge. A few scalar tests find that out.

use super::emitter::Emitter;
use super::linear::{self, Line};
use super::shapes::Shapes;
use crate::host::safety::division;
use crate::llvm::{Compare, Opcode, Value};

/// What must hold. `linear` is the place of the operand whose stride the result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// The other factor is 1.
    TimesOne { linear: u32 },
    /// No lane reaches the other operand of a minimum or a maximum.
    Unbounded { linear: u32 },
    /// All lanes have the same quotient.
    OneQuotient,
    /// The lanes differ only in low bits, which are shifted out or masked off.
    OneBlock { bits: u32 },
    /// All lanes choose alike: this operand, if only it has the stride.
    OneChoice { linear: Option<u32> },
}

/// The guess for an instruction that is not sure to be linear, and the stride if the guess is right.
pub fn of(instruction: Value, shapes: &Shapes) -> Option<(Guess, i64)> {
    use Opcode::*;
    linear::stride_limit(instruction.ty()).filter(|_| linear::stride(instruction, shapes).is_none())?;
    let of = |index| shapes.stride(instruction.operand(index));
    // Which of two operands steps, if the other does not.
    let stepping = |a, b| match (of(a)?, of(b)?) {
        (stride, 0) => Some((a, stride)),
        (0, stride) => Some((b, stride)),
        _ => None,
    };
    let constant = || instruction.operand(1).as_int();
    let block = |bits: u32| {
        let fits = bits < instruction.ty().bits() - 1 && shapes.span(of(0)?) >> bits == 0;
        fits.then_some((Guess::OneBlock { bits }, 0))
    };
    match instruction.opcode() {
        LLVMMul if constant().is_none() => stepping(0, 1).map(|(linear, s)| (Guess::TimesOne { linear }, s)),
        LLVMCall if bound(instruction).is_some() => {
            stepping(0, 1).map(|(linear, s)| (Guess::Unbounded { linear }, s))
        }
        LLVMLShr | LLVMAShr => block(constant()?.try_into().ok()?),
        LLVMAnd => block(constant()?.trailing_zeros()),
        LLVMSelect => match (of(1)?, of(2)?) {
            (then, otherwise) if then == otherwise => Some((Guess::OneChoice { linear: None }, then)),
            // Of two strides, the one that goes forward in the shortest steps is the likelier.
            (then, otherwise) => {
                let (linear, stride) =
                    [(1, then), (2, otherwise)].into_iter().min_by_key(|&(_, s)| (s == 0, s < 0, s.abs()))?;
                Some((Guess::OneChoice { linear: Some(linear) }, stride))
            }
        },
        opcode if division(instruction).is_some() && of(1)? == 0 => {
            let possible = constant().is_none_or(|divisor| divisor > shapes.span(of(0).unwrap_or(0)) as i64);
            let stride = if matches!(opcode, LLVMURem | LLVMSRem) { of(0)? } else { of(0).map(|_| 0)? };
            possible.then_some((Guess::OneQuotient, stride))
        }
        _ => None,
    }
}

/// If this is a minimum or a maximum of integers: whether they are signed, and whether it is a maximum.
pub fn bound(instruction: Value) -> Option<(bool, bool)> {
    match &*instruction.callee()?.intrinsic_name()? {
        "llvm.smin" => Some((true, false)),
        "llvm.smax" => Some((true, true)),
        "llvm.umin" => Some((false, false)),
        "llvm.umax" => Some((false, true)),
        _ => None,
    }
}

impl Emitter<'_> {
    /// Computes an instruction's line, whose flag tests the guess.
    pub fn follow_guess(&self, old: Value, guess: Guess) -> Line {
        let (b, ty) = (&self.b, old.ty());
        let line = |index| self.line(old.operand(index));
        let (first, test) = match guess {
            Guess::OneChoice { linear } => return self.one_choice(old, linear),
            Guess::TimesOne { linear } => {
                (line(linear).first, b.compare(Compare::LLVMIntEQ, line(1 - linear).first, ty.constant(1)))
            }
            Guess::Unbounded { linear } => {
                let ((signed, is_maximum), value) = (bound(old).unwrap_or_default(), old.operand(linear));
                let ([least, greatest], limit) = (self.ends(value), line(1 - linear).first);
                let (low, high) = if is_maximum { (limit, least) } else { (greatest, limit) };
                let inside =
                    b.compare(if signed { Compare::LLVMIntSLE } else { Compare::LLVMIntULE }, low, high);
                (line(linear).first, self.all([self.unwrapped(value, signed, u64::MAX), inside]))
            }
            Guess::OneBlock { bits } => {
                let high = |end| b.binary(Opcode::LLVMLShr, end, ty.constant(bits.into()));
                let [least, greatest] = self.ends(old.operand(0)).map(high);
                let first = self.on_first_lane(old, [line(0).first]);
                (first, b.compare(Compare::LLVMIntEQ, least, greatest))
            }
            Guess::OneQuotient => self.one_quotient(old),
        };
        Line { first, exact: self.all([line(0).exact, line(1).exact, test]) }
    }

    /// Only numbers that are not negative pass, so the sign of the division does not matter.
    fn one_quotient(&self, old: Value) -> (Value, Value) {
        let (b, ty, dividend) = (&self.b, old.ty(), old.operand(0));
        let divisor = b.freeze(self.line(old.operand(1)).first);
        let positive = b.compare(Compare::LLVMIntSGT, divisor, ty.zero());
        let divisor = b.select(positive, divisor, ty.constant(1));
        let [least, greatest] = self.ends(dividend);
        let quotient = b.binary(Opcode::LLVMUDiv, least, divisor);
        let rest = |of| b.binary(Opcode::LLVMSub, of, b.mul(quotient, divisor));
        let natural = b.compare(Compare::LLVMIntSGE, b.or(least, greatest), ty.zero());
        let test = self.all([positive, natural, b.compare(Compare::LLVMIntULT, rest(greatest), divisor)]);
        let is_remainder = old.is(Opcode::LLVMURem) || old.is(Opcode::LLVMSRem);
        (if is_remainder { rest(self.line(dividend).first) } else { quotient }, test)
    }

    fn one_choice(&self, old: Value, linear: Option<u32>) -> Line {
        let b = &self.b;
        let holding = self.bits(b.and(b.freeze(self.vector(old.operand(0))), self.running()));
        let (all, none) =
            (b.compare(Compare::LLVMIntEQ, holding, self.bits(self.running())), b.is_zero(holding));
        let [then, otherwise] = [(1, all), (2, none)].map(|(index, chosen)| {
            let Line { first, exact } = self.line(old.operand(index));
            Line { first, exact: self.all([chosen, exact]) }
        });
        match linear {
            Some(1) => then,
            Some(_) => otherwise,
            None => Line {
                first: b.select(none, otherwise.first, then.first),
                exact: b.select(none, otherwise.exact, then.exact),
            },
        }
    }
}
