//! Makes a kernel on the CPU tell the runtime of its accesses and barriers, through [`HostCalls`](ochre_abi::HostCalls).

use std::collections::HashMap;

use ochre_abi::Action;

use super::access::Access;
use super::provenance::Provenance;
use super::sites::Sites;
use crate::llvm::{Builder, Opcode, Value};
use crate::program::{BARRIER, calls, space};

/// Adds the calls for a work-item's start, its barriers and its end. The result is the group's state.
pub fn watch_barriers(instructions: &[Value], sites: &mut Sites) -> Value {
    let first = instructions.iter().find(|instruction| !instruction.is(Opcode::LLVMAlloca));
    let b = Builder::before(*first.expect("a kernel has a terminator"));
    let group = b.call_named("__ochre_watch_begin", b.cx.pointer(space::PRIVATE), &[]);
    // The collective functions wait for the group too.
    let (barrier, mut known) = (b.module().function(BARRIER), HashMap::new());
    let reaches_barrier =
        |callee| calls::reachable(callee).unwrap_or_default().iter().any(|&f| Some(f) == barrier);
    for &instruction in instructions {
        let action = match instruction.callee() {
            Some(callee) if *known.entry(callee).or_insert_with(|| reaches_barrier(callee)) => {
                Action::Barrier
            }
            None if instruction.is(Opcode::LLVMRet) => Action::Return,
            _ => continue,
        };
        let site = b.cx.i32(sites.add(instruction, action, 1));
        Builder::before(instruction).call_named("__ochre_watch_arrival", b.cx.void(), &[group, site]);
    }
    group
}

pub fn watch_access(group: Value, access: Access, site: u32, provenance: Provenance) {
    let (b, pointer) = (Builder::before(access.instruction), access.pointer());
    let arguments = [
        group,
        b.cx.i32(site),
        provenance.object,
        b.cx.i32(pointer.ty().points_into(space::LOCAL).into()),
        b.cast_pointer(pointer, b.cx.int(64)),
        provenance.offset,
        provenance.readable,
        access.length(&b),
        access.value(&b),
    ];
    b.call_named("__ochre_watch_access", b.cx.void(), &arguments);
}
