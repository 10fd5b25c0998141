//! A kernel's arguments and attributes, from the metadata that clang leaves.

use llvm_sys::LLVMTypeKind::{LLVMDoubleTypeKind, LLVMFloatTypeKind, LLVMHalfTypeKind};
use ochre_abi::{
    Access, ArgInfo, ArgKind, Bounds, CheckBlock, Checks, ImageArgument, ImageType, Implicit, KernelInfo,
    MAX_ARGUMENT_BLOCK, MAX_ARGUMENT_BYTES, ParentBlock,
};

use super::{Kernel, PTX_KERNEL, blocks, calls, space};
use crate::frontend::{HARDWARE_FILTERING, UNOPTIMIZED};
use crate::llvm::{AttributeLoc, Module, Type, Value};

/// The largest alignment of an argument in the argument block. No GPU aligns the block itself further.
pub const BLOCK_ALIGN: u32 = 16;

/// The most arguments whose bounds are in the argument block. Further ones are looked up by their address.
const MAX_BOUNDS: usize = 128;

/// Describes the kernels that a module defines.
pub fn describe_all(module: Module, has_check_block: bool) -> Result<Vec<Kernel>, String> {
    let (declared, defined): (Vec<_>, Vec<_>) =
        module.functions().into_iter().partition(|f| f.is_declaration());
    let has_queues = declared.iter().any(|function| blocks::needs_parent(&function.name()));
    let kernels = defined.into_iter().filter(|function| function.calling_convention() == PTX_KERNEL);
    kernels.map(|kernel| describe(kernel, has_check_block, has_queues)).collect()
}

fn describe(function: Value, has_check_block: bool, has_queues: bool) -> Result<Kernel, String> {
    let name = function.name();
    let (mut args, mut end) = (Vec::new(), 0u64);
    for index in 0..function.parameter_count() {
        let mut argument = argument(function, index);
        end = end.next_multiple_of(alignment(function, index).min(BLOCK_ALIGN).into());
        argument.offset = end as u32;
        end += u64::from(argument.size.max(1));
        args.push(argument);
    }
    if end > MAX_ARGUMENT_BYTES as u64 {
        return Err(format!(
            "error: the arguments of kernel '{name}' take more than {MAX_ARGUMENT_BYTES} bytes\n"
        ));
    }
    let size = (end as usize).next_multiple_of(align_of::<Implicit>());
    let is_pointer = |&index: &u32| args[index as usize].kind.is_pointer();
    let pointers = Vec::from_iter((0..function.parameter_count()).filter(is_pointer).take(MAX_BOUNDS));
    let check_size =
        if has_check_block { size_of::<CheckBlock>() + pointers.len() * size_of::<Bounds>() } else { 0 };
    let is_parent = is_parent(function, &args, has_queues)?;
    let parent_size = if is_parent { size_of::<ParentBlock>() } else { 0 };
    // An image is the address of its argument. A block may capture that, so it must outlast the launch.
    let lends_images = is_parent && args.iter().any(|argument| matches!(argument.kind, ArgKind::Image(_)));
    let is_indirect =
        lends_images || size + parent_size + check_size + size_of::<Implicit>() > MAX_ARGUMENT_BLOCK;
    let after_arguments = if is_indirect { size_of::<u64>() } else { size } as u32;
    let offset = after_arguments + parent_size as u32;
    let info = KernelInfo {
        symbol: symbol(&name),
        name,
        args,
        implicit_offset: offset + check_size as u32,
        checks: has_check_block.then(|| Box::new(Checks { offset, pointers, ..Checks::default() })),
        parent_offset: is_parent.then_some(after_arguments),
        is_block: function.metadata(blocks::BLOCK).is_some(),
        indirect_size: is_indirect.then_some(size as u32),
        required_group_size: group_size(function, "reqd_work_group_size"),
        uniform_groups: function
            .string_attribute("uniform-work-group-size")
            .is_some_and(|value| value == "true"),
        hardware_filtering: may_use_hardware_filtering(function)?,
        attributes: attributes(function),
        sub_group_size: 1,
        required_sub_group_size: number(function, "intel_reqd_sub_group_size"),
        required_sub_groups: number(function, "ochre.sub_groups"),
        ..KernelInfo::default()
    };
    Ok(Kernel {
        function,
        info,
        required_lanes: required_lanes(function)?,
        scalar_because: function.metadata(UNOPTIMIZED).map(|_| "it is built with -cl-opt-disable"),
        locals: Vec::new(),
        has_variables: false,
        range: None,
        has_distinct_buffers: false,
        aligned: Vec::new(),
    })
}

/// Whether a kernel has a queue or an event of the device. `has_queues` says whether any kernel of its module may.
fn is_parent(function: Value, args: &[ArgInfo], has_queues: bool) -> Result<bool, String> {
    let needs_parent = |global: &Value| global.is_declaration() && blocks::needs_parent(&global.name());
    Ok(args.iter().any(|argument| argument.kind == ArgKind::Queue)
        || has_queues && calls::reachable(function)?.iter().any(needs_parent))
}

/// A name that every assembler takes, and that no library function has.
fn symbol(name: &str) -> String {
    let spell = |c: char| {
        if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("${:x}$", u32::from(c)) }
    };
    format!("ochre_{}", name.chars().map(spell).collect::<String>())
}

/// How an argument is passed, and the type that stands for it in the block.
fn passing(function: Value, index: u32) -> (ArgKind, Type) {
    let ty = function.parameter(index).ty();
    let (cx, name) = (ty.context(), argument_text(function, index, "kernel_arg_base_type"));
    if let Some(image) = image_type(&name) {
        return (ArgKind::Image(image), cx.int(64).array(size_of::<ImageArgument>() as u64 / 8));
    }
    match ty.is_pointer().then(|| ty.pointer_space()) {
        Some(_) if name == "sampler_t" => (ArgKind::Sampler, cx.int(32)),
        Some(_) if name == "queue_t" => (ArgKind::Queue, ty),
        Some(space::GLOBAL) => (ArgKind::Global, ty),
        Some(space::CONSTANT) => (ArgKind::Constant, ty),
        Some(space::LOCAL) => (ArgKind::Local, cx.int(32)),
        _ => (ArgKind::Value, function.type_attribute(AttributeLoc::Parameter(index), "byval").unwrap_or(ty)),
    }
}

fn image_type(name: &str) -> Option<ImageType> {
    Some(match name {
        "image1d_t" => ImageType::OneD,
        "image1d_buffer_t" => ImageType::OneDBuffer,
        "image1d_array_t" => ImageType::OneDArray,
        "image2d_t" | "image2d_depth_t" => ImageType::TwoD,
        "image2d_array_t" | "image2d_array_depth_t" => ImageType::TwoDArray,
        "image3d_t" => ImageType::ThreeD,
        _ => return None,
    })
}

/// One argument's entry in a list of the function's metadata.
fn argument_text(function: Value, index: u32, key: &str) -> String {
    function.metadata(key).and_then(|all| Some(all.get(index as usize)?.text())).unwrap_or_default()
}

/// The alignment that an argument's type asks for.
pub fn alignment(function: Value, index: u32) -> u32 {
    let (kind, ty) = passing(function, index);
    let stated =
        function.number_attribute(AttributeLoc::Parameter(index), "align").filter(|_| kind == ArgKind::Value);
    stated.map_or(function.module().layout().align(ty), |align| align as u32)
}

fn argument(function: Value, index: u32) -> ArgInfo {
    let text = |key| argument_text(function, index, key);
    let (kind, ty) = passing(function, index);
    let qualifiers = text("kernel_arg_type_qual");
    ArgInfo {
        kind,
        offset: 0,
        size: function.module().layout().size(ty).try_into().unwrap_or(u32::MAX),
        name: text("kernel_arg_name"),
        type_name: text("kernel_arg_type"),
        access: match &*text("kernel_arg_access_qual") {
            "read_only" => Access::ReadOnly,
            "write_only" => Access::WriteOnly,
            "read_write" => Access::ReadWrite,
            _ => Access::None,
        },
        is_integer: kind == ArgKind::Value && function.parameter(index).ty().scalar().is_plain_int(),
        is_const: qualifiers.contains("const"),
        is_restrict: qualifiers.contains("restrict"),
        is_volatile: qualifiers.contains("volatile"),
        is_pipe: qualifiers.contains("pipe"),
    }
}

fn number(function: Value, key: &str) -> Option<u32> {
    Some(function.metadata(key)?.first()?.signed_value() as u32)
}

/// The sub-group size that a kernel requires. It is ignored if the kernel calls no sub-group function.
fn required_lanes(function: Value) -> Result<Option<u32>, String> {
    let Some(lanes) = number(function, "intel_reqd_sub_group_size") else { return Ok(None) };
    let is_sub_group_function =
        |global: &Value| global.is_declaration() && global.name().contains("sub_group");
    Ok(calls::reachable(function)?.iter().any(is_sub_group_function).then_some(lanes))
}

/// Whether the options allow it, and the kernel samples a 2D image at coordinates that are floats.
fn may_use_hardware_filtering(function: Value) -> Result<bool, String> {
    let may_filter = |global: &Value| global.name().ends_with("_ro11ocl_samplerDv2_f");
    Ok(function.metadata(HARDWARE_FILTERING).is_some() && calls::reachable(function)?.iter().any(may_filter))
}

fn group_size(function: Value, key: &str) -> Option<[u32; 3]> {
    let sizes: [Value; 3] = function.metadata(key)?.try_into().ok()?;
    Some(sizes.map(|size| size.signed_value() as u32))
}

fn attributes(function: Value) -> String {
    let sizes = ["reqd_work_group_size", "work_group_size_hint"]
        .map(|key| group_size(function, key).map(|[x, y, z]| format!("{key}({x},{y},{z})")));
    let hint = function.metadata("vec_type_hint");
    let hint = hint.map(|hint| format!("vec_type_hint({})", type_name(hint[0].ty(), !hint[1].is_zero())));
    let lanes =
        number(function, "intel_reqd_sub_group_size").map(|n| format!("intel_reqd_sub_group_size({n})"));
    sizes.into_iter().chain([hint, lanes]).flatten().collect::<Vec<_>>().join(" ")
}

fn type_name(ty: Type, signed: bool) -> String {
    let scalar = ty.scalar();
    let name = match scalar.kind() {
        LLVMHalfTypeKind => "half",
        LLVMFloatTypeKind => "float",
        LLVMDoubleTypeKind => "double",
        _ if scalar.bits() == 8 => "char",
        _ if scalar.bits() == 16 => "short",
        _ if scalar.bits() == 32 => "int",
        _ => "long",
    };
    let sign = if scalar.is_int() && !signed { "u" } else { "" };
    let length = if ty.is_vector() { ty.components().to_string() } else { String::new() };
    format!("{sign}{name}{length}")
}
