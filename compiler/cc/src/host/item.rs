//! Wraps each kernel in a *work-item function*, which runs one work-item.
//!
//! A CPU has no registers that hold a work-item's IDs, and no local memory. So the work-item function takes both
//! as parameters. Every function that uses an ID, a barrier or a `local` variable is inlined into it. The calls of
//! the ID primitives are then replaced with the parameters, and each `local` variable with an offset from one.

use ochre_abi::{KernelInfo, LOCAL_ALIGN, MAX_GROUP_SIZE};

use super::safety;
use crate::llvm::{AttributeLoc, Builder, TargetMachine, Value};
use crate::program::{BARRIER, IMPLICIT, Kernel, LocalLayout, PRIMITIVE, Program, calls, space};

/// The index of each parameter. `LOCAL_ID`, `LOCAL_SIZE` and `GROUP` are each the first of an x, a y and a z.
pub mod parameter {
    /// The address of the argument block.
    pub const ARGUMENTS: u32 = 0;
    pub const LOCAL_MEMORY: u32 = 1;
    /// The work-item's index along dimension 0 within the dispatch.
    pub const ITEM_X: u32 = 2;
    pub const LOCAL_ID: u32 = 3;
    pub const LOCAL_SIZE: u32 = 6;
    pub const GROUP: u32 = 9;
    pub const COUNT: u32 = 12;
}

/// Makes the work-item function of each kernel, and sets the kernel's `static_local`.
pub fn build(machine: &TargetMachine, program: &mut Program) -> Vec<Value> {
    let module = program.module;
    let primitives =
        module.functions().into_iter().filter(|f| f.is_declaration() && f.name().starts_with(PRIMITIVE));
    calls::inline_users(primitives.chain(program.kernels.iter().flat_map(|kernel| kernel.locals.clone())));
    calls::inline_users(safety::TRAPS.iter().filter_map(|name| module.function(name)));
    let mut layouts = Vec::new();
    let mut items = Vec::new();
    for kernel in &mut program.kernels {
        let layout = LocalLayout::of(kernel);
        kernel.info.static_local = layout.size;
        layouts.push(layout);
        items.push(wrap(kernel));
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
    let mut types = vec![cx.pointer(space::PRIVATE), cx.pointer(space::LOCAL), cx.int(64)];
    types.resize(parameter::COUNT as usize, cx.int(32));
    let item = module.add_function(&format!("item.{}", kernel.info.symbol), cx.void().function(&types));
    item.add_attribute(AttributeLoc::Function, "nounwind");
    item.add_attribute(AttributeLoc::Function, "convergent");
    describe_arguments(item, kernel.info.implicit_offset);
    for dimension in 0..3 {
        item.set_range(parameter::LOCAL_ID + dimension, 0..MAX_GROUP_SIZE.into());
        item.set_range(parameter::LOCAL_SIZE + dimension, 1..u64::from(MAX_GROUP_SIZE) + 1);
    }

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

/// The size of every group, if that is known. In a non-uniform range, the last group may be smaller.
pub fn fixed_size(info: &KernelInfo) -> Option<[u32; 3]> {
    info.required_group_size
        .filter(|size| info.uniform_groups && size.iter().all(|n| (1..=MAX_GROUP_SIZE).contains(n)))
}

/// Replaces the primitives in `item` with its parameters.
fn bind(item: Value, kernel: &Kernel) {
    let b = Builder::at_start(item.entry_block());
    let implicit = b.offset(item.parameter(parameter::ARGUMENTS), kernel.info.implicit_offset.into());
    for instruction in item.instructions() {
        let name = instruction.callee().map(Value::name).filter(|name| name != BARRIER).unwrap_or_default();
        if name == IMPLICIT {
            instruction.replace_with(implicit);
        } else if let Some(query) = name.strip_prefix(PRIMITIVE).and_then(query_parameter) {
            instruction.replace_with(item.parameter(query));
        }
    }
    for (dimension, extent) in (0..).zip(fixed_size(&kernel.info).into_iter().flatten()) {
        item.parameter(parameter::LOCAL_SIZE + dimension).replace_uses(b.cx.i32(extent));
        item.set_range(parameter::LOCAL_ID + dimension, 0..extent.into());
    }
}

/// The parameter that answers a primitive, given its name without the prefix, such as `local_id_y`.
fn query_parameter(name: &str) -> Option<u32> {
    let (query, dimension) = name.rsplit_once('_')?;
    let first = match query {
        "item" => parameter::ITEM_X,
        "local_id" => parameter::LOCAL_ID,
        "local_size" => parameter::LOCAL_SIZE,
        "group" => parameter::GROUP,
        _ => return None,
    };
    Some(first + "xyz".find(dimension)? as u32)
}
