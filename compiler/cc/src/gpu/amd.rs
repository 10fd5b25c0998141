//! Code objects for AMD GPUs.
//!
//! Portable IR differs from AMD's in two ways: AMD's stack has an address space of its own, and its `local`
//! pointers have 4 bytes. So everything is inlined, offsets that depend on the pointer size are fixed in bytes,
//! and the stack slots are moved. LLVM then makes a relocatable object, which `code_object` links.

use std::mem::offset_of;

use ochre_abi::{AMD_PROCESSORS, Architecture, DeviceCode, ImageArgument, MAX_AMD_GROUP_SIZE, Target};

use super::{
    Convention, Generation, OPTIMIZE, build_entries, code_object, conversions, holds_local_pointer,
    largest_group, narrow_atomics, prepare, stack_slots, wrapped_indices,
};
use crate::listing::Listing;
use crate::llvm::{AttributeLoc, Builder, IntPredicate, Module, Opcode, Processor, TargetMachine, Value};
use crate::program::{CodeRequest, address, calls, control_flow, space};

/// AMD's address space for the stack. Space 0, which is private in portable IR, is AMD's flat space.
const STACK: u32 = 5;

const CONVENTION: Convention = Convention {
    architecture: Architecture::Amdgcn,
    number: 91,
    bytes_attribute: "byref",
    bytes_space: space::CONSTANT,
    most_static_local: u32::MAX,
    guarded: true,
    device_scope: "agent",
    image_tests: |_| &[is_rgba8],
    convert: conversions::on_amd,
};

fn is_rgba8(b: &Builder, image: Value) -> Value {
    /// The order and the type of an image that is `CL_RGBA` and `CL_UNORM_INT8`.
    const RGBA8: u64 = 0x0205;
    let format = b.load(b.cx.int(16), b.offset(image, offset_of!(ImageArgument, order) as u64), 2);
    b.compare(IntPredicate::LLVMIntEQ, format, format.ty().constant(RGBA8))
}

pub fn processor(name: &str) -> Result<Processor, String> {
    if !AMD_PROCESSORS.contains(&name) {
        return Err(format!("error: the AMD processor {name} is not supported\n"));
    }
    Ok(Processor { triple: "amdgcn-amd-amdhsa", name: name.to_owned(), features: String::new() })
}

pub fn generate(
    module: Module,
    processor: &str,
    request: CodeRequest,
    listing: &mut Listing,
) -> Result<DeviceCode, String> {
    let machine = TargetMachine::new(&self::processor(processor)?);
    let mut primitives = vec![
        include_str!("../../builtins/amd.ll"),
        include_str!("../../builtins/amd_lanes.ll"),
        super::LOCAL_SIZES,
    ];
    if (Target::Amd { processor: processor.to_owned() }).has_dot_products() {
        primitives.push(include_str!("../../builtins/amd_dot.ll"));
    }
    // Later processors can also run wavefronts of 64, but LLVM makes those of 32.
    let lanes = if processor.starts_with("gfx9") { 64 } else { 32 };
    let fuses_floats = !["gfx900", "gfx902", "gfx904", "gfx909", "gfx90c"].contains(&processor);
    let generation = Generation { primitives: &primitives, lanes, fuses_floats };
    let mut program = prepare(module, &CONVENTION, generation, request)?;
    if program.is_deferred() {
        return program.finish(Vec::new());
    }
    // With no calls left, only stack slots need a new address space, and the stack has a fixed size.
    for function in module.definitions() {
        calls::force_inline(function);
    }
    let entries = build_entries(&machine, &mut program, &CONVENTION);
    for (kernel, entry) in program.kernels.iter().zip(&entries) {
        entry.set_string_attribute(
            "amdgpu-flat-work-group-size",
            &format!("1,{}", largest_group(kernel, MAX_AMD_GROUP_SIZE)),
        );
        entry.set_string_attribute("uniform-work-group-size", "true");
        // The argument block ends with Ochre's `Implicit`, and not with AMD's hidden arguments.
        entry.set_string_attribute("amdgpu-no-implicitarg-ptr", "");
        entry.add_attribute(AttributeLoc::Function, "norecurse");
    }
    allow_native_atomics(module);
    machine.run(module, "function(sroa)");
    keep_portable_layout(module);
    move_stack_slots(module);
    machine.retarget(module);
    module.add_flag("amdhsa_code_object_version", 500);
    machine.run(module, &format!("{OPTIMIZE},amdgpu-attributor"));
    check_stack_slots(module)?;
    narrow_atomics::hide_addresses(module, "", "=v,0");
    wrapped_indices::protect(module);
    for &entry in &entries {
        prepare_for_structurizer(&machine, entry);
    }

    listing.capture(&machine, module)?;
    let object = machine.object(module)?;
    let fault = |error| format!("error: cannot link the code object: {error}\n");
    for kernel in &mut program.kernels {
        let (local, private) = code_object::segment_sizes(&object, &kernel.info.symbol).map_err(fault)?;
        (kernel.info.static_local, kernel.info.private_size) = (local, private.into());
        kernel.info.registers = Some(code_object::registers(&object, &kernel.info.symbol).map_err(fault)?);
    }
    program.finish(code_object::link(&object).map_err(fault)?)
}

/// Without these marks, most atomics become loops of compare-and-swap, which is all that PCIe passes on beside
/// addition. Buffers are coarse-grained, so their atomics are done in the GPU's own cache. Printing only adds.
fn allow_native_atomics(module: Module) {
    for atomic in module.instructions().filter(|instruction| instruction.is(Opcode::LLVMAtomicRMW)) {
        atomic.add_metadata_flag("amdgpu.no.fine.grained.memory");
        atomic.add_metadata_flag("amdgpu.no.remote.memory");
    }
}

/// The back end refuses a stack that is too large, but only after it has cut each variable's size to 32 bits.
fn check_stack_slots(module: Module) -> Result<(), String> {
    match stack_slots(module).map(|slot| module.layout().size(slot.allocated_type())).max() {
        Some(size) if size > i32::MAX as u64 => Err(format!(
            "error: a variable takes {size} bytes of private memory, which is more than the GPU has\n"
        )),
        _ => Ok(()),
    }
}

/// Works around the faults that [`control_flow`] describes. The back end optimises a little more before it
/// structurises, so the workaround must outlast that.
fn prepare_for_structurizer(machine: &TargetMachine, entry: Value) {
    control_flow::make_reducible(machine, entry);
    // The back end may sink any instruction into the `else` block.
    for block in control_flow::prevent_hoisting(entry, |value, _| value.is_instruction()) {
        // It would remove a block that is empty, and merge one whose address is not taken. Neither emits code.
        Builder::at_start(block).intrinsic("llvm.sideeffect", &[], &[]);
        entry.take_address_of(block);
    }
}

/// Fixes in bytes the offsets that would otherwise change, since a `local` pointer shrinks to 4 bytes.
fn keep_portable_layout(module: Module) {
    let geps = module.instructions().filter(|instruction| instruction.is(Opcode::LLVMGetElementPtr));
    for gep in geps.filter(|gep| holds_local_pointer(gep.source_type())) {
        let b = Builder::before(gep);
        gep.replace_with(b.offset_by(gep.operand(0), address::emit_byte_offset(&b, gep)));
    }
}

/// Moves each stack slot to AMD's private address space, and casts it back to a generic pointer.
fn move_stack_slots(module: Module) {
    for marker in module.instructions().filter(|instruction| instruction.calls("llvm.lifetime.")) {
        marker.erase();
    }
    for old in stack_slots(module) {
        let (b, ty) = (Builder::before(old), old.allocated_type());
        let ty = if holds_local_pointer(ty) { b.cx.bytes(module.layout().size(ty)) } else { ty };
        let slot = b.alloca(ty, old.alignment());
        slot.set_type(b.cx.pointer(STACK));
        old.replace_with(b.cast_pointer(slot, old.ty()));
    }
}
