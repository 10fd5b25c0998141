//! Uses x86 instructions that LLVM has only for whole registers, in any number of lanes.
//!
//! Such an instruction starts as a call of a *placeholder*, which works on each component and is widened like any
//! arithmetic. Once all lanes are known, [`lower`] cuts each operand into registers. A scalar takes a whole register
//! too, so it gets the same bits as a lane would.

use super::VectorIsa;
use crate::llvm::{AttributeLoc, Builder, FloatPredicate, Module, Opcode, Type, Value};
use crate::program::calls;
use crate::program::library::conversions::{Rounding, Step, StepKind};

/// The start of a placeholder's name. The operation follows, and then the types of its result and its operand, and its
/// rounding mode. LLVM would otherwise merge two calls into one whose mode is not a constant.
const PLACEHOLDER: &str = "__ochre_x86.";

/// With this bit, an AVX-512 instruction takes its rounding mode from its code, and raises no exception.
const EMBEDDED_ROUNDING: u64 = 8;

/// The operation of a call of a placeholder.
fn operation(call: Value) -> Option<String> {
    Some(call.callee()?.name().strip_prefix(PLACEHOLDER)?.split('.').next()?.to_owned())
}

pub fn is_placeholder(instruction: Value) -> bool {
    instruction.calls(PLACEHOLDER)
}

/// Calls a placeholder. `mode` is x86's number for a rounding mode.
fn call(b: &Builder, operation: &str, result: Type, operand: Value, mode: Value) -> Value {
    let [to, from] = [result, operand.ty()].map(Type::print);
    let name = format!("{PLACEHOLDER}{operation}.{to}.{from}.{}", mode.signed_value());
    let call = b.call_named(&name, result, &[operand, mode]);
    call.called().mark_pure();
    call.called().add_attribute(AttributeLoc::Function, "speculatable");
    call
}

/// Emits the call `old` of a placeholder for all lanes.
pub fn widen(b: &Builder, old: Value, result: Type, operand: Value) -> Option<Value> {
    Some(call(b, &operation(old)?, result, operand, old.operand(1)))
}

/// Emits a step of a conversion for which LLVM's cast will not do, if the CPU has instructions for it.
pub fn convert(b: &Builder, isa: VectorIsa, step: Step) -> Option<Value> {
    let is_to_uint =
        step.kind == StepKind::ToInteger { is_signed: false, saturates: false } && step.widths().1 == 32;
    if is_to_uint && !isa.has_mask_registers() {
        return Some(to_uint(b, step.rounded_operand(b), step.to));
    }
    let mode = match step.rounding {
        Rounding::Nearest => return None,
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::Zero => 3,
    };
    let operation = match (step.kind, step.widths()) {
        (StepKind::Narrow, (32, 16)) if isa.converts_halves => "to_half",
        _ if !isa.has_mask_registers() => return None,
        (StepKind::Narrow, (64, 32)) => "to_float",
        (StepKind::FromInteger { is_signed: true }, _) => "sitofp",
        (StepKind::FromInteger { is_signed: false }, _) => "uitofp",
        _ => return None,
    };
    Some(call(b, operation, step.to, step.from, b.cx.i32(mode)))
}

/// Converts to `uint` through `int`, which is all that there is before AVX-512. LLVM would go through `long` for a
/// scalar but not for a vector, and so a number out of range would give two results.
fn to_uint(b: &Builder, from: Value, to: Type) -> Value {
    let half_range = from.ty().float_constant(2_f64.powi(31));
    let is_high = b.compare_floats(FloatPredicate::LLVMRealOGE, from, half_range);
    let lowered = b.binary(Opcode::LLVMFSub, from, b.select(is_high, half_range, from.ty().zero()));
    let low_bits = b.freeze(b.cast(Opcode::LLVMFPToSI, lowered, to));
    b.binary(Opcode::LLVMXor, low_bits, b.select(is_high, to.splat_constant(1 << 31), to.zero()))
}

/// Replaces every call of a placeholder with instructions.
pub fn lower(module: Module, isa: VectorIsa) {
    let placeholders =
        module.functions().into_iter().filter(|function| function.name().starts_with(PLACEHOLDER));
    for call in placeholders.flat_map(calls::callers) {
        let (b, operand) = (Builder::before(call), call.operand(0));
        let (count, operation) = (operand.ty().components(), operation(call).unwrap_or_default());
        let per_register = (isa.register_size / module.layout().size(operand.ty().scalar())) as u32;
        let part = |first: u32| {
            let register = b.swizzle(operand, (first..first + per_register).map(|index| index % count));
            on_register(&b, &operation, call.ty().scalar().vector(per_register), register, call.operand(1))
        };
        let all = b.concatenate((0..count).step_by(per_register as usize).map(part).collect());
        call.replace_with(if call.ty().is_vector() { b.swizzle(all, 0..count) } else { b.component(all, 0) });
    }
}

fn on_register(b: &Builder, operation: &str, result: Type, x: Value, mode: Value) -> Value {
    let (count, embedded) = (result.components(), b.or(mode, mode.ty().constant(EMBEDDED_ROUNDING)));
    let (halves, all_lanes) = (b.cx.int(16).vector(count), b.cx.int(count).all_ones());
    let plain = |name: &str, arguments: &[Value]| b.intrinsic(&format!("llvm.x86.{name}"), &[], arguments);
    match (operation, count) {
        ("rsqrt", _) if x.ty().scalar() == b.cx.double() => {
            plain("avx512.rsqrt14.pd.512", &[x, result.zero(), all_lanes])
        }
        ("rcp" | "rsqrt", 16) => {
            plain(&format!("avx512.{operation}14.ps.512"), &[x, result.zero(), all_lanes])
        }
        ("rcp" | "rsqrt", 8) => plain(&format!("avx.{operation}.ps.256"), &[x]),
        ("rcp" | "rsqrt", _) => plain(&format!("sse.{operation}.ps"), &[x]),
        ("to_half", 16) => {
            b.bitcast(plain("avx512.mask.vcvtps2ph.512", &[x, mode, halves.zero(), all_lanes]), result)
        }
        ("to_half", _) => b.bitcast(plain("vcvtps2ph.256", &[x, mode]), result),
        ("to_float", _) => plain("avx512.mask.cvtpd2ps.512", &[x, result.zero(), all_lanes, embedded]),
        _ => b.intrinsic(&format!("llvm.x86.avx512.{operation}.round"), &[result, x.ty()], &[x, embedded]),
    }
}
