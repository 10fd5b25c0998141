//! Emits the `convert_` functions.
//!
//! A conversion is cut into steps that hardware has: between 32-bit or 64-bit integers and floats or doubles, and
//! from one floating-point type to a narrower one. The target is asked for an instruction for each step. If it has
//! none, the step is built from LLVM's casts, which round only to nearest or, into integers, towards zero.

use crate::llvm::FloatPredicate::{LLVMRealOGE, LLVMRealOGT, LLVMRealOLT, LLVMRealUNE, LLVMRealUNO};
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, IntPredicate, Type, Value};
use crate::program::calls;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    Zero,
}

impl Rounding {
    /// Splits a function's name from the suffix that gives its rounding mode.
    pub(super) fn split(name: &str) -> (&str, Option<Self>) {
        let suffixes =
            [("_rte", Self::Nearest), ("_rtn", Self::Down), ("_rtp", Self::Up), ("_rtz", Self::Zero)];
        let found =
            suffixes.into_iter().find_map(|(suffix, mode)| Some((name.strip_suffix(suffix)?, Some(mode))));
        found.unwrap_or((name, None))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    ToInteger { is_signed: bool, saturates: bool },
    FromInteger { is_signed: bool },
    Narrow,
}

/// One step of a conversion, of a scalar or of a vector.
#[derive(Clone, Copy)]
pub struct Step {
    pub kind: StepKind,
    pub rounding: Rounding,
    pub from: Value,
    pub to: Type,
}

impl Step {
    /// The bits in a component of the operand, and in one of the result.
    pub fn widths(&self) -> (u32, u32) {
        (width(self.from.ty()), width(self.to))
    }

    /// Emits the operand, rounded to a whole number unless a conversion to integers would do that itself.
    pub fn rounded_operand(&self, b: &Builder) -> Value {
        match self.rounding {
            Rounding::Nearest => b.simple_intrinsic("llvm.roundeven", &[self.from]),
            Rounding::Down => b.simple_intrinsic("llvm.floor", &[self.from]),
            Rounding::Up => b.simple_intrinsic("llvm.ceil", &[self.from]),
            Rounding::Zero => self.from,
        }
    }
}

/// Emits a step with the target's own instructions, or gives none and emits nothing.
pub type Instructions<'a> = &'a dyn Fn(&Builder, Step) -> Option<Value>;

fn width(ty: Type) -> u32 {
    ty.number_bits().unwrap_or(0)
}

/// Replaces the casts of doubles to halves, for which x86 would call a function.
pub fn replace_slow_casts(function: Value, instructions: Instructions) {
    for cast in function.instructions().into_iter().filter(|instruction| instruction.is(LLVMFPTrunc)) {
        if (width(cast.operand(0).ty()), width(cast.ty())) == (64, 16) {
            let converter = Converter { b: &Builder::before(cast), instructions };
            cast.replace_with(converter.between_floats(cast.operand(0), cast.ty(), Rounding::Nearest));
        }
    }
}

pub struct Converter<'a> {
    pub b: &'a Builder,
    pub instructions: Instructions<'a>,
}

impl Converter<'_> {
    /// Emits what `call` computes, if `symbol` is that of a `convert_` function.
    pub fn convert(&self, symbol: &str, call: Value) -> Option<Value> {
        let (name, rounding) = Rounding::split(calls::source_name(symbol).strip_prefix("convert_")?);
        let (name, saturates) = name.strip_suffix("_sat").map_or((name, false), |name| (name, true));
        let (&[from], to) = (&call.arguments()[..], call.ty()) else { return None };
        let scalar_name = name.trim_end_matches(char::is_numeric).trim_start_matches('u');
        let is_known = ["char", "short", "int", "long", "half", "float", "double"].contains(&scalar_name);
        let is_number = |ty: Type| [8, 16, 32, 64].contains(&width(ty));
        if !is_known || !is_number(from.ty()) || !is_number(to) || from.ty().with_scalar(to.scalar()) != to {
            return None;
        }
        // A symbol ends with its parameter's scalar, and these letters are the unsigned ones.
        let (from_signed, to_signed) = (!symbol.ends_with(['h', 't', 'j', 'm']), !name.starts_with('u'));
        Some(match (from.ty().scalar().is_int(), to.scalar().is_int()) {
            (true, true) if saturates => self.saturate(from, from_signed, to, to_signed),
            (true, true) => self.b.resize_int(from, to, from_signed),
            (false, true) => {
                self.to_integer(from, to, to_signed, saturates, rounding.unwrap_or(Rounding::Zero))
            }
            (true, false) => self.to_float(from, from_signed, to, rounding.unwrap_or(Rounding::Nearest)),
            (false, false) => self.between_floats(from, to, rounding.unwrap_or(Rounding::Nearest)),
        })
    }

    fn saturate(&self, mut value: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
        let (b, ty) = (self.b, value.ty());
        let (own, allowed) = (bounds(ty, from_signed), bounds(to, to_signed));
        if own.0 < allowed.0 {
            value = b.simple_intrinsic("llvm.smax", &[value, integer(ty, allowed.0)]);
        }
        if own.1 > allowed.1 {
            let minimum = if from_signed { "llvm.smin" } else { "llvm.umin" };
            value = b.simple_intrinsic(minimum, &[value, integer(ty, allowed.1)]);
        }
        b.resize_int(value, to, from_signed)
    }

    fn to_integer(
        &self,
        from: Value,
        to: Type,
        is_signed: bool,
        saturates: bool,
        rounding: Rounding,
    ) -> Value {
        let b = self.b;
        if width(from.ty()) == 16 {
            let wide = b.cast(LLVMFPExt, from, to.with_scalar(b.cx.float()));
            return self.to_integer(wide, to, is_signed, saturates, rounding);
        }
        if width(to) < 32 {
            let wide = self.to_integer(from, to.with_scalar(b.cx.int(32)), true, saturates, rounding);
            return if saturates {
                self.saturate(wide, true, to, is_signed)
            } else {
                b.resize_int(wide, to, true)
            };
        }
        let step = Step { kind: StepKind::ToInteger { is_signed, saturates }, rounding, from, to };
        (self.instructions)(b, step).unwrap_or_else(|| {
            let whole = step.rounded_operand(b);
            let cast = b.cast(if is_signed { LLVMFPToSI } else { LLVMFPToUI }, whole, to);
            if !saturates {
                // A number that is out of range may give any result, but it must give one.
                return b.freeze(cast);
            }
            // The lowest integer, and the one above the highest, are 0 or powers of 2, and so exact.
            let (low, high) = bounds(to, is_signed);
            let compare =
                |how, bound: i128| b.compare_floats(how, whole, whole.ty().float_constant(bound as f64));
            let capped = b.select(compare(LLVMRealOGE, high + 1), integer(to, high), cast);
            let clamped = b.select(compare(LLVMRealOGT, low), capped, integer(to, low));
            if is_signed { b.select(compare(LLVMRealUNO, 0), to.zero(), clamped) } else { clamped }
        })
    }

    fn to_float(&self, from: Value, is_signed: bool, to: Type, rounding: Rounding) -> Value {
        let (b, ty) = (self.b, from.ty());
        if width(to) == 16 {
            // An integer that a float cannot hold is far beyond any half, so it is not rounded twice.
            let wide = self.to_float(from, is_signed, to.with_scalar(b.cx.float()), Rounding::Nearest);
            return self.between_floats(wide, to, rounding);
        }
        let precision = if width(to) == 32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        if rounding == Rounding::Nearest || width(ty) <= precision {
            return b.cast(if is_signed { LLVMSIToFP } else { LLVMUIToFP }, from, to);
        }
        let step = Step { kind: StepKind::FromInteger { is_signed }, rounding, from, to };
        (self.instructions)(b, step).unwrap_or_else(|| {
            // Without the bits that do not fit, the magnitude converts exactly.
            let is_negative =
                b.compare(IntPredicate::LLVMIntSLT, if is_signed { from } else { ty.zero() }, ty.zero());
            let size = b.select(is_negative, b.binary(LLVMSub, ty.zero(), from), from);
            let zeros = b.intrinsic("llvm.ctlz", &[ty], &[b.or(size, integer(ty, 1)), b.cx.bool(true)]);
            let lost_bits = b.binary(LLVMLShr, integer(ty, bounds(ty, false).1 >> precision), zeros);
            let truncated = b.cast(LLVMUIToFP, b.and(size, b.not(lost_bits)), to);
            let grows = b.and(self.rounds_away(rounding, is_negative), b.is_nonzero(b.and(size, lost_bits)));
            let rounded =
                self.change_bits(truncated, |bits| b.add(bits, b.resize_int(grows, bits.ty(), false)));
            b.select(is_negative, b.binary(LLVMFSub, to.zero(), rounded), rounded)
        })
    }

    pub(super) fn between_floats(&self, from: Value, to: Type, rounding: Rounding) -> Value {
        let (b, step) = (self.b, Step { kind: StepKind::Narrow, rounding, from, to });
        if width(from.ty()) <= width(to) {
            return if from.ty() == to { from } else { b.cast(LLVMFPExt, from, to) };
        }
        if let Some(result) = (self.instructions)(b, step) {
            return result;
        }
        if step.widths() == (64, 16) {
            // Rounding to odd keeps in the lowest bit that the float is inexact, so rounding again is harmless.
            let float = self.between_floats(from, to.with_scalar(b.cx.float()), Rounding::Zero);
            let is_inexact = b.compare_floats(LLVMRealUNE, b.cast(LLVMFPExt, float, from.ty()), from);
            let odd = self.change_bits(float, |bits| b.or(bits, b.resize_int(is_inexact, bits.ty(), false)));
            return self.between_floats(odd, to, rounding);
        }
        let nearest = b.cast(LLVMFPTrunc, from, to);
        if rounding == Rounding::Nearest {
            return nearest;
        }
        // The nearest number is either the right one or its neighbour, whose bits differ by 1.
        let [rounded, exact] =
            [b.cast(LLVMFPExt, nearest, from.ty()), from].map(|x| b.simple_intrinsic("llvm.fabs", &[x]));
        let away = self.rounds_away(rounding, b.compare_floats(LLVMRealOLT, from, from.ty().zero()));
        let grows = b.and(away, b.compare_floats(LLVMRealOLT, rounded, exact));
        let shrinks = b.and(b.not(away), b.compare_floats(LLVMRealOGT, rounded, exact));
        self.change_bits(nearest, |bits| {
            b.add(b.add(bits, b.resize_int(grows, bits.ty(), false)), b.resize_int(shrinks, bits.ty(), true))
        })
    }

    /// Whether a directed rounding goes away from zero.
    fn rounds_away(&self, rounding: Rounding, is_negative: Value) -> Value {
        match rounding {
            Rounding::Down => is_negative,
            Rounding::Up => self.b.not(is_negative),
            Rounding::Zero | Rounding::Nearest => is_negative.ty().zero(),
        }
    }

    fn change_bits(&self, float: Value, change: impl FnOnce(Value) -> Value) -> Value {
        let (b, ty) = (self.b, float.ty());
        b.bitcast(change(b.bitcast(float, ty.with_scalar(b.cx.int(width(ty))))), ty)
    }
}

/// The lowest and the highest value of an integer type.
fn bounds(ty: Type, is_signed: bool) -> (i128, i128) {
    let count = 1 << width(ty);
    if is_signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

fn integer(ty: Type, value: i128) -> Value {
    ty.splat_constant(value as u64 & u64::MAX >> (64 - width(ty)))
}
