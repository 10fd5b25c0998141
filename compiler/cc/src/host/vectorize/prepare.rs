//! Brings a copy of the work-item function into the form that can be widened.
//!
//! Widening handles one function whose control flow is nested `if`s and loops. [`flatten`] inlines the calls
//! and simplifies the result. [`structurize`] has LLVM restructure the control flow, as it does for AMD GPUs.
//! [`check_legality`] then looks for instructions that have no widened form.

use super::compute::is_swizzle;
use super::shapes::{Shape, Shapes};
use super::structure::{self, Node};
use super::{Refusal, arrays, idioms, volatile};
use crate::llvm::{AttributeLoc, Block, Builder, Opcode, TargetMachine, Value};
use crate::program::control_flow;

/// The most instructions in a kernel that is widened. A longer one would take too long to build.
const INSTRUCTION_LIMIT: usize = 12_000;

const SIMPLIFY_PASSES: &str =
    "lower-constant-intrinsics,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const STRUCTURIZE_PASSES: &str =
    "lower-switch,mergereturn,unify-loop-exits,structurizecfg,loop-simplify,lcssa";

/// Inlines what the function calls, and removes the instructions that later steps do not expect.
pub fn flatten(machine: &TargetMachine, function: Value) -> Result<(), Refusal> {
    inline_calls(function)?;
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
    machine.run_on(function, SIMPLIFY_PASSES);
    if mostly_swizzles(function) {
        machine.run_on(function, "scalarizer,early-cse,dce");
    }
    idioms::expand(function);
    Ok(())
}

/// Lays out the private arrays for up to `lanes`, and reduces the control flow to nested `if`s and loops.
pub fn structurize(machine: &TargetMachine, function: Value, lanes: u32) -> Result<Vec<Node>, Refusal> {
    arrays::interleave(function, lanes);
    control_flow::make_reducible(machine, function);
    control_flow::prevent_hoisting(function, may_be_hoisted);
    machine.run_on(function, STRUCTURIZE_PASSES);
    structure::parse(function).ok_or("its control flow does not nest")
}

/// Whether `value` is computed in `block`, from operands that all come from earlier blocks.
fn may_be_hoisted(value: Value, block: Block) -> bool {
    let is_in_block = |value: Value| value.is_instruction() && value.block() == block;
    is_in_block(value) && !value.is(Opcode::LLVMPHI) && !value.operands().into_iter().any(is_in_block)
}

/// Fails if an instruction that is not uniform cannot be widened.
pub fn check_legality(function: Value, shapes: &Shapes) -> Result<(), Refusal> {
    for instruction in function.instructions() {
        if instruction.assembly().is_some() {
            return Err("it has inline assembly");
        }
        if shapes.get(instruction) == Shape::Uniform {
            continue;
        }
        if instruction.operands().into_iter().chain([instruction]).any(|value| value.ty().is_aggregate()) {
            return Err("it passes a whole structure as a value");
        }
        if instruction.is(Opcode::LLVMGetElementPtr) && instruction.ty().is_vector() {
            return Err("it has vectors of pointers");
        }
    }
    Ok(())
}

/// Inlines all calls but those of cold functions. Those are left to `rare`, or made for one lane at a time.
fn inline_calls(function: Value) -> Result<(), Refusal> {
    const TOO_LONG: Refusal = "it is too long once its calls are inlined";
    let is_inlined =
        |callee: Value| !callee.is_declaration() && !callee.has_attribute(AttributeLoc::Function, "cold");
    loop {
        let mut calls = function.instructions();
        let mut size = calls.len();
        calls.retain(|call| call.callee().is_some_and(is_inlined));
        for call in &calls {
            if size > INSTRUCTION_LIMIT {
                break;
            }
            size += call.called().instructions().len();
        }
        if size > INSTRUCTION_LIMIT {
            return Err(TOO_LONG);
        }
        if calls.is_empty() {
            return Ok(());
        }
        for call in calls {
            if !call.inline() {
                return Err(TOO_LONG);
            }
        }
    }
}

/// Whether the kernel takes its own vectors apart more often than it computes with them or moves them.
/// Their components are then better kept as separate values.
fn mostly_swizzles(function: Value) -> bool {
    let (mut swizzles, mut vector_operations, mut moved_components) = (0, 0, 0);
    for instruction in function.instructions() {
        let ty =
            if instruction.is(Opcode::LLVMStore) { instruction.operand(0).ty() } else { instruction.ty() };
        if is_swizzle(instruction) {
            swizzles += 1;
        } else if ty.is_vector() && instruction.address().is_some() {
            moved_components += ty.components();
        } else if ty.is_vector() {
            vector_operations += 1;
        }
    }
    swizzles > vector_operations && swizzles > moved_components / 4
}
