//! Decides which `restrict` parameters keep LLVM's `noalias`.
//!
//! `restrict` promises that no other pointer reaches the same memory. `noalias` promises more: that nothing
//! else changes or observes that memory while the function runs, not even another work-item through the same
//! pointer. LLVM therefore moves and deletes such accesses across barriers, fences and atomics.
//!
//! | The function | Its `restrict` parameters |
//! |---|---|
//! | Never synchronises, even in what it calls | Keep `noalias`: a work-item that interfered would be a data race |
//! | Is a kernel that synchronises | Keep it if the kernel never writes through them. All work-items run the same kernel, so none does |
//! | Is any other function that synchronises | Lose it: other work-items may write from outside the function |
//!
//! A specialised variant may know that a buffer is no other argument's. That is less than `restrict` says, so such a
//! parameter is treated as `restrict` only if the kernel has no other source of pointers, and no way of synchronising
//! with the host or with another kernel.

use std::collections::HashSet;

use super::calls::{self, callers};
use super::{Kernel, PRIMITIVE, PTX_KERNEL, printf, space, vendor_code};
use crate::llvm::{AttributeLoc, Module, Opcode, TargetMachine, Value};

/// The primitives of `builtins/target.h` through which work-items can order their memory accesses.
const SYNCHRONISING_PRIMITIVES: [&str; 8] =
    ["barrier", "lane_barrier", "group_fence", "device_fence", "ballot", "shuffle", "shuffle_xor", "reduce"];

/// Removes `noalias` wherever it promises more than `restrict` does. The built-in library must be linked.
pub fn remove_unsafe_noalias(module: Module) {
    let mut functions = module.functions();
    functions.retain(|&function| !restrict_parameters(function).is_empty());
    if functions.is_empty() {
        return;
    }
    let synchronising = synchronising_functions(module);
    for function in functions.into_iter().filter(|function| synchronising.contains(function)) {
        let calls = callers(function);
        let is_outermost = function.calling_convention() == PTX_KERNEL && calls.is_empty();
        for index in restrict_parameters(function) {
            if !is_outermost || may_write_through(function.parameter(index)) {
                for site in calls.iter().chain([&function]) {
                    site.remove_attribute(AttributeLoc::Parameter(index), "noalias");
                }
            }
        }
    }
}

/// Takes back what `restrict` has promised.
pub fn remove_all_noalias(module: Module) {
    for function in module.definitions() {
        for index in restrict_parameters(function) {
            for site in callers(function).into_iter().chain([function]) {
                site.remove_attribute(AttributeLoc::Parameter(index), "noalias");
            }
        }
    }
}

/// Gives `noalias` to the parameters of a kernel with these `indices`, whose buffers no other argument overlaps.
/// It says whether it could. [`remove_unsafe_noalias`] must follow.
pub fn mark_distinct(kernel: &Kernel, indices: &[u32]) -> Result<bool, String> {
    if indices.is_empty() {
        return Ok(false);
    }
    // SROA would delete an access that is plainly out of bounds, before the checks have seen it.
    let promotion = if kernel.info.checks.is_some() { "mem2reg" } else { "sroa" };
    let machine = TargetMachine::portable();
    for function in calls::reachable(kernel.function)?.into_iter().filter(|global| global.is_function()) {
        match function.name().strip_prefix(PRIMITIVE) {
            Some("device_fence") => return Ok(false),
            // The other primitives reach no buffer.
            Some(_) => {}
            None if function.is_declaration() => {}
            None => {
                // Only after this does a load of a pointer mean more than the use of a variable.
                machine.run_on(function, promotion);
                if function.instructions().into_iter().any(reaches_past_arguments) {
                    return Ok(false);
                }
            }
        }
    }
    for &index in indices {
        kernel.function.add_attribute(AttributeLoc::Parameter(index), "noalias");
    }
    Ok(true)
}

/// Whether an instruction may give a pointer that comes from no argument, or may learn of writes from outside the
/// launch.
fn reaches_past_arguments(instruction: Value) -> bool {
    let ty = instruction.ty();
    let may_hold_pointer = ty.is_aggregate() || ty.scalar().is_pointer() && !ty.points_into(space::LOCAL);
    let makes_pointer =
        may_hold_pointer && matches!(instruction.opcode(), Opcode::LLVMIntToPtr | Opcode::LLVMLoad);
    let address = instruction.address().or_else(|| instruction.operands().first().copied());
    let is_shared =
        |address: Value| !address.ty().points_into(space::LOCAL) && !address.base().is(Opcode::LLVMAlloca);
    makes_pointer
        || (instruction.is_atomic() || instruction.is_volatile_access()) && address.is_none_or(is_shared)
}

/// The indices of the `restrict` parameters. A returned structure is `noalias` too, but it is private.
fn restrict_parameters(function: Value) -> Vec<u32> {
    let has = |index, attribute| function.has_attribute(AttributeLoc::Parameter(index), attribute);
    (0..function.parameter_count()).filter(|&index| has(index, "noalias") && !has(index, "sret")).collect()
}

/// The functions that synchronise with other work-items, themselves or in a function that they call.
fn synchronising_functions(module: Module) -> HashSet<Value> {
    // The atomics of `printf` only share out its buffer, which the program cannot read.
    let mut pending = module.functions();
    pending.retain(|function| {
        !function.name().starts_with(printf::PRINT) && function.instructions().into_iter().any(synchronises)
    });
    let mut found = HashSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(callers(function).into_iter().map(|call| call.block().function()));
        }
    }
    found
}

fn synchronises(instruction: Value) -> bool {
    if instruction.is_atomic() {
        return true;
    }
    if let Some(address) = instruction.address() {
        // Kernels older than C11 atomics pass flags through volatile memory.
        return instruction.is_volatile_access() && !address.base().is(Opcode::LLVMAlloca);
    }
    if !instruction.is(Opcode::LLVMCall) {
        return false;
    }
    // Inline assembly may be a barrier or a fence.
    let Some(callee) = instruction.callee() else { return instruction.is_opaque_assembly() };
    let name = callee.name();
    match name.strip_prefix(PRIMITIVE) {
        Some(primitive) => SYNCHRONISING_PRIMITIVES.contains(&primitive),
        None => {
            let is_vendors = callee.is_declaration() && vendor_code::architecture_of(callee).is_some();
            is_vendors && !callee.has_attribute(AttributeLoc::Function, "nosync")
        }
    }
}

/// Whether memory may be written through `parameter` or a pointer derived from it. A pointer that goes
/// where this cannot follow it counts as written.
fn may_write_through(parameter: Value) -> bool {
    let mut pending = vec![parameter];
    let mut seen = HashSet::new();
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        for user in pointer.users() {
            match derived_pointers(pointer, user) {
                Some(derived) => pending.extend(derived),
                None => return true,
            }
        }
    }
    false
}

/// The values that may point where `pointer` does because of `user`. Gives none if `user` may write there.
fn derived_pointers(pointer: Value, user: Value) -> Option<Vec<Value>> {
    use Opcode::*;
    match user.opcode() {
        LLVMLoad | LLVMICmp => Some(Vec::new()),
        LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMBitCast | LLVMPHI | LLVMSelect | LLVMFreeze => {
            Some(vec![user])
        }
        LLVMStore if user.operand(1) != pointer => loads_of_variable(user.operand(1)),
        LLVMRet => Some(callers(user.block().function())),
        LLVMCall => {
            let callee = user.callee()?;
            let mut parameters = Vec::new();
            for (index, _) in (0..).zip(user.arguments()).filter(|&(_, argument)| argument == pointer) {
                let is_copied_from = index == 1 && (user.calls("llvm.memcpy") || user.calls("llvm.memmove"));
                if !callee.is_declaration() && index < callee.parameter_count() {
                    parameters.push(callee.parameter(index));
                } else if !is_copied_from {
                    return None;
                }
            }
            Some(parameters)
        }
        _ => None,
    }
}

/// The loads of a private variable that is only ever loaded and stored whole. The IR is not optimised yet,
/// so every parameter passes through such a variable.
fn loads_of_variable(variable: Value) -> Option<Vec<Value>> {
    if !variable.is(Opcode::LLVMAlloca) {
        return None;
    }
    let mut loads = Vec::new();
    for user in variable.users() {
        let is_assignment = user.is(Opcode::LLVMStore) && user.operand(0) != variable;
        if user.is(Opcode::LLVMLoad) {
            loads.push(user);
        } else if !is_assignment && !user.calls("llvm.lifetime.") {
            return None;
        }
    }
    Some(loads)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Session;

    #[test]
    fn noalias_stays_only_where_no_other_work_item_can_write() {
        let session = Session::new();
        let module = session.context().parse(include_str!("../../tests/passes/restrict.ll"));
        remove_unsafe_noalias(module);
        for function in module.definitions() {
            for (index, name) in (0..).zip(function.parameters().into_iter().map(Value::name)) {
                let has_noalias =
                    |site: &Value| site.has_attribute(AttributeLoc::Parameter(index), "noalias");
                let is_kept = callers(function).iter().chain([&function]).any(has_noalias);
                assert_eq!(is_kept, name.starts_with("kept"), "{name} of {}", function.name());
            }
        }
    }
}
