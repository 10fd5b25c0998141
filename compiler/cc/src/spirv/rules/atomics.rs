//! Atomic instructions and fences. Their scopes and orders need not be constants.

use spirv::Op;

use super::Rule;
use crate::spirv::Result;
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::library::{Argument, Target};
use crate::spirv::types::Sign::{self, Signed, Unsigned};
use crate::spirv::types::{BOOL, I32, I64, Type};

/// The shift from OpenCL C's fence flags for local and global memory to SPIR-V's.
pub const FENCE_SHIFT: u32 = 8;

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::AtomicLoad => |s| operate(s, "load", &s.ty, &s.ty, Signed, None),
        Op::AtomicExchange => |s| update(s, "exchange", Signed),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => compare_exchange,
        Op::AtomicIIncrement => |s| operate(s, "fetch_add", &s.ty, &s.ty, Signed, Some(Value::new(&s.ty, 1))),
        Op::AtomicIDecrement => |s| operate(s, "fetch_sub", &s.ty, &s.ty, Signed, Some(Value::new(&s.ty, 1))),
        Op::AtomicIAdd | Op::AtomicFAddEXT => |s| update(s, "fetch_add", Signed),
        Op::AtomicISub => |s| update(s, "fetch_sub", Signed),
        Op::AtomicSMin | Op::AtomicFMinEXT => |s| update(s, "fetch_min", Signed),
        Op::AtomicSMax | Op::AtomicFMaxEXT => |s| update(s, "fetch_max", Signed),
        Op::AtomicUMin => |s| update(s, "fetch_min", Unsigned),
        Op::AtomicUMax => |s| update(s, "fetch_max", Unsigned),
        Op::AtomicAnd => |s| update(s, "fetch_and", Signed),
        Op::AtomicOr => |s| update(s, "fetch_or", Signed),
        Op::AtomicXor => |s| update(s, "fetch_xor", Signed),
        Op::AtomicFlagTestAndSet => |s| operate(s, "flag_test_and_set", &BOOL, &I32, Signed, None),
        _ => return None,
    })
}

/// The hexadecimal digit of `table` at `index`, counted from the last.
fn look_up(s: &Operation, table: u64, index: &Value) -> Result<Value> {
    let (c, number) = (s.code, |number: u64| Value::new(&I64, number));
    let shift = c.binary("shl", &c.binary("and", &c.resize(index, 64, Unsigned)?, &number(15)), &number(2));
    c.resize(&c.binary("and", &c.binary("lshr", &number(table), &shift), &number(15)), 32, Unsigned)
}

/// OpenCL C's `memory_scope`, for the scope at operand `index`.
pub fn scope(s: &Operation, index: usize) -> Result<Argument> {
    // From the last digit: all devices, the device, the work-group, the sub-group, the work-item.
    Ok(look_up(s, 0x04123, &s.value(index)?)?.named("memory_scope"))
}

/// OpenCL C's `memory_order`, for the semantics at operand `index`.
fn order(s: &Operation, index: usize) -> Result<Argument> {
    // From bit 1 on, the semantics have: acquire, release, both, and sequential consistency.
    let semantics = s.value(index)?;
    let bits = s.code.binary("lshr", &semantics, &Value::new(&semantics.ty, 1));
    Ok(look_up(s, 0x5555_5555_4444_4320, &bits)?.named("memory_order"))
}

/// OpenCL C's `cl_mem_fence_flags`, for the semantics at operand `index`.
pub fn fence_flags(s: &Operation, index: usize) -> Result<Argument> {
    // Between the flags for global memory and for images, SPIR-V has one that OpenCL lacks.
    let semantics = s.value(index)?;
    let bits = s.code.binary("lshr", &semantics, &Value::new(&semantics.ty, FENCE_SHIFT));
    Ok(look_up(s, 0x7654_7654_3210_3210, &bits)?.unsigned())
}

fn operate(
    s: &Operation,
    name: &str,
    result: &Type,
    ty: &Type,
    sign: Sign,
    operand: Option<Value>,
) -> Result<Value> {
    let object = s.value(0)?.pointing_to(Target::Atomic, ty, sign);
    let arguments =
        [Some(object), operand.map(|value| value.with(sign)), Some(order(s, 2)?), Some(scope(s, 1)?)];
    s.code.builtin(&format!("atomic_{name}_explicit"), result, arguments.into_iter().flatten())
}

fn update(s: &Operation, name: &str, sign: Sign) -> Result<Value> {
    operate(s, name, &s.ty, &s.ty, sign, Some(s.value(3)?))
}

pub fn store(s: &Operation) -> Result<()> {
    let value = if s.op == Op::AtomicStore { s.value(3)? } else { Value::i32(0) };
    operate(s, "store", &Type::Void, &value.ty.clone(), Signed, Some(value)).map(drop)
}

fn compare_exchange(s: &Operation) -> Result<Value> {
    let expected = s.code.alloca(&s.ty, None);
    s.code.line(format_args!("store {} {}, {expected}", s.ty, s.value(5)?.text));
    let arguments = [
        s.value(0)?.pointing_to(Target::Atomic, &s.ty, Signed),
        expected.pointing_to(Target::Plain, &s.ty, Signed),
        s.value(4)?.signed(),
        order(s, 2)?,
        order(s, 3)?,
        scope(s, 1)?,
    ];
    s.code.builtin("atomic_compare_exchange_strong_explicit", &BOOL, arguments)?;
    Ok(s.code.emit(&s.ty, format_args!("load {}, {expected}", s.ty)))
}

pub fn fence(s: &Operation) -> Result<()> {
    s.code
        .builtin("atomic_work_item_fence", &Type::Void, [fence_flags(s, 1)?, order(s, 1)?, scope(s, 0)?])
        .map(drop)
}
