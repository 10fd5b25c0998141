//! The symbols of the overloaded maths functions, whose integers are all `int`.

use llvm_sys::LLVMTypeKind::{LLVMDoubleTypeKind, LLVMFloatTypeKind, LLVMHalfTypeKind};

use crate::llvm::Type;

/// The type that a function with this result stores through its pointer, if it has one.
pub fn second_result(name: &str, result: Type) -> Type {
    let is_integer = matches!(name, "frexp" | "lgamma_r" | "remquo");
    if is_integer { result.with_scalar(result.context().int(32)) } else { result }
}

/// The symbol of a function with these parameters. A pointer among them is a private one, to `pointee`.
pub fn mangle(name: &str, parameters: &[Type], pointee: Type) -> String {
    let mut symbol = format!("_Z{}{name}", name.len());
    for (index, &parameter) in parameters.iter().enumerate() {
        let (prefix, ty) = if parameter.is_pointer() { ("P", pointee) } else { ("", parameter) };
        // A vector type that comes again is spelt as a reference to the first.
        let is_repeated = index > 0 && ty.is_vector() && ty == parameters[0];
        symbol += prefix;
        symbol += &if is_repeated { "S_".to_owned() } else { code(ty) };
    }
    symbol
}

fn code(ty: Type) -> String {
    match ty.kind() {
        LLVMHalfTypeKind => "Dh".to_owned(),
        LLVMFloatTypeKind => "f".to_owned(),
        LLVMDoubleTypeKind => "d".to_owned(),
        _ if ty.is_vector() => format!("Dv{}_{}", ty.components(), code(ty.scalar())),
        _ => "i".to_owned(),
    }
}
