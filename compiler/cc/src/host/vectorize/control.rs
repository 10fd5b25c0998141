//! Emits the control flow of the widened function.
//!
//! Lanes cannot branch separately. So the body of a divergent `if` runs under a mask of the lanes that take it,
//! is skipped if there are none, and its results are blended with the other lanes' values at the join. A
//! divergent loop runs while any lane remains in it, and keeps the results of the lanes that have left.
//!
//! Masked memory accesses are slow, and lanes that could diverge mostly do not: few vectors straddle the end
//! of a range, and few lanes leave a loop before the rest. So divergent code is *versioned*, within a budget:
//! it is emitted a second time without a mask, and that version runs while all lanes agree.

use super::compute::has_vector_form;
use super::emitter::{Emitter, WideValue};
use super::isa::VectorIsa;
use super::linear::LinearForm;
use super::pixels;
use super::shapes::{Shape, Shapes};
use super::structure::{self, Loop, Node};
use crate::host::item::parameter;
use crate::host::safety::division_is_signed;
use crate::llvm::{AttributeLoc, Block, IntPredicate, Opcode, Value};
use crate::program::BARRIER;

/// The most instructions of a function that are emitted twice.
const VERSIONING_BUDGET: usize = 2000;

/// The most instructions in a body that runs without a test of whether any lane is active.
const UNGUARDED_LIMIT: usize = 64;

/// Emits the new code at the start of `function`, which leaves the old code unreachable. If `is_masked`,
/// lanes past the end of the group's row are inactive from the start.
pub fn emit(function: Value, tree: &[Node], shapes: &Shapes, isa: VectorIsa, is_masked: bool) {
    let entry = function.append_block();
    entry.move_before(function.entry_block());
    let mut emitter = Emitter::new(entry, shapes, isa);
    emitter.versioning_budget = VERSIONING_BUDGET;
    emitter.has_barriers = function.instructions().iter().any(|instruction| instruction.calls(BARRIER));
    for id in [parameter::ITEM, parameter::LOCAL_ID].map(|index| function.parameter(index)) {
        let form = LinearForm { first: id, is_exact: id.context().bool(true) };
        emitter.values.insert(id, WideValue::Linear(emitter.linear_vector(id, 1), form));
    }
    if is_masked {
        let [id, row_length] = [parameter::LOCAL_ID, parameter::LOCAL_SIZE]
            .map(|index| emitter.vector(function.parameter(index)));
        emitter.mask = Some(emitter.b.compare(IntPredicate::LLVMIntSLT, id, row_length));
    }
    emitter.emit_sequence(tree);
    emitter.b.ret_void();
}

/// Defines `vector_form`, whose parameters and result are those of `scalar`, widened.
pub fn emit_vector_form(vector_form: Value, scalar: Value, tree: &[Node], shapes: &Shapes, isa: VectorIsa) {
    let mut emitter = Emitter::new(vector_form.append_block(), shapes, isa);
    let vectors = vector_form.parameters().into_iter().map(WideValue::Varying);
    emitter.values.extend(scalar.parameters().into_iter().zip(vectors));
    emitter.emit_sequence(tree);
    let old_return = structure::instructions(tree).pop().expect("a function ends with a return");
    emitter.b.ret(emitter.vector(old_return.operand(0)));
}

/// Whether the source has said, with `__builtin_expect`, that one successor of `head` is rare.
fn has_branch_weights(head: Block) -> bool {
    head.terminator().has_metadata("prof")
}

/// The new values that stand for each phi of one old block. A uniform phi has a scalar, and a varying one a
/// vector. A linear one has a vector, followed by the two fields of its [`LinearForm`].
type PhiValues = Vec<Vec<Value>>;

/// A loop's state between two iterations.
struct LoopState {
    header_values: PhiValues,
    exit_values: PhiValues,
    /// The lanes that go on to the next iteration. None while that is all the lanes that entered the loop.
    remaining: Option<Value>,
}

/// The lanes that take one edge of a branch.
struct Edge {
    /// None if the branch is uniform.
    mask: Option<Value>,
    /// A scalar that says whether any lane takes the edge.
    is_taken: Value,
}

impl Emitter<'_> {
    fn emit_sequence(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Code(block) => {
                    for instruction in block.body() {
                        if let Some(wide) = self.emit_instruction(instruction) {
                            self.values.insert(instruction, wide);
                        }
                    }
                }
                Node::If { head, body, join } => self.emit_if(*head, body, *join),
                Node::Loop(old_loop) => self.emit_loop(old_loop),
            }
        }
    }

    fn emit_if(&mut self, head: Block, body: &[Node], join: Block) {
        let (outer_mask, first_block) = (self.mask, head.successors()[0]);
        let skipped = self.incoming_values(join, |from| from == head);
        let Edge { mask: taken, mut is_taken } = self.edge(head, first_block);
        let is_unguarded = taken.is_some() && !has_branch_weights(head) && self.is_safe_without_lanes(body);
        if is_unguarded {
            is_taken = self.b.cx.bool(true);
        }
        let (after, has_guarded_mask) = (self.b.new_block(), taken.is_some() && !is_unguarded);
        let mut paths = Vec::new();
        // A whole row often fails a test of its own ID, as in `x < n && y < n`.
        if has_guarded_mask && let Some(is_possible) = self.uniform_requirement(head.terminator().condition())
        {
            paths.push((skipped.clone(), self.branch_away(self.b.not(is_possible), after)));
        }
        if let Some(taken) = taken
            && self.gains_from_versioning(body)
            && self.reserve_version(body)
        {
            let (unmasked, masked) = (self.b.new_block(), self.b.new_block());
            self.b.branch(self.all_lanes_take(head, first_block, taken), unmasked, masked);
            self.b.move_to_end(unmasked);
            self.emit_sequence(body);
            paths.push((self.incoming_values(join, |from| from != head), self.b.block()));
            self.b.jump(after);
            self.b.move_to_end(masked);
        }
        // Where scalars show that no lane takes the branch, as they mostly do for `id == 0`, no mask is made.
        if has_guarded_mask
            && let Some(is_skipped) = self.holds_in_all_lanes(head.terminator().condition(), false)
        {
            paths.push((skipped.clone(), self.branch_away(is_skipped, after)));
        }
        let then = self.b.new_block();
        paths.push((skipped.clone(), self.b.block()));
        self.b.branch(is_taken, then, after);

        self.b.move_to_end(then);
        self.mask = taken.or(outer_mask);
        self.emit_sequence(body);
        self.mask = outer_mask;
        let mut results = self.incoming_values(join, |from| from != head);
        if let Some(taken) = taken {
            for ((phi, result), skipped) in join.phis().into_iter().zip(&mut results).zip(skipped) {
                let is_set_in_body =
                    phi.incoming().iter().any(|&(value, from)| from != head && !value.is_undefined());
                if !is_set_in_body {
                    // The lanes that ran the body may have any value, so they take that of the others.
                    *result = skipped;
                } else if self.shapes.get(phi) == Shape::Uniform {
                    // The other lanes may have any value, but not poison, which a body with no lanes can give.
                    result[0] = self.b.freeze(result[0]);
                } else {
                    result[0] = self.blend(taken, result[0], skipped[0]);
                }
            }
        }
        paths.push((results, self.b.block()));
        self.b.jump(after);
        self.b.move_to_end(after);
        self.bind_phis(join, &self.merge(&paths));
    }

    /// Ends the present block, which it gives, with a branch to `target` if `condition` holds. Otherwise the code goes on.
    fn branch_away(&self, condition: Value, target: Block) -> Block {
        let (block, next) = (self.b.block(), self.b.new_block());
        self.b.branch(condition, target, next);
        self.b.move_to_end(next);
        block
    }

    fn emit_loop(&mut self, old_loop: &Loop) {
        let &Loop { header, latch, exit, .. } = old_loop;
        let header_values = self.incoming_values(header, |from| from != latch);
        let mut start = LoopState { header_values, exit_values: Vec::new(), remaining: None };
        let exit_values = if !self.shapes.diverges(latch) {
            self.emit_iterations(old_loop, start).exit_values
        } else if self.reserve_version(&old_loop.body) {
            // An unmasked loop runs until the first lane leaves, and a masked loop takes over from there.
            let unmasked_end = self.emit_iterations(old_loop, start);
            let (masked, after) = (self.b.new_block(), self.b.new_block());
            let any_remain = self.has_any(unmasked_end.remaining.expect("the loop diverges"));
            let left_together = (unmasked_end.exit_values.clone(), self.b.block());
            self.b.branch(any_remain, masked, after);
            self.b.move_to_end(masked);
            let left_apart = (self.emit_iterations(old_loop, unmasked_end).exit_values, self.b.block());
            self.b.jump(after);
            self.b.move_to_end(after);
            self.merge(&[left_together, left_apart])
        } else {
            start.exit_values =
                exit.phis().iter().map(|phi| vec![self.wide_type(phi.ty()).poison()]).collect();
            start.remaining = Some(self.active_mask());
            self.emit_iterations(old_loop, start).exit_values
        };
        self.bind_phis(exit, &exit_values);
    }

    /// Emits one version of a loop, and gives its state at the end. If `start` has a mask, the loop runs while
    /// any lane remains, and keeps the results of those that have left. Otherwise it runs while all remain.
    fn emit_iterations(
        &mut self,
        &Loop { header, ref body, latch, exit }: &Loop,
        start: LoopState,
    ) -> LoopState {
        let (top, preheader, outer_mask) = (self.b.new_block(), self.b.block(), self.mask);
        self.b.jump(top);
        self.b.move_to_end(top);
        let header_phis = self.merge(&[(start.header_values, preheader)]);
        let exit_phis = self.merge(&[(start.exit_values, preheader)]);
        let mask_phi = start.remaining.map(|mask| self.b.phi_of(&[(mask, preheader)]));
        self.bind_phis(header, &header_phis);
        self.mask = mask_phi.or(outer_mask);

        self.emit_sequence(body);
        let back_edge = self.edge(latch, header);
        let mut end = LoopState {
            header_values: self.incoming_values(header, |from| from == latch),
            exit_values: self.incoming_values(exit, |from| from == latch),
            remaining: back_edge.mask,
        };
        for (value, earlier) in end.exit_values.iter_mut().zip(&exit_phis) {
            value[0] = self.blend(self.active_mask(), value[0], earlier[0]);
        }
        let repeats = match back_edge.mask {
            Some(remaining) if mask_phi.is_none() => self.all_lanes_take(latch, header, remaining),
            _ => back_edge.is_taken,
        };
        let (after, new_latch) = (self.b.new_block(), self.b.block());
        self.b.branch(repeats, top, after);

        for (phis, values) in [(&header_phis, &end.header_values), (&exit_phis, &end.exit_values)] {
            for (phi, &value) in phis.iter().flatten().zip(values.iter().flatten()) {
                phi.add_incoming(value, new_latch);
            }
        }
        if let (Some(phi), Some(remaining)) = (mask_phi, end.remaining) {
            phi.add_incoming(remaining, new_latch);
        }
        self.b.move_to_end(after);
        self.mask = outer_mask;
        end
    }

    /// Emits the test of which active lanes go from the end of the old `block` to `target`.
    fn edge(&self, block: Block, target: Block) -> Edge {
        let (b, condition) = (&self.b, block.terminator().condition());
        let leads_to_target = |holds| if block.successors()[0] == target { holds } else { b.not(holds) };
        if let Some(condition) = self.uniform(condition) {
            return Edge { mask: None, is_taken: leads_to_target(condition) };
        }
        // An inactive lane's condition may be poison.
        let mask = b.and(leads_to_target(b.freeze(self.vector(condition))), self.active_mask());
        Edge { mask: Some(mask), is_taken: self.has_any(mask) }
    }

    /// A scalar that is true only if all lanes go from `block` to `target`. `mask` is that of the edge.
    fn all_lanes_take(&self, block: Block, target: Block, mask: Value) -> Value {
        let scalar_test =
            self.holds_in_all_lanes(block.terminator().condition(), block.successors()[0] == target);
        scalar_test.unwrap_or_else(|| self.has_all(mask))
    }

    /// Whether the body of an `if` is faster without a mask. Only memory accesses and loops use the mask.
    fn gains_from_versioning(&self, body: &[Node]) -> bool {
        let uses_mask = |instruction: Value| {
            (instruction.address().is_some() || pixels::is_access(instruction))
                && self.shapes.get(instruction) != Shape::Uniform
        };
        !structure::loops(body).is_empty() || structure::instructions(body).into_iter().any(uses_mask)
    }

    /// Takes the size of `body` from the budget, and says whether it may get an unmasked version.
    fn reserve_version(&mut self, body: &[Node]) -> bool {
        let size = structure::instructions(body).len();
        if self.mask.is_some() || size > self.versioning_budget {
            return false;
        }
        self.versioning_budget -= size;
        true
    }

    /// Whether `body` is a little arithmetic, which does no harm if it runs with no active lane.
    fn is_safe_without_lanes(&self, body: &[Node]) -> bool {
        let is_safe = |&instruction: &Value| match instruction.opcode() {
            Opcode::LLVMBr => instruction.successor_count() == 1 || self.shapes.diverges(instruction.block()),
            Opcode::LLVMCall => {
                // A call that is scalarised needs at least one lane.
                instruction.callee().is_some_and(|f| f.has_attribute(AttributeLoc::Function, "speculatable"))
                    && (self.shapes.get(instruction) == Shape::Uniform || has_vector_form(instruction))
            }
            _ => {
                instruction.address().is_none()
                    && !instruction.is_atomic()
                    && division_is_signed(instruction).is_none()
            }
        };
        let instructions = structure::instructions(body);
        instructions.len() <= UNGUARDED_LIMIT
            && structure::loops(body).is_empty()
            && instructions.iter().all(is_safe)
    }

    /// The values that the phis of the old `block` take from the predecessor that `is_wanted` selects.
    fn incoming_values(&self, block: Block, is_wanted: impl Fn(Block) -> bool) -> PhiValues {
        let of_phi = |phi: Value| {
            let old = phi.operand(if is_wanted(phi.incoming_block(0)) { 0 } else { 1 });
            match self.shapes.get(phi) {
                Shape::Uniform => vec![self.linear_form(old).first],
                Shape::Varying => vec![self.vector(old)],
                Shape::Linear(_) if old.is_undefined() => {
                    vec![self.vector(old), old.ty().zero(), self.b.cx.bool(true)]
                }
                Shape::Linear(_) => {
                    let LinearForm { first, is_exact } = self.linear_form(old);
                    vec![self.vector(old), first, is_exact]
                }
            }
        };
        block.phis().into_iter().map(of_phi).collect()
    }

    /// Makes `values` stand for the phis of the old `block`.
    fn bind_phis(&mut self, block: Block, values: &PhiValues) {
        for (phi, values) in block.phis().into_iter().zip(values) {
            let wide = match self.shapes.get(phi) {
                Shape::Uniform => WideValue::Uniform(values[0]),
                Shape::Varying => WideValue::Varying(values[0]),
                Shape::Linear(_) => {
                    WideValue::Linear(values[0], LinearForm { first: values[1], is_exact: values[2] })
                }
            };
            self.values.insert(phi, wide);
        }
    }

    /// Emits new phis that merge the values of `paths`, each of which comes with its new predecessor block.
    fn merge(&self, paths: &[(PhiValues, Block)]) -> PhiValues {
        let new_phi = |phi: usize, part: usize| {
            let incoming: Vec<_> = paths.iter().map(|(values, from)| (values[phi][part], *from)).collect();
            self.b.phi_of(&incoming)
        };
        let (first_path, _) = &paths[0];
        let phis = first_path.iter().enumerate();
        phis.map(|(phi, parts)| (0..parts.len()).map(|part| new_phi(phi, part)).collect()).collect()
    }
}
