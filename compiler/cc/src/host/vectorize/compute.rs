//! Widens one instruction, according to its shape.
//!
//! A uniform instruction is copied as it is. Most others have a vector form with the same opcode, or the same
//! intrinsic on a wider type. An instruction that has none is *scalarised*: its operands go to the stack, and a
//! loop executes it once for each active lane.

use super::emitter::{Emitter, WideValue};
use super::linear::LinearForm;
use super::shapes::Shape;
use super::sub_groups::Primitive;
use super::{arrays, dot_products, exchanges, instructions, pixels, rare, volatile};
use crate::host::barriers::TEMPORARY;
use crate::host::safety::division_is_signed;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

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
const WITH_IMMEDIATE: &[&str] = &["abs", "ctlz", "cttz", "is.fpclass"];

/// Intrinsics that work on each component, and are overloaded on both result and arguments.
const CONVERTING: &[&str] = &["fptosi.sat", "fptoui.sat", "scmp", "ucmp"];

/// Intrinsics that reduce a vector's components to one, and the operation that each uses.
const REDUCTIONS: &[(&str, Opcode)] = &[
    ("vector.reduce.add", Opcode::LLVMAdd),
    ("vector.reduce.and", Opcode::LLVMAnd),
    ("vector.reduce.or", Opcode::LLVMOr),
    ("vector.reduce.xor", Opcode::LLVMXor),
];

/// Where a scalarised instruction finds one operand.
#[derive(Clone, Copy)]
enum ScalarOperand {
    Uniform(Value),
    /// A stack slot with a value of this type for each lane.
    Spilled(Type, Value),
}

impl Emitter<'_> {
    /// Emits an instruction for all active lanes, and gives what stands for its result.
    pub fn emit_instruction(&self, old: Value) -> Option<WideValue> {
        if let Some(primitive) = Primitive::of(old) {
            return self.primitive(old, primitive);
        }
        if volatile::is_opaque_copy(old) {
            return Some(self.opaque_copy(old));
        }
        Some(match self.shapes.get(old) {
            Shape::Uniform => {
                let operands = old.operands().into_iter().map(|operand| self.linear_form(operand).first);
                WideValue::Uniform(self.b.insert_copy(old, operands))
            }
            Shape::Linear(_) if old.is(Opcode::LLVMAlloca) => self.private_array(old),
            Shape::Linear(stride) => {
                let form = self.emit_linear_form(old);
                let from_form = || Some(self.linear_vector(form.first, stride));
                let vector = if is_slow_division(old) {
                    // Dividing an undefined value is allowed, but branching on its flag is not.
                    self.b.if_else_value(self.b.freeze(form.is_exact), from_form, || self.widen(old))
                } else if old.is(Opcode::LLVMTrunc) && form.is_exact == self.b.cx.bool(true) {
                    // This way, an ID that is truncated to 32 bits never needs a vector of 64-bit elements.
                    from_form()
                } else {
                    self.widen(old)
                };
                WideValue::Linear(vector?, form)
            }
            Shape::Varying => WideValue::Varying(self.widen(old)?),
        })
    }

    /// Allocates a copy of a private array for each lane.
    fn private_array(&self, old: Value) -> WideValue {
        let (b, layout) = (&self.b, arrays::layout(old, self.lanes));
        let first = b.alloca(b.cx.bytes(layout.total_size), old.alignment());
        let offsets = (0..u64::from(self.lanes)).map(|lane| lane * layout.lane_stride);
        let vector = b.offset_by(first, b.cx.int(64).constants(offsets));
        WideValue::Linear(vector, LinearForm { first, is_exact: b.cx.bool(true) })
    }

    /// Emits the vector form of an instruction. Gives none if it has no result.
    fn widen(&self, old: Value) -> Option<Value> {
        use Opcode::*;
        let vector = |index| self.vector(old.operand(index));
        let operands = match old.opcode() {
            LLVMLoad | LLVMStore => return self.load_or_store(old),
            LLVMCall if pixels::is_access(old) => return self.access_pixels(old),
            LLVMCall if dot_products::is_product(old) => {
                return Some(dot_products::emit(&self.b, self.isa, old, [0, 1].map(vector)));
            }
            LLVMCall if instructions::is_placeholder(old) => {
                return instructions::widen(&self.b, old, self.wide_type(old.ty()), vector(0));
            }
            LLVMCall if rare::is_call(old) => return Some(self.call_rare(old)),
            LLVMCall => return self.widen_intrinsic(old).or_else(|| self.scalarize(old)),
            LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => {
                return Some(self.widen_swizzle(old));
            }
            LLVMGetElementPtr => {
                // A `getelementptr` may mix scalar and vector operands.
                let narrowest = |operand| self.uniform(operand).unwrap_or_else(|| self.vector(operand));
                old.operands().into_iter().map(narrowest).collect()
            }
            LLVMSelect => {
                let condition = match self.uniform(old.operand(0)) {
                    Some(condition) if !condition.ty().is_vector() => condition,
                    _ => self.replicate(vector(0), old.ty().components() / old.operand(0).ty().components()),
                };
                vec![condition, vector(1), vector(2)]
            }
            _ if is_slow_division(old) => return self.divide(old, division_is_signed(old)?),
            opcode
                if old.is_binary()
                    || old.is_cast()
                    || matches!(opcode, LLVMFNeg | LLVMICmp | LLVMFCmp | LLVMFreeze) =>
            {
                old.operands().into_iter().map(|operand| self.vector(operand)).collect()
            }
            _ => return self.scalarize(old),
        };
        let copy = self.b.insert_copy(old, operands);
        copy.set_type(self.wide_type(old.ty()));
        Some(copy)
    }

    /// Gives none, and emits nothing, unless the callee is in one of the lists above.
    fn widen_intrinsic(&self, call: Value) -> Option<Value> {
        let full_name = call.callee()?.intrinsic_name()?;
        let (name, arguments) = (full_name.strip_prefix("llvm.")?, call.arguments());
        let vectors = || arguments.iter().map(|&argument| self.vector(argument)).collect::<Vec<_>>();
        let wide = |value: Value| self.wide_type(value.ty());
        let new = if COMPONENTWISE.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(call)], &vectors())
        } else if WITH_IMMEDIATE.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(arguments[0])], &[self.vector(arguments[0]), arguments[1]])
        } else if CONVERTING.contains(&name) {
            self.b.intrinsic(&full_name, &[wide(call), wide(arguments[0])], &vectors())
        } else if name == "ldexp" {
            self.b.intrinsic(&full_name, &[wide(call), wide(arguments[1])], &vectors())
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

    /// One component of the kernel's own vector `old`, for all lanes.
    fn component(&self, old: Value, index: u32) -> Value {
        let components = old.ty().components();
        self.b.swizzle(self.vector(old), (0..self.lanes).map(|lane| lane * components + index))
    }

    /// Widens an instruction that [`is_swizzle`]. An index that is not a constant becomes comparisons.
    fn widen_swizzle(&self, old: Value) -> Value {
        let (b, lanes, source) = (&self.b, self.lanes, old.operand(0));
        let width = source.ty().components();
        match old.opcode() {
            Opcode::LLVMExtractElement => {
                if let Some(index) = old.operand(1).as_int() {
                    return self.component(source, index as u32 % width);
                }
                let mut result = self.component(source, 0);
                for index in 1..width {
                    let wanted = self.vector(old.operand(1));
                    let is_wanted =
                        b.compare(IntPredicate::LLVMIntEQ, wanted, wanted.ty().splat_constant(index.into()));
                    result = b.select(is_wanted, self.component(source, index), result);
                }
                result
            }
            Opcode::LLVMInsertElement => {
                let [value, wanted] =
                    [1, 2].map(|index| self.replicate(self.vector(old.operand(index)), width));
                let indices =
                    wanted.ty().scalar().constants((0..lanes * width).map(|at| (at % width).into()));
                b.select(b.compare(IntPredicate::LLVMIntEQ, wanted, indices), value, self.vector(source))
            }
            _ => {
                let mut indices = Vec::new();
                for lane in 0..lanes {
                    for position in 0..old.shuffle_length() {
                        // An undefined component may take any value, so it takes the first.
                        let index = old.shuffle_index(position).max(0) as u32;
                        let (operand, component) = (index / width, index % width);
                        indices.push((operand * lanes + lane) * width + component);
                    }
                }
                b.shuffle(self.vector(source), self.vector(old.operand(1)), indices)
            }
        }
    }

    /// Executes an instruction once for each active lane, in order. At least one lane must be active.
    pub fn scalarize(&self, old: Value) -> Option<Value> {
        let b = &self.b;
        let mut operands = Vec::new();
        for operand in old.operands() {
            operands.push(match self.uniform(operand) {
                Some(scalar) => ScalarOperand::Uniform(scalar),
                None => {
                    let slot = self.spill_slot(operand.ty());
                    b.store(self.to_memory_type(self.vector(operand)), slot, 1);
                    ScalarOperand::Spilled(operand.ty(), slot)
                }
            });
        }
        let result_slot = (!old.ty().is_void()).then(|| self.spill_slot(old.ty()));
        self.for_each_lane(old, |lane| {
            let lane_address = |ty: Type, slot| {
                b.element(memory_type(ty).scalar().array(ty.components().into()), slot, lane)
            };
            let fetch = |&operand| match operand {
                ScalarOperand::Uniform(scalar) => scalar,
                ScalarOperand::Spilled(ty, slot) => {
                    self.resized(b.load(memory_type(ty), lane_address(ty, slot), 1), ty)
                }
            };
            let copy = b.insert_copy(old, operands.iter().map(fetch));
            if let Some(slot) = result_slot {
                b.store(self.to_memory_type(copy), lane_address(old.ty(), slot), 1);
            }
        });
        let (slot, ty) = (result_slot?, self.wide_type(old.ty()));
        Some(self.resized(b.load(memory_type(ty), slot, 1), ty))
    }

    /// Emits a loop over the numbers of the active lanes. Its `body` executes `old`.
    fn for_each_lane(&self, old: Value, body: impl FnOnce(Value)) {
        let b = &self.b;
        if self.mask.is_none() && exchanges::is_atomic(old) {
            // On local memory the body is one instruction, so a rolled loop would take longer than its work.
            b.for_loop(b.cx.i32(0), b.cx.i32(self.lanes), 1, body);
            return b.block().predecessors()[0].terminator().unroll_by(4);
        }
        b.do_while(b.resize(self.mask_bits(self.active_mask()), 32), |lanes_left| {
            body(b.intrinsic("llvm.cttz", &[lanes_left.ty()], &[lanes_left, b.cx.bool(true)]));
            // `x & (x - 1)` clears the lowest bit that is set.
            let rest = b.and(lanes_left, b.add(lanes_left, lanes_left.ty().all_ones()));
            (rest, b.is_nonzero(rest))
        });
    }

    /// A stack slot for a value of `ty` in each lane.
    fn spill_slot(&self, ty: Type) -> Value {
        self.temporary(self.wide_type(memory_type(ty)))
    }

    /// A stack slot whose contents are not kept across barriers.
    pub fn temporary(&self, ty: Type) -> Value {
        let slot = self.b.alloca(ty, 64);
        slot.add_metadata_flag(TEMPORARY);
        slot
    }

    fn to_memory_type(&self, value: Value) -> Value {
        self.resized(value, memory_type(value.ty()))
    }

    fn resized(&self, value: Value, ty: Type) -> Value {
        if ty == value.ty() { value } else { self.b.resize_int(value, ty, false) }
    }
}

/// Whether a call is widened without being scalarised.
pub fn has_vector_form(call: Value) -> bool {
    let full_name = call.callee().and_then(Value::intrinsic_name).unwrap_or_default();
    let name = full_name.strip_prefix("llvm.").unwrap_or_default();
    [COMPONENTWISE, WITH_IMMEDIATE, CONVERTING].iter().any(|names| names.contains(&name))
        || REDUCTIONS.iter().any(|&(reduction, _)| reduction == name)
        || name == "ldexp"
        || dot_products::is_product(call)
        || instructions::is_placeholder(call)
}

/// Whether this is an integer division by a variable. LLVM turns division by a constant into multiplication.
fn is_slow_division(instruction: Value) -> bool {
    division_is_signed(instruction).is_some() && !instruction.operand(1).is_constant()
}

/// `ty` with its integers rounded up to 8, 16, 32 or 64 bits. LLVM packs the bits of other vectors in memory,
/// so that their lanes have no addresses of their own.
pub fn memory_type(ty: Type) -> Type {
    let scalar = ty.scalar();
    let rounded =
        if scalar.is_int() { ty.context().int(scalar.bits().next_power_of_two().max(8)) } else { scalar };
    if ty.is_vector() { rounded.vector(ty.components()) } else { rounded }
}

/// Whether an instruction only rearranges the components of the kernel's own vectors.
pub fn is_swizzle(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector)
}
