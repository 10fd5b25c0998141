//! Keeps LLVM from sinking the arithmetic that consumes a widened load.
//!
//! A widened access often has a branch for the lanes that are not adjacent, and LLVM rightly sinks the indices that
//! only that branch needs. But it would also move a sum of many such loads below the last of them, and all the loaded
//! vectors would then be live at once. So while those passes run, such arithmetic has a placeholder for a user, which
//! keeps it in its block.

use std::collections::HashSet;

use crate::llvm::{Builder, Opcode, TargetMachine, Value};

/// The start of the placeholders' names.
const PLACEHOLDER: &str = "keep ";

/// Runs function passes that may sink instructions.
pub fn run_on(machine: &TargetMachine, function: Value, passes: &str) {
    let merges_loads =
        |phi: &Value| phi.ty().is_vector() && phi.operands().iter().any(|value| value.is(Opcode::LLVMLoad));
    let mut placeholders = HashSet::new();
    for block in function.blocks() {
        let mut loaded: HashSet<_> = block.phis().into_iter().filter(merges_loads).collect();
        if loaded.is_empty() {
            continue;
        }
        for instruction in block.body().into_iter().filter(|instruction| instruction.ty().is_vector()) {
            if instruction.operands().iter().any(|operand| loaded.contains(operand)) {
                loaded.insert(instruction);
            }
        }
        let is_live_out = |value: &Value| value.users().iter().any(|user| user.block() != block);
        for value in block.body().into_iter().filter(|value| loaded.contains(value) && is_live_out(value)) {
            let b = Builder::before(block.terminator());
            let call = b.call_named(&format!("{PLACEHOLDER}{}", value.ty().print()), b.cx.void(), &[value]);
            placeholders.insert(call.called());
        }
    }
    machine.run_on(function, passes);
    for placeholder in placeholders {
        placeholder.users().into_iter().for_each(Value::erase);
        placeholder.erase_function();
    }
}
