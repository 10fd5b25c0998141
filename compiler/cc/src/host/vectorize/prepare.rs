//! Brings a copy of a work-item's function into the form that can be widened.

use llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg;

use super::compute::is_swizzle;
use super::shapes::{Shape, Shapes};
use super::structure::{self, Node};
use super::{arrays, volatile};
use crate::llvm::{Builder, Machine, Opcode, Place, Value};
use crate::program::cycles;

/// The most instructions in a kernel that is widened. Beyond, the build would take too long.
const INSTRUCTION_LIMIT: usize = 12_000;

const CLEAN: &str = "lower-constant-intrinsics,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const STRUCTURE: &str = "lower-switch,mergereturn,unify-loop-exits,structurizecfg,loop-simplify,lcssa";

/// Inlines what the function calls, and drops what would be in the way.
pub fn flatten(machine: &Machine, function: Value) -> Result<(), &'static str> {
    inline_calls(function).ok_or("it is too long once its calls are inlined")?;
    for instruction in function.instructions() {
        if instruction.is(Opcode::LLVMUnreachable) {
            Builder::before(instruction).ret_void();
            instruction.erase();
        } else if instruction.calls("llvm.lifetime.") || instruction.calls("llvm.assume") {
            instruction.erase();
        } else if volatile::accesses_private_variable(instruction) {
            volatile::replace_with_opaque_copy(instruction);
        }
    }
    machine.run_on(function, CLEAN);
    if mostly_swizzles(function) {
        machine.run_on(function, "scalarizer,early-cse,dce");
    }
    Ok(())
}

/// Lays out the private arrays for up to `lanes`, and reduces the control flow to nested `if`s and loops.
pub fn nest(machine: &Machine, function: Value, lanes: u32) -> Result<Vec<Node>, &'static str> {
    arrays::interleave(function, lanes);
    cycles::make_reducible(machine, function);
    machine.run_on(function, STRUCTURE);
    structure::parse(function).ok_or("its control flow does not nest")
}

/// Says why, if an instruction cannot run in step with other lanes.
pub fn check(function: Value, shapes: &Shapes) -> Result<(), &'static str> {
    let mut differing = function.instructions().into_iter().filter(|&i| shapes.get(i) != Shape::Uniform);
    differing.find_map(obstacle).map_or(Ok(()), Err)
}

fn obstacle(instruction: Value) -> Option<&'static str> {
    let is_exchange = match instruction.opcode() {
        Opcode::LLVMAtomicRMW => instruction.atomic_operation() == LLVMAtomicRMWBinOpXchg,
        opcode => opcode == Opcode::LLVMAtomicCmpXchg,
    };
    if is_exchange {
        // A lane cannot wait for one that runs in step with it.
        Some("it has an atomic exchange or compare-exchange, which may be a lock")
    } else if instruction.operands().into_iter().chain([instruction]).any(|value| value.ty().is_aggregate()) {
        Some("it passes a whole structure as a value")
    } else {
        (instruction.is(Opcode::LLVMGetElementPtr) && instruction.ty().is_vector())
            .then_some("it has vectors of pointers")
    }
}

/// Inlines all but cold functions, which are called for one lane at a time.
fn inline_calls(function: Value) -> Option<()> {
    loop {
        let instructions = function.instructions();
        let wanted =
            |callee: &Value| !callee.is_declaration() && !callee.has_attribute(Place::Function, "cold");
        let defined = |call: Value| Some((call, call.callee().filter(wanted)?));
        let calls: Vec<_> = instructions.iter().copied().filter_map(defined).collect();
        let mut size = instructions.len();
        for (_, callee) in &calls {
            size += if size > INSTRUCTION_LIMIT { 0 } else { callee.instructions().len() };
        }
        if size > INSTRUCTION_LIMIT || !calls.iter().all(|(call, _)| call.inline()) {
            return None;
        }
        if calls.is_empty() {
            return Some(());
        }
    }
}

/// Whether the kernel takes its own vectors apart more than it computes with them or moves them.
/// Their components are then better kept apart, as separate values.
fn mostly_swizzles(function: Value) -> bool {
    let (mut swizzles, mut computed, mut moved) = (0, 0, 0);
    for instruction in function.instructions() {
        let ty =
            if instruction.is(Opcode::LLVMStore) { instruction.operand(0).ty() } else { instruction.ty() };
        if is_swizzle(instruction) {
            swizzles += 1;
        } else if ty.is_vector() && instruction.address().is_some() {
            moved += ty.components();
        } else if ty.is_vector() {
            computed += 1;
        }
    }
    swizzles > computed && swizzles > moved / 4
}
