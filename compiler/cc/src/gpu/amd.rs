//! Code objects for AMD GPUs.

use ochre_abi::{AMD_PROCESSORS, DeviceCode, MAX_AMD_GROUP_SIZE, Target};

use super::{Convention, OPTIMIZE, build_entries, code_object, largest_group, prepare, stack_slots};
use crate::listing::Listing;
use crate::llvm::{Builder, Machine, Module, Opcode, Place, Type};
use crate::program::{address, calls, cycles, space};

/// AMD's address space for the stack. Space 0, which is private in portable IR, is any memory here.
const STACK: u32 = 5;

const CONVENTION: Convention = Convention {
    number: 91,
    bytes_attribute: "byref",
    bytes_space: space::CONSTANT,
    guarded: true,
    device_scope: "agent",
};

pub fn generate(module: Module, processor: &str, listing: &mut Listing) -> Result<DeviceCode, String> {
    if !AMD_PROCESSORS.contains(&processor) {
        return Err(format!("error: the AMD processor {processor} is not supported\n"));
    }
    let machine = Machine::new("amdgcn-amd-amdhsa", processor, "");
    let mut primitives =
        vec![include_str!("../../builtins/amd.ll"), include_str!("../../builtins/amd_lanes.ll")];
    if (Target::Amd { processor: processor.to_owned() }).has_dot_products() {
        primitives.push(include_str!("../../builtins/amd_dot.ll"));
    }
    // Later processors can also run wavefronts of 64, but LLVM makes those of 32.
    let lanes = if processor.starts_with("gfx9") { 64 } else { 32 };
    let mut program = prepare(module, &primitives, lanes)?;
    // With no calls left, only stack slots need a new address space, and the stack has a fixed size.
    module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
        .for_each(calls::force_inline);
    let entries = build_entries(&machine, &program, &CONVENTION);
    for (kernel, entry) in program.kernels.iter().zip(&entries) {
        entry.set("amdgpu-flat-work-group-size", &format!("1,{}", largest_group(kernel, MAX_AMD_GROUP_SIZE)));
        entry.set("uniform-work-group-size", "true");
        // The argument block ends with Ochre's `Implicit`, and not with AMD's hidden arguments.
        entry.set("amdgpu-no-implicitarg-ptr", "");
        entry.add_attribute(Place::Function, "norecurse");
    }
    machine.run(module, "function(sroa)");
    keep_portable_layout(module);
    move_stack_slots(module);
    machine.adopt(module);
    module.add_flag("amdhsa_code_object_version", 500);
    machine.run(module, &format!("{OPTIMIZE},amdgpu-attributor"));
    for &entry in &entries {
        cycles::make_reducible(&machine, entry);
    }

    listing.take(&machine, module)?;
    let object = machine.object(module)?;
    let fault = |error| format!("error: cannot link the code object: {error}\n");
    for kernel in &mut program.kernels {
        let (local, private) = code_object::segment_sizes(&object, &kernel.info.symbol).map_err(fault)?;
        (kernel.info.static_local, kernel.info.private_size) = (local, private.into());
    }
    program.finish(code_object::link(&object).map_err(fault)?)
}

fn holds_local_pointer(ty: Type) -> bool {
    if ty.is_struct() {
        (0..ty.field_count()).any(|index| holds_local_pointer(ty.field(index)))
    } else if ty.is_array() {
        holds_local_pointer(ty.element())
    } else {
        ty.points_into(space::LOCAL)
    }
}

/// Fixes in bytes the offsets that would otherwise change, since a `local` pointer shrinks to 4 bytes.
fn keep_portable_layout(module: Module) {
    let geps = module.instructions().filter(|instruction| instruction.is(Opcode::LLVMGetElementPtr));
    for gep in geps.filter(|gep| holds_local_pointer(gep.source_type())) {
        let b = Builder::before(gep);
        gep.replace_with(b.offset_by(gep.operand(0), address::bytes(&b, gep)));
    }
}

fn move_stack_slots(module: Module) {
    module.instructions().filter(|i| i.calls("llvm.lifetime.")).for_each(|marker| marker.erase());
    for old in stack_slots(module) {
        let (b, ty) = (Builder::before(old), old.allocated_type());
        let ty = if holds_local_pointer(ty) { b.cx.bytes(module.layout().size(ty)) } else { ty };
        let slot = b.alloca(ty, old.alignment());
        slot.set_type(b.cx.pointer(STACK));
        old.replace_with(b.cast_pointer(slot, old.ty()));
    }
}
