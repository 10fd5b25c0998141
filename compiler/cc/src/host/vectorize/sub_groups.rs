//! The sub-group primitives of `builtins/target.h`. A sub-group is the lanes of one step.

use super::emitter::{Emitter, Wide};
use super::linear::Line;
use super::shapes::{Shape, Shapes};
use crate::llvm::{Builder, Opcode, Value};
use crate::program::PRIMITIVE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    Lanes,
    EnqueuedLanes,
    Lane,
    Running,
    Ballot,
    Shuffle,
    ShuffleXor,
    Reduce,
    Barrier,
}

/// For each `Reduction`, LLVM's name and the word that changes nothing.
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
    /// The one that an instruction calls.
    pub fn of(instruction: Value) -> Option<Self> {
        Some(match instruction.callee()?.name().strip_prefix(PRIMITIVE)? {
            "lanes" => Self::Lanes,
            "enqueued_lanes" => Self::EnqueuedLanes,
            "lane" => Self::Lane,
            "running" => Self::Running,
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

/// Whether a work-item can tell the size of its sub-group.
pub fn are_used(function: Value) -> bool {
    calls(function).next().is_some()
}

/// Answers the questions about the size, so that the code for other sizes falls away.
pub fn set_size(function: Value, lanes: u32) {
    let questions =
        calls(function).filter(|(_, which)| matches!(which, Primitive::Lanes | Primitive::EnqueuedLanes));
    questions.for_each(|(call, _)| call.replace_with(call.context().i32(lanes)));
}

/// Leaves each work-item alone in its sub-group. `enqueued` gives the lanes in a group of the enqueued size.
pub fn leave_alone(function: Value, enqueued: impl Fn(&Builder) -> Value) {
    for (call, which) in calls(function) {
        let b = Builder::before(call);
        match which {
            Primitive::Lanes | Primitive::Running => call.replace_with(call.ty().constant(1)),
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
    /// Emits a call of a primitive. Lanes run in step, so they need neither `members` nor barriers.
    pub fn primitive(&self, call: Value, which: Primitive) -> Option<Wide> {
        let (b, word) = (&self.b, self.b.cx.int(32));
        let words = || b.freeze(self.vector(call.operand(1)));
        let value = match which {
            Primitive::Barrier => return None,
            Primitive::Lanes | Primitive::EnqueuedLanes => word.constant(self.lanes.into()),
            Primitive::Lane => {
                let line = Line { first: word.zero(), exact: b.cx.bool(true) };
                return Some(Wide::Linear(self.stepped(line.first, 1), line));
            }
            Primitive::Running => b.resize(self.bits(self.running()), 64),
            Primitive::Ballot => b.resize(self.bits(b.and(words(), self.running())), 64),
            Primitive::Shuffle | Primitive::ShuffleXor => self.shuffle(call, which == Primitive::ShuffleXor),
            Primitive::Reduce => {
                let (name, identity) =
                    REDUCTIONS[call.operand(2).as_int().expect("a reduction is a constant") as usize];
                let all = self.blend(self.running(), words(), self.wide_type(word).repeated(identity.into()));
                b.intrinsic(&format!("llvm.vector.reduce.{name}"), &[all.ty()], &[all])
            }
        };
        Some(match (self.shapes.get(call), value.ty().is_vector()) {
            (Shape::Uniform, _) => Wide::Uniform(value),
            (_, true) => Wide::Varying(value),
            (_, false) => Wide::Varying(self.splat(value)),
        })
    }

    /// Gives a scalar if all lanes get the same word.
    fn shuffle(&self, call: Value, by_xor: bool) -> Value {
        let (b, [word, from]) = (&self.b, [1, 2].map(|index| call.operand(index)));
        if let Some(same) = self.uniform(word) {
            return same;
        }
        let words = b.freeze(self.vector(word));
        let fetch = |lane| b.extract(words, b.and(b.freeze(lane), b.cx.i32(self.lanes - 1)));
        match (self.uniform(from), from.as_int()) {
            (Some(lane), _) if !by_xor => fetch(lane),
            (_, Some(mask)) => b.pick(words, (0..self.lanes).map(|lane| (lane ^ mask as u32) % self.lanes)),
            _ => (0..self.lanes).map(|lane| b.cx.i32(lane)).fold(words, |all, lane| {
                let source = b.extract(self.vector(from), lane);
                b.replace(
                    all,
                    fetch(if by_xor { b.binary(Opcode::LLVMXor, source, lane) } else { source }),
                    lane,
                )
            }),
        }
    }
}
