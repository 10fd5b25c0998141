//! Takes conditions apart.

use crate::llvm::{IntPredicate, Opcode, Value};

/// Whether a comparison takes its operands as signed.
pub fn is_signed(predicate: IntPredicate) -> bool {
    use IntPredicate::*;
    matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
}

/// A condition that is made of others.
pub enum Logic {
    Not(Value),
    /// An `and`, or else an `or`.
    Pair {
        operands: [Value; 2],
        is_and: bool,
    },
}

impl Logic {
    /// Gives none for a condition that is not made of others.
    pub fn of(condition: Value) -> Option<Self> {
        use Opcode::*;
        if !condition.is_instruction() {
            return None;
        }
        let operand_is = |index, value| condition.operand(index) == condition.context().bool(value);
        // LLVM writes `a && b` as `select a, b, false`, and `a || b` as `select a, true, b`.
        let (second, is_and) = match condition.opcode() {
            LLVMXor if operand_is(1, true) => return Some(Self::Not(condition.operand(0))),
            LLVMAnd => (1, true),
            LLVMOr => (1, false),
            LLVMSelect if operand_is(2, false) => (1, true),
            LLVMSelect if operand_is(1, true) => (2, false),
            _ => return None,
        };
        Some(Self::Pair { operands: [0, second].map(|index| condition.operand(index)), is_and })
    }
}
