//! Lets a kernel with atomic exchanges run in lanes, unless it may have a lock.
//!
//! Lanes run in lockstep, so one that spins on a lock would never let the lane that holds it go on. But most
//! compare-exchanges are in a *retry loop*, which reads a word, computes a new value, and tries again if the word has
//! changed. In each iteration of that some lane succeeds, so it ends in lockstep too. A kernel whose only waiting is of
//! that kind keeps its lanes, and just the exchange is made for one lane at a time.

use llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg;

use super::Refusal;
use crate::host::polling;
use crate::llvm::{AttributeLoc, Builder, IntPredicate, Linkage, Opcode, Value};
use crate::program::calls;

/// The start of the names of the functions that [`outline`] makes. No function of a program has a space in its name.
const OUTLINED: &str = "compare and exchange";

/// Whether an instruction is atomic, or was before [`prepare`].
pub fn is_atomic(instruction: Value) -> bool {
    instruction.is_atomic() || instruction.calls(OUTLINED)
}

/// Refuses a function that may have a lock, and otherwise makes its compare-exchanges fit to be widened. Its calls
/// have been inlined.
pub fn prepare(function: Value) -> Result<(), Refusal> {
    let mut exchanges = function.instructions();
    exchanges.retain(|&instruction| is_exchange(instruction));
    if exchanges.is_empty() {
        return Ok(());
    }
    let retried: Vec<_> = exchanges.iter().filter_map(|&exchange| retry_loop(exchange)).flatten().collect();
    let looping = polling::blocks_in_loops(function);
    let may_spin = |instruction: Value| {
        looping.contains(&instruction.block())
            && polling::reads_other_work_items(instruction)
            && !retried.contains(&instruction)
    };
    let has_other_use = |exchange: &Value| {
        exchange.is(Opcode::LLVMAtomicCmpXchg)
            && !exchange.users().iter().all(|user| user.is(Opcode::LLVMExtractValue))
    };
    if function.instructions().into_iter().any(may_spin) || exchanges.iter().any(has_other_use) {
        return Err("it has an atomic exchange or compare-exchange, which may be a lock");
    }
    for exchange in exchanges.into_iter().filter(|exchange| exchange.is(Opcode::LLVMAtomicCmpXchg)) {
        outline(exchange);
    }
    Ok(())
}

fn is_exchange(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::LLVMAtomicRMW => instruction.atomic_operation() == LLVMAtomicRMWBinOpXchg,
        opcode => opcode == Opcode::LLVMAtomicCmpXchg,
    }
}

/// The instructions that read memory for a compare-exchange, if it is in a retry loop whose reads nothing else sees.
/// Code that saw them could be a loop around it, which waits for a value.
fn retry_loop(exchange: Value) -> Option<Vec<Value>> {
    if !exchange.is(Opcode::LLVMAtomicCmpXchg) {
        return None;
    }
    let (block, address, expected) =
        (exchange.block(), exchange.operand(0), without_casts(exchange.operand(1)));
    let is_field = |value: Value| value.is(Opcode::LLVMExtractValue) && value.operand(0) == exchange;
    let is_load = |value: Value| value.is(Opcode::LLVMLoad) && value.operand(0) == address;

    // The loop is one block, and is repeated only on a failure.
    let branch = block.terminator();
    let [then, otherwise] = block.successors()[..] else { return None };
    let condition = branch.condition();
    let succeeds_if = if is_field(condition) {
        true
    } else {
        let [found, wanted] =
            condition.is(Opcode::LLVMICmp).then(|| [0, 1].map(|at| without_casts(condition.operand(at))))?;
        let compares_them = is_field(found) && wanted == expected || is_field(wanted) && found == expected;
        match condition.predicate() {
            IntPredicate::LLVMIntEQ if compares_them => true,
            IntPredicate::LLVMIntNE if compares_them => false,
            _ => return None,
        }
    };
    if (if succeeds_if { otherwise } else { then }) != block
        || !expected.is_instruction()
        || expected.block() != block
    {
        return None;
    }

    // What it expects has just been read, or is what the failed exchange found.
    let mut reads = vec![exchange];
    if expected.is(Opcode::LLVMPHI) {
        for (value, from) in expected.incoming() {
            let value = without_casts(value);
            if is_load(value) {
                reads.push(value);
            } else if from == block && !is_field(value) {
                return None;
            }
        }
    } else if is_load(expected) {
        reads.push(expected);
    } else {
        return None;
    }
    let stays_in_loop = |value: Value| value.users().iter().all(|user| user.block() == block);
    let is_only_expected = |value: &Value| {
        value
            .users()
            .into_iter()
            .all(|user| user.block() == block || user.is(Opcode::LLVMBitCast) && stays_in_loop(user))
    };
    (block.instructions().into_iter().all(stays_in_loop) && reads.iter().all(is_only_expected))
        .then_some(reads)
}

fn without_casts(value: Value) -> Value {
    if value.is(Opcode::LLVMBitCast) { without_casts(value.operand(0)) } else { value }
}

/// A compare-exchange gives a structure, which cannot be widened. So it moves into a function that gives only the old
/// value. That is called for each lane, and inlined afterwards.
fn outline(exchange: Value) {
    let (operands, ty) = (exchange.operands(), exchange.operand(1).ty());
    let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
    let function = exchange.block().function().module().add_function(OUTLINED, ty.function(&types));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute(AttributeLoc::Function, "nounwind");
    calls::force_inline(function);
    let b = Builder::at_end(function.append_block());
    let copy = b.insert_copy(exchange, function.parameters());
    copy.set_weak(false);
    b.ret(b.extract_field(copy, 0));

    let b = Builder::before(exchange);
    let old = b.call(function, &operands);
    let has_succeeded = b.compare(IntPredicate::LLVMIntEQ, old, operands[1]);
    for field in exchange.users() {
        field.replace_with(if field.ty() == ty { old } else { has_succeeded });
    }
    exchange.erase();
}
