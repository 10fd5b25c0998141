//! Finds the part of a row whose work-items get past the test at the start of a kernel.
//!
//! Elimination and factorisation launch the whole matrix at each step, and begin with a *guard* such as
//! `if (x > step && x < n)`. Most work-items then return at once, and testing them costs as much as the real work. So
//! the entry point works out from the guard where each row's work begins and ends. The kernel keeps its guard, so a
//! condition that is not understood here is only left out.
//!
//! This is for specialised variants, whose IDs have no offset and fit an `int`.

use ochre_abi::MAX_KNOWN_SIZE;

use super::item::parameter;
use super::logic::{self, Logic};
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Value};

/// The most levels of instructions that are followed from a condition.
const DEPTH: u32 = 8;

/// The intrinsics that a work-item can skip without effect.
const HARMLESS_CALLS: [&str; 7] = [
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.lifetime",
    "llvm.smax",
    "llvm.smin",
    "llvm.umax",
    "llvm.umin",
];

/// What a work-item function requires before it does anything.
pub struct Guard {
    parameters: Vec<Value>,
    requirements: Vec<Requirement>,
}

/// Each value in these is the same along a row.
enum Requirement {
    Flag {
        condition: Value,
        wanted: bool,
    },
    /// The ID is at least `bound + excess`.
    From(Bound),
    /// The ID is below `bound + excess`.
    Until(Bound),
}

#[derive(Clone, Copy)]
struct Bound {
    bound: Value,
    is_signed: bool,
    excess: u64,
}

impl Guard {
    /// The guard of `item`. A guard with constant bounds only trims the last group, and is not worth following.
    pub fn of(item: Value) -> Option<Self> {
        let mut guard = Self { parameters: item.parameters(), requirements: Vec::new() };
        let mut block = item.entry_block();
        while block.terminator().is(Opcode::LLVMBr) && has_no_effect(block) {
            let (next, wanted) = match block.successors()[..] {
                [next, other] if only_returns(other) => (next, true),
                [other, next] if only_returns(other) => (next, false),
                _ => break,
            };
            guard.require(block.terminator().condition(), wanted, DEPTH);
            if next.predecessors().len() > 1 {
                break;
            }
            block = next;
        }
        let varies = |requirement: &Requirement| match requirement {
            Requirement::Flag { .. } => false,
            Requirement::From(Bound { bound, .. }) | Requirement::Until(Bound { bound, .. }) => {
                !bound.is_constant()
            }
        };
        guard.requirements.iter().any(varies).then_some(guard)
    }

    /// Emits the first offset in a row that may pass, and the end of those that may. `arguments` are those of the row's
    /// first work-item. Both results are from 0 to `length`, and the second may be the lower.
    pub fn passing_offsets(&self, b: &Builder, arguments: &[Value], length: Value) -> [Value; 2] {
        let (zero, first_id) = (b.cx.i64(0), arguments[parameter::ITEM as usize]);
        let call = |name, one, other| b.simple_intrinsic(name, &[one, other]);
        // The kernel may compute a bound only where another condition holds, and elsewhere it may be poison.
        let copy = |value| b.freeze(self.copy(b, value, arguments));
        let offset = |Bound { bound, is_signed, excess }| {
            let least = if is_signed { "llvm.smin" } else { "llvm.umin" };
            let beyond_all_ids = b.cx.i64(MAX_KNOWN_SIZE.into());
            let id = call(least, b.resize_int(copy(bound), zero.ty(), is_signed), beyond_all_ids);
            let id = call("llvm.smax", b.add(id, b.cx.i64(excess)), first_id);
            b.binary(Opcode::LLVMSub, id, first_id)
        };
        let (mut start, mut end) = (zero, length);
        for requirement in &self.requirements {
            match *requirement {
                Requirement::Flag { condition, wanted: true } => end = b.select(copy(condition), end, zero),
                Requirement::Flag { condition, wanted: false } => end = b.select(copy(condition), zero, end),
                Requirement::From(bound) => start = call("llvm.umax", start, offset(bound)),
                Requirement::Until(bound) => end = call("llvm.umin", end, offset(bound)),
            }
        }
        [call("llvm.umin", start, length), end]
    }

    /// Adds what follows from `condition` having the value `wanted`.
    fn require(&mut self, condition: Value, wanted: bool, depth: u32) {
        if self.is_same_along_row(condition, DEPTH) {
            self.requirements.push(Requirement::Flag { condition, wanted });
        } else if condition.is(Opcode::LLVMICmp) {
            self.requirements.extend(self.comparison(condition, wanted));
        } else if let Some((logic, depth)) = Logic::of(condition).zip(depth.checked_sub(1)) {
            match logic {
                Logic::Not(operand) => self.require(operand, !wanted, depth),
                Logic::Pair { operands, is_and } if is_and == wanted => {
                    for operand in operands {
                        self.require(operand, wanted, depth);
                    }
                }
                Logic::Pair { .. } => {}
            }
        }
    }

    /// The requirement of a comparison of the ID with a bound.
    fn comparison(&self, comparison: Value, wanted: bool) -> Option<Requirement> {
        use IntPredicate::*;
        let (operands, id) = (comparison.operands(), self.parameters[parameter::ITEM as usize]);
        let is_id = |&value: &Value| {
            value == id || value.is(Opcode::LLVMTrunc) && value.operand(0) == id && value.ty().bits() >= 32
        };
        let side = operands.iter().position(is_id)?;
        let bound = Some(operands[1 - side]).filter(|&bound| self.is_same_along_row(bound, DEPTH))?;
        let predicate = comparison.predicate();
        let (is_less, is_strict) = match predicate {
            LLVMIntSLT | LLVMIntULT => (true, true),
            LLVMIntSLE | LLVMIntULE => (true, false),
            LLVMIntSGT | LLVMIntUGT => (false, true),
            LLVMIntSGE | LLVMIntUGE => (false, false),
            LLVMIntEQ | LLVMIntNE => return None,
        };
        // Exchanging the sides turns the comparison round. Negating it does too, and also changes its strictness.
        let (is_below, is_strict) = (is_less ^ (side == 1) ^ !wanted, is_strict == wanted);
        let is_signed = logic::is_signed(predicate);
        let bound = Bound { bound, is_signed, excess: u64::from(is_below != is_strict) };
        Some(if is_below { Requirement::Until(bound) } else { Requirement::From(bound) })
    }

    /// Whether a value depends only on the kernel's arguments and on the row, by instructions that cannot trap.
    fn is_same_along_row(&self, value: Value, depth: u32) -> bool {
        use Opcode::*;
        let parameter = |index: u32| self.parameters[index as usize];
        if !value.is_instruction() {
            return ![parameter::ITEM, parameter::LOCAL_ID, parameter::GROUP].map(parameter).contains(&value);
        }
        let is_safe = match value.opcode() {
            LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => true,
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMICmp | LLVMSelect | LLVMGetElementPtr => true,
            LLVMLoad => value.operand(0).constant_base().0 == parameter(parameter::ARGUMENTS),
            _ => false,
        };
        is_safe
            && depth > 0
            && value.operands().into_iter().all(|operand| self.is_same_along_row(operand, depth - 1))
    }

    /// Emits such a value with `arguments` in place of the parameters.
    fn copy(&self, b: &Builder, value: Value, arguments: &[Value]) -> Value {
        if value.is_instruction() {
            let operands =
                Vec::from_iter(value.operands().into_iter().map(|operand| self.copy(b, operand, arguments)));
            return b.insert_copy(value, operands);
        }
        self.parameters
            .iter()
            .position(|&parameter| parameter == value)
            .map_or(value, |index| arguments[index])
    }
}

fn only_returns(block: Block) -> bool {
    block.terminator().is(Opcode::LLVMRet) && has_no_effect(block)
}

fn has_no_effect(block: Block) -> bool {
    use Opcode::*;
    block.body().into_iter().all(|instruction| match instruction.opcode() {
        LLVMCall => HARMLESS_CALLS.iter().any(|name| instruction.calls(name)),
        LLVMLoad => !instruction.is_volatile() && !instruction.is_atomic(),
        LLVMAlloca | LLVMICmp | LLVMFCmp | LLVMSelect | LLVMFreeze | LLVMGetElementPtr => true,
        _ => instruction.is_binary() || instruction.is_cast(),
    })
}
