//! Fits a specialised variant's lanes to the way that its data lies in memory.
//!
//! Both steps try each choice on a copy of the work-item function, run the divergence analysis on that, and keep the
//! choice with the cheapest memory accesses.
//!
//! - GPUs reward kernels whose dimension 0 has neighbouring addresses, but many are written the other way round. So the
//!   lanes may lie along any dimension that has enough work-items.
//! - A work-item that handles a few neighbouring elements leaves gaps between the lanes of each access. If LLVM
//!   merges its accesses into one vector, there are none.

use ochre_abi::RangeFacts;

use super::shapes::Shapes;
use super::structure::{Loop, Node};
use super::{DEFAULT_LANES, cost, prepare};
use crate::host::clone;
use crate::host::item::parameter;
use crate::llvm::{Opcode, TargetMachine, Value};

/// How many times a loop is assumed to run.
const ITERATIONS: f64 = 16.0;

/// Another dimension than 0 must be this many times cheaper.
const ADVANTAGE: f64 = 1.25;

/// The cost of one lane's own memory access, which may well miss the cache.
const SCATTERED_ACCESS: f64 = 4.0;

/// The cost of one lane's part of a store that leaves gaps, and of such a load.
const STORE_WITH_GAPS: f64 = 1.0;
const LOAD_WITH_GAPS: f64 = 0.25;

const NO_PASSES: &str = "no-op-function";
const MERGE_PASSES: &str = "slp-vectorizer,instcombine<no-verify-fixpoint>";

/// The best axis for the work-item function `item`, whose parameters are still in their usual order.
pub fn choose_axis(machine: &TargetMachine, item: Value, range: &RangeFacts) -> usize {
    let lanes = [0, 1, 2].map(|axis| usable_lanes(item, range, axis));
    if lanes[1..] == [1, 1] {
        return 0;
    }
    let best = on_copy(machine, item, NO_PASSES, |copy, tree| {
        // Atomics and volatile accesses can show the order in which work-items run.
        if copy.instructions().into_iter().any(|access| access.is_atomic() || access.is_volatile_access()) {
            return None;
        }
        let cost = |axis: usize| {
            let shapes = Shapes::along(axis, copy, tree, DEFAULT_LANES);
            cost_per_item(tree, &shapes, lanes[axis].into()) * if axis == 0 { 1.0 } else { ADVANTAGE }
        };
        (0..3).map(|axis| (axis, cost(axis))).min_by(|(_, one), (_, other)| one.total_cmp(other))
    });
    best.map_or(0, |(axis, _)| axis)
}

/// Merges each work-item's neighbouring accesses, if that is the cheaper choice.
pub fn merge_accesses(machine: &TargetMachine, item: Value) {
    // LLVM starts its search from neighbouring stores.
    if item.instructions().iter().filter(|instruction| instruction.is(Opcode::LLVMStore)).count() < 2 {
        return;
    }
    let [apart, merged] = [NO_PASSES, MERGE_PASSES].map(|passes| {
        on_copy(machine, item, passes, |copy, tree| {
            Some(cost_per_item(tree, &Shapes::of(copy, tree, DEFAULT_LANES), DEFAULT_LANES.into()))
        })
    });
    if merged.zip(apart).is_some_and(|(merged, apart)| merged * ADVANTAGE < apart) {
        machine.run_on(item, MERGE_PASSES);
    }
}

/// Runs `passes` on a copy of `item`, and gives what `examine` finds in that, unless it cannot be widened.
fn on_copy<T>(
    machine: &TargetMachine,
    item: Value,
    passes: &str,
    examine: impl FnOnce(Value, &[Node]) -> Option<T>,
) -> Option<T> {
    let copy = item.clone_function();
    machine.run_on(copy, passes);
    let tree =
        prepare::flatten(machine, copy).and_then(|()| prepare::structurize(machine, copy, DEFAULT_LANES));
    let found = tree.ok().and_then(|tree| examine(copy, &tree));
    copy.erase_function();
    found
}

/// The lanes that the range fills along an axis. If the kernel cannot tell groups apart, they span several.
fn usable_lanes(item: Value, range: &RangeFacts, axis: usize) -> u32 {
    let uses = |index| item.parameter(parameter::along(axis, index)).is_used();
    let row = if !uses(parameter::ITEM) && !uses(parameter::LOCAL_ID) {
        1
    } else if clone::ignores_groups(item, axis) {
        range.max_groups(axis) * range.group[axis]
    } else {
        range.group[axis]
    };
    1 << row.min(DEFAULT_LANES).ilog2()
}

/// An estimate in instructions.
fn cost_per_item(nodes: &[Node], shapes: &Shapes, lanes: f64) -> f64 {
    let of_instruction = |instruction: Value| {
        let of_access =
            instruction.address().map_or(0.0, |address| cost_of_access(instruction, address, shapes));
        of_access + 1.0 / lanes
    };
    let of_node = |node: &Node| match node {
        Node::Code(block) => block.body().into_iter().map(of_instruction).sum(),
        Node::If { body, .. } => cost_per_item(body, shapes, lanes),
        Node::Loop(Loop { body, .. }) => ITERATIONS * cost_per_item(body, shapes, lanes),
    };
    nodes.iter().map(of_node).sum()
}

/// What a load or a store costs each lane, beyond the cost of a contiguous one.
fn cost_of_access(access: Value, address: Value, shapes: &Shapes) -> f64 {
    let is_load = access.is(Opcode::LLVMLoad);
    let size = access
        .block()
        .function()
        .module()
        .layout()
        .size(if is_load { access } else { access.operand(0) }.ty());
    match shapes.stride(address).map(i64::unsigned_abs) {
        _ if address.base().is(Opcode::LLVMAlloca) => 0.0,
        _ if cost::spans_matrix_rows(access, shapes) => SCATTERED_ACCESS,
        Some(stride) if stride == 0 || stride == size => 0.0,
        Some(stride) if (size..=4 * size).contains(&stride) => {
            if is_load {
                LOAD_WITH_GAPS
            } else {
                STORE_WITH_GAPS
            }
        }
        _ => SCATTERED_ACCESS,
    }
}
