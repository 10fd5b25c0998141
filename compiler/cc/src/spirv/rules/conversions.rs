//! Conversions between numbers, and between address spaces.

use std::cmp::Ordering;

use spirv::{Decoration, FPRoundingMode, Op};

use super::Rule;
use crate::program::space;
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::library::type_name;
use crate::spirv::types::Sign::{self, Signed, Unsigned};
use crate::spirv::types::{I32, I64, Type};
use crate::spirv::{Result, refuse};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::ConvertFToU | Op::ConvertUToF | Op::UConvert => |s| convert(s, Unsigned, Unsigned),
        Op::ConvertFToS | Op::ConvertSToF | Op::SConvert | Op::FConvert => |s| convert(s, Signed, Signed),
        Op::SatConvertSToU => |s| convert(s, Signed, Unsigned),
        Op::SatConvertUToS => |s| convert(s, Unsigned, Signed),
        Op::Bitcast => bitcast,
        Op::ConvertPtrToU => |s| Ok(s.code.cast("ptrtoint", &s.value(0)?, &s.ty)),
        Op::ConvertUToPtr => |s| Ok(s.code.cast("inttoptr", &s.value(0)?, &s.ty)),
        Op::PtrCastToGeneric | Op::GenericCastToPtr => |s| s.code.cast_pointer(&s.value(0)?, &s.ty),
        Op::GenericCastToPtrExplicit => checked_cast,
        Op::GenericPtrMemSemantics => |s| {
            let flags = s.code.call("_Z9get_fencePv", &I32, &[s.value(0)?]);
            Ok(s.code.binary("shl", &flags, &Value::i32(super::atomics::FENCE_SHIFT)))
        },
        _ => return None,
    })
}

/// The suffix of a function's name for a rounding mode.
pub fn rounding(mode: FPRoundingMode) -> &'static str {
    match mode {
        FPRoundingMode::RTE => "_rte",
        FPRoundingMode::RTZ => "_rtz",
        FPRoundingMode::RTP => "_rtp",
        FPRoundingMode::RTN => "_rtn",
    }
}

fn convert(s: &Operation, from: Sign, to: Sign) -> Result<Value> {
    let value = s.value(0)?;
    let saturates = from != to || s.is_decorated(Decoration::SaturatedConversion);
    let mode = s.scope.annotations.decoration(s.id, Decoration::FPRoundingMode);
    let mode = mode.map(|mode| mode.choice(0, FPRoundingMode::from_u32)).transpose()?;
    if saturates || mode.is_some() {
        let saturation = if saturates && !s.ty.is_float() { "_sat" } else { "" };
        let name = format!("convert_{}{saturation}{}", type_name(&s.ty, to)?, mode.map_or("", rounding));
        return s.code.builtin(&name, &s.ty, [value.with(from)]);
    }
    let opcode = match (value.ty.is_float(), s.ty.is_float(), from) {
        (false, false, _) => return s.code.resize(&value, s.ty.bits()?, from),
        (true, false, Signed) => "fptosi",
        (true, false, Unsigned) => "fptoui",
        (false, true, Signed) => "sitofp",
        (false, true, Unsigned) => "uitofp",
        (true, true, _) => match value.ty.bits()?.cmp(&s.ty.bits()?) {
            Ordering::Less => "fpext",
            Ordering::Equal => return Ok(value),
            Ordering::Greater => "fptrunc",
        },
    };
    Ok(s.code.cast(opcode, &value, &s.ty))
}

fn bitcast(s: &Operation) -> Result<Value> {
    let (c, value) = (s.code, s.value(0)?);
    Ok(match (&value.ty, &s.ty) {
        (from, to) if from.to_string() == to.to_string() => value,
        (Type::Pointer(..), Type::Pointer(..)) => c.cast_pointer(&value, &s.ty)?,
        (Type::Pointer(..), Type::Int(_)) => c.cast("ptrtoint", &value, &s.ty),
        (Type::Int(_), Type::Pointer(..)) => c.cast("inttoptr", &value, &s.ty),
        (Type::Pointer(..), Type::Vector(..)) => c.cast("bitcast", &c.cast("ptrtoint", &value, &I64), &s.ty),
        (Type::Vector(..), Type::Pointer(..)) => c.cast("inttoptr", &c.cast("bitcast", &value, &I64), &s.ty),
        _ => c.cast("bitcast", &value, &s.ty),
    })
}

/// Calls what clang calls for `to_global`, `to_local` and `to_private`.
fn checked_cast(s: &Operation) -> Result<Value> {
    let name = match s.ty.space()? {
        space::GLOBAL => "__to_global",
        space::LOCAL => "__to_local",
        space::PRIVATE => "__to_private",
        _ => refuse!("a generic pointer never points to constant memory"),
    };
    Ok(s.code.call(name, &s.ty, &[s.value(0)?]))
}
