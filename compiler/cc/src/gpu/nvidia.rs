//! PTX for NVIDIA GPUs, which the driver compiles when it loads a program.
//!
//! Portable IR is NVPTX's own, so little has to change. After LLVM's optimisation, more calls are inlined
//! (`inlining`), short loops are unrolled, short kernels get a completion store (`signal`), and `constant` pointers become global ones.

use std::mem::offset_of;

use ochre_abi::{
    Architecture, DeviceCode, ImageArgument, KernelInfo, MAX_GROUP_SIZE, OLDEST_NVIDIA_SM, Target,
};

use super::{
    Convention, Generation, OPTIMIZE, build_entries, conversions, indexing, inlining, largest_group,
    narrow_atomics, narrow_stores, prepare, products, signal, wrapped_indices,
};
use crate::frontend::{MAX_REGISTERS, VERBOSE};
use crate::listing::Listing;
use crate::llvm::{Block, Builder, Linkage, Module, Opcode, Processor, TargetMachine, Value};
use crate::program::{CodeRequest, PTX_KERNEL, Purpose, blocks, calls, control_flow, space};

/// Compute capabilities, each with the oldest version of PTX that has it and `activemask`. The driver compiles
/// PTX for any later GPU, and OpenCL C needs nothing that came after these. Inline assembly may, so for a program
/// that has some, the agent raises both numbers to the GPU's and the driver's own.
const GENERATIONS: [(u32, u32); 6] =
    [(OLDEST_NVIDIA_SM, 63), (61, 63), (70, 63), (75, 63), (80, 70), (90, 78)];

/// The most instructions in a loop that is unrolled.
const UNROLL_LIMIT: usize = 100;

const WARP: u32 = 32;

const CONVENTION: Convention = Convention {
    architecture: Architecture::Nvptx,
    number: PTX_KERNEL,
    bytes_attribute: "byval",
    bytes_space: space::PRIVATE,
    most_static_local: 48 << 10,
    guarded: false,
    device_scope: "device",
    image_tests: |info| {
        if info.hardware_filtering { &[has_both_textures, has_texture] } else { &[has_texture] }
    },
    convert: conversions::on_nvidia,
};

fn has_texture(b: &Builder, image: Value) -> Value {
    b.is_nonzero(b.load(b.cx.int(32), b.offset(image, offset_of!(ImageArgument, texture) as u64), 4))
}

fn has_both_textures(b: &Builder, image: Value) -> Value {
    let handle =
        b.load(b.cx.int(32), b.offset(image, offset_of!(ImageArgument, filtering_texture) as u64), 4);
    b.and(has_texture(b, image), b.is_nonzero(handle))
}

pub fn processor(sm: u32) -> Result<Processor, String> {
    let Some((generation, version)) = GENERATIONS.into_iter().rfind(|&(generation, _)| generation <= sm)
    else {
        return Err(format!("error: sm_{sm} is older than sm_{OLDEST_NVIDIA_SM}\n"));
    };
    Ok(Processor {
        triple: "nvptx64-nvidia-cuda",
        name: format!("sm_{generation}"),
        features: format!("+ptx{version}"),
    })
}

pub fn generate(
    module: Module,
    sm: u32,
    request: CodeRequest,
    listing: &mut Listing,
) -> Result<DeviceCode, String> {
    let machine = TargetMachine::new(&processor(sm)?);
    let mut primitives = vec![
        include_str!("../../builtins/nvidia.ll"),
        include_str!("../../builtins/nvidia_lanes.ll"),
        include_str!("../../builtins/nvidia_textures.ll"),
    ];
    if (Target::Nvidia { sm }).has_dot_products() {
        primitives.push(include_str!("../../builtins/nvidia_dot.ll"));
    }
    if sm >= 80 {
        primitives.insert(0, include_str!("../../builtins/nvidia_reduce.ll"));
    }
    if !matches!(request.purpose, Purpose::Kernel(_)) && blocks::has_any(module) {
        primitives.splice(..0, [include_str!("../../builtins/nvidia_folded.ll"), super::LOCAL_SIZES]);
    }
    let generation = Generation { primitives: &primitives, lanes: WARP, fuses_floats: true };
    let mut program = prepare(module, &CONVENTION, generation, request)?;
    if program.is_deferred() {
        return program.finish(Vec::new());
    }
    machine.retarget(module);
    // The options are on the kernels' functions, which are about to be inlined and deleted.
    let is_verbose = program.kernels.iter().any(|kernel| kernel.function.metadata(VERBOSE).is_some());
    let max_registers: Vec<_> =
        program.kernels.iter().map(|kernel| kernel.function.string_attribute(MAX_REGISTERS)).collect();
    let entries = build_entries(&machine, &mut program, &CONVENTION);
    for ((kernel, entry), max_registers) in program.kernels.iter().zip(&entries).zip(max_registers) {
        // Without `maxntid`, the driver may use so many registers that a large group cannot run. The agent then
        // loads a second, register-limited copy of the program. That copy would have its own program-scope
        // variables, so a kernel that uses any is limited from the start.
        // A variant always has a group size, but the user's limit on registers must still apply.
        let prefers_max_registers = kernel.range.is_some() && max_registers.is_some();
        if kernel.info.required_group_size.is_some() && !prefers_max_registers || kernel.has_variables {
            entry.set_string_attribute("nvvm.maxntid", &largest_group(kernel, MAX_GROUP_SIZE).to_string());
        } else if let Some(count) = max_registers {
            // PTX does not allow both limits on one kernel.
            entry.set_string_attribute(MAX_REGISTERS, &count);
        }
    }
    machine.run(module, OPTIMIZE);
    inlining::inline_calls_with_pointers(&machine, module, &entries);
    unroll_inner_loops(&machine, module);
    for (kernel, &entry) in program.kernels.iter_mut().zip(&entries) {
        // Before sm_70, a barrier does not work in a warp that has diverged.
        kernel.info.signals = sm >= 70 && signal::add_completion_store(entry)?;
        let reached = calls::reachable(entry)?;
        let locals =
            reached.iter().filter(|global| global.ty().points_into(space::LOCAL) && !global.is_declaration());
        let slots = reached
            .iter()
            .filter(|global| global.is_function())
            .flat_map(|function| function.instructions())
            .filter(|instruction| instruction.is(Opcode::LLVMAlloca));
        let size = |sum: u64, (value, ty): (Value, _)| {
            sum.next_multiple_of(value.alignment().max(1).into()) + module.layout().size(ty)
        };
        let static_local = locals
            .map(|&local| (local, local.value_type()))
            .fold(kernel.info.extra_dynamic_local.into(), size);
        kernel.info.static_local = static_local.try_into().unwrap_or(u32::MAX);
        kernel.info.private_size = slots.map(|slot| (slot, slot.allocated_type())).fold(0, size);
        if is_verbose {
            let KernelInfo { name, static_local, private_size, .. } = &kernel.info;
            listing.remarks += &format!(
                "remark: kernel '{name}' declares {static_local} bytes of local memory and {private_size} of private arrays\n"
            );
        }
    }
    move_constants_to_global(module);
    machine.run(module, "function(instcombine<no-verify-fixpoint>)");
    products::restore_multiply_adds(module);
    indexing::keep_vectors_in_registers(module);
    narrow_atomics::hide_addresses(module, "mov.b64 $0, $1;", "=l,l");
    wrapped_indices::protect(module);
    // In a cycle with several entries, NVIDIA's assembler takes work-items that have diverged to run together.
    for function in module.definitions() {
        control_flow::make_reducible(&machine, function);
    }
    listing.capture(&machine, module)?;
    program.finish(narrow_stores::truncate_explicitly(&machine.assembly(module)?))
}

/// Unrolls the single-block loops that have a load and that LLVM left rolled because of their length. The
/// loads of several iterations can then be in flight together.
fn unroll_inner_loops(machine: &TargetMachine, module: Module) {
    for function in module.functions() {
        let should_unroll = |block: &Block| {
            let code = block.instructions();
            block.successors().contains(block)
                && !block.terminator().has_metadata("llvm.loop")
                && code.len() <= UNROLL_LIMIT
                && code.iter().any(|instruction| instruction.is(Opcode::LLVMLoad))
        };
        let loops: Vec<_> = function.blocks().into_iter().filter(should_unroll).collect();
        if !loops.is_empty() {
            for block in loops {
                block.terminator().unroll_by(4);
            }
            machine.run_on(function, "loop-unroll<O3>,instcombine<no-verify-fixpoint>,simplifycfg");
        }
    }
}

/// Makes every `constant` pointer a global address. PTX's own constant space cannot hold buffers.
fn move_constants_to_global(module: Module) {
    let cx = module.context();
    for old in module.variables().into_iter().filter(|variable| variable.ty().points_into(space::CONSTANT)) {
        let new = module.add_variable("_constant", old.value_type(), space::GLOBAL);
        new.set_initializer(old.initializer().unwrap_or(old.value_type().zero()));
        new.set_linkage(Linkage::LLVMInternalLinkage);
        new.set_constant(true);
        new.set_alignment(old.alignment());
        old.replace_uses(new.constant_to_int(cx.int(64)).constant_to_pointer(old.ty()));
        old.erase_variable();
    }
    for instruction in module.instructions() {
        let b = Builder::before(instruction);
        let is_constant = |index| instruction.operand(index).ty().points_into(space::CONSTANT);
        let global = |index| b.reinterpret_pointer(instruction.operand(index), space::GLOBAL);
        if instruction.is(Opcode::LLVMLoad) && is_constant(0) {
            instruction.set_operand(0, global(0));
            if !instruction.is_volatile_access() {
                instruction.add_metadata_flag("invariant.load");
            }
        } else if (instruction.calls("llvm.memcpy") || instruction.calls("llvm.memmove")) && is_constant(1) {
            let copy = b.copy(instruction.operand(0), 1, global(1), 1, instruction.operand(2));
            let is_volatile = instruction.operand(3);
            copy.set_operand(3, is_volatile);
            instruction.erase();
        }
    }
}
