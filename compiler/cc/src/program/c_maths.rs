//! Turns the compiler's own maths functions, such as `__builtin_sinf`, into OpenCL C's.
//!
//! Clang emits each as an intrinsic, an instruction, or a call of the C library. A device has no C library, and
//! LLVM would make calls of it from the other two, or code that is less exact.

use super::symbols;
use crate::llvm::{Builder, Module, Opcode, Type, Value};

/// The functions that have one name in C, in OpenCL C and, if it has them, in LLVM.
const SAME_NAME: [&str; 39] = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fdim",
    "fmod",
    "frexp",
    "hypot",
    "ilogb",
    "ldexp",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "modf",
    "nextafter",
    "pow",
    "remainder",
    "remquo",
    "round",
    "sin",
    "sinh",
    "tan",
    "tanh",
    "tgamma",
];

/// The others: their name in C or in LLVM, and in OpenCL C.
const OTHER_NAME: [(&str, &str); 2] = [("powi", "pown"), ("scalbn", "ldexp")];

/// Replaces those calls. The built-in library is not linked yet.
pub fn lower(module: Module) {
    for instruction in module.instructions() {
        let b = Builder::before(instruction);
        if instruction.is(Opcode::LLVMFRem) {
            instruction.replace_with(call(&b, "fmod", instruction.ty(), &instruction.operands()));
        } else if let Some(callee) = instruction.callee().filter(|callee| callee.is_declaration())
            && let Some(value) = replacement(&b, callee, instruction)
        {
            instruction.replace_with(value);
        }
    }
}

fn replacement(b: &Builder, callee: Value, old: Value) -> Option<Value> {
    let name = callee.intrinsic_name().unwrap_or_else(|| callee.name());
    let name = name.strip_prefix("llvm.").unwrap_or(&name);
    let (ty, mut arguments) = (old.ty(), old.arguments());
    let first = *arguments.first()?;
    if matches!(name, "lround" | "llround" | "lrint" | "llrint") {
        let rounded = call(b, name.trim_start_matches('l'), first.ty(), &arguments);
        return Some(b.cast(Opcode::LLVMFPToSI, rounded, ty));
    }
    if !ty.is_struct() {
        // C adds `f` to the name for floats.
        let name = opencl_name(name).or_else(|| opencl_name(name.strip_suffix('f')?))?;
        return (!first.ty().scalar().is_int() && !first.ty().is_pointer())
            .then(|| call(b, name, ty, &arguments));
    }
    // The intrinsic has two results, where OpenCL C stores the second through a pointer.
    if !matches!(name, "frexp" | "modf" | "sincos") {
        return None;
    }
    let second = b.alloca(ty.field(1), b.module().layout().align(ty.field(1)));
    arguments.push(second);
    let pair = b.insert_field(ty.poison(), call(b, name, ty.field(0), &arguments), 0);
    Some(b.insert_field(pair, b.load(ty.field(1), second, 1), 1))
}

fn opencl_name(name: &str) -> Option<&'static str> {
    let renamed = OTHER_NAME.into_iter().find(|&(other, _)| other == name).map(|(_, name)| name);
    renamed.or(SAME_NAME.into_iter().find(|&same| same == name))
}

fn call(b: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    b.call_named(&symbols::mangle(name, &types, symbols::second_result(name, result)), result, arguments)
}
