//! Writes the widened function's control flow.
//!
//! Lanes that could part ways mostly do not: few straddle the end of a range, or leave a loop before the
//! rest. Masks are dear, so such code is written twice, and runs without them while all lanes agree.

use super::compute::has_vector_form;
use super::emitter::{Emitter, Wide};
use super::linear::Line;
use super::pixels;
use super::shapes::{Shape, Shapes, code};
use super::structure::{self, Loop, Node};
use super::unit::Unit;
use crate::host::item::parameter;
use crate::host::safety::division;
use crate::llvm::{Block, Builder, Compare, Opcode, Place, Value};
use crate::program::BARRIER;

/// The most instructions of a function that are written twice.
const SPARE: usize = 2000;

/// The most instructions that are run for no lane, to spare asking whether there is one.
const BRIEF: usize = 64;

/// Writes the new code at the start of `function`, which leaves the old code unreachable. If it is
/// `partial`, lanes past the end of the group's row are masked off.
pub fn emit(function: Value, tree: &[Node], shapes: &Shapes, unit: Unit, partial: bool) {
    let entry = function.append_block();
    entry.move_before(function.entry_block());
    let (b, lanes, values) = (Builder::at_end(entry), shapes.lanes, Default::default());
    let has_barriers = function.instructions().iter().any(|instruction| instruction.calls(BARRIER));
    let mut emitter = Emitter { b, lanes, shapes, unit, mask: None, spare: SPARE, has_barriers, values };
    for id in [parameter::ITEM_X, parameter::LOCAL_ID].map(|index| function.parameter(index)) {
        let line = Line { first: id, exact: id.context().bool(true) };
        emitter.values.insert(id, Wide::Linear(emitter.stepped(id, 1), line));
    }
    if partial {
        let [id, row] =
            [parameter::LOCAL_ID, parameter::LOCAL_SIZE].map(|at| emitter.vector(function.parameter(at)));
        emitter.mask = Some(emitter.b.compare(Compare::LLVMIntSLT, id, row));
    }
    emitter.sequence(tree);
    emitter.b.ret_void();
}

/// Whether the source has said that one way from `head` is rare.
fn is_rare(head: Block) -> bool {
    head.terminator().is_marked("prof")
}

/// The new values that stand for some phis. Each has one *part*, or three if it is linear.
type Parts = Vec<Vec<Value>>;

/// A loop's state between two rounds.
#[derive(Clone)]
struct Round {
    /// For the header's phis.
    carried: Parts,
    /// For the exit's phis.
    results: Parts,
    /// The lanes that go on, once they may differ.
    staying: Option<Value>,
}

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

    /// The parts that the phis of `block` take on the way from `from`, or on their other way.
    fn incoming(&self, block: Block, from: Block, other: bool) -> Parts {
        let side = |phi: Value| phi.operand(u32::from((phi.incoming_block(0) == from) == other));
        block.phis().into_iter().map(|phi| self.parts(phi, side(phi))).collect()
    }

    /// Makes `parts` stand for the phis of `block`.
    fn define(&mut self, block: Block, parts: &Parts) {
        for (phi, parts) in block.phis().into_iter().zip(parts) {
            let wide = match self.shapes.get(phi) {
                Shape::Uniform => Wide::Uniform(parts[0]),
                Shape::Varying => Wide::Varying(parts[0]),
                Shape::Linear(_) => Wide::Linear(parts[0], Line { first: parts[1], exact: parts[2] }),
            };
            self.values.insert(phi, wide);
        }
    }

    /// New phis for the ways that meet here.
    fn meet(&self, ways: &[(Parts, Block)]) -> Parts {
        let join = |phi: usize, part: usize| {
            self.b.join(&ways.iter().map(|(parts, from)| (parts[phi][part], *from)).collect::<Vec<_>>())
        };
        let phis = ways[0].0.iter().enumerate();
        phis.map(|(phi, parts)| (0..parts.len()).map(|part| join(phi, part)).collect()).collect()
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
                Node::Loop(repeated) => self.repetition(repeated),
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
        (Some(going), self.has_any(going))
    }

    /// Whether all lanes go from the end of `block` to `target`, as the mask `going` has them. It may
    /// be false though they do.
    fn all_go(&self, block: Block, target: Block, going: Value) -> Value {
        let surely = self.surely(block.terminator().condition(), block.successors()[0] == target);
        surely.unwrap_or_else(|| self.has_all(going))
    }

    /// Whether `body` gets a second copy, for when all lanes run it. Only memory and loops need masks.
    fn may_repeat(&mut self, body: &[Node], is_loop: bool) -> bool {
        let instructions = structure::instructions(body);
        let minds = |&i: &Value| {
            (i.address().is_some() || pixels::is_access(i)) && self.shapes.get(i) != Shape::Uniform
        };
        let gains = is_loop || !structure::loops(body).is_empty() || instructions.iter().any(minds);
        let left = self.spare.checked_sub(instructions.len()).filter(|_| gains && self.mask.is_none());
        left.inspect(|&left| self.spare = left).is_some()
    }

    /// Whether `body` is a little arithmetic, which does no harm if no lane is running.
    fn is_brief(&self, body: &[Node]) -> bool {
        let instructions = structure::instructions(body);
        let harmless = |&i: &Value| match i.opcode() {
            Opcode::LLVMBr => i.successor_count() == 1 || self.shapes.diverges(i.block()),
            Opcode::LLVMCall => {
                // The loop over the lanes of any other call needs at least one lane.
                i.callee().is_some_and(|f| f.has_attribute(Place::Function, "speculatable"))
                    && (self.shapes.get(i) == Shape::Uniform || has_vector_form(i))
            }
            _ => i.address().is_none() && !i.is_atomic() && division(i).is_none(),
        };
        instructions.len() <= BRIEF && structure::loops(body).is_empty() && instructions.iter().all(harmless)
    }

    fn conditional(&mut self, head: Block, body: &[Node], join: Block) {
        let (outer, skipped) = (self.mask, self.incoming(join, head, false));
        let (taken, any) = self.lanes_to(head, head.successors()[0]);
        let any =
            if taken.is_some() && !is_rare(head) && self.is_brief(body) { self.b.cx.bool(true) } else { any };
        let (after, mut ways) = (self.b.new_block(), Vec::new());
        if let Some(taken) = taken.filter(|_| self.may_repeat(body, false)) {
            let (together, apart) = (self.b.new_block(), self.b.new_block());
            self.b.branch(self.all_go(head, head.successors()[0], taken), together, apart);
            self.b.move_to_end(together);
            self.sequence(body);
            ways.push((self.incoming(join, head, true), self.b.jump(after).block()));
            self.b.move_to_end(apart);
        }
        let then = self.b.new_block();
        ways.push((skipped.clone(), self.b.branch(any, then, after).block()));

        self.b.move_to_end(then);
        self.mask = taken.or(outer);
        self.sequence(body);
        self.mask = outer;
        let mut ran = self.incoming(join, head, true);
        if let Some(taken) = taken {
            for ((phi, ran), skipped) in join.phis().into_iter().zip(&mut ran).zip(skipped) {
                let is_set_in_body =
                    phi.incoming().iter().any(|&(value, from)| from != head && !value.is_undefined());
                if !is_set_in_body {
                    // The lanes that ran the body may have any value, so they take that of the others.
                    *ran = skipped;
                } else if self.shapes.get(phi) == Shape::Uniform {
                    // The other lanes may have any value, but not poison, which a body with no lanes can give.
                    ran[0] = self.b.freeze(ran[0]);
                } else {
                    ran[0] = self.blend(taken, ran[0], skipped[0]);
                }
            }
        }
        ways.push((ran, self.b.jump(after).block()));
        self.b.move_to_end(after);
        self.define(join, &self.meet(&ways));
    }

    fn repetition(&mut self, repeated: &Loop) {
        let &Loop { header, latch, exit, .. } = repeated;
        let start = Round { carried: self.incoming(header, latch, true), results: Vec::new(), staying: None };
        let results = if !self.shapes.diverges(latch) {
            self.rounds(repeated, start).results
        } else if self.may_repeat(&repeated.body, true) {
            let parted = self.rounds(repeated, start);
            let (rest, after) = (self.b.new_block(), self.b.new_block());
            let any = self.has_any(parted.staying.expect("the loop diverges"));
            let together = (parted.results.clone(), self.b.branch(any, rest, after).block());
            self.b.move_to_end(rest);
            let apart = (self.rounds(repeated, parted).results, self.b.jump(after).block());
            self.b.move_to_end(after);
            self.meet(&[together, apart])
        } else {
            let results =
                exit.phis().into_iter().map(|phi| vec![self.wide_type(phi.ty()).poison()]).collect();
            self.rounds(repeated, Round { results, staying: Some(self.running()), ..start }).results
        };
        self.define(exit, &results);
    }

    /// Emits a loop, and gives its state at the end. If it starts with a mask, it goes on while any lane
    /// stays, and keeps the results of those that have left. Otherwise it goes on while all lanes stay.
    fn rounds(&mut self, &Loop { header, ref body, latch, exit }: &Loop, start: Round) -> Round {
        let (top, outer, masked) = (self.b.new_block(), self.mask, start.staying.is_some());
        let before = self.b.jump(top).block();
        self.b.move_to_end(top);
        let (carried, earlier) =
            (self.meet(&[(start.carried, before)]), self.meet(&[(start.results, before)]));
        let mask = start.staying.map(|mask| self.b.join(&[(mask, before)]));
        self.define(header, &carried);
        self.mask = mask.or(outer);

        self.sequence(body);
        let (staying, any) = self.lanes_to(latch, header);
        let mut end = Round {
            carried: self.incoming(header, latch, false),
            results: self.incoming(exit, latch, false),
            staying,
        };
        for (result, earlier) in end.results.iter_mut().zip(&earlier) {
            result[0] = self.blend(self.running(), result[0], earlier[0]);
        }
        let (again, after) = (
            staying.filter(|_| !masked).map_or(any, |all| self.all_go(latch, header, all)),
            self.b.new_block(),
        );
        let last = self.b.branch(again, top, after).block();
        let pairs = [(&carried, &end.carried), (&earlier, &end.results)];
        let pairs =
            pairs.into_iter().flat_map(|(phis, next)| phis.iter().flatten().zip(next.iter().flatten()));
        pairs.chain(mask.iter().zip(&staying)).for_each(|(phi, &next)| phi.add_incoming(next, last));
        self.b.move_to_end(after);
        self.mask = outer;
        end
    }
}
