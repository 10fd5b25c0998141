//! Pipes. Each instruction has the operands of the function that clang would call, in the same order.

use spirv::{Op, Scope};

use super::{Effect, Rule};
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::types::{BOOL, Type};
use crate::spirv::{Result, refuse};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::ReadPipe => |s| call(s, "read_pipe_2"),
        Op::WritePipe => |s| call(s, "write_pipe_2"),
        Op::ReservedReadPipe => |s| call(s, "read_pipe_4"),
        Op::ReservedWritePipe => |s| call(s, "write_pipe_4"),
        Op::ReserveReadPipePackets => |s| call(s, "reserve_read_pipe"),
        Op::ReserveWritePipePackets => |s| call(s, "reserve_write_pipe"),
        Op::GroupReserveReadPipePackets => |s| call_for_group(s, "reserve_read_pipe"),
        Op::GroupReserveWritePipePackets => |s| call_for_group(s, "reserve_write_pipe"),
        // The two ends give the same answers.
        Op::GetNumPipePackets => |s| call(s, "get_pipe_num_packets_ro"),
        Op::GetMaxPipePackets => |s| call(s, "get_pipe_max_packets_ro"),
        Op::IsValidReserveId => |s| s.code.builtin("is_valid_reserve_id", &BOOL, [s.value(0)?.unsigned()]),
        _ => return None,
    })
}

pub fn effect(op: Op) -> Option<Effect> {
    Some(match op {
        Op::CommitReadPipe => |s| call(s, "commit_read_pipe").map(drop),
        Op::CommitWritePipe => |s| call(s, "commit_write_pipe").map(drop),
        Op::GroupCommitReadPipe => |s| call_for_group(s, "commit_read_pipe").map(drop),
        Op::GroupCommitWritePipe => |s| call_for_group(s, "commit_write_pipe").map(drop),
        _ => return None,
    })
}

fn call(s: &Operation, name: &str) -> Result<Value> {
    call_from(s, name, 0)
}

fn call_for_group(s: &Operation, name: &str) -> Result<Value> {
    let group = match Scope::from_u32(s.value(0)?.integer()? as u32) {
        Some(Scope::Workgroup) => "work_group",
        Some(Scope::Subgroup) => "sub_group",
        _ => refuse!("its scope must be a work-group or a sub-group"),
    };
    call_from(s, &format!("{group}_{name}"), 1)
}

/// Calls a function with the operands from the pipe on.
fn call_from(s: &Operation, name: &str, pipe: usize) -> Result<Value> {
    if !matches!(s.value(pipe)?.ty, Type::Pipe(_)) {
        refuse!("a pipe is expected");
    }
    let arguments = s.values(pipe)?.into_iter().map(|value| s.code.as_library_takes(value));
    Ok(s.code.call(&format!("__{name}"), &s.ty, &arguments.collect::<Result<Vec<_>>>()?))
}
