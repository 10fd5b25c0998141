//! Runs neighbouring work-items in the lanes of vector instructions, as a GPU does.
//!
//! 1. A copy of the work-item's function has its calls inlined and its control flow reduced to
//!    nested `if`s and loops (`structure`). Its private arrays are interleaved (`arrays`).
//! 2. Each value is found to be the same in every lane, to step evenly from lane to lane, or to
//!    vary freely (`shapes`, `linear`).
//! 3. New code is written beside the old (`control`, `compute`, `memory`). A branch on which the
//!    lanes agree stays a branch. Any other runs under a mask, and a loop goes on while any lane does.
//!
//! A widened value holds its lanes one after another, so a `float4` in 16 lanes is 64 floats in the
//! order that they have in memory. A kernel that does not fit is left to run one work-item at a time.

mod arrays;
mod compute;
mod control;
mod linear;
mod memory;
mod shapes;
mod structure;

use llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg;

use self::shapes::{Shape, Shapes};
use super::item::parameter;
use crate::llvm::{Builder, Machine, Opcode, Place, Value};

/// The most lanes. Groups with barriers are widened only if their rows are a multiple of the lanes.
const MAX_LANES: u32 = 16;

/// The most registers that one widened value may take.
const REGISTERS_PER_VALUE: u64 = 8;

/// The most instructions in a kernel that is widened. Beyond, the build would take too long.
const INSTRUCTION_LIMIT: usize = 12_000;

/// The most machine instructions that widening may be expected to make.
const WIDE_LIMIT: u64 = 24_000;

/// The most bytes of private arrays in all lanes together.
const PRIVATE_LIMIT: u64 = 128 << 10;

const CLEAN: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const STRUCTURE: &str =
    "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg,loop-simplify,lcssa";

/// Makes a function like `item` that also runs the work-items after its own along dimension 0, and
/// tells how many it runs in all. `row` is the size of a group's rows, if the kernel requires one.
pub fn widen(machine: &Machine, item: Value, register_size: u64, row: Option<u32>) -> Option<(Value, u32)> {
    if ![parameter::ITEM_X, parameter::LOCAL_ID].iter().any(|&index| item.parameter(index).is_used()) {
        return None;
    }
    let function = item.clone_function();
    let lanes = rewrite(machine, function, register_size, row);
    if lanes.is_none() {
        function.erase_function();
    }
    Some((function, lanes?))
}

fn rewrite(machine: &Machine, function: Value, register_size: u64, row: Option<u32>) -> Option<u32> {
    inline_calls(function)?;
    machine.run_on(function, CLEAN);
    if mostly_swizzles(function) {
        machine.run_on(function, "scalarizer,early-cse,dce");
    }
    for instruction in function.instructions() {
        if instruction.is(Opcode::LLVMUnreachable) {
            Builder::before(instruction).ret_void();
            instruction.erase();
        } else if instruction.calls("llvm.lifetime.") || instruction.calls("llvm.assume") {
            instruction.erase();
        }
    }
    arrays::interleave(function);
    machine.run_on(function, STRUCTURE);
    let tree = structure::parse(function)?;
    let shapes = Shapes::of(function, &tree);
    let lanes = choose_lanes(function, &shapes, register_size, row)?;
    control::emit(function, &tree, &shapes, lanes, register_size >= 64);
    machine.run_on(
        function,
        "lower-expect,simplifycfg,early-cse,adce,instcombine<no-verify-fixpoint>,simplifycfg",
    );
    Some(lanes)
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

fn is_swizzle(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector)
}

/// Whether the kernel takes its own vectors apart more than it computes with them. Their components
/// are then better kept apart, as separate values.
fn mostly_swizzles(function: Value) -> bool {
    let (swizzles, others): (Vec<_>, Vec<_>) =
        function.instructions().into_iter().partition(|&i| is_swizzle(i));
    swizzles.len() > others.into_iter().filter(|&i| i.ty().is_vector() && i.address().is_none()).count()
}

/// Whether an instruction can run in step with other lanes.
fn can_widen(instruction: Value) -> bool {
    let fits = |value: Value| !value.ty().is_aggregate();
    fits(instruction)
        && instruction.operands().into_iter().all(fits)
        && match instruction.opcode() {
            // These two make locks, and a lane cannot wait for one that runs in step with it.
            Opcode::LLVMAtomicCmpXchg => false,
            Opcode::LLVMAtomicRMW => instruction.atomic_operation() != LLVMAtomicRMWBinOpXchg,
            Opcode::LLVMGetElementPtr => !instruction.ty().is_vector(),
            _ => true,
        }
}

fn choose_lanes(function: Value, shapes: &Shapes, register_size: u64, row: Option<u32>) -> Option<u32> {
    let layout = function.module().layout();
    let varying: Vec<_> =
        function.instructions().into_iter().filter(|&i| shapes.get(i) != Shape::Uniform).collect();
    let slots = varying.iter().filter(|instruction| instruction.is(Opcode::LLVMAlloca));
    let private: u64 = slots.map(|&array| arrays::extent(array, MAX_LANES).1).sum();
    if private > PRIVATE_LIMIT || !varying.iter().all(|&instruction| can_widen(instruction)) {
        return None;
    }
    let only_moves =
        |i: Value| i.address().is_some() || is_swizzle(i) || i.is(Opcode::LLVMBitCast) || i.ty().is_void();
    let sizes: Vec<_> =
        varying.into_iter().filter(|&i| !only_moves(i)).map(|i| layout.size(i.ty())).collect();
    let choices =
        std::iter::successors(Some(MAX_LANES), |lanes| Some(lanes / 2)).take_while(|&lanes| lanes > 1);
    choices.into_iter().find(|&lanes| {
        let registers = sizes.iter().map(|size| (size * u64::from(lanes)).div_ceil(register_size));
        row.is_none_or(|row| row % lanes == 0)
            && registers.clone().all(|count| count <= REGISTERS_PER_VALUE)
            && registers.sum::<u64>() <= WIDE_LIMIT
    })
}
