//! The `OpenCL.std` instructions. Most have the names of OpenCL C's functions.

use spirv::FPRoundingMode;
use spirv::OpenclStd100Op::{self as Std, *};

use super::conversions::rounding;
use crate::program::space;
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::library::{Argument, Target, length};
use crate::spirv::types::Sign::{self, Signed, Unsigned};
use crate::spirv::types::{I32, Type};
use crate::spirv::{Result, refuse};

/// The operand after the instruction set and the instruction's number.
const FIRST: usize = 2;

pub fn translate(s: &Operation) -> Result<Value> {
    if !s.scope.is_opencl_set(s.word(0)?) {
        refuse!("%{} is not an instruction set", s.word(0)?);
    }
    match s.operands.choice(1, Std::from_u32)? {
        vloadn => load(s, "vload", s.ty.scalar()),
        vloada_halfn if s.ty.components() > 1 => load(s, "vloada_half", &Type::Float(16)),
        vload_half | vload_halfn | vloada_halfn => load(s, "vload_half", &Type::Float(16)),
        vstoren => store(s, "vstore", s.value(FIRST)?.ty.scalar()),
        vstorea_halfn | vstorea_halfn_r if s.value(FIRST)?.ty.components() > 1 => {
            store(s, "vstorea_half", &Type::Float(16))
        }
        vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r | vstorea_halfn | vstorea_halfn_r => {
            store(s, "vstore_half", &Type::Float(16))
        }
        printf if s.value(FIRST)?.ty.space()? != space::CONSTANT => {
            refuse!("a format must be in constant memory")
        }
        printf => {
            let parameters = format!("{}, ...", s.value(FIRST)?.ty);
            Ok(s.code.call_declared("printf", &I32, &parameters, &s.values(FIRST)?))
        }
        // This is only a hint.
        prefetch => Ok(s.code.fresh(&Type::Void)),
        s_upsample => {
            s.code.builtin("upsample", &s.ty, [s.value(FIRST)?.signed(), s.value(FIRST + 1)?.unsigned()])
        }
        fclamp => call(s, "clamp", Signed, &s.ty),
        fmax_common => call(s, "max", Signed, &s.ty),
        fmin_common => call(s, "min", Signed, &s.ty),
        op @ (nan | shuffle | shuffle2) => call(s, &format!("{op:?}"), Unsigned, &s.ty),
        op @ (frexp | lgamma_r | remquo) => {
            call(s, &format!("{op:?}"), Signed, &I32.times(s.ty.components()))
        }
        op => {
            let name = format!("{op:?}");
            match name.split_at(2) {
                ("u_", name) => call(s, name, Unsigned, &s.ty),
                ("s_", name) => call(s, name, Signed, &s.ty),
                _ => call(s, &name, Signed, &s.ty),
            }
        }
    }
}

/// `second` is the type of the result that a function gives through a pointer, if it does.
fn call(s: &Operation, name: &str, integers: Sign, second: &Type) -> Result<Value> {
    let pass = |value: Value| match value.ty {
        Type::Pointer(..) => value.pointing_to(Target::Plain, second, integers),
        _ => value.with(integers),
    };
    s.code.builtin(name, &s.ty, s.values(FIRST)?.into_iter().map(pass))
}

fn offset(s: &Operation, index: usize) -> Result<Argument> {
    Ok(s.code.resize(&s.value(index)?, 64, Unsigned)?.unsigned())
}

fn load(s: &Operation, name: &str, element: &Type) -> Result<Value> {
    let pointer = s.value(FIRST + 1)?.pointing_to(Target::Const, element, Signed);
    s.code.builtin(&format!("{name}{}", length(&s.ty)), &s.ty, [offset(s, FIRST)?, pointer])
}

fn store(s: &Operation, name: &str, element: &Type) -> Result<Value> {
    let (value, pointer) = (s.value(FIRST)?, s.value(FIRST + 2)?.pointing_to(Target::Plain, element, Signed));
    let mode =
        s.has(FIRST + 3).then(|| s.operands.choice(FIRST + 3, FPRoundingMode::from_u32)).transpose()?;
    let name = format!("{name}{}{}", length(&value.ty), mode.map_or("", rounding));
    s.code.builtin(&name, &Type::Void, [value.signed(), offset(s, FIRST + 1)?, pointer])
}
