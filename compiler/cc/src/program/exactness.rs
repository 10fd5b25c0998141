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
//! | Floats that follow from an integer | LLVM has its own NaNs, and no value for a conversion out of range | They stay unknown to LLVM |
//! | Division by zero | OpenCL gives it some value, but LLVM deletes the code around it | The zero stays unknown to LLVM |

use ochre_abi::Architecture;

use super::{PRIMITIVE, is_global_variable, space};
use crate::frontend::UNOPTIMIZED;
use crate::llvm::{Builder, Linkage, Module, Opcode, Type, Value};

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

/// The primitives that show the size of a sub-group, or depend on it.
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

/// Hides from LLVM the constants that reach a conversion to floats in the program's own `functions`, and on a GPU the
/// zeros that reach a divisor. The CPU's divisors are guarded already.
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
        use Opcode::*;
        let index = match instruction.opcode() {
            LLVMSIToFP | LLVMUIToFP => 0,
            LLVMBitCast
                if instruction.operand(0).ty().scalar().is_int() && !instruction.ty().scalar().is_int() =>
            {
                0
            }
            LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem if architecture != Architecture::X86 => 1,
            _ => continue,
        };
        let (b, operand) = (Builder::before(instruction), instruction.operand(index));
        if operand.is_constant() {
            continue;
        }
        let (ty, zero) = (operand.ty(), b.load(cx.int(64), variable, 8));
        zero.add_metadata_flag("invariant.load");
        let zero = b.resize_int(zero, ty.scalar(), false);
        let mut unknown = b.compose(ty, |_| zero);
        if index == 1 {
            unknown = b.select(b.is_zero(operand), unknown, ty.zero());
        }
        let is_constant = b.simple_intrinsic("llvm.is.constant", &[operand]);
        instruction.set_operand(index, b.binary(LLVMXor, operand, b.select(is_constant, unknown, ty.zero())));
    }
}
