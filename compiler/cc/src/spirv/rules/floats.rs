//! Arithmetic on floating-point numbers.

use spirv::{Decoration, FPFastMathMode as Mode, Op};

use super::Rule;
use super::integers::{binary, compare, reduce};
use crate::spirv::Result;
use crate::spirv::body::Operation;
use crate::spirv::code::{Value, ZERO};
use crate::spirv::types::Type;

const FINITE: Mode = Mode::NOT_NAN.union(Mode::NOT_INF);
const UNSAFE: Mode =
    Mode::NSZ.union(Mode::ALLOW_RECIP).union(Mode::ALLOW_CONTRACT).union(Mode::ALLOW_REASSOC);

/// The fast-math flags that each build option gives to every instruction.
const OPTIONS: [(&str, Mode); 5] = [
    ("-cl-mad-enable", Mode::ALLOW_CONTRACT),
    ("-cl-no-signed-zeros", Mode::NSZ),
    ("-cl-finite-math-only", FINITE),
    ("-cl-unsafe-math-optimizations", UNSAFE),
    ("-cl-fast-relaxed-math", Mode::FAST),
];

const FLAGS: [(Mode, &str); 7] = [
    (Mode::NOT_NAN, " nnan"),
    (Mode::NOT_INF, " ninf"),
    (Mode::NSZ, " nsz"),
    (Mode::ALLOW_RECIP, " arcp"),
    (Mode::ALLOW_CONTRACT, " contract"),
    (Mode::ALLOW_REASSOC, " reassoc"),
    (Mode::FAST, " fast"),
];

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::FAdd => |s| binary(s, &relaxed(s, "fadd")),
        Op::FSub => |s| binary(s, &relaxed(s, "fsub")),
        Op::FMul => |s| binary(s, &relaxed(s, "fmul")),
        Op::FDiv => |s| binary(s, &relaxed(s, "fdiv")),
        Op::FNegate => |s| Ok(s.code.emit(&s.ty, format_args!("fneg {}", s.value(0)?))),
        Op::FRem => remainder,
        Op::FMod => modulo,
        Op::VectorTimesScalar => |s| {
            let factors = s.code.construct(&s.ty, vec![s.value(1)?; s.ty.components() as usize]);
            Ok(s.code.binary(&relaxed(s, "fmul"), &s.value(0)?, &factors))
        },
        Op::Dot => dot,
        Op::FmaKHR => |s| s.code.builtin("fma", &s.ty, s.values(0)?.iter().map(Value::signed)),

        Op::IsNan => |s| test(s, "isnan"),
        Op::IsInf => |s| test(s, "isinf"),
        Op::IsFinite => |s| test(s, "isfinite"),
        Op::IsNormal => |s| test(s, "isnormal"),
        Op::SignBitSet => |s| test(s, "signbit"),
        Op::Ordered => |s| compare(s, "fcmp ord"),
        Op::Unordered => |s| compare(s, "fcmp uno"),
        Op::FOrdEqual => |s| compare(s, "fcmp oeq"),
        Op::FUnordEqual => |s| compare(s, "fcmp ueq"),
        Op::FOrdNotEqual | Op::LessOrGreater => |s| compare(s, "fcmp one"),
        Op::FUnordNotEqual => |s| compare(s, "fcmp une"),
        Op::FOrdLessThan => |s| compare(s, "fcmp olt"),
        Op::FUnordLessThan => |s| compare(s, "fcmp ult"),
        Op::FOrdGreaterThan => |s| compare(s, "fcmp ogt"),
        Op::FUnordGreaterThan => |s| compare(s, "fcmp ugt"),
        Op::FOrdLessThanEqual => |s| compare(s, "fcmp ole"),
        Op::FUnordLessThanEqual => |s| compare(s, "fcmp ule"),
        Op::FOrdGreaterThanEqual => |s| compare(s, "fcmp oge"),
        Op::FUnordGreaterThanEqual => |s| compare(s, "fcmp uge"),
        _ => return None,
    })
}

/// An opcode, with the fast-math flags that the module and the build options allow.
fn relaxed(s: &Operation, opcode: &str) -> String {
    let (scope, stated) = (s.scope, s.scope.annotations.number(s.id, Decoration::FPFastMathMode));
    let mut mode = Mode::from_bits_retain(stated.unwrap_or(0));
    mode.extend(OPTIONS.iter().filter(|(option, _)| scope.has_option(option)).map(|&(_, mode)| mode));
    if scope.annotations.allows_contraction() {
        mode |= Mode::ALLOW_CONTRACT;
    }
    if scope.options.unoptimized || s.is_decorated(Decoration::NoContraction) {
        mode -= Mode::ALLOW_CONTRACT | Mode::FAST;
    }
    FLAGS.iter().filter(|(bit, _)| mode.contains(*bit)).fold(opcode.to_owned(), |text, (_, flag)| text + flag)
}

/// The remainder that has the dividend's sign. LLVM's own is exact only when it is folded.
fn remainder(s: &Operation) -> Result<Value> {
    let (a, b) = (s.value(0)?, s.value(1)?);
    if a.is_constant() && b.is_constant() {
        return binary(s, "frem");
    }
    s.code.builtin("fmod", &s.ty, [a.signed(), b.signed()])
}

/// The remainder that has the divisor's sign.
fn modulo(s: &Operation) -> Result<Value> {
    let (c, divisor, remainder) = (s.code, s.value(1)?, remainder(s)?);
    let (bits, zero) = (Type::Int(s.ty.bits()?).times(s.ty.components()), Value::new(&s.ty, ZERO));
    let signs = c.binary("xor", &c.cast("bitcast", &remainder, &bits), &c.cast("bitcast", &divisor, &bits));
    let negated = c.emit(&s.ty, format_args!("fneg {remainder}"));
    let moved = c.select(
        &c.compare("fcmp oeq", &remainder, &zero),
        &negated,
        &c.binary("fadd", &remainder, &divisor),
    );
    Ok(c.select(&c.compare("icmp slt", &signs, &zero), &moved, &remainder))
}

fn dot(s: &Operation) -> Result<Value> {
    let (a, b) = (s.value(0)?, s.value(1)?);
    if a.ty.components() <= 4 {
        return s.code.builtin("dot", &s.ty, [a.signed(), b.signed()]);
    }
    reduce(s, &relaxed(s, "fadd"), &binary(s, &relaxed(s, "fmul"))?)
}

fn test(s: &Operation, name: &str) -> Result<Value> {
    let value = s.value(0)?;
    let length = value.ty.components();
    let answer = Type::Int(if length == 1 { 32 } else { value.ty.bits()? }).times(length);
    Ok(s.code.is_nonzero(&s.code.builtin(name, &answer, [value.signed()])?))
}
