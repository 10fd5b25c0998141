//! Writes the widened function's control flow, and keeps the masks of the lanes that are running.

use std::collections::HashMap;

use super::linear::Line;
use super::shapes::{Shape, Shapes, code};
use super::structure::Node;
use crate::host::item::parameter;
use crate::llvm::{Block, Builder, Type, Value};

/// What stands for one value of the old code in the new.
#[derive(Clone, Copy)]
pub enum Wide {
    Uniform(Value),
    Linear(Value, Line),
    Varying(Value),
}

pub struct Emitter<'a> {
    pub b: Builder,
    pub lanes: u32,
    pub shapes: &'a Shapes,
    /// Whether the CPU has gather and scatter instructions.
    pub gathers: bool,
    /// The lanes that are running, of which there is always one; none if they all are.
    pub mask: Option<Value>,
    values: HashMap<Value, Wide>,
}

/// Writes the new code at the start of `function`, which leaves the old code unreachable.
pub fn emit(function: Value, tree: &[Node], shapes: &Shapes, lanes: u32, gathers: bool) {
    let entry = function.append_block();
    entry.move_before(function.entry_block());
    let mut emitter =
        Emitter { b: Builder::at_end(entry), lanes, shapes, gathers, mask: None, values: HashMap::new() };
    for id in [parameter::ITEM_X, parameter::LOCAL_ID].map(|index| function.parameter(index)) {
        let vector = emitter.b.add(emitter.splat(id), id.ty().constants(0..lanes.into()));
        emitter.values.insert(id, Wide::Linear(vector, Line { first: id, exact: id.context().bool(true) }));
    }
    emitter.sequence(tree);
    emitter.b.ret_void();
}

/// Reading values.
impl Emitter<'_> {
    fn get(&self, old: Value) -> Wide {
        self.values.get(&old).copied().unwrap_or(Wide::Uniform(old))
    }

    /// The new value of one that is the same in all lanes.
    pub fn uniform(&self, old: Value) -> Option<Value> {
        if let Wide::Uniform(value) = self.get(old) { Some(value) } else { None }
    }

    /// A value in all lanes.
    pub fn vector(&self, old: Value) -> Value {
        match self.get(old) {
            Wide::Uniform(value) => self.splat(value),
            Wide::Linear(vector, _) | Wide::Varying(vector) => vector,
        }
    }

    /// The line of a value that is not varying.
    pub fn line(&self, old: Value) -> Line {
        match self.get(old) {
            Wide::Linear(_, line) => line,
            Wide::Uniform(first) => Line { first, exact: self.b.cx.bool(true) },
            Wide::Varying(_) => unreachable!("a linear value has a varying operand"),
        }
    }

    pub fn wide_type(&self, ty: Type) -> Type {
        ty.scalar().vector(ty.components() * self.lanes)
    }

    /// Puts a value into every lane.
    pub fn splat(&self, value: Value) -> Value {
        let components = value.ty().components();
        self.b.pick(value, (0..components * self.lanes).map(|index| index % components))
    }

    /// Repeats each lane's one element, to match a value that has `components` in each lane.
    pub fn spread(&self, vector: Value, components: u32) -> Value {
        if components == 1 {
            vector
        } else {
            self.b.pick(vector, (0..components * self.lanes).map(|i| i / components))
        }
    }

    /// `then` in the lanes where `condition` holds, and `otherwise` in the rest.
    pub fn blend(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.b.select(self.spread(condition, then.ty().components() / self.lanes), then, otherwise)
    }

    pub fn running(&self) -> Value {
        self.mask.unwrap_or(self.b.cx.int(1).vector(self.lanes).ones())
    }

    /// A mask as an integer with a bit for each lane.
    pub fn bits(&self, mask: Value) -> Value {
        self.b.bitcast(mask, self.b.cx.int(self.lanes))
    }
}

/// Control flow. A phi becomes one phi for each of the *parts* that stand for it.
impl Emitter<'_> {
    /// The parts of `old`, in the shape of `phi`.
    fn parts(&self, phi: Value, old: Value) -> Vec<Value> {
        match self.shapes.get(phi) {
            Shape::Uniform => vec![self.line(old).first],
            Shape::Varying => vec![self.vector(old)],
            Shape::Linear(_) if old.is_undefined() => {
                vec![self.vector(old), old.ty().zero(), self.b.cx.bool(true)]
            }
            Shape::Linear(_) => vec![self.vector(old), self.line(old).first, self.line(old).exact],
        }
    }

    /// The parts that each of `phis` takes on the way from `from`, or on its other way.
    fn incoming(&self, phis: &[Value], from: Block, other: bool) -> Vec<Vec<Value>> {
        let side = |phi: Value| phi.operand(u32::from((phi.incoming_block(0) == from) == other));
        phis.iter().map(|&phi| self.parts(phi, side(phi))).collect()
    }

    fn define(&mut self, phi: Value, parts: &[Value]) {
        let wide = match self.shapes.get(phi) {
            Shape::Uniform => Wide::Uniform(parts[0]),
            Shape::Varying => Wide::Varying(parts[0]),
            Shape::Linear(_) => Wide::Linear(parts[0], Line { first: parts[1], exact: parts[2] }),
        };
        self.values.insert(phi, wide);
    }

    fn sequence(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Code(block) => {
                    for instruction in code(*block) {
                        let wide = self.instruction(instruction);
                        self.values.extend(wide.map(|wide| (instruction, wide)));
                    }
                }
                Node::If { head, body, join } => self.conditional(*head, body, *join),
                Node::Loop { header, body, latch, exit } => self.repetition(*header, body, *latch, *exit),
            }
        }
    }

    /// The running lanes that go from the end of `block` to `target`. None if they all go one way.
    /// Then whether any lane goes there.
    fn lanes_to(&self, block: Block, target: Block) -> (Option<Value>, Value) {
        let (b, condition) = (&self.b, block.terminator().condition());
        let towards = |holds| if block.successors()[0] == target { holds } else { b.not(holds) };
        if let Some(condition) = self.uniform(condition) {
            return (None, towards(condition));
        }
        let going = b.and(towards(b.freeze(self.vector(condition))), self.running());
        (Some(going), b.is_nonzero(self.bits(going)))
    }

    fn conditional(&mut self, head: Block, body: &[Node], join: Block) {
        let (phis, outer) = (join.phis(), self.mask);
        let skipped = self.incoming(&phis, head, false);
        let (taken, any) = self.lanes_to(head, head.successors()[0]);
        let (then, after) = (self.b.new_block(), self.b.new_block());
        let before = self.b.branch(any, then, after).block();

        self.b.move_to_end(then);
        self.mask = taken.or(outer);
        self.sequence(body);
        self.mask = outer;
        let mut ran = self.incoming(&phis, head, true);
        for ((phi, ran), skipped) in phis.iter().zip(&mut ran).zip(&skipped) {
            if let Some(taken) = taken.filter(|_| !phi.operands().iter().any(|value| value.is_undefined())) {
                ran[0] = self.blend(taken, ran[0], skipped[0]);
            }
        }
        let last = self.b.jump(after).block();

        self.b.move_to_end(after);
        for ((phi, ran), skipped) in phis.into_iter().zip(ran).zip(skipped) {
            let parts: Vec<_> =
                ran.into_iter().zip(skipped).map(|(r, s)| self.b.join(&[(r, last), (s, before)])).collect();
            self.define(phi, &parts);
        }
    }

    fn repetition(&mut self, header: Block, body: &[Node], latch: Block, exit: Block) {
        let (phis, results, outer) = (header.phis(), exit.phis(), self.mask);
        let mut starts = self.incoming(&phis, latch, true);
        let diverges = self.shapes.diverges(latch);
        if diverges {
            // The loop also carries its mask, and the results of the lanes that have left it.
            let nothing_yet = results.iter().map(|result| self.wide_type(result.ty()).poison());
            starts.push([self.running()].into_iter().chain(nothing_yet).collect());
        }
        let top = self.b.new_block();
        let before = self.b.jump(top).block();
        self.b.move_to_end(top);
        let carry =
            |parts: Vec<Value>| parts.into_iter().map(|part| self.b.join(&[(part, before)])).collect();
        let carried: Vec<Vec<_>> = starts.into_iter().map(carry).collect();
        phis.iter().zip(&carried).for_each(|(&phi, parts)| self.define(phi, parts));
        self.mask = if diverges { Some(carried[phis.len()][0]) } else { outer };

        self.sequence(body);
        let mut nexts = self.incoming(&phis, latch, false);
        let mut finals = self.incoming(&results, latch, false);
        let (staying, again) = self.lanes_to(latch, header);
        if let Some(staying) = staying {
            for (result, &earlier) in finals.iter_mut().zip(&carried[phis.len()][1..]) {
                result[0] = self.blend(self.running(), result[0], earlier);
            }
            nexts.push([staying].into_iter().chain(finals.iter().map(|result| result[0])).collect());
        }
        let after = self.b.new_block();
        let last = self.b.branch(again, top, after).block();
        for (phi, next) in carried.into_iter().flatten().zip(nexts.into_iter().flatten()) {
            phi.add_incoming(next, last);
        }
        self.b.move_to_end(after);
        self.mask = outer;
        results.into_iter().zip(finals).for_each(|(result, parts)| self.define(result, &parts));
    }
}
