//! Keeps the value of an index that wraps, as in `table[(char)(i + 100)]`.
//!
//! Both GPU back ends move a constant out of an index and into the instruction's offset, in the pass
//! `separate-const-offset-from-gep`. In LLVM 22 it also does so in two cases where the sum wraps before it is extended:
//!
//! - It takes the index of an `inbounds` address to be positive, although a pointer may point into the middle of a buffer.
//! - It trusts a sum's `nsw` and `nuw` after the sum has been truncated.
//!
//! The pass does not look through a `freeze`, which costs no instruction.

use std::collections::HashSet;

use crate::llvm::{Builder, Module, Opcode, Value};

/// Freezes each such sum. No `instcombine` may follow.
pub fn protect(module: Module) {
    let addresses = module.instructions().filter(|instruction| instruction.is(Opcode::LLVMGetElementPtr));
    let indices = addresses.flat_map(|address| address.operands().split_off(1));
    let mut pending: Vec<_> = indices.map(|index| (index, false)).collect();
    let mut seen = HashSet::new();
    while let Some((part, is_extended)) = pending.pop() {
        if !is_searched(part) || !seen.insert((part, is_extended)) {
            continue;
        }
        let operand = part.operand(0);
        let wraps = match part.opcode() {
            Opcode::LLVMTrunc => is_extended && has_constant_term(operand),
            Opcode::LLVMSExt => {
                operand.is(Opcode::LLVMAdd)
                    && !operand.has_no_signed_wrap()
                    && operand.operand(1).is_constant()
            }
            _ => false,
        };
        if wraps {
            part.set_operand(0, Builder::before(part).freeze(operand));
        } else {
            let is_extended = is_extended || matches!(part.opcode(), Opcode::LLVMSExt | Opcode::LLVMZExt);
            pending.extend(part.operands().into_iter().map(|operand| (operand, is_extended)));
        }
    }
}

fn has_constant_term(sum: Value) -> bool {
    let (mut pending, mut seen) = (vec![sum], HashSet::new());
    while let Some(term) = pending.pop() {
        if term.is_constant() {
            return true;
        }
        if is_searched(term) && seen.insert(term) {
            pending.extend(term.operands());
        }
    }
    false
}

/// Whether the pass looks for a constant in the operands of this value.
fn is_searched(value: Value) -> bool {
    use Opcode::*;
    [LLVMAdd, LLVMSub, LLVMOr, LLVMTrunc, LLVMSExt, LLVMZExt].into_iter().any(|opcode| value.is(opcode))
}
