//! Lowers OpenCL C's blocks.
//!
//! Clang makes each block a function, and a *literal* that holds what the block has captured and the function's
//! address. Calls of a block are direct, so the address is dropped. A block that is enqueued or queried also becomes a
//! kernel, whose first argument is a copy of the literal. `builtins/children.cl` then knows it by its index.

use super::{PTX_KERNEL, calls};
use crate::llvm::{AttributeLoc, Builder, Module, Opcode, Value};

/// The metadata of a kernel that is made from a block.
pub const BLOCK: &str = "ochre.block";

/// The library's functions that take a block, each with the index of that operand. The literal is the next.
const FUNCTIONS_WITH_A_BLOCK: [(&str, u32); 8] = [
    ("__enqueue_kernel_basic", 3),
    ("__enqueue_kernel_varargs", 3),
    ("__enqueue_kernel_basic_events", 6),
    ("__enqueue_kernel_events_varargs", 6),
    ("__get_kernel_work_group_size_impl", 0),
    ("__get_kernel_preferred_work_group_size_multiple_impl", 0),
    ("__get_kernel_max_sub_group_size_for_ndrange_impl", 1),
    ("__get_kernel_sub_group_count_for_ndrange_impl", 1),
];

/// The other built-in functions that need a [`ParentBlock`](ochre_abi::ParentBlock).
const EVENT_AND_QUEUE_FUNCTIONS: [&str; 7] = [
    "capture_event_profiling_info",
    "create_user_event",
    "enqueue_marker",
    "get_default_queue",
    "release_event",
    "retain_event",
    "set_user_event_status",
];

const CLK_ENQUEUE_FAILURE: i32 = -101;

/// Whether only a kernel with a [`ParentBlock`](ochre_abi::ParentBlock) can call the function with this symbol.
pub fn needs_parent(symbol: &str) -> bool {
    FUNCTIONS_WITH_A_BLOCK.iter().any(|&(name, _)| name == symbol)
        || EVENT_AND_QUEUE_FUNCTIONS.contains(&calls::source_name(symbol))
}

/// Whether the program enqueues or queries a block.
pub fn has_any(module: Module) -> bool {
    FUNCTIONS_WITH_A_BLOCK.iter().any(|(name, _)| module.function(name).is_some())
}

/// Whether this is the kernel that clang has made for a block. Only the program's own kernels describe their arguments.
pub fn is_clangs_kernel(function: Value) -> bool {
    function.calling_convention() == PTX_KERNEL && function.metadata("kernel_arg_addr_space").is_none()
}

/// Adds the blocks' kernels, in the order of their indices. Only a program that `is_debugged` learns why an enqueue failed.
pub fn lower(module: Module, is_debugged: bool) -> Result<(), String> {
    let cx = module.context();
    let mut blocks = Vec::new();
    for (name, operand) in FUNCTIONS_WITH_A_BLOCK {
        for call in module.function(name).map(calls::callers).unwrap_or_default() {
            let (function, (size, align)) = block_of(call, operand)
                .ok_or("error: a block that is enqueued or queried is not known during the build\n")?;
            let index = blocks.iter().position(|&known| known == function).unwrap_or_else(|| {
                add_kernel(function, size, align);
                blocks.push(function);
                blocks.len() - 1
            });
            let number = cx.i64(size << 32 | index as u64);
            call.set_operand(operand, number.constant_to_pointer(function.ty()));
        }
    }
    for function in module.functions() {
        let symbol = function.name();
        if symbol.contains("_block_invoke") {
            drop_address(function);
        } else if !is_debugged && function.is_declaration() && enqueues(&symbol) {
            calls::callers(function).into_iter().for_each(hide_reason);
        }
    }
    Ok(())
}

fn enqueues(symbol: &str) -> bool {
    needs_parent(symbol) && symbol.contains("enqueue_")
}

/// The function of the block that a call takes, and the size and alignment of its literal.
fn block_of(call: Value, operand: u32) -> Option<(Value, (u64, u32))> {
    let arguments = call.arguments();
    let &[function, literal, ..] = arguments.get(operand as usize..)? else { return None };
    let (literal, _) = literal.constant_base();
    let ty = if literal.is(Opcode::LLVMAlloca) {
        literal.allocated_type()
    } else {
        literal.is_variable().then(|| literal.value_type())?
    };
    let layout = function.is_function().then(|| function.module().layout())?;
    Some((function, (layout.size(ty), literal.alignment().max(1))))
}

/// Adds a kernel that takes the literal by value and calls `function`, whose name it takes over.
fn add_kernel(function: Value, size: u64, align: u32) {
    let (module, name) = (function.module(), function.name());
    function.set_name(&format!("{name}.body"));
    function.set_calling_convention(0);
    let kernel = module.add_function(&name, function.value_type());
    kernel.set_calling_convention(PTX_KERNEL);
    kernel.add_metadata_flag(BLOCK);
    kernel.add_attribute(AttributeLoc::Function, "convergent");
    kernel.add_attribute(AttributeLoc::Function, "nounwind");
    kernel.add_type_attribute(AttributeLoc::Parameter(0), "byval", module.context().bytes(size));
    kernel.add_number_attribute(AttributeLoc::Parameter(0), "align", align.into());
    let b = Builder::at_end(kernel.append_block());
    b.call(function, &kernel.parameters());
    b.ret_void();
}

/// Replaces every use of a function that is not a call of it with a null pointer.
fn drop_address(function: Value) {
    let calls = calls::callers(function);
    function.replace_uses(function.ty().zero());
    for call in calls {
        call.set_operand(call.argument_count(), function);
    }
}

/// Makes every error of an enqueue `CLK_ENQUEUE_FAILURE`.
fn hide_reason(call: Value) {
    let b = Builder::before(call.next().expect("a call does not end a block"));
    let placeholder = b.freeze(call.ty().poison());
    call.replace_uses(placeholder);
    let failure = call.ty().constant(CLK_ENQUEUE_FAILURE as u64);
    placeholder.replace_with(b.select(b.is_zero(call), call, failure));
}
