//! Chooses approximations where `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations` allows them.
//!
//! Clang gives each call in such a program the flag `afn`. Portable IR keeps it, so a program that is linked from
//! several parts has approximations only in those that asked.

use crate::llvm::{Module, Value};
use crate::program::calls;

/// The functions of floats for which `builtins/maths/approximations.h` has a `__relaxed_` form.
const NAMES: [&str; 12] =
    ["cos", "exp", "exp10", "log", "log10", "log2", "pow", "powr", "sin", "sincos", "sqrt", "tan"];

pub fn choose_approximations(module: Module) {
    for function in super::undefined(module) {
        let (symbol, ty) = (function.name(), function.value_type());
        let name = calls::source_name(&symbol);
        let parameters = symbol.strip_prefix(&format!("_Z{}{name}", name.len()));
        let is_relaxable = NAMES.contains(&name) && ty.result().scalar() == module.context().float();
        let Some(parameters) = parameters.filter(|_| is_relaxable) else { continue };
        let relaxed = format!("__relaxed_{name}");
        let relaxed = format!("_Z{}{relaxed}{parameters}", relaxed.len());
        for call in calls::callers(function).into_iter().filter(allows_approximation) {
            let callee = module.function(&relaxed).unwrap_or_else(|| module.add_function(&relaxed, ty));
            call.replace_operand(function, callee);
        }
    }
}

fn allows_approximation(call: &Value) -> bool {
    call.has_fast_math() && call.fast_math() & llvm_sys::LLVMFastMathApproxFunc != 0
}
