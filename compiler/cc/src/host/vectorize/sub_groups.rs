//! Lowers the sub-group primitives of `builtins/target.h` for the CPU.
//!
//! A sub-group is the lanes of one call of a clone. They run in lockstep, so a sub-group barrier needs no code,
//! a ballot is a mask, and shuffles and reductions are vector instructions. In the scalar clone, each
//! work-item is a sub-group of one.

use super::emitter::{Emitter, WideValue};
use super::linear::LinearForm;
use super::shapes::{Shape, Shapes};
use crate::llvm::{Builder, Opcode, Value};
use crate::program::PRIMITIVE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    Lanes,
    EnqueuedLanes,
    Lane,
    ActiveMask,
    Ballot,
    Shuffle,
    ShuffleXor,
    Reduce,
    Barrier,
}

/// For each `Reduction` of `target.h`, LLVM's name and the identity element.
const REDUCTIONS: [(&str, u32); 8] = [
    ("add", 0),
    ("smin", i32::MAX as u32),
    ("smax", i32::MIN as u32),
    ("umin", u32::MAX),
    ("umax", 0),
    ("and", u32::MAX),
    ("or", 0),
    ("xor", 0),
];

impl Primitive {
    /// The primitive that an instruction calls, if any.
    pub fn of(instruction: Value) -> Option<Self> {
        Some(match instruction.callee()?.name().strip_prefix(PRIMITIVE)? {
            "lanes" => Self::Lanes,
            "enqueued_lanes" => Self::EnqueuedLanes,
            "lane" => Self::Lane,
            "active_mask" => Self::ActiveMask,
            "ballot" => Self::Ballot,
            "shuffle" => Self::Shuffle,
            "shuffle_xor" => Self::ShuffleXor,
            "reduce" => Self::Reduce,
            "lane_barrier" => Self::Barrier,
            _ => return None,
        })
    }

    pub fn shape(self, call: Value, shapes: &Shapes) -> Shape {
        let is_uniform = |index| shapes.get(call.operand(index)) == Shape::Uniform;
        match self {
            Self::Lane => Shape::Linear(1),
            Self::Shuffle if !is_uniform(1) && !is_uniform(2) => Shape::Varying,
            Self::ShuffleXor if !is_uniform(1) => Shape::Varying,
            _ => Shape::Uniform,
        }
    }
}

fn calls(function: Value) -> impl Iterator<Item = (Value, Primitive)> {
    function.instructions().into_iter().filter_map(|call| Some((call, Primitive::of(call)?)))
}

/// Whether the function uses sub-groups, so that its results may depend on their size.
pub fn are_used(function: Value) -> bool {
    calls(function).next().is_some()
}

/// Replaces the queries of the sub-group size with a constant, so that the code for other sizes is removed.
pub fn set_size(function: Value, lanes: u32) {
    for (call, primitive) in calls(function) {
        if matches!(primitive, Primitive::Lanes | Primitive::EnqueuedLanes) {
            call.replace_with(call.context().i32(lanes));
        }
    }
}

/// Lowers the primitives for the scalar clone. `enqueued` emits the sub-group size in a group of the
/// enqueued size.
pub fn lower_to_size_one(function: Value, enqueued: impl Fn(&Builder) -> Value) {
    for (call, primitive) in calls(function) {
        let b = Builder::before(call);
        match primitive {
            Primitive::Lanes | Primitive::ActiveMask => call.replace_with(call.ty().constant(1)),
            Primitive::EnqueuedLanes => call.replace_with(enqueued(&b)),
            Primitive::Lane => call.replace_with(call.ty().zero()),
            Primitive::Ballot => call.replace_with(b.resize(call.operand(1), 64)),
            Primitive::Shuffle | Primitive::ShuffleXor | Primitive::Reduce => {
                call.replace_with(call.operand(1))
            }
            Primitive::Barrier => call.erase(),
        }
    }
}

impl Emitter<'_> {
    /// Emits a call of a primitive. Lanes run in lockstep, so they need neither `members` nor barriers.
    pub fn primitive(&self, call: Value, primitive: Primitive) -> Option<WideValue> {
        let (b, word) = (&self.b, self.b.cx.int(32));
        let words = || b.freeze(self.vector(call.operand(1)));
        let value = match primitive {
            Primitive::Barrier => return None,
            Primitive::Lanes | Primitive::EnqueuedLanes => word.constant(self.lanes.into()),
            Primitive::Lane => {
                let form = LinearForm { first: word.zero(), is_exact: b.cx.bool(true) };
                return Some(WideValue::Linear(self.linear_vector(form.first, 1), form));
            }
            Primitive::ActiveMask => b.resize(self.mask_bits(self.active_mask()), 64),
            Primitive::Ballot => b.resize(self.mask_bits(b.and(words(), self.active_mask())), 64),
            Primitive::Shuffle | Primitive::ShuffleXor => {
                self.shuffle(call, primitive == Primitive::ShuffleXor)
            }
            Primitive::Reduce => {
                let (name, identity) =
                    REDUCTIONS[call.operand(2).as_int().expect("a reduction is a constant") as usize];
                let all = self.blend(
                    self.active_mask(),
                    words(),
                    self.wide_type(word).splat_constant(identity.into()),
                );
                b.intrinsic(&format!("llvm.vector.reduce.{name}"), &[all.ty()], &[all])
            }
        };
        Some(match (self.shapes.get(call), value.ty().is_vector()) {
            (Shape::Uniform, _) => WideValue::Uniform(value),
            (_, true) => WideValue::Varying(value),
            (_, false) => WideValue::Varying(self.splat(value)),
        })
    }

    /// Emits a shuffle from a lane's number, or from an XOR mask. Gives a scalar if all lanes get the same word.
    fn shuffle(&self, call: Value, by_xor: bool) -> Value {
        let (b, word, selector) = (&self.b, call.operand(1), call.operand(2));
        if let Some(same) = self.uniform(word) {
            return same;
        }
        let words = b.freeze(self.vector(word));
        let word_of = |lane| b.extract_element(words, b.and(b.freeze(lane), b.cx.i32(self.lanes - 1)));
        if !by_xor && let Some(lane) = self.uniform(selector) {
            return word_of(lane);
        }
        if let Some(xor_mask) = selector.as_int() {
            return b.swizzle(words, (0..self.lanes).map(|lane| (lane ^ xor_mask as u32) % self.lanes));
        }
        let mut result = words;
        for lane in (0..self.lanes).map(|lane| b.cx.i32(lane)) {
            let own_selector = b.extract_element(self.vector(selector), lane);
            let source = if by_xor { b.binary(Opcode::LLVMXor, own_selector, lane) } else { own_selector };
            result = b.insert_element(result, word_of(source), lane);
        }
        result
    }
}
