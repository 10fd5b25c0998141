//! Marks as `noalias` the parameters that are a function's only pointer to a private array of its caller.
//!
//! Private pointers are generic ones in portable IR, so LLVM must assume that any store to a buffer changes what
//! they point to. In a function that was too long to inline, that keeps loop-invariant loads inside loops. A
//! parameter qualifies if every call passes it an array that never escapes and that no other argument points
//! into. The search repeats until nothing changes, since a marked parameter can be passed on to another function.

use std::collections::HashSet;

use crate::llvm::{AttributeLoc, Module, Opcode, Value};

/// Gives `noalias` to each such parameter.
pub fn mark_private_parameters(module: Module) {
    let mut functions = module.definitions();
    functions.retain(|&function| is_only_called_directly(function));
    let mut marked = HashSet::new();
    let mut changed = true;
    while changed {
        changed = false;
        for &function in &functions {
            for (index, parameter) in (0..).zip(function.parameters()) {
                let is_candidate = parameter.ty().is_pointer() && !marked.contains(&parameter);
                if is_candidate && function.users().iter().all(|&call| is_sole_pointer(call, index, &marked))
                {
                    function.add_attribute(AttributeLoc::Parameter(index), "noalias");
                    marked.insert(parameter);
                    changed = true;
                }
            }
        }
    }
}

/// Whether all calls of `function` are known. An entry point has no users, and is called from outside.
fn is_only_called_directly(function: Value) -> bool {
    let is_direct_call =
        |user: &Value| user.callee() == Some(function) && !user.arguments().contains(&function);
    function.is_used() && function.users().iter().all(is_direct_call)
}

/// Whether argument `index` of `call` is the only pointer to a private array that the callee can get.
fn is_sole_pointer(call: Value, index: u32, marked: &HashSet<Value>) -> bool {
    let array = call.operand(index).base();
    (array.is(Opcode::LLVMAlloca) || marked.contains(&array))
        && call.arguments().into_iter().filter(|argument| argument.base() == array).count() == 1
        && never_escapes(array)
}

/// Whether every pointer that is derived from this one has it as its [`base`](Value::base).
fn never_escapes(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Opcode::LLVMGetElementPtr => never_escapes(user),
        Opcode::LLVMLoad => true,
        Opcode::LLVMStore => user.operand(0) != pointer,
        _ => user.callee().is_some_and(|callee| {
            // LLVM encodes `captures(none)` as 0.
            let captures =
                |index| callee.number_attribute(AttributeLoc::Parameter(index), "captures") != Some(0);
            !(0..).zip(user.arguments()).any(|(index, argument)| argument == pointer && captures(index))
        }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Session;

    #[test]
    fn only_a_sole_pointer_is_marked() {
        let session = Session::new();
        let module = session.context().parse(include_str!("../../tests/passes/aliases.ll"));
        mark_private_parameters(module);
        for function in module.functions() {
            for (index, name) in (0..).zip(function.parameters().into_iter().map(Value::name)) {
                let marked = function.has_attribute(AttributeLoc::Parameter(index), "noalias");
                assert_eq!(marked, name.starts_with("only"), "{name} of {}", function.name());
            }
        }
    }
}
