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
mod pixels;
mod shapes;
mod structure;

use llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg;

pub use self::pixels::link_rows;
use self::shapes::{Shape, Shapes};
use self::structure::Node;
use super::barriers::Step;
use super::item::parameter;
use crate::llvm::{Builder, Machine, Opcode, Place, Value};

/// The usual number of lanes.
const LANES: u32 = 16;

/// The most machine instructions in a kernel that is also made with twice the lanes.
const SMALL: u64 = 400;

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
const TIDY: &str = "lower-expect,simplifycfg,early-cse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// Makes functions like `item` that also run the work-items after its own along dimension 0.
/// They come widest first. `row` is the size of a group's rows, if the kernel requires one.
pub fn widen(machine: &Machine, item: Value, register_size: u64, row: Option<u32>) -> Vec<Step> {
    let uses = |index| item.parameter(index).is_used();
    let attempt = |limit| {
        let function = item.clone_function();
        let made = rewrite(machine, function, register_size, limit);
        if made.is_none() {
            function.erase_function();
        }
        made.map(|made| (Step::new(function, made.lanes), made))
    };
    let row_lanes = row.map_or(u32::MAX, |row| 1 << row.trailing_zeros());
    let worthwhile = row_lanes > 1 && (uses(parameter::ITEM_X) || uses(parameter::LOCAL_ID));
    let Some((usual, made)) = worthwhile.then(|| attempt(LANES.min(row_lanes))).flatten() else {
        return Vec::new();
    };
    let full = usual.lanes == LANES;
    // A short loop waits on its own results, unless a second set of lanes fills the gaps.
    let waits = full && made.loops && made.size <= SMALL && usual.state.is_none() && row_lanes > LANES;
    // Tiles of 8 by 8 are common, and cannot be run together with their neighbours.
    let tiles = full && row.is_none() && !usual.ignores_groups && uses(parameter::LOCAL_ID + 1);
    let also = |wanted: bool, lanes| wanted.then(|| attempt(lanes)).flatten().map(|(step, _)| step);
    [also(waits, 2 * LANES), Some(usual), also(tiles, LANES / 2)].into_iter().flatten().collect()
}

/// What a widened function turned out to be.
struct Made {
    lanes: u32,
    /// About how many machine instructions it has.
    size: u64,
    loops: bool,
}

fn rewrite(machine: &Machine, function: Value, register_size: u64, limit: u32) -> Option<Made> {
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
    arrays::interleave(function, limit);
    machine.run_on(function, STRUCTURE);
    let tree = structure::parse(function)?;
    let shapes = Shapes::of(function, &tree);
    let (lanes, size) = choose_lanes(function, &shapes, register_size, limit)?;
    control::emit(function, &tree, &shapes, lanes, register_size >= 64);
    machine.run_on(function, TIDY);
    Some(Made { lanes, size, loops: tree.iter().any(Node::has_loop) })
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

/// The most lanes up to `limit` that the registers can hold, and the size of the code with them.
fn choose_lanes(function: Value, shapes: &Shapes, register_size: u64, limit: u32) -> Option<(u32, u64)> {
    let layout = function.module().layout();
    let varying: Vec<_> =
        function.instructions().into_iter().filter(|&i| shapes.get(i) != Shape::Uniform).collect();
    let slots = varying.iter().filter(|instruction| instruction.is(Opcode::LLVMAlloca));
    let private: u64 = slots.map(|&array| arrays::extent(array, limit).1).sum();
    if private > PRIVATE_LIMIT || !varying.iter().all(|&instruction| can_widen(instruction)) {
        return None;
    }
    let only_moves =
        |i: Value| i.address().is_some() || is_swizzle(i) || i.is(Opcode::LLVMBitCast) || i.ty().is_void();
    let sizes: Vec<_> =
        varying.into_iter().filter(|&i| !only_moves(i)).map(|i| layout.size(i.ty())).collect();
    // Code that already fills the registers gains little, so it gets a smaller share of build time.
    let filled = sizes.iter().filter(|&&size| size >= register_size).count();
    let budget = if 2 * filled > sizes.len() { WIDE_LIMIT / 8 } else { WIDE_LIMIT };
    let mut choices =
        std::iter::successors(Some(limit), |lanes| Some(lanes / 2)).take_while(|&lanes| lanes > 1);
    choices.find_map(|lanes| {
        let registers = sizes.iter().map(|size| (size * u64::from(lanes)).div_ceil(register_size));
        let size = registers.clone().sum();
        (size <= budget && registers.max() <= Some(REGISTERS_PER_VALUE)).then_some((lanes, size))
    })
}
