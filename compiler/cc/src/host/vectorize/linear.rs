//! Values that step evenly from lane to lane, which turn gathers into plain loads.
//!
//! Such a value is followed three ways: as a vector, as the value of the first lane, and as a flag
//! that says whether the running lanes really are `first + lane * stride`. Addition and multiplication
//! keep that true even when they wrap. Extending, shifting right and masking keep it unless the lanes
//! straddle a wrap, so they add a test to the flag. LLVM later removes what nothing uses.

use super::emitter::Emitter;
use super::guesses::{self, Guess};
use super::shapes::{Shape, Shapes};
use super::volatile;
use crate::host::safety::division;
use crate::llvm::{Compare, Opcode, Type, Value};
use crate::program::address;

/// How many instructions an extension is moved up past.
const EXTENSION_DEPTH: u32 = 6;

/// The scalar side of a linear value. If it is not `exact`, its `first` may be anything, even poison.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: Value,
    pub exact: Value,
}

/// A bound on the strides of a type that can be linear, so that the distance across all lanes never overflows.
pub fn stride_limit(ty: Type) -> Option<u64> {
    match (ty.is_pointer(), ty.is_int().then(|| ty.bits())) {
        (true, _) | (_, Some(64)) => Some(1 << 48),
        (_, Some(32)) => Some(1 << 24),
        _ => None,
    }
}

/// The stride of an instruction's result, if its operands' shapes give it one.
pub fn stride(instruction: Value, shapes: &Shapes) -> Option<i64> {
    use Opcode::*;
    let limit = stride_limit(instruction.ty())?;
    let of = |index| shapes.stride(instruction.operand(index));
    let constant = || instruction.operand(1).as_int();
    let power = || constant().filter(|shift| (0..63).contains(shift)).map(|shift| 1i64 << shift);
    let stride = match instruction.opcode() {
        _ if is_level(instruction, shapes) => 0,
        LLVMAdd => of(0)? + of(1)?,
        LLVMOr if instruction.is_disjoint() => of(0)? + of(1)?,
        LLVMSub => of(0)? - of(1)?,
        LLVMXor if constant() == Some(-1) => -of(0)?,
        LLVMMul => of(0)?.checked_mul(constant()?)?,
        LLVMShl => of(0)?.checked_mul(power()?)?,
        LLVMLShr | LLVMAShr if of(0)? % power()? == 0 => of(0)? / power()?,
        LLVMAnd if keeps_steps(constant()?, of(0)?, shapes) => of(0)?,
        LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt => of(0)?,
        LLVMCall if volatile::is_opaque_copy(instruction) => of(0)?,
        LLVMIntToPtr if instruction.operand(0).ty().bits() == 64 => of(0)?,
        LLVMSelect if shapes.get(instruction.operand(0)) == Shape::Uniform && of(1) == of(2) => of(1)?,
        LLVMGetElementPtr => {
            address::terms(instruction).1.into_iter().try_fold(of(0)?, |sum, (index, size)| {
                let step = shapes.stride(index).filter(|&step| step == 0 || index.ty().bits() == 64)?;
                sum.checked_add(step.checked_mul(size as i64)?)
            })?
        }
        _ => return None,
    };
    (stride.unsigned_abs() < limit).then_some(stride)
}

/// Whether an instruction cannot trap, and all its operands have a stride of 0.
fn is_level(instruction: Value, shapes: &Shapes) -> bool {
    let harmless =
        instruction.is_binary() && division(instruction).is_none() || guesses::bound(instruction).is_some();
    harmless && instruction.operands().into_iter().all(|operand| shapes.stride(operand) == Some(0))
}

/// The bits up to the end of a mask's lowest run of ones.
fn low_field(mask: i64) -> u64 {
    let filled = (mask | mask.wrapping_sub(1)) as u64;
    filled & !filled.wrapping_add(1)
}

/// Whether `mask` keeps every bit that changes over the lanes, provided that no carry leaves them.
fn keeps_steps(mask: i64, stride: i64, shapes: &Shapes) -> bool {
    stride.trailing_zeros() >= mask.trailing_zeros() && shapes.span(stride) <= low_field(mask)
}

impl Emitter<'_> {
    /// Computes the line of an instruction from those of its operands.
    pub fn follow(&self, old: Value) -> Line {
        use Opcode::*;
        if let Some((guess, _)) = guesses::of(old, self.shapes) {
            return self.follow_guess(old, guess);
        }
        let (b, from) = (&self.b, old.operand(0));
        if (old.is(LLVMSExt) || old.is(LLVMZExt)) && old.ty().bits() == 64 {
            return self.extended(from, old.is(LLVMSExt) || old.is_non_negative(), EXTENSION_DEPTH);
        }
        let operands: Vec<_> = old.operands().into_iter().map(|operand| self.line(operand)).collect();
        let first = if old.is(LLVMOr) && old.is_disjoint() {
            b.add(operands[0].first, operands[1].first)
        } else {
            self.on_first_lane(old, operands.iter().map(|operand| operand.first))
        };
        let own = match old.opcode() {
            LLVMSelect => {
                return Line {
                    first,
                    exact: b.select(operands[0].first, operands[1].exact, operands[2].exact),
                };
            }
            // The flag of an undefined value is undefined too, and a frozen value may be used as an address.
            LLVMFreeze => return Line { first, exact: b.freeze(operands[0].exact) },
            _ if is_level(old, self.shapes) => b.cx.bool(true),
            LLVMAShr => self.unwrapped(from, true, u64::MAX),
            LLVMLShr => self.unwrapped(from, false, u64::MAX),
            LLVMAnd => self.unwrapped(from, false, low_field(old.operand(1).signed_value())),
            _ => b.cx.bool(true),
        };
        Line { first, exact: self.all(operands.iter().map(|operand| operand.exact).chain([own])) }
    }

    /// Repeats an instruction for the first lane, which may be masked off and must still give a number.
    pub fn on_first_lane(&self, old: Value, operands: impl IntoIterator<Item = Value>) -> Value {
        let copy = self.b.insert_copy(old, operands);
        copy.drop_poison_flags();
        copy
    }

    /// The line of a value once it is extended to 64 bits. Arithmetic that may not wrap is done after
    /// the extension, which moves the test up to values that loops seldom change.
    fn extended(&self, old: Value, signed: bool, depth: u32) -> Line {
        use Opcode::*;
        let b = &self.b;
        let of = |index| self.extended(old.operand(index), signed, depth - 1);
        if depth > 0 && old.is_instruction() && self.shapes.stride(old) != Some(0) {
            let opcode = match (guesses::of(old, self.shapes), old.opcode()) {
                (Some((Guess::TimesOne { linear }, _)), _) => {
                    let Line { first, exact } = of(linear);
                    return Line { first, exact: self.all([self.line(old).exact, exact]) };
                }
                (None, LLVMOr) => Some(LLVMAdd),
                (None, opcode @ (LLVMAdd | LLVMSub | LLVMMul | LLVMShl)) => {
                    (if signed { old.has_no_signed_wrap() } else { old.has_no_unsigned_wrap() })
                        .then_some(opcode)
                }
                _ => None,
            };
            if let Some(opcode) = opcode {
                let (left, right) = (of(0), of(1));
                let first = b.binary(opcode, left.first, right.first);
                return Line { first, exact: self.all([left.exact, right.exact]) };
            }
        }
        let Line { first, exact } = self.line(old);
        let first = b.resize_int(first, b.cx.int(64), signed);
        Line { first, exact: self.all([exact, self.unwrapped(old, signed, u64::MAX)]) }
    }

    /// The least and the greatest lane of a linear value, unless it wraps.
    pub fn ends(&self, old: Value) -> [Value; 2] {
        let (first, stride) = (self.line(old).first, self.shapes.stride(old).unwrap_or(0));
        let last = self.b.add(first, first.ty().constant((stride * i64::from(self.lanes - 1)) as u64));
        if stride < 0 { [last, first] } else { [first, last] }
    }

    /// Whether the bits of `field` run through the lanes of a linear value without wrapping.
    pub fn unwrapped(&self, old: Value, signed: bool, field: u64) -> Value {
        let (b, stride) = (&self.b, self.shapes.stride(old).unwrap_or(0));
        if stride == 0 {
            return b.cx.bool(true);
        }
        let [low, high] = self.ends(old).map(|end| b.and(end, old.ty().constant(field)));
        b.compare(if signed { Compare::LLVMIntSLE } else { Compare::LLVMIntULE }, low, high)
    }

    /// The lanes of an exact line.
    pub fn stepped(&self, first: Value, stride: i64) -> Value {
        let steps = first.ty().constants((0..self.lanes.into()).map(|lane: i64| (lane * stride) as u64));
        self.b.add(self.splat(first), steps)
    }

    /// Whether all `flags` hold. One may be poison where an earlier one is false.
    pub fn all(&self, flags: impl IntoIterator<Item = Value>) -> Value {
        let [no, yes] = [false, true].map(|value| self.b.cx.bool(value));
        let open = flags.into_iter().filter(|&flag| flag != yes);
        open.reduce(|earlier, flag| self.b.select(earlier, flag, no)).unwrap_or(yes)
    }
}
