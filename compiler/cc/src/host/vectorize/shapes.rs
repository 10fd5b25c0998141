//! How each value differs from lane to lane. Only lanes that compute a value count.

use std::collections::{HashMap, HashSet};

use super::structure::{Loop, Node};
use super::{arrays, dot_products, guesses, linear, pixels, sub_groups, volatile};
use crate::host::item::parameter;
use crate::llvm::{Block, Opcode, Value};
use crate::program::BARRIER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane. An instruction with effects has them once for all lanes.
    Uniform,
    /// An integer or an address that grows by this much from each lane to the next, unless something
    /// wrapped on the way to it, or a guess was wrong. The code checks that where it matters.
    Linear(i64),
    Varying,
}

pub struct Shapes {
    pub lanes: u32,
    known: HashMap<Value, Shape>,
    /// The linear values that rest on a guess.
    guessed: HashSet<Value>,
    changed: bool,
}

impl Shapes {
    /// Starts by assuming the best of every loop, and goes over the function until nothing changes.
    pub fn of(function: Value, tree: &[Node], lanes: u32) -> Self {
        let ids = [parameter::ITEM_X, parameter::LOCAL_ID]
            .map(|index| (function.parameter(index), Shape::Linear(1)));
        let mut shapes = Self { lanes, known: ids.into(), guessed: HashSet::new(), changed: true };
        while std::mem::take(&mut shapes.changed) {
            shapes.visit(tree);
        }
        shapes
    }

    pub fn get(&self, value: Value) -> Shape {
        self.known.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    /// The step from lane to lane, unless the value is varying.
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

    /// Whether a linear value may often turn out not to be.
    pub fn is_guessed(&self, value: Value) -> bool {
        self.guessed.contains(&value) && self.get(value) != Shape::Varying
    }

    /// Whether lanes may part at the end of `block`.
    pub fn diverges(&self, block: Block) -> bool {
        self.get(block.terminator().condition()) != Shape::Uniform
    }

    fn visit(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Code(block) => {
                    for instruction in code(*block) {
                        self.update(instruction, self.instruction(instruction));
                    }
                }
                Node::If { head, body, join } => {
                    self.visit(body);
                    for phi in join.phis() {
                        // If one operand is undefined, all lanes may take the other, and keep its shape.
                        let mixes = self.diverges(*head) && !phi.operands().iter().any(|v| v.is_undefined());
                        self.update(phi, if mixes { Shape::Varying } else { self.common(&phi.operands()) });
                    }
                }
                Node::Loop(Loop { header, body, latch, exit }) => {
                    header.phis().into_iter().for_each(|phi| self.update(phi, self.common(&phi.operands())));
                    self.visit(body);
                    for phi in exit.phis() {
                        let shape =
                            if self.diverges(*latch) { Shape::Varying } else { self.get(phi.operand(0)) };
                        self.update(phi, shape);
                    }
                }
            }
        }
    }

    /// Records a shape. One that has changed once is given up on, which bounds the work.
    fn update(&mut self, value: Value, shape: Shape) {
        let old = self.known.get(&value).copied();
        let new = if old.is_none_or(|old| old == shape) { shape } else { Shape::Varying };
        self.changed |= self.known.insert(value, new) != Some(new);
        if matches!(new, Shape::Linear(_))
            && (guesses::of(value, self).is_some() || value.operands().iter().any(|&v| self.is_guessed(v)))
        {
            self.changed |= self.guessed.insert(value);
        }
    }

    /// The shape that all of `values` have, leaving out those that are undefined or not yet visited.
    fn common(&self, values: &[Value]) -> Shape {
        let settled = |value: &&Value| {
            !value.is_undefined() && (!value.is_instruction() || self.known.contains_key(value))
        };
        let shapes = values.iter().filter(settled).map(|&value| self.get(value));
        shapes.reduce(|a, b| if a == b { a } else { Shape::Varying }).unwrap_or(Shape::Uniform)
    }

    fn instruction(&self, instruction: Value) -> Shape {
        if instruction.is(Opcode::LLVMAlloca) {
            Shape::Linear(arrays::extent(instruction, 1).0 as i64)
        } else if let Some(primitive) = sub_groups::Primitive::of(instruction) {
            primitive.shape(instruction, self)
        } else if counts_its_lanes(instruction) {
            Shape::Varying
        } else if instruction.operands().into_iter().all(|operand| self.get(operand) == Shape::Uniform) {
            Shape::Uniform
        } else {
            let guessed = || guesses::of(instruction, self).map(|(_, stride)| stride);
            linear::stride(instruction, self).or_else(guessed).map_or(Shape::Varying, Shape::Linear)
        }
    }
}

/// A block's instructions, without its phis and its terminator.
pub fn code(block: Block) -> Vec<Value> {
    let mut instructions = block.instructions();
    instructions.pop();
    instructions.split_off(block.phis().len())
}

/// Whether doing an instruction once differs from doing it for each lane with the same operands.
fn counts_its_lanes(instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => true,
        Opcode::LLVMCall => {
            !(instruction.calls("llvm.")
                || instruction.calls(BARRIER)
                || pixels::is_access(instruction)
                || volatile::is_opaque_copy(instruction)
                || dot_products::is_product(instruction))
        }
        _ => false,
    }
}
