//! Code generation that both GPU families share.
//!
//! The hardware runs the work-items, their barriers and their lanes, so a kernel only needs its primitives and an
//! entry point. The entry point's parameters are laid out exactly as the argument block is, so that an agent can
//! pass that block unchanged. `nvidia` and `amd` then optimise the module and make the code.

pub mod amd;
mod code_object;
mod conversions;
mod indexing;
mod inlining;
mod narrow_atomics;
mod narrow_stores;
mod null;
pub mod nvidia;
mod products;
mod signal;
mod wrapped_indices;

use std::collections::HashMap;
use std::mem::offset_of;

use ochre_abi::{
    Access, Architecture, ArgInfo, ArgKind, Implicit, KernelInfo, LOCAL_ALIGN, MAX_GROUP_SIZE, POINTER_ALIGN,
};

use crate::llvm::{AttributeLoc, Builder, Module, Opcode, TargetMachine, Type, Value};
use crate::program::library::conversions::Step;
use crate::program::{
    BLOCK_ALIGN, CodeRequest, HIDDEN_BLOCKS, Kernel, LocalLayout, PRIMITIVE, Primitives, Program, calls,
    library, space,
};

/// The primitives that every GPU defines alike.
const PRIMITIVES: &str = include_str!("../../builtins/gpu.ll");

/// The local sizes, for a GPU whose own cannot be used.
const LOCAL_SIZES: &str = include_str!("../../builtins/local_sizes.ll");

/// LLVM's whole pipeline but for its relative lookup tables, which lose their address space.
const OPTIMIZE: &str = "lto-pre-link<O3>";

/// Emits a test of the image argument at an address.
type ImageTest = fn(&Builder, Value) -> Value;

/// How a family of GPUs calls a kernel.
struct Convention {
    architecture: Architecture,
    /// LLVM's number for the calling convention.
    number: u32,
    /// The attribute of a pointer parameter whose pointee is passed by value.
    bytes_attribute: &'static str,
    /// The address space of those bytes.
    bytes_space: u32,
    /// The most bytes of `local` variables that a kernel can declare.
    most_static_local: u32,
    /// Whether kernels look at [`Implicit::guard`].
    guarded: bool,
    /// The synchronisation scope of one device.
    device_scope: &'static str,
    /// Gives the tests for the kinds of image that a kernel is specialised for, the best first.
    image_tests: fn(&KernelInfo) -> &'static [ImageTest],
    /// Emits a step of a conversion, if the family has an instruction for it.
    convert: fn(&Builder, Step) -> Option<Value>,
}

/// What differs between the processors of one family.
struct Generation<'a> {
    /// The family's own primitives.
    primitives: &'a [&'a str],
    /// The work-items in a sub-group.
    lanes: u32,
    /// Whether a fused multiply-add of floats runs at the full rate. That of halves and of doubles always does.
    fuses_floats: bool,
}

/// Makes the whole program.
fn prepare(
    module: Module,
    convention: &Convention,
    Generation { primitives, lanes, fuses_floats }: Generation,
    request: CodeRequest,
) -> Result<Program, String> {
    let ambiguous = null::is_ambiguous(module);
    let counts = ["lanes", "enqueued_lanes"]
        .map(|name| format!("define i32 @{PRIMITIVE}{name}() {{ ret i32 {lanes} }}\n"));
    let counts = counts.concat();
    let primitives = Primitives {
        texts: &[&[PRIMITIVES], primitives, &[&counts]].concat(),
        conversions: &convention.convert,
        fuses: &|ty| fuses_floats || ty != module.context().float(),
    };
    let mut program = Program::new(module, convention.architecture, primitives, request)?;
    for kernel in &mut program.kernels {
        kernel.info.sub_group_size = lanes;
    }
    if program.is_deferred() {
        return Ok(program);
    }
    library::link_pixel_functions(module, library::PIXELS)?;
    if ambiguous {
        null::use_minus_one(module);
    }
    Ok(program)
}

/// Gives each kernel an entry point, and inlines the kernel into it.
fn build_entries(machine: &TargetMachine, program: &mut Program, convention: &Convention) -> Vec<Value> {
    let module = program.module;
    let oversized: Vec<_> =
        program.kernels.iter_mut().map(|kernel| oversized_locals(kernel, convention)).collect();
    let dynamic_local = module.add_variable("ochre_dynamic_local", module.context().bytes(0), space::LOCAL);
    dynamic_local.set_alignment(LOCAL_ALIGN as u32);
    calls::inline_users(HIDDEN_BLOCKS.into_iter().filter_map(|name| module.function(name)));
    let entries: Vec<_> = program.kernels.iter().map(|k| build_entry(k, convention, dynamic_local)).collect();
    machine.run(module, "always-inline");
    for (&entry, layout) in entries.iter().zip(oversized) {
        if let Some(layout) = layout {
            layout.bind(entry, dynamic_local);
        }
    }
    machine.run(module, "globaldce");

    bind_hidden_blocks(program, &entries);
    for instruction in module.instructions() {
        if instruction.is_atomic() && !instruction.is(Opcode::LLVMFence) {
            instruction.set_scope(convention.device_scope);
        }
    }
    entries
}

/// Replaces each call that asks for a hidden block by the parameter of its entry point that holds that block.
fn bind_hidden_blocks(program: &Program, entries: &[Value]) {
    let mut parameters = HashMap::new();
    for (kernel, &entry) in program.kernels.iter().zip(entries) {
        let primitives = kernel.hidden_blocks().into_iter().map(|(primitive, _)| (entry, primitive));
        parameters.extend(primitives.rev().zip(entry.parameters().into_iter().rev()));
    }
    for primitive in HIDDEN_BLOCKS {
        for call in program.module.calls_of(primitive) {
            if let Some(&parameter) = parameters.get(&(call.block().function(), primitive)) {
                call.replace_with(Builder::before(call).cast_pointer(parameter, call.ty()));
            }
        }
    }
}

/// Lays out a kernel's `local` variables at the start of its dynamic local memory, if it cannot declare so many.
fn oversized_locals(kernel: &mut Kernel, convention: &Convention) -> Option<LocalLayout> {
    let layout = Some(LocalLayout::of(kernel)).filter(|layout| layout.size > convention.most_static_local)?;
    kernel.info.extra_dynamic_local =
        layout.size.checked_next_multiple_of(LOCAL_ALIGN as u32).unwrap_or(u32::MAX);
    calls::inline_users(kernel.locals.clone());
    Some(layout)
}

/// The parameter of an entry point that holds the [`Implicit`] block.
fn implicit(entry: Value) -> Value {
    entry.parameter(entry.parameter_count() - 1)
}

fn build_entry(kernel: &Kernel, convention: &Convention, dynamic_local: Value) -> Value {
    let (module, cx) = (kernel.function.module(), kernel.function.context());
    // Indirect arguments have one parameter for them all, which is their address.
    let is_indirect = kernel.info.indirect_size.is_some();
    let args = if is_indirect { &[][..] } else { &kernel.info.args };
    let bytes = cx.pointer(convention.bytes_space);
    let types = args.iter().map(|argument| match argument.kind {
        ArgKind::Value | ArgKind::Image(_) | ArgKind::Sampler | ArgKind::Queue => bytes,
        ArgKind::Global | ArgKind::Constant => cx.pointer(space::GLOBAL),
        ArgKind::Local => cx.int(32),
    });
    let hidden = kernel.hidden_blocks();
    let types = types.chain(is_indirect.then(|| cx.pointer(space::GLOBAL)));
    let types: Vec<_> = types.chain(hidden.iter().map(|_| bytes)).collect();
    let entry = module.add_function(&kernel.info.symbol, cx.void().function(&types));
    entry.set_calling_convention(convention.number);
    entry.add_attribute(AttributeLoc::Function, "nounwind");
    entry.add_attribute(AttributeLoc::Function, "convergent");
    let pass_by_value = |index, size: u64, align: u32| {
        entry.add_type_attribute(AttributeLoc::Parameter(index), convention.bytes_attribute, cx.bytes(size));
        entry.add_number_attribute(AttributeLoc::Parameter(index), "align", align.into());
    };
    for (index, (_, range)) in ((types.len() - hidden.len()) as u32..).zip(hidden) {
        pass_by_value(index, range.len() as u64, align_of::<Implicit>() as u32);
    }
    for (index, argument) in (0..).zip(args) {
        let location = AttributeLoc::Parameter(index);
        if !argument.kind.is_pointer() {
            pass_by_value(index, argument.size.max(1).into(), kernel.argument_alignment(index));
        } else if argument.kind != ArgKind::Local && kernel.function.has_attribute(location, "noalias") {
            entry.add_attribute(location, "noalias");
        }
        if kernel.aligned.contains(&index) {
            entry.add_number_attribute(location, "align", POINTER_ALIGN);
        }
    }

    let b = Builder::at_end(entry.append_block());
    if convention.guarded {
        return_if_cancelled(&b, implicit(entry));
    }
    let dynamic_local = b.offset(dynamic_local, kernel.info.extra_dynamic_local.into());
    let arguments = if is_indirect {
        kernel.arguments_in_memory(&b, entry.parameter(0), BLOCK_ALIGN, dynamic_local)
    } else {
        kernel.arguments(&b, BLOCK_ALIGN, |index, argument| match (argument.kind, entry.parameter(index)) {
            (ArgKind::Constant, pointer) => b.reinterpret_pointer(pointer, space::CONSTANT),
            (ArgKind::Local, offset) => b.offset_by(dynamic_local, offset),
            (_, pointer) => pointer,
        })
    };
    let is_read = |(_, info): &(u32, &ArgInfo)| {
        matches!(info.kind, ArgKind::Image(_)) && info.access == Access::ReadOnly
    };
    let images: Vec<_> = (0..).zip(args).filter(is_read).map(|(index, _)| entry.parameter(index)).collect();
    call_for_images(&b, &images, (convention.image_tests)(&kernel.info), &|| {
        _ = b.call(kernel.function, &arguments)
    });
    b.ret_void();
    entry.add_subprogram();
    entry
}

/// Emits a call of the kernel for each test, which runs if all `images` pass that test, and one for the rest.
///
/// The kernel is inlined at each call, and LLVM specialises that copy for what it then knows. No branch is left
/// between its reads, so their latencies overlap.
fn call_for_images(b: &Builder, images: &[Value], tests: &[ImageTest], call: &dyn Fn()) {
    let all_pass =
        |test: &ImageTest| images.iter().map(|&image| test(b, image)).reduce(|all, one| b.and(all, one));
    match tests.first().and_then(all_pass) {
        Some(condition) => b.if_else(condition, call, || call_for_images(b, images, &tests[1..], call)),
        None => call(),
    }
}

/// Emits a return that is taken if the word at [`Implicit::guard`] is not 0.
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

/// The most work-items in a group of this kernel. The back end limits its registers so that they fit.
fn largest_group(kernel: &Kernel, usual: u32) -> u32 {
    kernel.info.required_items().unwrap_or(usual).min(MAX_GROUP_SIZE)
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

fn stack_slots(module: Module) -> impl Iterator<Item = Value> {
    module.instructions().filter(|instruction| instruction.is(Opcode::LLVMAlloca))
}
