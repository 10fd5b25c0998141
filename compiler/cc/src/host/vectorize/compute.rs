//! Widens one instruction.

use super::emitter::{Emitter, Wide};
use super::linear::Line;
use super::shapes::Shape;
use super::sub_groups::Primitive;
use super::{arrays, dot_products, pixels, volatile};
use crate::host::barriers::TEMPORARY;
use crate::host::safety::division;
use crate::llvm::{Compare, Opcode, Type, Value};

/// Intrinsics that work on each component, and whose arguments all have the result's type.
const COMPONENTWISE: &[&str] = &[
    "bitreverse",
    "bswap",
    "canonicalize",
    "ceil",
    "copysign",
    "ctpop",
    "fabs",
    "floor",
    "fma",
    "fmuladd",
    "fshl",
    "fshr",
    "maximum",
    "maximumnum",
    "maxnum",
    "minimum",
    "minimumnum",
    "minnum",
    "nearbyint",
    "rint",
    "round",
    "roundeven",
    "sadd.sat",
    "smax",
    "smin",
    "sqrt",
    "ssub.sat",
    "trunc",
    "uadd.sat",
    "umax",
    "umin",
    "usub.sat",
];

/// Intrinsics that work on each component of their first argument. The second is a constant.
const WITH_SETTING: &[&str] = &["abs", "ctlz", "cttz", "is.fpclass"];

/// Intrinsics that work on each component, and are overloaded on both result and arguments.
const CONVERTING: &[&str] = &["fptosi.sat", "fptoui.sat", "scmp", "ucmp"];

/// Intrinsics that fold a vector's components, and how.
const REDUCTIONS: &[(&str, Opcode)] = &[
    ("vector.reduce.add", Opcode::LLVMAdd),
    ("vector.reduce.and", Opcode::LLVMAnd),
    ("vector.reduce.or", Opcode::LLVMOr),
    ("vector.reduce.xor", Opcode::LLVMXor),
];

impl Emitter<'_> {
    /// Emits an instruction for all running lanes, and gives its result if it has one.
    pub fn instruction(&self, old: Value) -> Option<Wide> {
        if let Some(primitive) = Primitive::of(old) {
            return self.primitive(old, primitive);
        }
        if volatile::is_opaque_copy(old) {
            return Some(self.opaque_copy(old));
        }
        let firsts =
            || old.operands().into_iter().map(|operand| self.line(operand).first).collect::<Vec<_>>();
        Some(match self.shapes.get(old) {
            Shape::Uniform => Wide::Uniform(self.b.insert_copy(old, firsts())),
            Shape::Linear(_) if old.is(Opcode::LLVMAlloca) => self.private_array(old),
            Shape::Linear(stride) if divides_slowly(old) => {
                let line = self.follow(old);
                Wide::Linear(
                    self.b.choose(
                        // Dividing an undefined value is allowed, but branching on its flag is not.
                        self.b.freeze(line.exact),
                        || Some(self.stepped(line.first, stride)),
                        || self.widen(old),
                    )?,
                    line,
                )
            }
            Shape::Linear(stride) => {
                let line = self.follow(old);
                // An ID that is cut to 32 bits then never fills vectors of 64.
                let is_short_id = old.is(Opcode::LLVMTrunc) && line.exact == self.b.cx.bool(true);
                Wide::Linear(
                    if is_short_id { self.stepped(line.first, stride) } else { self.widen(old)? },
                    line,
                )
            }
            Shape::Varying => Wide::Varying(self.widen(old)?),
        })
    }

    fn private_array(&self, old: Value) -> Wide {
        let (b, lanes, (stride, size)) = (&self.b, u64::from(self.lanes), arrays::extent(old, self.lanes));
        let first = b.alloca(b.cx.bytes(size), old.alignment());
        let vector = b.offset_by(first, b.cx.int(64).constants((0..lanes).map(|lane| lane * stride)));
        Wide::Linear(vector, Line { first, exact: b.cx.bool(true) })
    }

    fn widen(&self, old: Value) -> Option<Value> {
        use Opcode::*;
        let vector = |index| self.vector(old.operand(index));
        let either = |operand| self.uniform(operand).unwrap_or_else(|| self.vector(operand));
        let operands = match old.opcode() {
            LLVMLoad | LLVMStore => return self.access(old),
            LLVMCall if pixels::is_access(old) => return self.pixels(old),
            LLVMCall if dot_products::is_product(old) => {
                return Some(dot_products::emit(&self.b, self.unit, old, [0, 1].map(vector)));
            }
            LLVMCall => return self.intrinsic(old).or_else(|| self.lane_by_lane(old)),
            LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => return Some(self.swizzle(old)),
            LLVMGetElementPtr => old.operands().into_iter().map(either).collect(),
            LLVMSelect => {
                let repeats = old.ty().components() / old.operand(0).ty().components();
                let whole = self.uniform(old.operand(0)).filter(|condition| !condition.ty().is_vector());
                vec![whole.unwrap_or_else(|| self.spread(vector(0), repeats)), vector(1), vector(2)]
            }
            _ if divides_slowly(old) => return self.divide(old, division(old)?),
            opcode
                if old.is_binary()
                    || old.is_cast()
                    || matches!(opcode, LLVMFNeg | LLVMICmp | LLVMFCmp | LLVMFreeze) =>
            {
                old.operands().into_iter().map(|operand| self.vector(operand)).collect()
            }
            _ => return self.lane_by_lane(old),
        };
        let copy = self.b.insert_copy(old, operands);
        copy.set_type(self.wide_type(old.ty()));
        Some(copy)
    }

    fn intrinsic(&self, call: Value) -> Option<Value> {
        let full_name = call.callee()?.intrinsic_name()?;
        let (name, arguments) = (full_name.strip_prefix("llvm.")?, call.arguments());
        let vectors = || arguments.iter().map(|&argument| self.vector(argument)).collect::<Vec<_>>();
        let wide = |value: Value| self.wide_type(value.ty());
        let new = if COMPONENTWISE.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(call)], &vectors())
        } else if WITH_SETTING.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(arguments[0])], &[self.vector(arguments[0]), arguments[1]])
        } else if CONVERTING.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(call), wide(arguments[0])], &vectors())
        } else {
            let &(_, opcode) = REDUCTIONS.iter().find(|(reduction, _)| *reduction == name)?;
            let components =
                (0..arguments[0].ty().components()).map(|index| self.component(arguments[0], index));
            return components.reduce(|a, b| self.b.binary(opcode, a, b));
        };
        if call.has_fast_math() {
            new.set_fast_math(call.fast_math());
        }
        Some(new)
    }

    /// One component of a vector, in all lanes.
    fn component(&self, old: Value, index: u32) -> Value {
        let components = old.ty().components();
        self.b.pick(self.vector(old), (0..self.lanes).map(|lane| lane * components + index))
    }

    fn swizzle(&self, old: Value) -> Value {
        let (b, lanes, from) = (&self.b, self.lanes, old.operand(0));
        let width = from.ty().components();
        match old.opcode() {
            Opcode::LLVMExtractElement => match old.operand(1).as_int() {
                Some(index) => self.component(from, index as u32 % width),
                None => (1..width).fold(self.component(from, 0), |otherwise, index| {
                    let wanted = self.vector(old.operand(1));
                    let matches = b.compare(Compare::LLVMIntEQ, wanted, wanted.ty().repeated(index.into()));
                    b.select(matches, self.component(from, index), otherwise)
                }),
            },
            Opcode::LLVMInsertElement => {
                let [value, index] = [1, 2].map(|at| self.spread(self.vector(old.operand(at)), width));
                let places = index.ty().scalar().constants((0..lanes * width).map(|at| (at % width).into()));
                b.select(b.compare(Compare::LLVMIntEQ, index, places), value, self.vector(from))
            }
            _ => {
                let picks: Vec<_> =
                    (0..old.shuffle_length()).map(|at| old.shuffle_index(at).max(0) as u32).collect();
                let in_lane =
                    |lane| picks.iter().map(move |pick| (pick / width * lanes + lane) * width + pick % width);
                b.shuffle(self.vector(from), self.vector(old.operand(1)), (0..lanes).flat_map(in_lane))
            }
        }
    }

    /// Runs an instruction in a loop over the running lanes, with its values on the stack.
    pub fn lane_by_lane(&self, old: Value) -> Option<Value> {
        let b = &self.b;
        let slots = old.operands().into_iter().map(|operand| {
            self.uniform(operand).ok_or_else(|| {
                let slot = self.slot(operand.ty());
                b.store(self.to_stored(self.vector(operand)), slot, 1);
                (operand.ty(), slot)
            })
        });
        let slots: Vec<_> = slots.collect();
        let result = (!old.ty().is_void()).then(|| self.slot(old.ty()));
        b.repeat(b.resize(self.bits(self.running()), 32), |left| {
            let lane = b.intrinsic("llvm.cttz", &[left.ty()], &[left, b.cx.bool(true)]);
            let place =
                |ty: Type, slot| b.element(stored(ty).scalar().array(ty.components().into()), slot, lane);
            let read = |(ty, slot)| self.resized(b.load(stored(ty), place(ty, slot), 1), ty);
            let operands: Vec<_> = slots.iter().map(|slot| slot.unwrap_or_else(read)).collect();
            let copy = b.insert_copy(old, operands);
            result.map(|slot| b.store(self.to_stored(copy), place(old.ty(), slot), 1));
            let rest = b.and(left, b.add(left, left.ty().ones()));
            (rest, b.is_nonzero(rest))
        });
        let wide = result.map(|slot| (slot, self.wide_type(old.ty())));
        wide.map(|(slot, ty)| self.resized(b.load(stored(ty), slot, 1), ty))
    }

    fn slot(&self, ty: Type) -> Value {
        self.temporary(self.wide_type(stored(ty)))
    }

    /// Room on the stack, which is not kept across barriers.
    pub fn temporary(&self, ty: Type) -> Value {
        let slot = self.b.alloca(ty, 64);
        slot.mark(TEMPORARY);
        slot
    }

    fn to_stored(&self, value: Value) -> Value {
        self.resized(value, stored(value.ty()))
    }

    fn resized(&self, value: Value, ty: Type) -> Value {
        if ty == value.ty() { value } else { self.b.resize_int(value, ty, false) }
    }
}

/// Whether a call is widened without a loop over the active lanes.
pub fn has_vector_form(call: Value) -> bool {
    let full_name = call.callee().and_then(Value::intrinsic_name).unwrap_or_default();
    let name = full_name.strip_prefix("llvm.").unwrap_or_default();
    [COMPONENTWISE, WITH_SETTING, CONVERTING].iter().any(|names| names.contains(&name))
        || REDUCTIONS.iter().any(|&(reduction, _)| reduction == name)
        || dot_products::is_product(call)
}

/// LLVM turns division by a constant into multiplication.
fn divides_slowly(instruction: Value) -> bool {
    division(instruction).is_some() && !instruction.operand(1).is_constant()
}

/// The type whose vectors lie in memory as its arrays do: odd-sized integers grow.
pub fn stored(ty: Type) -> Type {
    let scalar = ty.scalar();
    let whole =
        if scalar.is_int() { ty.context().int(scalar.bits().next_power_of_two().max(8)) } else { scalar };
    if ty.is_vector() { whole.vector(ty.components()) } else { whole }
}

pub fn is_swizzle(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector)
}
