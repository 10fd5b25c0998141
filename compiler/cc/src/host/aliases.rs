//! Finds the parameters that are a function's only way to its caller's private array.
//!
//! Private pointers are generic ones here, so LLVM must assume that any store to a buffer changes what
//! they point to. In a function that was too long to inline, that keeps invariant work inside loops.

use std::collections::HashSet;

use crate::llvm::{Module, Opcode, Place, Value};

/// Gives `noalias` to each such parameter.
pub fn mark_private_parameters(module: Module) {
    let is_only_called = |function: &Value| {
        let calls = |user: &Value| user.callee() == Some(*function) && !user.arguments().contains(function);
        !function.is_declaration() && function.is_used() && function.users().iter().all(calls)
    };
    let functions: Vec<_> = module.functions().into_iter().filter(is_only_called).collect();
    let (mut marked, mut known) = (HashSet::new(), usize::MAX);
    // A marked parameter can be handed on to another function.
    while known != marked.len() {
        known = marked.len();
        for &function in &functions {
            for (index, parameter) in (0..).zip(function.parameters()) {
                let wanted = parameter.ty().is_pointer() && !marked.contains(&parameter);
                if wanted && function.users().iter().all(|&call| is_only_way(call, index, &marked)) {
                    function.add_attribute(Place::Parameter(index), "noalias");
                    marked.insert(parameter);
                }
            }
        }
    }
}

fn is_only_way(call: Value, index: u32, marked: &HashSet<Value>) -> bool {
    let array = call.operand(index).base();
    (array.is(Opcode::LLVMAlloca) || marked.contains(&array))
        && call.arguments().into_iter().filter(|argument| argument.base() == array).count() == 1
        && is_never_copied(array)
}

/// Whether every pointer that comes from this one has it as its `base`.
fn is_never_copied(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Opcode::LLVMGetElementPtr => is_never_copied(user),
        Opcode::LLVMLoad => true,
        Opcode::LLVMStore => user.operand(0) != pointer,
        _ => user.callee().is_some_and(|callee| {
            let captures = |index| callee.number_attribute(Place::Parameter(index), "captures") != Some(0);
            !(0..).zip(user.arguments()).any(|(index, argument)| argument == pointer && captures(index))
        }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Session;

    #[test]
    fn only_a_sole_way_is_marked() {
        let session = Session::new();
        let module = session.context().parse(include_str!("../../tests/passes/aliases.ll"));
        mark_private_parameters(module);
        for function in module.functions() {
            for (index, name) in (0..).zip(function.parameters().into_iter().map(Value::name)) {
                let marked = function.has_attribute(Place::Parameter(index), "noalias");
                assert_eq!(marked, name.starts_with("only"), "{name} of {}", function.name());
            }
        }
    }
}
