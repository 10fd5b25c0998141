//! Child launches and the device's events, as the calls that clang would make. `program::blocks` lowers those.

use spirv::Op;

use super::{Effect, Rule};
use crate::spirv::body::Operation;
use crate::spirv::code::{Value, ZERO};
use crate::spirv::types::{BOOL, GENERIC, I32, I64, Sign, Type};
use crate::spirv::{Result, refuse};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::EnqueueKernel => enqueue_kernel,
        Op::EnqueueMarker => enqueue_marker,
        Op::BuildNDRange => build_range,
        Op::GetDefaultQueue => |s| s.code.builtin("get_default_queue", &Type::Queue, []),
        Op::CreateUserEvent => |s| s.code.builtin("create_user_event", &Type::DeviceEvent, []),
        Op::IsValidEvent => |s| s.code.builtin("is_valid_event", &BOOL, [s.value(0)?.unsigned()]),
        Op::GetKernelWorkGroupSize => |s| query(s, "work_group_size"),
        Op::GetKernelPreferredWorkGroupSizeMultiple => |s| query(s, "preferred_work_group_size_multiple"),
        Op::GetKernelNDrangeSubGroupCount => |s| query(s, "sub_group_count_for_ndrange"),
        Op::GetKernelNDrangeMaxSubGroupSize => |s| query(s, "max_sub_group_size_for_ndrange"),
        _ => return None,
    })
}

pub fn effect(op: Op) -> Option<Effect> {
    Some(match op {
        Op::RetainEvent => |s| call(s, "_Z12retain_event12ocl_clkevent"),
        Op::ReleaseEvent => |s| call(s, "_Z13release_event12ocl_clkevent"),
        Op::SetUserEventStatus => |s| call(s, "_Z21set_user_event_status12ocl_clkeventi"),
        Op::CaptureEventProfilingInfo => {
            |s| call(s, "_Z28capture_event_profiling_info12ocl_clkeventiPU3AS1v")
        }
        _ => return None,
    })
}

/// The index of an instruction's `Invoke` operand, counted from after its result.
fn invoke_operand(op: Op) -> Option<usize> {
    match op {
        Op::GetKernelWorkGroupSize | Op::GetKernelPreferredWorkGroupSizeMultiple => Some(0),
        Op::GetKernelNDrangeSubGroupCount | Op::GetKernelNDrangeMaxSubGroupSize => Some(1),
        Op::EnqueueKernel => Some(6),
        _ => None,
    }
}

pub fn takes_block(op: Op) -> bool {
    invoke_operand(op).is_some()
}

fn call(s: &Operation, symbol: &str) -> Result<()> {
    s.code.call(symbol, &Type::Void, &s.values(0)?);
    Ok(())
}

fn operands(s: &Operation, indices: std::ops::Range<usize>) -> Result<Vec<Value>> {
    indices.map(|index| s.code.as_library_takes(s.value(index)?)).collect()
}

fn enqueue_marker(s: &Operation) -> Result<Value> {
    Ok(s.code.call("_Z14enqueue_marker9ocl_queuejPK12ocl_clkeventPS0_", &I32, &operands(s, 0..4)?))
}

fn enqueue_kernel(s: &Operation) -> Result<Value> {
    let locals = s.values(10)?;
    if locals.len() + 1 != s.scope.function(s.word(6)?)?.parameters.len() {
        refuse!("it must give a size for each local argument");
    }
    let sizes = s.code.alloca(&Type::Array(I64.into(), locals.len() as u64), None);
    for (index, mut size) in locals.iter().cloned().enumerate() {
        // The specification asks for a number, but Khronos's translator gives the address of one.
        if size.ty.space().is_ok() {
            size = s.code.emit(&I64, format_args!("load i64, {size}"));
        }
        let place = s.code.emit(&GENERIC, format_args!("getelementptr i64, {sizes}, i64 {index}"));
        s.code.line(format_args!("store {}, {place}", s.code.resize(&size, 64, Sign::Unsigned)?));
    }
    let lists = [operands(s, 0..2)?, vec![range(s, 2)?], operands(s, 3..6)?, block(s, 6)?.into()];
    let arguments = [&lists.concat()[..], &[Value::i32(locals.len() as u32), sizes]].concat();
    Ok(s.code.call("__enqueue_kernel_events_varargs", &I32, &arguments))
}

fn query(s: &Operation, name: &str) -> Result<Value> {
    let invoke = invoke_operand(s.op).unwrap_or_default();
    let range = (invoke > 0).then(|| range(s, 0)).transpose()?;
    let arguments: Vec<_> = range.into_iter().chain(block(s, invoke)?).collect();
    Ok(s.code.call(&format!("__get_kernel_{name}_impl"), &I32, &arguments))
}

/// The address of a range. Khronos's translator gives that, where the specification asks for the range itself.
fn range(s: &Operation, index: usize) -> Result<Value> {
    let range = s.value(index)?;
    if range.ty.space().is_ok() {
        return s.code.cast_pointer(&range, &GENERIC);
    }
    let slot = s.code.alloca(&range.ty, None);
    s.code.line(format_args!("store {range}, {slot}"));
    Ok(slot)
}

/// A block's function, and a variable that holds its literal and no more.
fn block(s: &Operation, invoke: usize) -> Result<[Value; 2]> {
    let function = s.scope.function(s.word(invoke)?)?;
    let mut spaces = function.parameters.iter().map(|parameter| parameter.ty.space());
    let takes_literal = spaces.next() == Some(GENERIC.space());
    if !takes_literal
        || spaces.any(|space| space != Ok(crate::program::space::LOCAL))
        || function.result != Type::Void
    {
        refuse!("a block must take a generic pointer and then local ones, and have no result");
    }
    let (size, align) = (s.value(invoke + 2)?.integer()?, s.value(invoke + 3)?.integer()? as u32);
    let literal = s.code.alloca(&Type::Array(Type::Int(8).into(), size), Some(align.max(8)));
    let given = s.code.cast_pointer(&s.value(invoke + 1)?, &GENERIC)?;
    let copy = [literal.clone(), given, Value::new(&I64, size), Value::new(&BOOL, false)];
    s.code.call("llvm.memcpy.p0.p0.i64", &Type::Void, &copy);
    Ok([Value::new(&GENERIC, &function.symbol.text), literal])
}

/// Its operands are the size, the group and the offset. Each is a number, or an array of them.
fn build_range(s: &Operation) -> Result<Value> {
    let numbers = |index| -> Result<Vec<Value>> {
        let given = s.value(index)?;
        match &given.ty {
            Type::Array(element, length @ 1..=3) => Ok((0..*length)
                .map(|at| s.code.emit(element, format_args!("extractvalue {given}, {at}")))
                .collect()),
            Type::Int(_) => Ok(vec![given]),
            other => refuse!("{other} is not the size of a range"),
        }
    };
    let (size, group, offset) = (numbers(0)?, numbers(1)?, numbers(2)?);
    let dimensions = s.code.insert(&Value::new(&s.ty, ZERO), &Value::i32(size.len() as u32), 0);
    let array = |numbers| s.code.construct(&Type::Array(I64.into(), 3), numbers);
    Ok((1..)
        .zip([offset, size, group])
        .fold(dimensions, |range, (field, numbers)| s.code.insert(&range, &array(numbers), field)))
}
