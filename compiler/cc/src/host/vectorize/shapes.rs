//! Divergence analysis: finds how each value differs from lane to lane.
//!
//! A uniform value needs only scalar code, a uniform branch needs no mask, and a linear address needs no
//! gather. The analysis is optimistic. It visits the control-flow tree in order, and at first ignores the
//! values that come round a loop. It repeats until nothing changes, and a value whose shape changes once
//! becomes varying. A phi is also varying where lanes can reach it by different paths or in different
//! iterations. A shape describes only the lanes that are active where the value is computed.

use std::collections::{HashMap, HashSet};

use super::structure::{Loop, Node};
use super::{arrays, dot_products, instructions, linear, pixels, rare, speculation, sub_groups, volatile};
use crate::host::item::parameter;
use crate::llvm::{Block, Opcode, Value};
use crate::program::BARRIER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane. An instruction with side effects is executed once for all lanes.
    Uniform,
    /// An integer or an address that grows by this stride from each lane to the next, unless arithmetic
    /// wrapped or a speculation failed. The emitted code checks that before it relies on the stride.
    Linear(i64),
    /// Nothing is known.
    Varying,
}

/// The result of the analysis, for one number of lanes.
pub struct Shapes {
    pub lanes: u32,
    known: HashMap<Value, Shape>,
    /// The linear values that depend on a speculation.
    speculative: HashSet<Value>,
    changed: bool,
}

impl Shapes {
    pub fn of(function: Value, tree: &[Node], lanes: u32) -> Self {
        Self::along(0, function, tree, lanes)
    }

    /// The shapes that there would be if the lanes lay along this `axis`.
    pub fn along(axis: usize, function: Value, tree: &[Node], lanes: u32) -> Self {
        let ids = [parameter::ITEM, parameter::LOCAL_ID]
            .map(|x| (function.parameter(parameter::along(axis, x)), Shape::Linear(1)));
        Self::starting_from(ids.into(), tree, lanes)
    }

    /// The shapes in a function that is not a work-item function, and that each lane calls with its own arguments.
    pub fn with_varying_parameters(function: Value, tree: &[Node], lanes: u32) -> Self {
        let parameters = function.parameters().into_iter().map(|parameter| (parameter, Shape::Varying));
        Self::starting_from(parameters.collect(), tree, lanes)
    }

    fn starting_from(known: HashMap<Value, Shape>, tree: &[Node], lanes: u32) -> Self {
        let mut shapes = Self { lanes, known, speculative: HashSet::new(), changed: true };
        while shapes.changed {
            shapes.changed = false;
            shapes.visit(tree);
        }
        shapes
    }

    /// Constants and all parameters but the IDs along dimension 0 are uniform.
    pub fn get(&self, value: Value) -> Shape {
        self.known.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    /// The difference from one lane to the next, unless the value is varying.
    pub fn stride(&self, value: Value) -> Option<i64> {
        match self.get(value) {
            Shape::Uniform => Some(0),
            Shape::Linear(stride) => Some(stride),
            Shape::Varying => None,
        }
    }

    /// How far the last lane is from the first, at this stride.
    pub fn span(&self, stride: i64) -> u64 {
        stride.unsigned_abs() * u64::from(self.lanes - 1)
    }

    /// Whether a linear value depends on a speculation, and so may often turn out not to be linear.
    pub fn is_speculative(&self, value: Value) -> bool {
        self.speculative.contains(&value) && self.get(value) != Shape::Varying
    }

    /// Whether the branch that ends `block` is divergent.
    pub fn diverges(&self, block: Block) -> bool {
        self.get(block.terminator().condition()) != Shape::Uniform
    }

    fn visit(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Code(block) => {
                    for instruction in block.body() {
                        self.update(instruction, self.of_instruction(instruction));
                    }
                }
                Node::If { head, body, join } => {
                    self.visit(body);
                    for phi in join.phis() {
                        let operands = phi.operands();
                        // If one operand is undefined, all lanes may take the other, and keep its shape.
                        let mixes_lanes =
                            self.diverges(*head) && !operands.iter().any(|operand| operand.is_undefined());
                        self.update(phi, if mixes_lanes { Shape::Varying } else { self.common(&operands) });
                    }
                }
                Node::Loop(Loop { header, body, latch, exit }) => {
                    for phi in header.phis() {
                        self.update(phi, self.common(&phi.operands()));
                    }
                    self.visit(body);
                    // Lanes that leave in different iterations take different values with them.
                    for phi in exit.phis() {
                        let shape =
                            if self.diverges(*latch) { Shape::Varying } else { self.get(phi.operand(0)) };
                        self.update(phi, shape);
                    }
                }
            }
        }
    }

    /// Records a shape. A value that had another shape before becomes varying, which bounds the work.
    fn update(&mut self, value: Value, shape: Shape) {
        let old = self.known.get(&value).copied();
        let new = if old.is_none_or(|old| old == shape) { shape } else { Shape::Varying };
        self.known.insert(value, new);
        self.changed |= old != Some(new);

        let is_speculative = matches!(new, Shape::Linear(_))
            && (speculation::of(value, self).is_some()
                || value.operands().into_iter().any(|operand| self.is_speculative(operand)));
        if is_speculative && self.speculative.insert(value) {
            self.changed = true;
        }
    }

    /// The shape that all of `values` have, leaving out those that are undefined or not yet visited.
    fn common(&self, values: &[Value]) -> Shape {
        let has_shape = |value: &&Value| {
            !value.is_undefined() && (!value.is_instruction() || self.known.contains_key(value))
        };
        let shapes = values.iter().filter(has_shape).map(|&value| self.get(value));
        shapes.reduce(|a, b| if a == b { a } else { Shape::Varying }).unwrap_or(Shape::Uniform)
    }

    fn of_instruction(&self, instruction: Value) -> Shape {
        if instruction.is(Opcode::LLVMAlloca) {
            Shape::Linear(arrays::layout(instruction, 1).lane_stride as i64)
        } else if let Some(primitive) = sub_groups::Primitive::of(instruction) {
            primitive.shape(instruction, self)
        } else if must_run_in_each_lane(instruction) {
            Shape::Varying
        } else if instruction.operands().into_iter().all(|operand| self.get(operand) == Shape::Uniform) {
            Shape::Uniform
        } else if let Some(stride) = linear::stride(instruction, self) {
            Shape::Linear(stride)
        } else if let Some((_, stride)) = speculation::of(instruction, self) {
            Shape::Linear(stride)
        } else {
            Shape::Varying
        }
    }
}

/// Whether executing an instruction once differs from executing it in each lane with the same operands.
fn must_run_in_each_lane(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => true,
        Opcode::LLVMCall => {
            !(instruction.calls("llvm.")
                || instruction.calls(BARRIER)
                || pixels::is_access(instruction)
                || volatile::is_opaque_copy(instruction)
                || dot_products::is_product(instruction)
                || instructions::is_placeholder(instruction)
                || rare::is_call(instruction))
        }
        _ => false,
    }
}
