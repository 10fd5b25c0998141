//! What the work-items of a work-group or a sub-group do together.

use spirv::{GroupOperation, Op, Scope};

use super::{Rule, atomics};
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::library::{Argument, Target};
use crate::spirv::types::Sign::{self, Signed, Unsigned};
use crate::spirv::types::{BOOL, I32, I64, Type};
use crate::spirv::{Result, refuse};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::GroupAsyncCopy => |s| copy(s, &s.scope.pointee(&s.value(1)?.ty)?, 3),
        Op::UntypedGroupAsyncCopyKHR => |s| copy(s, &of_size(s.value(3)?.integer()?)?, 4),
        Op::ReadClockKHR => read_clock,
        Op::GroupAll => |s| each(s, "all", 1, Signed, none),
        Op::GroupAny => |s| each(s, "any", 1, Signed, none),
        Op::GroupBroadcast => |s| each(s, "broadcast", 1, Signed, source),
        Op::GroupIAdd | Op::GroupFAdd => |s| combine(s, "", "add", Signed),
        Op::GroupSMin | Op::GroupFMin => |s| combine(s, "", "min", Signed),
        Op::GroupSMax | Op::GroupFMax => |s| combine(s, "", "max", Signed),
        Op::GroupUMin => |s| combine(s, "", "min", Unsigned),
        Op::GroupUMax => |s| combine(s, "", "max", Unsigned),
        Op::GroupIMulKHR | Op::GroupFMulKHR => |s| combine_uniformly(s, "mul"),
        // A Boolean is 0 or 1 to the functions.
        Op::GroupBitwiseAndKHR | Op::GroupLogicalAndKHR => |s| combine_uniformly(s, "and"),
        Op::GroupBitwiseOrKHR | Op::GroupLogicalOrKHR => |s| combine_uniformly(s, "or"),
        Op::GroupBitwiseXorKHR | Op::GroupLogicalXorKHR => |s| combine_uniformly(s, "xor"),

        Op::GroupNonUniformElect => |s| ask(s, "elect", []),
        Op::GroupNonUniformAll => |s| each(s, "non_uniform_all", 1, Signed, none),
        Op::GroupNonUniformAny => |s| each(s, "non_uniform_any", 1, Signed, none),
        Op::GroupNonUniformAllEqual => all_equal,
        Op::GroupNonUniformBroadcast => |s| each(s, "non_uniform_broadcast", 1, Signed, source),
        Op::GroupNonUniformBroadcastFirst => |s| each(s, "broadcast_first", 1, Signed, none),
        Op::GroupNonUniformShuffle => |s| each(s, "shuffle", 1, Signed, source),
        Op::GroupNonUniformShuffleXor => |s| each(s, "shuffle_xor", 1, Signed, source),
        Op::GroupNonUniformShuffleUp => |s| each(s, "shuffle_up", 1, Signed, source),
        Op::GroupNonUniformShuffleDown => |s| each(s, "shuffle_down", 1, Signed, source),
        Op::GroupNonUniformRotateKHR => rotate,
        Op::SubgroupShuffleINTEL => |s| fetch(s, 0, "shuffle", &word(s, 1)?),
        Op::SubgroupShuffleXorINTEL => |s| fetch(s, 0, "shuffle_xor", &word(s, 1)?),
        Op::SubgroupShuffleDownINTEL => |s| fetch_from_two(s, "add", [0, 1]),
        Op::SubgroupShuffleUpINTEL => |s| fetch_from_two(s, "sub", [1, 0]),

        Op::GroupNonUniformBallot => |s| ask(s, "ballot", [word(s, 1)?.signed()]),
        Op::GroupNonUniformInverseBallot => |s| ask(s, "inverse_ballot", [s.value(1)?.unsigned()]),
        Op::GroupNonUniformBallotBitExtract => {
            |s| ask(s, "ballot_bit_extract", [s.value(1)?.unsigned(), word(s, 2)?.unsigned()])
        }
        Op::GroupNonUniformBallotBitCount => count_bits,
        Op::GroupNonUniformBallotFindLSB => |s| ask(s, "ballot_find_lsb", [s.value(1)?.unsigned()]),
        Op::GroupNonUniformBallotFindMSB => |s| ask(s, "ballot_find_msb", [s.value(1)?.unsigned()]),

        Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => |s| combine(s, ACTIVE, "add", Signed),
        Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => |s| combine(s, ACTIVE, "mul", Signed),
        Op::GroupNonUniformSMin | Op::GroupNonUniformFMin => |s| combine(s, ACTIVE, "min", Signed),
        Op::GroupNonUniformSMax | Op::GroupNonUniformFMax => |s| combine(s, ACTIVE, "max", Signed),
        Op::GroupNonUniformUMin => |s| combine(s, ACTIVE, "min", Unsigned),
        Op::GroupNonUniformUMax => |s| combine(s, ACTIVE, "max", Unsigned),
        Op::GroupNonUniformBitwiseAnd => |s| combine(s, ACTIVE, "and", Signed),
        Op::GroupNonUniformBitwiseOr => |s| combine(s, ACTIVE, "or", Signed),
        Op::GroupNonUniformBitwiseXor => |s| combine(s, ACTIVE, "xor", Signed),
        Op::GroupNonUniformLogicalAnd => |s| combine(s, ACTIVE, "logical_and", Signed),
        Op::GroupNonUniformLogicalOr => |s| combine(s, ACTIVE, "logical_or", Signed),
        Op::GroupNonUniformLogicalXor => |s| combine(s, ACTIVE, "logical_xor", Signed),
        _ => return None,
    })
}

fn read_clock(s: &Operation) -> Result<Value> {
    let scope = match Scope::from_u32(s.value(0)?.integer()? as u32) {
        Some(Scope::Workgroup | Scope::Subgroup) => "work_group",
        _ => "device",
    };
    let (form, result) = if s.ty == I64 { ("", I64) } else { ("hilo_", I32.times(2)) };
    s.code.builtin(&format!("clock_read_{form}{scope}"), &result, [])
}

/// The infix in the names of the functions that only the active work-items call.
const ACTIVE: &str = "non_uniform_";

/// Gives the arguments that follow the value.
type More = fn(&Operation) -> Result<Vec<Argument>>;

/// The prefix of the functions' names, for the execution scope in the first operand.
fn group(s: &Operation) -> Result<&'static str> {
    match Scope::from_u32(s.value(0)?.integer()? as u32) {
        Some(Scope::Workgroup) => Ok("work_group"),
        Some(Scope::Subgroup) => Ok("sub_group"),
        _ => refuse!("its scope must be Workgroup or Subgroup"),
    }
}

/// An operand, with 32 bits.
fn word(s: &Operation, index: usize) -> Result<Value> {
    s.code.resize(&s.value(index)?, 32, Unsigned)
}

fn none(_: &Operation) -> Result<Vec<Argument>> {
    Ok(Vec::new())
}

/// The work-item that a value comes from.
fn source(s: &Operation) -> Result<Vec<Argument>> {
    let place = s.code.resize(&s.value(2)?, if group(s)? == "work_group" { 64 } else { 32 }, Unsigned)?;
    Ok(s.code.components(&place).iter().map(Value::unsigned).collect())
}

/// Calls one of the group's functions. A Boolean is an `int` to them.
fn call(
    s: &Operation,
    name: &str,
    result: &Type,
    arguments: impl IntoIterator<Item = Argument>,
) -> Result<Value> {
    let name = format!("{}_{name}", group(s)?);
    if *result == BOOL {
        return Ok(s.code.is_nonzero(&s.code.builtin(&name, &I32, arguments)?));
    }
    s.code.builtin(&name, result, arguments)
}

fn ask<const N: usize>(s: &Operation, name: &str, arguments: [Argument; N]) -> Result<Value> {
    call(s, name, &s.ty, arguments)
}

/// The components of an operand, as the group's functions take them.
fn scalars(s: &Operation, index: usize) -> Result<Vec<Value>> {
    let value = s.value(index)?;
    Ok(s.code.components(&if *value.ty.scalar() == BOOL { word(s, index)? } else { value }))
}

/// Calls a function for each component of the operand at `index`.
fn each(s: &Operation, name: &str, index: usize, sign: Sign, more: More) -> Result<Value> {
    // A work-group's functions take no integer that is narrower than an `int`.
    let narrow = match *s.ty.scalar() {
        Type::Int(bits @ (8 | 16)) if group(s)? == "work_group" => Some(bits),
        _ => None,
    };
    let one = |value: &Value| match narrow {
        None => call(s, name, s.ty.scalar(), [value.with(sign)].into_iter().chain(more(s)?)),
        Some(bits) => {
            let wide = call(
                s,
                name,
                &I32,
                [s.code.resize(value, 32, sign)?.with(sign)].into_iter().chain(more(s)?),
            )?;
            s.code.resize(&narrow_identity(s, name, &wide, bits, sign), bits, sign)
        }
    };
    Ok(s.code.construct(&s.ty, scalars(s, index)?.iter().map(one).collect::<Result<Vec<_>>>()?))
}

/// The first result of an exclusive scan is the identity of an `int`. For a signed minimum or maximum, this makes it
/// that of an integer of `bits`. Every other identity is right once it is truncated.
fn narrow_identity(s: &Operation, name: &str, wide: &Value, bits: u32, sign: Sign) -> Value {
    let (comparison, limit) = match (name, sign) {
        ("scan_exclusive_min", Signed) => ("icmp slt", (1 << (bits - 1)) - 1),
        ("scan_exclusive_max", Signed) => ("icmp sgt", -(1_i32 << (bits - 1))),
        _ => return wide.clone(),
    };
    let limit = Value::new(&I32, limit);
    s.code.select(&s.code.compare(comparison, wide, &limit), wide, &limit)
}

fn combine(s: &Operation, kind: &str, operation: &str, sign: Sign) -> Result<Value> {
    let (name, more): (_, More) = match s.operands.choice(1, GroupOperation::from_u32)? {
        GroupOperation::Reduce => (format!("{kind}reduce"), none),
        GroupOperation::InclusiveScan => (format!("{kind}scan_inclusive"), none),
        GroupOperation::ExclusiveScan => (format!("{kind}scan_exclusive"), none),
        GroupOperation::ClusteredReduce => ("clustered_reduce".into(), |s| Ok(vec![word(s, 3)?.unsigned()])),
        other => refuse!("the group operation {other:?} is not supported"),
    };
    each(s, &format!("{name}_{operation}"), 2, sign, more)
}

/// An operation that a sub-group has only in the form for its active work-items.
fn combine_uniformly(s: &Operation, operation: &str) -> Result<Value> {
    combine(s, if group(s)? == "sub_group" { ACTIVE } else { "" }, operation, Signed)
}

fn all_equal(s: &Operation) -> Result<Value> {
    scalars(s, 1)?.iter().try_fold(Value::new(&BOOL, true), |so_far, value| {
        Ok(s.code.binary("and", &so_far, &call(s, "non_uniform_all_equal", &BOOL, [value.signed()])?))
    })
}

fn rotate(s: &Operation) -> Result<Value> {
    if s.has(3) {
        each(s, "clustered_rotate", 1, Signed, |s| Ok(vec![word(s, 2)?.signed(), word(s, 3)?.unsigned()]))
    } else {
        each(s, "rotate", 1, Signed, |s| Ok(vec![word(s, 2)?.signed()]))
    }
}

/// One of Intel's shuffles, which name no scope, of the operand at `index`.
fn fetch(s: &Operation, index: usize, name: &str, lane: &Value) -> Result<Value> {
    let name = format!("sub_group_{name}");
    let one = |part: &Value| s.code.builtin(&name, &part.ty, [part.signed(), lane.unsigned()]);
    let parts = s.code.components(&s.value(index)?);
    Ok(s.code.construct(&s.ty, parts.iter().map(one).collect::<Result<Vec<_>>>()?))
}

/// Intel's shuffle up or down. A source lane past either end of the sub-group reads the other operand.
fn fetch_from_two(s: &Operation, opcode: &str, [own, other]: [usize; 2]) -> Result<Value> {
    let (c, ask) = (s.code, |name| s.code.builtin(name, &I32, []));
    let (lane, size) =
        (c.binary(opcode, &ask("get_sub_group_local_id")?, &word(s, 2)?), ask("get_max_sub_group_size")?);
    let wrapped = c.binary("and", &lane, &c.binary("sub", &size, &Value::i32(1)));
    let (near, far) = (fetch(s, own, "shuffle", &wrapped)?, fetch(s, other, "shuffle", &wrapped)?);
    Ok(c.select(&c.compare("icmp ult", &lane, &size), &near, &far))
}

fn count_bits(s: &Operation) -> Result<Value> {
    let name = match s.operands.choice(1, GroupOperation::from_u32)? {
        GroupOperation::Reduce => "ballot_bit_count",
        GroupOperation::InclusiveScan => "ballot_inclusive_scan",
        GroupOperation::ExclusiveScan => "ballot_exclusive_scan",
        other => refuse!("the group operation {other:?} is not supported"),
    };
    ask(s, name, [s.value(2)?.unsigned()])
}

pub fn barrier(s: &Operation) -> Result<()> {
    call(s, "barrier", &Type::Void, [atomics::fence_flags(s, 2)?, atomics::scope(s, 1)?]).map(drop)
}

/// A type that the library can copy.
fn of_size(bytes: u64) -> Result<Type> {
    match bytes {
        1 | 2 | 4 | 8 => Ok(Type::Int(8 * bytes as u32)),
        16 | 32 | 64 | 128 => Ok(I64.times(bytes as u32 / 8)),
        _ => refuse!("elements of {bytes} bytes are not supported"),
    }
}

/// The count, the stride and the event are the operands from `count` on.
fn copy(s: &Operation, element: &Type, count: usize) -> Result<Value> {
    let size = |index| s.code.resize(&s.value(index)?, 64, Unsigned);
    let arguments = [
        s.value(1)?.pointing_to(Target::Plain, element, Unsigned),
        s.value(2)?.pointing_to(Target::Const, element, Unsigned),
        size(count)?.unsigned(),
        size(count + 1)?.unsigned(),
        s.value(count + 2)?.unsigned(),
    ];
    s.code.builtin(&format!("async_{}_strided_copy", group(s)?), &s.ty, arguments)
}

pub fn wait(s: &Operation) -> Result<()> {
    let events = s.value(2)?.pointing_to(Target::Plain, &Type::Event, Signed);
    s.code.builtin("wait_group_events", &Type::Void, [word(s, 1)?.signed(), events]).map(drop)
}
