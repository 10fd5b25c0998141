//! Prepares a program that is built with `-g` or with checks.
//!
//! On the CPU, `-g` keeps the usual passes, on which the later steps rely. But it makes every access of the program's
//! own functions volatile. Each variable then stays in its stack slot, and the statements keep their order.

use std::collections::HashSet;

use ochre_abi::{Architecture, CheckLevel};

use super::{KERNEL_BODY, Kernel, Program, calls, checks, printf};
use crate::frontend::DEBUGGED;
use crate::llvm::{Builder, Module, Value};

/// The variables that a debugger shows in each kernel, in the order of `__ochre_debug_id`.
const IDS: [&str; 3] = ["global_id", "local_id", "group_id"];

/// Whether any part of the program is built with `-g`.
pub fn is_wanted(module: Module) -> bool {
    module.definitions().into_iter().any(|function| function.metadata(DEBUGGED).is_some())
}

/// Clang describes the functions that are only declared too. Such a description would be wrong for the library's definition.
pub fn forget_declarations(module: Module) {
    module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
        .for_each(Value::strip_debug_info);
}

/// Whether kernels tell the runtime of each access, so that it can find races.
pub fn watches_races(level: CheckLevel, architecture: Architecture) -> bool {
    (level, architecture) == (CheckLevel::All, Architecture::X86)
}

/// Adds what `-g` and the checks need. `own` has the program's own functions and variables.
pub fn instrument(
    program: &mut Program,
    own: &HashSet<Value>,
    architecture: Architecture,
    level: CheckLevel,
) {
    let (module, is_debugged) = (program.module, is_wanted(program.module));
    if architecture == Architecture::X86 {
        print_at_once(module);
    }
    if is_debugged {
        name_kernels(&program.kernels);
    }
    if level != CheckLevel::Off {
        checks::add(&mut program.kernels, own, watches_races(level, architecture));
    }
    if is_debugged {
        keep_debug_info(module, &mut program.kernels, own, architecture);
    }
}

/// Makes `printf` on the CPU print at once, so that a later crash loses nothing.
fn print_at_once(module: Module) {
    for call in module.calls_of(printf::PRINT) {
        call.replace_with(Builder::before(call).call_named(
            "__ochre_print_at_once",
            call.ty(),
            &call.arguments(),
        ));
    }
}

/// Gives each kernel's body the kernel's name, and hides the stub that calls it.
fn name_kernels(kernels: &[Kernel]) {
    for kernel in kernels {
        if let Some(body) = body_of(kernel) {
            body.set_debug_name(&kernel.info.name);
            kernel.function.strip_debug_info();
        }
    }
}

/// Keeps what the target's debuggers and profilers can use.
fn keep_debug_info(module: Module, kernels: &mut [Kernel], own: &HashSet<Value>, architecture: Architecture) {
    if architecture != Architecture::X86 {
        return module.keep_line_tables(architecture == Architecture::Nvptx);
    }
    if kernels.iter().any(|kernel| kernel.required_lanes.is_some()) {
        // Such a kernel must run in SIMD lanes, where a variable has no one place.
        return module.strip_debug_info();
    }
    for kernel in kernels {
        kernel.scalar_because = Some("it is built with -g");
        show_ids(body_of(kernel).unwrap_or(kernel.function));
    }
    let functions = module.definitions().into_iter().filter(|function| own.contains(function));
    for instruction in functions.flat_map(Value::instructions) {
        if instruction.address().is_some() {
            instruction.set_volatile(true);
        } else if instruction.calls("llvm.lifetime.") {
            instruction.erase();
        }
    }
}

/// The function that has a kernel's statements, if the kernel is a stub that calls it.
fn body_of(kernel: &Kernel) -> Option<Value> {
    let is_body = |function: &Value| {
        calls::source_name(&function.name()).strip_prefix(KERNEL_BODY) == Some(&kernel.info.name)
    };
    kernel.function.instructions().into_iter().filter_map(Value::callee).find(is_body)
}

fn show_ids(function: Value) {
    let b = Builder::at_start(function.entry_block());
    for (which, name) in (0..).zip(IDS) {
        let slot = b.alloca(b.cx.int(64).array(3), 8);
        slot.declare_as_id(name);
        for dimension in 0..3 {
            let id = b.call_named("__ochre_debug_id", b.cx.int(64), &[which, dimension].map(|n| b.cx.i32(n)));
            b.store(id, b.offset(slot, 8 * u64::from(dimension)), 8);
        }
    }
}
