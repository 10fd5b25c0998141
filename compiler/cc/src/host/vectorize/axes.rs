//! Chooses the dimension that a specialised variant's lanes lie along.
//!
//! GPUs reward kernels whose dimension 0 has neighbouring addresses, but many are written the other way round. Once
//! the range is known, the divergence analysis is run for each dimension that has enough work-items, and the one with
//! the cheapest memory accesses wins.

use ochre_abi::RangeFacts;

use super::shapes::{Shape, Shapes};
use super::structure::{Loop, Node};
use super::{DEFAULT_LANES, prepare};
use crate::host::item::parameter;
use crate::llvm::{Opcode, TargetMachine, Value};
use crate::program::BARRIER;

/// How many times a loop is assumed to run.
const ITERATIONS: f64 = 16.0;

/// Another dimension than 0 must be this many times cheaper.
const ADVANTAGE: f64 = 1.5;

/// The best axis for the work-item function `item`, whose parameters are still in their usual order.
pub fn choose(machine: &TargetMachine, item: Value, range: &RangeFacts) -> usize {
    let lanes = [0, 1, 2].map(|axis| usable_lanes(item, range, axis));
    if lanes[1..] == [1, 1] {
        return 0;
    }
    let copy = item.clone_function();
    let tree =
        prepare::flatten(machine, copy).and_then(|()| prepare::structurize(machine, copy, DEFAULT_LANES));
    // Atomics and volatile accesses can show the order in which work-items run.
    let shows_order =
        copy.instructions().into_iter().any(|access| access.is_atomic() || access.is_volatile_access());
    let best = tree.ok().filter(|_| !shows_order).and_then(|tree| {
        let cost = |axis: usize| {
            let shapes = Shapes::along(axis, copy, &tree, DEFAULT_LANES);
            cost_per_item(&tree, &shapes, lanes[axis].into()) * if axis == 0 { 1.0 } else { ADVANTAGE }
        };
        let costs = (0..3).map(|axis| (axis, cost(axis)));
        costs.min_by(|(_, one), (_, other)| one.total_cmp(other))
    });
    copy.erase_function();
    best.map_or(0, |(axis, _)| axis)
}

/// The lanes that the range fills along an axis. If the kernel cannot tell groups apart, they span several.
fn usable_lanes(item: Value, range: &RangeFacts, axis: usize) -> u32 {
    let uses = |index| item.parameter(index).is_used();
    let [index, local_id, group] =
        [parameter::ITEM, parameter::LOCAL_ID, parameter::GROUP].map(|x| uses(parameter::along(axis, x)));
    let has_barriers = item.instructions().iter().any(|instruction| instruction.calls(BARRIER));
    let row = if !index && !local_id {
        1
    } else if local_id || group || has_barriers || uses(parameter::LOCAL_MEMORY) {
        range.group[axis]
    } else {
        range.max_groups(axis) * range.group[axis]
    };
    1 << row.min(DEFAULT_LANES).ilog2()
}

/// An estimate in instructions.
fn cost_per_item(nodes: &[Node], shapes: &Shapes, lanes: f64) -> f64 {
    let of_instruction = |instruction: Value| match instruction.address() {
        Some(address) if is_scattered(instruction, address, shapes) => 1.0 + 1.0 / lanes,
        _ => 1.0 / lanes,
    };
    let of_node = |node: &Node| match node {
        Node::Code(block) => block.body().into_iter().map(of_instruction).sum(),
        Node::If { body, .. } => cost_per_item(body, shapes, lanes),
        Node::Loop(Loop { body, .. }) => ITERATIONS * cost_per_item(body, shapes, lanes),
    };
    nodes.iter().map(of_node).sum()
}

/// Whether each lane needs an access of its own.
fn is_scattered(access: Value, address: Value, shapes: &Shapes) -> bool {
    let moved = if access.is(Opcode::LLVMLoad) { access } else { access.operand(0) };
    let size = access.block().function().module().layout().size(moved.ty());
    match shapes.get(address) {
        Shape::Uniform => false,
        Shape::Linear(_) if super::cost::spans_matrix_rows(access, shapes) => true,
        Shape::Linear(stride) => stride.unsigned_abs() > 4 * size && !address.base().is(Opcode::LLVMAlloca),
        Shape::Varying => true,
    }
}
