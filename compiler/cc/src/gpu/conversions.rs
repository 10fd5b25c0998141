//! The GPUs' own instructions for conversions that round in a chosen direction, or that saturate.

use crate::llvm::{Builder, FloatPredicate, Opcode, Value};
use crate::program::library::conversions::{Rounding, Step, StepKind};

/// PTX's `cvt` has every step.
pub fn on_nvidia(b: &Builder, step: Step) -> Option<Value> {
    let (from_bits, to_bits) = step.widths();
    let mode = match step.rounding {
        Rounding::Nearest => "rn",
        Rounding::Down => "rm",
        Rounding::Up => "rp",
        Rounding::Zero => "rz",
    };
    let float = |bits| if bits == 32 { "f" } else { "d" };
    let integer = |bits, is_signed| {
        format!("{}{}", if is_signed { "" } else { "u" }, if bits == 32 { "i" } else { "ll" })
    };
    let (from, to) = match (step.kind, step.rounding) {
        // LLVM's casts are these instructions already, and it can optimise them.
        (StepKind::ToInteger { saturates: false, .. }, Rounding::Zero) => return None,
        (StepKind::Narrow, Rounding::Nearest) => {
            return Some(b.cast(Opcode::LLVMFPTrunc, step.from, step.to));
        }
        (StepKind::Narrow, _) if to_bits == 16 => {
            let (text, constraints) =
                (format!("cvt.{mode}.f16.f{from_bits} $0, $1;"), format!("=h,{}", float(from_bits)));
            return Some(for_each_component(b, step, |x| {
                b.pure_assembly(&text, &constraints, b.cx.half(), &[x])
            }));
        }
        (StepKind::Narrow, _) => ("d".to_owned(), "f".to_owned()),
        (StepKind::FromInteger { is_signed }, _) => {
            (integer(from_bits, is_signed), float(to_bits).to_owned())
        }
        (StepKind::ToInteger { is_signed, .. }, _) => {
            (float(from_bits).to_owned(), integer(to_bits, is_signed))
        }
    };
    let result =
        for_each_component(b, step, |x| b.intrinsic(&format!("llvm.nvvm.{from}2{to}.{mode}"), &[], &[x]));
    // Only where both types have 32 bits does the instruction turn a NaN into 0.
    if matches!(step.kind, StepKind::ToInteger { saturates: true, .. }) && (from_bits, to_bits) != (32, 32) {
        let is_nan = b.compare_floats(FloatPredicate::LLVMRealUNO, step.from, step.from);
        return Some(b.select(is_nan, step.to.zero(), result));
    }
    Some(result)
}

/// AMD's conversions to 32-bit integers saturate, and one of its conversions to halves rounds towards zero. The
/// other directions would need a change of the wavefront's rounding mode.
pub fn on_amd(b: &Builder, step: Step) -> Option<Value> {
    match (step.kind, step.widths()) {
        (StepKind::ToInteger { is_signed, saturates: true }, (from_bits, 32)) => {
            let text = format!("v_cvt_{}32_f{from_bits} $0, $1", if is_signed { 'i' } else { 'u' });
            let whole = Step { from: step.rounded_operand(b), ..step };
            Some(for_each_component(b, whole, |x| b.pure_assembly(&text, "=v,v", b.cx.int(32), &[x])))
        }
        (StepKind::Narrow, (32, 16)) if step.rounding == Rounding::Zero => {
            Some(for_each_component(b, step, |x| {
                b.component(b.intrinsic("llvm.amdgcn.cvt.pkrtz", &[], &[x, x]), 0)
            }))
        }
        _ => None,
    }
}

fn for_each_component(b: &Builder, step: Step, convert: impl Fn(Value) -> Value) -> Value {
    b.compose(step.to, |index| convert(b.component(step.from, index)))
}
