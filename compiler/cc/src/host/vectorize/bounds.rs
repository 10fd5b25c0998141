//! Tells from the first and the last lane alone that a condition is the same in all.
//!
//! Most branches compare an ID with the end of a range. Two scalar tests then spare making the mask.

use super::emitter::Emitter;
use super::shapes::Shape;
use crate::llvm::{Compare, Opcode, Value};

/// How deep a condition is taken apart.
const DEPTH: u32 = 6;

impl Emitter<'_> {
    /// A flag that is true only if `condition` is `wanted` in every lane, and is seldom false if it is.
    /// There is none if the condition is of another kind, or if lanes are masked off.
    pub fn surely(&self, condition: Value, wanted: bool) -> Option<Value> {
        // Keeping the ends across barriers costs more than the mask does.
        if self.mask.is_some() || self.has_barriers {
            return None;
        }
        Some(self.b.freeze(self.decide(condition, wanted, DEPTH)?))
    }

    fn decide(&self, condition: Value, wanted: bool, depth: u32) -> Option<Value> {
        use Opcode::*;
        let b = &self.b;
        if let Some(uniform) = self.uniform(condition) {
            return Some(if wanted { uniform } else { b.not(uniform) });
        }
        let part = |index, wanted| self.decide(condition.operand(index), wanted, depth.checked_sub(1)?);
        let is = |index, value| condition.operand(index) == b.cx.bool(value);
        let (second, is_and) = match condition.opcode() {
            LLVMICmp => return self.compare_ends(condition, wanted),
            LLVMXor if is(1, true) => return part(0, !wanted),
            LLVMAnd => (1, true),
            LLVMOr => (1, false),
            LLVMSelect if is(2, false) => (1, true),
            LLVMSelect if is(1, true) => (2, false),
            _ => return None,
        };
        let (first, second) = (part(0, wanted)?, part(second, wanted)?);
        Some(if is_and == wanted {
            self.all([first, second])
        } else {
            b.select(first, b.cx.bool(true), second)
        })
    }

    fn compare_ends(&self, comparison: Value, wanted: bool) -> Option<Value> {
        use Compare::*;
        let (b, operands) = (&self.b, comparison.operands());
        let at = operands.iter().position(|&operand| self.shapes.get(operand) != Shape::Uniform)?;
        let (linear, bound) = (operands[at], self.uniform(operands[1 - at])?);
        let is_plain = linear.ty().is_int() && !self.shapes.is_guessed(linear);
        let stride = self.shapes.stride(linear).filter(|&stride| is_plain && stride != 0)?;
        let (exact, ends, predicate) = (self.line(linear).exact, self.ends(linear), comparison.predicate());
        if matches!(predicate, LLVMIntEQ | LLVMIntNE) {
            let distance = b.binary(Opcode::LLVMSub, bound, ends[0]);
            let beyond = b.compare(LLVMIntUGT, distance, linear.ty().constant(self.shapes.span(stride)));
            let all_differ = (predicate == LLVMIntNE) == wanted;
            return Some(if all_differ { self.all([exact, beyond]) } else { b.cx.bool(false) });
        }
        let signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
        let [low, high] = ends.map(|end| {
            let holds =
                if at == 0 { b.compare(predicate, end, bound) } else { b.compare(predicate, bound, end) };
            if wanted { holds } else { b.not(holds) }
        });
        Some(self.all([exact, self.unwrapped(linear, signed, u64::MAX), low, high]))
    }
}
