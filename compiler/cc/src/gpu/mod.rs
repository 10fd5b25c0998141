//! Code for GPUs, where the hardware runs the work-items and a kernel only needs an entry point.

pub mod amd;
mod code_object;
mod null;
pub mod nvidia;
mod products;
mod signal;

use std::mem::offset_of;

use ochre_abi::{Access, ArgInfo, ArgKind, ImageArgument, Implicit, LOCAL_ALIGN};

use crate::llvm::{Builder, Compare, Machine, Module, Opcode, Place, Value};
use crate::program::{BLOCK_ALIGN, IMPLICIT, Kernel, PRIMITIVE, Program, calls, library, space};

/// The primitives that every GPU defines alike.
const PRIMITIVES: &str = include_str!("../../builtins/gpu.ll");

/// LLVM's whole pipeline but for its relative lookup tables, which lose their address space.
const OPTIMIZE: &str = "lto-pre-link<O3>";

/// How a family of GPUs starts a kernel.
struct Convention {
    number: u32,
    /// The attribute that makes a parameter the address of its own bytes.
    bytes_attribute: &'static str,
    /// The address space of those bytes.
    bytes_space: u32,
    /// Whether kernels look at [`Implicit::guard`].
    guarded: bool,
    /// The synchronisation scope of one device.
    device_scope: &'static str,
}

/// Makes the whole program, with a family's own `primitives` and sub-groups of `lanes`.
fn prepare(module: Module, primitives: &[&str], lanes: u32) -> Result<Program, String> {
    let ambiguous = null::is_ambiguous(module);
    let counts = ["lanes", "enqueued_lanes"]
        .map(|name| format!("define i32 @{PRIMITIVE}{name}() {{ ret i32 {lanes} }}\n"));
    let mut program = Program::new(module, &[&[PRIMITIVES], primitives, &[&counts.concat()]].concat())?;
    program.kernels.iter_mut().for_each(|kernel| kernel.info.sub_group_size = lanes);
    library::link_late(module, library::PIXELS)?;
    if ambiguous {
        null::move_aside(module);
    }
    Ok(program)
}

/// Gives each kernel an entry point, whose parameters lie as the argument block does.
fn build_entries(machine: &Machine, program: &Program, convention: &Convention) -> Vec<Value> {
    let module = program.module;
    let dynamic_local = module.add_variable("ochre_dynamic_local", module.context().bytes(0), space::LOCAL);
    dynamic_local.set_alignment(LOCAL_ALIGN as u32);
    calls::inline_users(module.function(IMPLICIT));
    let entries: Vec<_> = program.kernels.iter().map(|k| build_entry(k, convention, dynamic_local)).collect();
    machine.run(module, "always-inline,globaldce");

    for call in module.calls_of(IMPLICIT) {
        let entry = call.block().function();
        call.replace_with(Builder::before(call).cast_pointer(implicit(entry), call.ty()));
    }
    let atomics = module.instructions().filter(|i| i.is_atomic() && !i.is(Opcode::LLVMFence));
    atomics.for_each(|atomic| atomic.set_scope(convention.device_scope));
    entries
}

fn implicit(entry: Value) -> Value {
    entry.parameter(entry.parameter_count() - 1)
}

fn build_entry(kernel: &Kernel, convention: &Convention, dynamic_local: Value) -> Value {
    let (module, cx, args) = (kernel.function.module(), kernel.function.context(), &kernel.info.args);
    let bytes = cx.pointer(convention.bytes_space);
    let types = args.iter().map(|argument| match argument.kind {
        ArgKind::Value | ArgKind::Image(_) | ArgKind::Sampler => bytes,
        ArgKind::Global | ArgKind::Constant => cx.pointer(space::GLOBAL),
        ArgKind::Local => cx.int(32),
    });
    let types: Vec<_> = types.chain([bytes]).collect();
    let entry = module.add_function(&kernel.info.symbol, cx.void().function(&types));
    entry.set_convention(convention.number);
    entry.add_attribute(Place::Function, "nounwind");
    entry.add_attribute(Place::Function, "convergent");
    let holds = |index, size: u64, align: u32| {
        entry.add_type_attribute(Place::Parameter(index), convention.bytes_attribute, cx.bytes(size));
        entry.add_number_attribute(Place::Parameter(index), "align", align.into());
    };
    holds(args.len() as u32, size_of::<Implicit>() as u64, align_of::<Implicit>() as u32);
    for (index, argument) in (0..).zip(args) {
        let place = Place::Parameter(index);
        if matches!(argument.kind, ArgKind::Value | ArgKind::Image(_) | ArgKind::Sampler) {
            holds(index, argument.size.max(1).into(), kernel.argument_alignment(index));
        } else if argument.kind != ArgKind::Local && kernel.function.has_attribute(place, "noalias") {
            entry.add_attribute(place, "noalias");
        }
    }

    let b = Builder::at_end(entry.append_block());
    if convention.guarded {
        return_if_cancelled(&b, implicit(entry));
    }
    let arguments =
        kernel.arguments(&b, BLOCK_ALIGN, |index, argument| match (argument.kind, entry.parameter(index)) {
            (ArgKind::Value | ArgKind::Global | ArgKind::Image(_) | ArgKind::Sampler, pointer) => pointer,
            (ArgKind::Constant, pointer) => b.reinterpret_pointer(pointer, space::CONSTANT),
            (ArgKind::Local, offset) => b.offset_by(dynamic_local, offset),
        });
    let call = || _ = b.call(kernel.function, &arguments);
    match reads_only_bytes(&b, kernel, entry) {
        Some(usual) => b.either(usual, call, call),
        None => call(),
    }
    b.ret_void();
    entry
}

/// Whether all images that a kernel reads have the commonest format, if it reads any. Where LLVM knows
/// that, no branch is left between the reads, and they wait for memory together.
fn reads_only_bytes(b: &Builder, kernel: &Kernel, entry: Value) -> Option<Value> {
    /// The last two bytes of an image that is `CL_RGBA` and `CL_UNORM_INT8`.
    const BYTES: u64 = 0x0205;
    let is_read = |(_, info): &(u32, &ArgInfo)| {
        matches!(info.kind, ArgKind::Image(_)) && info.access == Access::ReadOnly
    };
    let has_bytes = |(index, _)| {
        let format = b.offset(entry.parameter(index), offset_of!(ImageArgument, order) as u64);
        b.compare(Compare::LLVMIntEQ, b.load(b.cx.int(16), format, 2), b.cx.int(16).constant(BYTES))
    };
    (0..).zip(&kernel.info.args).filter(is_read).map(has_bytes).reduce(|all, one| b.and(all, one))
}

fn return_if_cancelled(b: &Builder, implicit: Value) {
    let [check, cancelled, run] = [(); 3].map(|()| b.new_block());
    let field = b.offset(implicit, offset_of!(Implicit, guard) as u64);
    let guard = b.load(b.cx.pointer(space::GLOBAL), field, 8);
    b.branch(b.is_zero(guard), run, check);
    b.move_to_end(check);
    b.branch(b.is_zero(b.load(b.cx.int(32), guard, 4)), run, cancelled);
    b.move_to_end(cancelled);
    b.ret_void();
    b.move_to_end(run);
}

/// The most work-items in a group of this kernel. Registers are shared out so that they fit.
fn largest_group(kernel: &Kernel, limit: u32) -> u32 {
    let required = kernel.info.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    required.unwrap_or(limit).min(limit)
}

fn stack_slots(module: Module) -> impl Iterator<Item = Value> {
    module.instructions().filter(|instruction| instruction.is(Opcode::LLVMAlloca))
}
