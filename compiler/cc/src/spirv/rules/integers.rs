//! Arithmetic on integers, Booleans and bits.

use spirv::{Decoration, Op};

use super::Rule;
use crate::spirv::Result;
use crate::spirv::body::Operation;
use crate::spirv::code::{Value, ZERO};
use crate::spirv::types::Sign::{self, Signed, Unsigned};
use crate::spirv::types::{I32, Type};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::IAdd => |s| binary(s, &wrapping(s, "add")),
        Op::ISub => |s| binary(s, &wrapping(s, "sub")),
        Op::IMul => |s| binary(s, &wrapping(s, "mul")),
        Op::SNegate => |s| Ok(s.code.binary(&wrapping(s, "sub"), &Value::new(&s.ty, ZERO), &s.value(0)?)),
        Op::UDiv => |s| binary(s, "udiv"),
        Op::SDiv => |s| binary(s, "sdiv"),
        Op::UMod => |s| binary(s, "urem"),
        Op::SRem => |s| binary(s, "srem"),
        Op::SMod => modulo,
        Op::IAddCarry | Op::ISubBorrow => with_carry,
        Op::UMulExtended => |s| whole_product(s, Unsigned),
        Op::SMulExtended => |s| whole_product(s, Signed),
        Op::UDot | Op::UDotAccSat => |s| dot(s, Unsigned, Unsigned),
        Op::SDot | Op::SDotAccSat => |s| dot(s, Signed, Signed),
        Op::SUDot | Op::SUDotAccSat => |s| dot(s, Signed, Unsigned),

        Op::ShiftLeftLogical => |s| shift(s, &wrapping(s, "shl")),
        Op::ShiftRightLogical => |s| shift(s, "lshr"),
        Op::ShiftRightArithmetic => |s| shift(s, "ashr"),
        Op::BitwiseAnd | Op::LogicalAnd => |s| binary(s, "and"),
        Op::BitwiseOr | Op::LogicalOr => |s| binary(s, "or"),
        Op::BitwiseXor => |s| binary(s, "xor"),
        Op::Not | Op::LogicalNot => |s| Ok(s.code.binary("xor", &s.value(0)?, &repeated(&s.ty, -1))),
        Op::Any => |s| reduce(s, "or", &truths(s)?),
        Op::All => |s| reduce(s, "and", &truths(s)?),
        Op::BitCount => |s| s.code.resize(&on_bits(s, "ctpop")?, s.ty.bits()?, Unsigned),
        Op::BitReverse => |s| on_bits(s, "bitreverse"),
        Op::BitFieldInsert => |s| field(s, "bitfield_insert", 2),
        Op::BitFieldSExtract => |s| field(s, "bitfield_extract_signed", 1),
        Op::BitFieldUExtract => |s| field(s, "bitfield_extract_unsigned", 1),

        Op::IEqual | Op::LogicalEqual => |s| compare(s, "icmp eq"),
        Op::INotEqual | Op::LogicalNotEqual => |s| compare(s, "icmp ne"),
        Op::UGreaterThan => |s| compare(s, "icmp ugt"),
        Op::SGreaterThan => |s| compare(s, "icmp sgt"),
        Op::UGreaterThanEqual => |s| compare(s, "icmp uge"),
        Op::SGreaterThanEqual => |s| compare(s, "icmp sge"),
        Op::ULessThan => |s| compare(s, "icmp ult"),
        Op::SLessThan => |s| compare(s, "icmp slt"),
        Op::ULessThanEqual => |s| compare(s, "icmp ule"),
        Op::SLessThanEqual => |s| compare(s, "icmp sle"),
        _ => return None,
    })
}

pub fn binary(s: &Operation, opcode: &str) -> Result<Value> {
    Ok(s.code.binary(opcode, &s.value(0)?, &s.value(1)?))
}

pub fn compare(s: &Operation, how: &str) -> Result<Value> {
    Ok(s.code.compare(how, &s.value(0)?, &s.value(1)?))
}

/// Combines the components of a vector, from the first to the last.
pub fn reduce(s: &Operation, opcode: &str, vector: &Value) -> Result<Value> {
    let first = s.code.component(vector, 0);
    let rest = (1..vector.ty.components()).map(|index| s.code.component(vector, index));
    Ok(rest.fold(first, |total, next| s.code.binary(opcode, &total, &next)))
}

/// The operand as Booleans. Clang 22 passes OpenCL C's integers instead, where the highest bit counts.
fn truths(s: &Operation) -> Result<Value> {
    let value = s.value(0)?;
    Ok(s.code.compare("icmp slt", &value, &Value::new(&value.ty, ZERO)))
}

fn repeated(ty: &Type, number: i64) -> Value {
    match ty {
        Type::Vector(element, _) => Value::new(ty, format_args!("splat ({element} {number})")),
        _ => Value::new(ty, number),
    }
}

/// An opcode, with the `nsw` and `nuw` flags that the module's decorations give it.
fn wrapping(s: &Operation, opcode: &str) -> String {
    let flag = |decoration, flag| if s.is_decorated(decoration) { flag } else { "" };
    [opcode, flag(Decoration::NoUnsignedWrap, " nuw"), flag(Decoration::NoSignedWrap, " nsw")].concat()
}

fn shift(s: &Operation, opcode: &str) -> Result<Value> {
    Ok(s.code.binary(opcode, &s.value(0)?, &s.code.resize(&s.value(1)?, s.ty.bits()?, Unsigned)?))
}

/// The remainder that has the divisor's sign.
fn modulo(s: &Operation) -> Result<Value> {
    let (c, divisor, remainder) = (s.code, s.value(1)?, binary(s, "srem")?);
    let signs_differ =
        c.compare("icmp slt", &c.binary("xor", &remainder, &divisor), &Value::new(&s.ty, ZERO));
    let is_wrong = c.binary("and", &signs_differ, &c.is_nonzero(&remainder));
    Ok(c.select(&is_wrong, &c.binary("add", &remainder, &divisor), &remainder))
}

fn with_carry(s: &Operation) -> Result<Value> {
    let (c, a) = (s.code, s.value(0)?);
    let (opcode, wrapped) = if s.op == Op::IAddCarry { ("add", "icmp ult") } else { ("sub", "icmp ugt") };
    let result = binary(s, opcode)?;
    let carry = c.resize(&c.compare(wrapped, &result, &a), a.ty.bits()?, Unsigned)?;
    Ok(c.construct(&s.ty, [result, carry]))
}

fn whole_product(s: &Operation, sign: Sign) -> Result<Value> {
    let (a, b) = (s.value(0)?, s.value(1)?);
    let high = s.code.builtin("mul_hi", &a.ty, [a.with(sign), b.with(sign)])?;
    Ok(s.code.construct(&s.ty, [binary(s, "mul")?, high]))
}

fn dot(s: &Operation, first: Sign, second: Sign) -> Result<Value> {
    let (c, a, b, bits) = (s.code, s.value(0)?, s.value(1)?, s.ty.bits()?);
    let product = if a.ty == I32 || a.ty == Type::Int(8).times(4) {
        let name = match (first, second) {
            (Unsigned, _) => "dot_4x8packed_uu_uint",
            (Signed, Signed) => "dot_4x8packed_ss_int",
            (Signed, Unsigned) => "dot_4x8packed_su_int",
        };
        let packed = [a, b].map(|bytes| c.cast("bitcast", &bytes, &I32).unsigned());
        c.resize(&c.builtin(name, &I32, packed)?, bits, first)?
    } else {
        reduce(s, "add", &c.binary("mul", &c.resize(&a, bits, first)?, &c.resize(&b, bits, second)?))?
    };
    if matches!(s.op, Op::UDot | Op::SDot | Op::SUDot) {
        return Ok(product);
    }
    c.builtin("add_sat", &s.ty, [product.with(first), s.value(2)?.with(first)])
}

/// Calls an intrinsic that takes integers of any width.
fn on_bits(s: &Operation, intrinsic: &str) -> Result<Value> {
    let value = s.value(0)?;
    let ty = Type::Int(value.ty.bits()?).times(value.ty.components());
    Ok(s.code.call(&format!("llvm.{intrinsic}.{}", ty.suffix()), &ty, &[value]))
}

/// The function takes `count` values, and then the field's offset and its length.
fn field(s: &Operation, name: &str, count: usize) -> Result<Value> {
    let operand =
        |index| if index < count { s.value(index) } else { s.code.resize(&s.value(index)?, 32, Unsigned) };
    let operands: Vec<_> = (0..count + 2).map(operand).collect::<Result<_>>()?;
    s.code.builtin(name, &s.ty, operands.iter().map(Value::unsigned))
}
