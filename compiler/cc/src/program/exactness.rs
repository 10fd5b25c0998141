//! Makes sure that a kernel's results do not depend on how much the optimiser knows.
//!
//! A specialised variant must give the same bits as the general one. Integer and IEEE arithmetic do, whether the
//! compiler or the device evaluates them. This file deals with the operations that might not.
//!
//! | Operation | The risk | What is done |
//! |---|---|---|
//! | `llvm.fmuladd` | The device fuses it, but LLVM rounds a product of constants first | It is settled for every variant |
//! | Arithmetic with fast-math flags | Unrolling changes how it is reassociated | The kernel is not specialised |
//! | A GPU's approximations | A compiler evaluates them more exactly than the GPU | The kernel is not specialised |
//! | Sub-groups on the CPU | Their size depends on the code | The kernel is not specialised |
//! | Floats that are converted from an integer | LLVM has its own NaNs | They stay unknown to LLVM |
//! | A cast out of range | LLVM narrows and widens it in whichever way is cheapest, so a `uchar` can hold 300 | It goes through 32 bits, in one way for every variant |
//! | A constant conversion out of range, a division by zero or one that overflows | OpenCL gives it some value, but LLVM deletes the code around it | The operand stays unknown to LLVM |
//!
//! For the same reason, no result of the built-in library may depend on `__builtin_constant_p`, except under fast-math.

use ochre_abi::Architecture;

use super::library::conversions::{Instructions, Rounding, Step, StepKind};
use super::{PRIMITIVE, is_global_variable, space};
use crate::frontend::UNOPTIMIZED;
use crate::llvm::{Builder, FloatPredicate, Linkage, Module, Opcode, Type, Value};

/// The primitives of `builtins/target.h` that approximate.
const APPROXIMATIONS: [&str; 11] = [
    "cos",
    "double_reciprocal",
    "double_rsqrt",
    "exp2",
    "full_rsqrt",
    "log2",
    "normal_exp2",
    "reciprocal",
    "rsqrt",
    "sin",
    "sqrt",
];

/// The primitives that show the size of a sub-group, or depend on it. They are those of the vectoriser's `sub_groups`.
const SUB_GROUP_PRIMITIVES: [&str; 9] = [
    "active_mask",
    "ballot",
    "enqueued_lanes",
    "lane",
    "lane_barrier",
    "lanes",
    "reduce",
    "shuffle",
    "shuffle_xor",
];

/// Turns each `llvm.fmuladd` into one operation if the target `fuses` its type, and otherwise into two.
pub fn settle_multiply_adds(module: Module, fuses: &dyn Fn(Type) -> bool) {
    let declarations = module.functions().into_iter().filter(|f| f.name().starts_with("llvm.fmuladd."));
    for call in declarations.flat_map(Value::users).filter(|call| call.fast_math() == 0) {
        let (b, operands) = (Builder::before(call), call.arguments());
        call.replace_with(if fuses(call.ty().scalar()) {
            b.simple_intrinsic("llvm.fma", &operands)
        } else {
            b.binary(Opcode::LLVMFAdd, b.binary(Opcode::LLVMFMul, operands[0], operands[1]), operands[2])
        });
    }
}

/// Gives a result to each cast from floats to integers in the program's own `functions`, and to each operation that the
/// front end has folded to poison, such as `1 / 0`.
pub fn settle_open_results(functions: &[Value], architecture: Architecture, instructions: Instructions) {
    for instruction in functions.iter().flat_map(|function| function.instructions()) {
        for operand in instruction.operands() {
            if operand.is_undefined() && operand.ty().is_int() {
                instruction.replace_operand(operand, operand.ty().zero());
            }
        }
        if matches!(instruction.opcode(), Opcode::LLVMFPToSI | Opcode::LLVMFPToUI) {
            instruction.replace_with(settled_cast(instruction, architecture, instructions));
        }
    }
}

/// Emits a cast that gives one value of its type for each operand.
fn settled_cast(cast: Value, architecture: Architecture, instructions: Instructions) -> Value {
    let (b, from, to) = (Builder::before(cast), cast.operand(0), cast.ty());
    let bits = to.scalar().bits();
    if bits < 32 {
        // A negative number wraps on the CPU, and becomes an unsigned 0 on a GPU, as each one's instructions have it.
        let opcode = if architecture == Architecture::X86 { Opcode::LLVMFPToSI } else { cast.opcode() };
        return b.resize_int(b.freeze(b.cast(opcode, from, to.with_scalar(b.cx.int(32)))), to, false);
    }
    let kind = StepKind::ToInteger { is_signed: cast.is(Opcode::LLVMFPToSI), saturates: false };
    let own = (bits == 32).then(|| instructions(&b, Step { kind, rounding: Rounding::Zero, from, to }));
    own.flatten().unwrap_or_else(|| b.freeze(b.cast(cast.opcode(), from, to)))
}

/// Whether a kernel that can reach this function or variable may be specialised.
pub fn allows_variants(global: Value, architecture: Architecture) -> bool {
    if !global.is_function() {
        // Each image would have its own copy of the variable.
        return !is_global_variable(&global);
    }
    if let Some(primitive) = global.name().strip_prefix(PRIMITIVE) {
        let risky =
            if architecture == Architecture::X86 { &SUB_GROUP_PRIMITIVES[..] } else { &APPROXIMATIONS };
        return !risky.contains(&primitive);
    }
    let is_inexact = |instruction: Value| {
        instruction.has_fast_math() && (instruction.fast_math() != 0 || instruction.has_metadata("fpmath"))
    };
    global.metadata(UNOPTIMIZED).is_none() && !global.instructions().into_iter().any(is_inexact)
}

/// Hides from LLVM the constants of which it would make other results than the device, in the program's own `functions`.
///
/// The test is `llvm.is.constant`, so nothing is left of it where the operand is not a constant in the end.
pub fn hide_constants(module: Module, functions: &[Value], architecture: Architecture) {
    let cx = module.context();
    let variable = module.add_variable("unknown_zero", cx.int(64), space::GLOBAL);
    variable.set_initializer(cx.i64(0));
    variable.set_linkage(Linkage::LLVMInternalLinkage);
    variable.set_externally_initialized(true);
    variable.set_alignment(8);
    for instruction in functions.iter().flat_map(|function| function.instructions()) {
        let Some(index) = risky_operand(instruction, architecture) else { continue };
        let (b, operand) = (Builder::before(instruction), instruction.operand(index));
        let Some(width) = operand.ty().scalar().number_bits().filter(|_| !operand.is_constant()) else {
            continue;
        };
        let (ty, zero) = (operand.ty().with_scalar(cx.int(width)), b.load(cx.int(64), variable, 8));
        zero.add_metadata_flag("invariant.load");
        let zero = b.resize_int(zero, ty.scalar(), false);
        let unknown = b.select(has_risky_value(&b, instruction, operand), b.compose(ty, |_| zero), ty.zero());
        let is_constant = b.simple_intrinsic("llvm.is.constant", &[operand]);
        let bits =
            b.binary(Opcode::LLVMXor, b.bitcast(operand, ty), b.select(is_constant, unknown, ty.zero()));
        instruction.set_operand(index, b.bitcast(bits, operand.ty()));
    }
}

/// The index of the operand that LLVM must not always know. The CPU's divisors are guarded already.
fn risky_operand(instruction: Value, architecture: Architecture) -> Option<u32> {
    use Opcode::*;
    let is_int = |value: Value| value.ty().scalar().is_int();
    match instruction.opcode() {
        LLVMSIToFP | LLVMUIToFP | LLVMFPToSI | LLVMFPToUI => Some(0),
        LLVMBitCast if is_int(instruction.operand(0)) && !is_int(instruction) => Some(0),
        LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem if architecture != Architecture::X86 => Some(1),
        _ => None,
    }
}

/// Emits the test of whether the value of a [`risky_operand`] is one that must be hidden.
fn has_risky_value(b: &Builder, instruction: Value, operand: Value) -> Value {
    use Opcode::*;
    let ty = operand.ty();
    let is_outside = |least: f64, bits: u32| {
        let below = b.compare_floats(FloatPredicate::LLVMRealULE, operand, ty.float_constant(least));
        let end = ty.float_constant(2_f64.powi(bits as i32));
        b.or(below, b.compare_floats(FloatPredicate::LLVMRealUGE, operand, end))
    };
    match instruction.opcode() {
        LLVMUDiv | LLVMURem => b.is_zero(operand),
        LLVMSDiv | LLVMSRem => b.or(b.is_zero(operand), b.is_zero(b.not(operand))),
        LLVMFPToUI => is_outside(-1.0, instruction.ty().scalar().bits()),
        LLVMFPToSI => {
            let bits = instruction.ty().scalar().bits() - 1;
            is_outside(-2_f64.powi(bits as i32), bits)
        }
        _ => b.cx.bool(true),
    }
}
