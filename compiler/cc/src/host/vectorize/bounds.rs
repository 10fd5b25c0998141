//! Decides with scalar code that a condition has the same value in all lanes.
//!
//! Most divergent branches compare an ID with the end of a range, and making their mask costs a vector
//! comparison. A linear value that does not wrap is monotonic, so it is enough to compare its first and last
//! lane with the bound. Conditions that combine such comparisons are taken apart recursively.

use super::emitter::Emitter;
use super::shapes::Shape;
use crate::host::logic::{self, Logic};
use crate::llvm::{IntPredicate, Opcode, Value};

/// The most levels of logic operations that are taken apart.
const DEPTH: u32 = 6;

impl Emitter<'_> {
    /// Emits a flag that is true only if `condition` equals `wanted` in every lane, and is seldom false if it
    /// does. Gives none if the condition is of another kind, or if some lanes are inactive.
    pub fn holds_in_all_lanes(&self, condition: Value, wanted: bool) -> Option<Value> {
        // Keeping the scalars alive across barriers costs more than making the mask does.
        if self.mask.is_some() || self.has_barriers {
            return None;
        }
        Some(self.b.freeze(self.scalar_test(condition, wanted, DEPTH)?))
    }

    /// Emits a flag without which `condition` is true in no lane, from its uniform parts. Gives none if it needs no such part.
    pub fn uniform_requirement(&self, condition: Value) -> Option<Value> {
        self.requirement(condition, true, DEPTH)
    }

    fn requirement(&self, condition: Value, wanted: bool, depth: u32) -> Option<Value> {
        let b = &self.b;
        if let Some(uniform) = self.uniform(condition) {
            return Some(b.freeze(if wanted { uniform } else { b.not(uniform) }));
        }
        let depth = depth.checked_sub(1)?;
        match Logic::of(condition)? {
            Logic::Not(operand) => self.requirement(operand, !wanted, depth),
            Logic::Pair { operands, is_and } if is_and == wanted => {
                let parts =
                    operands.into_iter().filter_map(|operand| self.requirement(operand, wanted, depth));
                parts.reduce(|one, other| b.and(one, other))
            }
            Logic::Pair { .. } => None,
        }
    }

    fn scalar_test(&self, condition: Value, wanted: bool, depth: u32) -> Option<Value> {
        let b = &self.b;
        if let Some(uniform) = self.uniform(condition) {
            return Some(if wanted { uniform } else { b.not(uniform) });
        }
        if condition.is(Opcode::LLVMICmp) {
            return self.compare_lane_range(condition, wanted);
        }
        let test = |operand, wanted| self.scalar_test(operand, wanted, depth.checked_sub(1)?);
        match Logic::of(condition)? {
            Logic::Not(operand) => test(operand, !wanted),
            Logic::Pair { operands, is_and } => {
                let (first, second) = (test(operands[0], wanted)?, test(operands[1], wanted)?);
                // A true `and` and a false `or` need both operands. Otherwise either one decides.
                let needs_both = is_and == wanted;
                Some(if needs_both {
                    self.all([first, second])
                } else {
                    b.select(first, b.cx.bool(true), second)
                })
            }
        }
    }

    /// The test for a comparison of a linear integer with a uniform bound.
    fn compare_lane_range(&self, comparison: Value, wanted: bool) -> Option<Value> {
        use IntPredicate::*;
        let (b, operands, predicate) = (&self.b, comparison.operands(), comparison.predicate());
        let side = operands.iter().position(|&operand| self.shapes.get(operand) != Shape::Uniform)?;
        let (linear, bound) = (operands[side], self.uniform(operands[1 - side])?);
        let stride = self.shapes.stride(linear)?;
        if stride == 0 || !linear.ty().is_int() || self.shapes.is_speculative(linear) {
            return None;
        }
        let (is_exact, range) = (self.linear_form(linear).is_exact, self.lane_range(linear));
        if matches!(predicate, LLVMIntEQ | LLVMIntNE) {
            // The lanes differ from each other, so they can all differ from the bound, but never all equal it.
            let distance = b.binary(Opcode::LLVMSub, bound, range[0]);
            let is_outside = b.compare(LLVMIntUGT, distance, linear.ty().constant(self.shapes.span(stride)));
            let wants_all_to_differ = (predicate == LLVMIntNE) == wanted;
            return Some(if wants_all_to_differ {
                self.all([is_exact, is_outside])
            } else {
                b.cx.bool(false)
            });
        }
        let signed = logic::is_signed(predicate);
        let [low, high] = range.map(|end| {
            let holds =
                if side == 0 { b.compare(predicate, end, bound) } else { b.compare(predicate, bound, end) };
            if wanted { holds } else { b.not(holds) }
        });
        Some(self.all([is_exact, self.does_not_wrap(linear, signed, u64::MAX), low, high]))
    }
}
