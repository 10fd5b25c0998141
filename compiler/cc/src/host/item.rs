//! Wraps each kernel in a *work-item function*, which runs one work-item.
//!
//! A CPU has no registers that hold a work-item's IDs, and no local memory. So the work-item function takes both
//! as parameters. Every function that uses an ID, a barrier or a `local` variable is inlined into it. The calls of
//! the ID primitives are then replaced with the parameters, and each `local` variable with an offset from one.

use std::ops::Range;

use ochre_abi::{KernelInfo, LOCAL_ALIGN, MAX_GROUP_SIZE};

use super::safety;
use crate::llvm::{AttributeLoc, Builder, TargetMachine, Value};
use crate::program::{BARRIER, Kernel, LocalLayout, PRIMITIVE, Program, calls, space};

/// The index of each parameter. The last four are those of dimension 0, and the other dimensions' follow them.
pub mod parameter {
    /// The address of the argument block.
    pub const ARGUMENTS: u32 = 0;
    pub const LOCAL_MEMORY: u32 = 1;
    /// The work-item's index within the dispatch.
    pub const ITEM: u32 = 2;
    pub const LOCAL_ID: u32 = 3;
    pub const LOCAL_SIZE: u32 = 4;
    pub const GROUP: u32 = 5;

    pub const COUNT: u32 = along(3, ITEM);

    /// The parameter that is to dimension `axis` what `index` is to dimension 0.
    pub const fn along(axis: usize, index: u32) -> u32 {
        index + 4 * axis as u32
    }
}

/// Makes the work-item function of each kernel.
pub fn build(machine: &TargetMachine, program: &Program) -> Vec<Value> {
    let module = program.module;
    let primitives =
        module.functions().into_iter().filter(|f| f.is_declaration() && f.name().starts_with(PRIMITIVE));
    calls::inline_users(primitives.chain(program.kernels.iter().flat_map(|kernel| kernel.locals.clone())));
    calls::inline_users(safety::TRAPS.iter().filter_map(|name| module.function(name)));
    let layouts: Vec<_> = program.kernels.iter().map(LocalLayout::of).collect();
    let items: Vec<_> = program.kernels.iter().map(wrap).collect();
    if let [kernel @ Kernel { has_distinct_buffers: true, .. }] = &program.kernels[..] {
        // Inlining turns `noalias` into marks on the accesses that it can see, so they must be in the kernel by then.
        kernel.function.remove_attribute(AttributeLoc::Function, "alwaysinline");
        kernel.function.add_attribute(AttributeLoc::Function, "noinline");
        machine.run(module, "always-inline,cgscc(inline,function(sroa))");
        calls::force_inline(kernel.function);
    }
    machine.run(module, "always-inline,globaldce");

    for ((kernel, &item), layout) in program.kernels.iter().zip(&items).zip(layouts) {
        item.remove_attribute(AttributeLoc::Function, "alwaysinline");
        layout.bind(item, item.parameter(parameter::LOCAL_MEMORY));
        bind(item, kernel);
        safety::return_at_traps(item);
    }
    items
}

/// Makes a function that loads the kernel's arguments from the argument block, and calls it.
fn wrap(kernel: &Kernel) -> Value {
    let (module, cx) = (kernel.function.module(), kernel.function.context());
    let mut types = vec![cx.pointer(space::PRIVATE), cx.pointer(space::LOCAL)];
    types.extend([[64, 32, 32, 32].map(|bits| cx.int(bits)); 3].concat());
    let item = module.add_function(&format!("item.{}", kernel.info.symbol), cx.void().function(&types));
    item.add_attribute(AttributeLoc::Function, "nounwind");
    item.add_attribute(AttributeLoc::Function, "convergent");
    describe_arguments(item, kernel.info.implicit_offset);

    let b = Builder::at_end(item.append_block());
    let dynamic_local = u64::from(kernel.info.static_local).next_multiple_of(LOCAL_ALIGN as u64);
    let mut arguments = item.parameter(parameter::ARGUMENTS);
    if kernel.info.indirect_size.is_some() {
        arguments = b.load(arguments.ty(), arguments, 1);
    }
    let dynamic_local = b.offset(item.parameter(parameter::LOCAL_MEMORY), dynamic_local);
    let arguments = kernel.arguments_in_memory(&b, arguments, 1, dynamic_local);
    b.call(kernel.function, &arguments);
    b.ret_void();
    item
}

/// Tells LLVM that a function's first parameter, the argument block, can be read at any time.
pub fn describe_arguments(function: Value, implicit_offset: u32) {
    let location = AttributeLoc::Parameter(parameter::ARGUMENTS);
    let size = implicit_offset as usize + size_of::<ochre_abi::Implicit>();
    function.add_number_attribute(location, "dereferenceable", size as u64);
    function.add_attribute(location, "noalias");
    function.add_attribute(location, "readonly");
}

/// The size of a full group, if that is known. The lanes' axis comes first.
pub fn required_size(info: &KernelInfo) -> Option<[u32; 3]> {
    let mut size = info.required_group_size?;
    size.swap(0, info.lane_axis);
    Some(size)
}

/// The same, if no group is smaller. In a non-uniform range, the last one may be.
pub fn fixed_size(info: &KernelInfo) -> Option<[u32; 3]> {
    required_size(info)
        .filter(|size| info.uniform_groups && size.iter().all(|n| (1..=MAX_GROUP_SIZE).contains(n)))
}

/// Replaces the primitives in `item` with its parameters.
fn bind(item: Value, kernel: &Kernel) {
    let b = Builder::at_start(item.entry_block());
    let address = |(primitive, bytes): (_, Range<u32>)| {
        (primitive, b.offset(item.parameter(parameter::ARGUMENTS), bytes.start.into()))
    };
    let hidden: Vec<_> = kernel.hidden_blocks().into_iter().map(address).collect();
    for instruction in item.instructions() {
        let name = instruction.callee().map(Value::name).filter(|name| name != BARRIER).unwrap_or_default();
        if let Some(&(_, block)) = hidden.iter().find(|(primitive, _)| *primitive == name) {
            instruction.replace_with(block);
        } else if let Some(query) = name.strip_prefix(PRIMITIVE).and_then(query_parameter) {
            instruction.replace_with(item.parameter(query));
        }
    }
    bound_parameters(item, kernel);
}

/// Gives each ID and size its range, and replaces those that can have only one value.
fn bound_parameters(item: Value, kernel: &Kernel) {
    let bound = |index, range: Range<u64>| {
        let parameter = item.parameter(index);
        if range.end - range.start == 1 {
            parameter.replace_uses(parameter.ty().constant(range.start));
        }
        item.set_range(index, range);
    };
    let mut axes = [0, 1, 2];
    axes.swap(0, kernel.info.lane_axis);
    for (place, axis) in axes.into_iter().enumerate() {
        let fixed = fixed_size(&kernel.info).map(|size| u64::from(size[place]));
        let extent = fixed.unwrap_or(MAX_GROUP_SIZE.into());
        bound(parameter::along(place, parameter::LOCAL_ID), 0..extent);
        bound(parameter::along(place, parameter::LOCAL_SIZE), fixed.unwrap_or(1)..extent + 1);
        if let Some(range) = &kernel.range {
            let groups = u64::from(range.max_groups(axis));
            bound(parameter::along(place, parameter::GROUP), 0..groups);
            bound(parameter::along(place, parameter::ITEM), 0..groups * extent);
        }
    }
}

/// Makes the parameters of dimension 0 stand for the kernel's [lane axis](KernelInfo::lane_axis), and the other way.
pub fn exchange_axes(item: Value, kernel: &Kernel) {
    if kernel.info.lane_axis == 0 {
        return;
    }
    for first in [parameter::ITEM, parameter::LOCAL_ID, parameter::LOCAL_SIZE, parameter::GROUP] {
        let (one, other) =
            (item.parameter(first), item.parameter(parameter::along(kernel.info.lane_axis, first)));
        let placeholder = Builder::at_start(item.entry_block()).freeze(one.ty().poison());
        one.replace_uses(placeholder);
        other.replace_uses(one);
        placeholder.replace_with(other);
    }
    bound_parameters(item, kernel);
}

/// The parameter that answers a primitive, given its name without the prefix, such as `local_id_y`.
fn query_parameter(name: &str) -> Option<u32> {
    let (query, dimension) = name.rsplit_once('_')?;
    let first = match query {
        "item" => parameter::ITEM,
        "local_id" => parameter::LOCAL_ID,
        "local_size" => parameter::LOCAL_SIZE,
        "group" => parameter::GROUP,
        _ => return None,
    };
    Some(parameter::along("xyz".find(dimension)?, first))
}
