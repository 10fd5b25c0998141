//! Gives a value to a constant that is cast to an integer type too small for it, as in `int least = FLT_MAX`.
//!
//! Clang would fold such a cast to poison, and LLVM would then delete the code that depends on it. With [`SATURATE`],
//! clang calls a saturating intrinsic for every cast instead. That is slow on x86, so only constants saturate in the end.

use crate::llvm::{Builder, Module, Opcode, Value};

pub const SATURATE: &str = "-fno-strict-float-cast-overflow";

/// Replaces each call of those intrinsics with its result if that is a constant, and otherwise with a plain cast.
pub fn lower(module: Module) {
    for function in module.functions() {
        let opcode = match function.intrinsic_name().as_deref() {
            Some("llvm.fptosi.sat") => Opcode::LLVMFPToSI,
            Some("llvm.fptoui.sat") => Opcode::LLVMFPToUI,
            _ => continue,
        };
        for call in function.users() {
            let cast = || Builder::before(call).cast(opcode, call.operand(0), call.ty());
            call.replace_with(saturated_constant(call, opcode == Opcode::LLVMFPToSI).unwrap_or_else(cast));
        }
        function.erase_function();
    }
}

fn saturated_constant(call: Value, is_signed: bool) -> Option<Value> {
    let number = call.operand(0).as_float()?;
    let spare_bits = 64_u32.checked_sub(call.ty().bits())?;
    // Rust's own casts saturate, and turn a NaN into 0.
    let bits = if is_signed {
        (number as i64).clamp(i64::MIN >> spare_bits, i64::MAX >> spare_bits) as u64
    } else {
        (number as u64).min(u64::MAX >> spare_bits)
    };
    Some(call.ty().constant(bits & u64::MAX >> spare_bits))
}
