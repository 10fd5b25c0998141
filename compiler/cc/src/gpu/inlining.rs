//! Inlines the large functions that take pointers, which LLVM's cost model leaves as calls.
//!
//! Such a call costs a GPU far more than it does a CPU. The caller's arrays must then be in memory and not in
//! registers, and the callee cannot know what its pointers point into. So each kernel that stays within a budget
//! has all such calls inlined, and is optimised again.

use std::collections::HashMap;

use crate::llvm::{AttributeLoc, Module, TargetMachine, Value};

/// The most instructions in a kernel once those calls are inlined. The driver takes a few seconds for that many.
const BUDGET: usize = 20_000;

const OPTIMIZE: &str = "sroa,infer-address-spaces,early-cse<memssa>,sccp,instcombine<no-verify-fixpoint>,simplifycfg,\
    reassociate,loop-mssa(licm,loop-rotate),loop(indvars,loop-unroll-full),sroa,gvn,dse,bdce,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg";

pub fn inline_calls_with_pointers(machine: &TargetMachine, module: Module, entries: &[Value]) {
    let mut sizes = HashMap::new();
    for &entry in entries {
        let mut calls = costly_calls(entry);
        if calls.is_empty() || inlined_size(entry, &mut sizes) > BUDGET {
            continue;
        }
        while !calls.is_empty() && calls.into_iter().all(Value::inline) {
            calls = costly_calls(entry);
        }
        machine.run_on(entry, OPTIMIZE);
    }
    machine.run(module, "globaldce");
}

fn costly_calls(function: Value) -> Vec<Value> {
    let may_be_inlined =
        |callee: Value| !callee.is_declaration() && !callee.has_attribute(AttributeLoc::Function, "noinline");
    let mut calls = function.instructions();
    calls.retain(|call| {
        call.callee().is_some_and(may_be_inlined)
            && call.arguments().iter().any(|argument| argument.ty().is_pointer())
    });
    calls
}

/// The instructions that a function would have. `known` has those of the functions that have been counted.
fn inlined_size(function: Value, known: &mut HashMap<Value, usize>) -> usize {
    if let Some(&size) = known.get(&function) {
        return size;
    }
    let mut size = function.instructions().len();
    for call in costly_calls(function) {
        size = size.saturating_add(inlined_size(call.called(), known));
    }
    known.insert(function, size);
    size
}
