//! Expands LLVM's arithmetic with an overflow flag. Its result is a structure, which cannot be widened.
//!
//! `instcombine` makes such calls out of ordinary tests, such as whether a product's high half is zero.

use crate::llvm::{Builder, IntPredicate, Opcode, Value};

/// Computes each such operation in twice the bits, where it overflows if it does not fit the low half.
pub fn expand(function: Value) {
    for call in function.instructions() {
        let name = call.callee().and_then(Value::intrinsic_name).unwrap_or_default();
        let Some(name) = name.strip_prefix("llvm.").and_then(|name| name.strip_suffix(".with.overflow"))
        else {
            continue;
        };
        if !call.users().iter().all(|user| user.is(Opcode::LLVMExtractValue)) {
            continue;
        }
        let (b, ty, is_signed) = (Builder::before(call), call.operand(0).ty(), name.starts_with('s'));
        let opcode = match &name[1..] {
            "add" => Opcode::LLVMAdd,
            "sub" => Opcode::LLVMSub,
            _ => Opcode::LLVMMul,
        };
        let extend = |value| b.resize_int(value, ty.with_scalar(b.cx.int(2 * ty.scalar().bits())), is_signed);
        let exact = b.binary(opcode, extend(call.operand(0)), extend(call.operand(1)));
        let wrapped = b.resize_int(exact, ty, false);
        let overflows = b.compare(IntPredicate::LLVMIntNE, extend(wrapped), exact);
        for field in call.users() {
            field.replace_with(if field.ty() == ty { wrapped } else { overflows });
        }
        call.erase();
    }
}
