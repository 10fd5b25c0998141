//! Adds the checks of `ochre check` to a kernel.
//!
//! 1. Every function that could access the program's memory is inlined, and variables become SSA values.
//! 2. `provenance` traces each pointer back to its argument or variable, and gives its offset in that object.
//! 3. Each access (`access`) is put behind a test of that offset (`validity`). If the test fails, the access is left out and a
//!    [`Fault`](ochre_abi::Fault) is recorded for its site (`sites`).
//! 4. On the CPU, the runtime can also be told of each shared access and each barrier (`watching`).
//!
//! All this happens before any optimisation, which would be free to remove a bad access.

mod access;
mod provenance;
mod sites;
mod validity;
mod watching;

use std::collections::{BTreeSet, HashSet};

use self::access::Access;
use self::provenance::{Provenance, Tracer};
use self::sites::Sites;
use super::{Kernel, LocalLayout, PRIMITIVE, library};
use crate::llvm::{AttributeLoc, Builder, Opcode, TargetMachine, Value};

/// No instruction of a GPU needs more alignment than this. Checked variables get it, so that offsets tell the rest.
const MAX_ALIGN: u32 = 16;

/// `own` has the program's own functions and variables. With `watches`, the kernels run one work-item at a time.
pub fn add(kernels: &mut [Kernel], own: &HashSet<Value>, watches: bool) {
    let machine = TargetMachine::portable();
    // One kernel may call another, and must get it without checks.
    for kernel in kernels.iter() {
        inline_calls(kernel.function, own);
        promote_variables(&machine, kernel.function);
    }
    for kernel in kernels {
        let watches = watches && kernel.required_lanes.is_none();
        if watches {
            kernel.scalar_because = Some("it is checked for races");
        }
        check_kernel(kernel, own, watches);
        kernel.info.static_local = LocalLayout::of(kernel).size;
    }
}

fn inline_calls(function: Value, own: &HashSet<Value>) {
    let takes_pointer = |callee: Value| {
        let (name, is_cold) = (callee.name(), callee.has_attribute(AttributeLoc::Function, "cold"));
        let is_special = is_cold || name.starts_with(PRIMITIVE) || library::takes_image(&name);
        !is_special && callee.parameters().iter().any(|parameter| parameter.ty().is_pointer())
    };
    let is_inlined =
        |callee: Value| !callee.is_declaration() && (own.contains(&callee) || takes_pointer(callee));
    loop {
        let mut calls = function.instructions();
        calls.retain(|call| call.callee().is_some_and(is_inlined));
        // Inlining moves the rest of the call's block, which is short if the last call goes first.
        if calls.into_iter().rev().filter(|call| call.inline()).count() == 0 {
            return;
        }
    }
}

/// Turns variables into SSA values, so that the pointers in them can be traced.
fn promote_variables(machine: &TargetMachine, function: Value) {
    machine.run_on(function, "mem2reg");
    for access in function.instructions().into_iter().flat_map(Access::all_of) {
        // SROA deletes an access that is plainly out of bounds, but it leaves alone a variable that is frozen.
        if access.pointer().constant_base().0.is(Opcode::LLVMAlloca) && !access.is_plainly_valid() {
            access.set_pointer(Builder::before(access.instruction).freeze(access.pointer()));
        }
    }
    machine.run_on(function, "sroa<preserve-cfg>");
    for gep in function.instructions().into_iter().filter(|value| value.is(Opcode::LLVMGetElementPtr)) {
        gep.drop_poison_flags();
    }
}

fn check_kernel(kernel: &mut Kernel, own: &HashSet<Value>, watches: bool) {
    let Some(checks) = &mut kernel.info.checks else { return };
    let instructions = kernel.function.instructions();
    let mut tracer = Tracer::new(kernel.function, &checks.pointers, own);
    let (mut sites, mut written, mut traced) = (Sites::default(), BTreeSet::new(), Vec::new());
    for access in instructions.iter().copied().flat_map(Access::all_of) {
        if let Some(provenance) = tracer.trace(access.pointer()) {
            if access.action.writes() {
                written.extend(tracer.objects_of(access.pointer()));
            }
            traced.push((access, sites.add(access.instruction, access.action, access.align), provenance));
        }
    }
    let group = watches.then(|| watching::watch_barriers(&instructions, &mut sites));
    // A test splits the access's block, which is short if the last access goes first.
    for (access, site, provenance) in traced.into_iter().rev() {
        if !access.is_plainly_valid() {
            guard(access, site, provenance, tracer.of_direct_base(access.pointer()));
        }
        if let Some(group) = group.filter(|_| !access.pointer().base().is(Opcode::LLVMAlloca)) {
            watching::watch_access(group, access, site, provenance);
        }
    }
    (checks.sites, checks.variables) = (sites.into_list(), tracer.into_variables());
    checks.written = Vec::from_iter(written);
}

/// Lets an access happen only if it is valid. Otherwise a fault is recorded, and a read gives zero.
fn guard(access: Access, site: u32, provenance: Provenance, of_base: Option<Provenance>) {
    let (instruction, b) = (access.instruction, Builder::before(access.instruction));
    let Provenance { object, offset, readable, .. } = provenance;
    let (length, is_valid) = (access.length(&b), validity::test(&b, access, provenance, of_base));

    let before = instruction.block();
    let after = instruction.next().expect("an access does not end a block").split_before();
    let (valid, invalid) = (instruction.split_before(), b.new_block());
    before.terminator().erase();
    b.move_to_end(before);
    b.branch(is_valid, valid, invalid);
    b.move_to_end(invalid);
    b.call_named("__ochre_fault", b.cx.void(), &[b.cx.i32(site), object, offset, readable, length]);
    b.jump(after);
    if instruction.is_used() {
        let (b, mut absent) = (Builder::at_start(after), instruction.ty().zero());
        if instruction.is(Opcode::LLVMAtomicCmpXchg) {
            // It must seem to succeed, or a loop around it would never end.
            absent = b.insert_field(absent, b.cx.bool(true), 1);
        }
        let result = b.phi(instruction.ty());
        instruction.replace_uses(result);
        result.add_incoming(instruction, valid);
        result.add_incoming(absent, invalid);
    }
}
