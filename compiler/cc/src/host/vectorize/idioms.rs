//! Undoes the forms that LLVM gives to ordinary arithmetic, where they would hinder widening.
//!
//! | The source | LLVM's form | The harm |
//! |---|---|---|
//! | A test of whether a product's high half is zero | A product with an overflow flag | A structure cannot be widened |
//! | `max(x - 2, 0)`, where `x` is not negative | A saturating subtraction | An index is no longer seen to be linear |
//! | `x / 384`, where `x` is small | A division of 16 bits | The same |
//! | One index in an `if` and again after it | A copy on each path, and a phi of those | The phi of a divergent `if` is varying |

use crate::host::safety::division_is_signed;
use crate::llvm::{Builder, IntPredicate, Opcode, Value};

/// The most instructions that are compared to find that two values are copies of each other.
const COPY_LIMIT: u32 = 16;

pub fn expand(function: Value) {
    expand_overflows(function);
    function.blocks().into_iter().flat_map(|block| block.phis()).for_each(merge_copies);
    for instruction in function.instructions() {
        if instruction.calls("llvm.usub.sat.") && matches!(instruction.ty().number_bits(), Some(32 | 64)) {
            let (b, operands) = (Builder::before(instruction), instruction.arguments());
            instruction.replace_with(b.binary(
                Opcode::LLVMSub,
                b.simple_intrinsic("llvm.umax", &operands),
                operands[1],
            ));
        } else if instruction.is(Opcode::LLVMZExt) && instruction.ty().is_int() {
            widen_division(instruction);
        }
    }
}

/// Replaces a phi whose operands are all the same arithmetic by one more copy of that.
fn merge_copies(phi: Value) {
    let copies = phi.operands();
    if copies.len() > 1 && are_copies(&copies, &mut { COPY_LIMIT }) {
        phi.replace_with(merged_copy(&Builder::at_start(phi.block()), &copies));
    }
}

/// Whether `values` are sure to be equal. That takes up to `budget` instructions of each.
fn are_copies(values: &[Value], budget: &mut u32) -> bool {
    let first = values[0];
    if values.iter().all(|&value| value == first) {
        return true;
    }
    let is_arithmetic = first.is_cast()
        || first.is(Opcode::LLVMGetElementPtr)
        || (first.is_binary() && first.ty().is_int() && division_is_signed(first).is_none());
    let is_alike = |&value: &Value| value.is_instruction() && value.is_same_operation(first);
    if !is_arithmetic || *budget == 0 || !values.iter().all(is_alike) {
        return false;
    }
    *budget -= 1;
    operand_lists(values).all(|operands| are_copies(&operands, budget))
}

/// Emits the value of some that [`are_copies`]. An operand that they all share is available after each of them, and so at their phi.
fn merged_copy(b: &Builder, copies: &[Value]) -> Value {
    if copies.iter().all(|&copy| copy == copies[0]) {
        return copies[0];
    }
    b.insert_copy(copies[0], operand_lists(copies).map(|operands| merged_copy(b, &operands)))
}

/// The first operands of all `instructions`, then the second ones, and so on.
fn operand_lists(instructions: &[Value]) -> impl Iterator<Item = Vec<Value>> {
    let at = |index| instructions.iter().map(|instruction| instruction.operand(index)).collect();
    (0..instructions[0].operand_count() as u32).map(at)
}

/// Divides in the type that the result is extended to, if the dividend was truncated from a wider one.
fn widen_division(extension: Value) {
    let (division, ty) = (extension.operand(0), extension.ty());
    let is_division = division.is(Opcode::LLVMUDiv) || division.is(Opcode::LLVMURem);
    if !is_division || division.ty().bits() > 16 || !division.operand(0).is(Opcode::LLVMTrunc) {
        return;
    }
    let b = Builder::before(extension);
    let low_bits = b.resize_int(division.ty().all_ones(), ty, false);
    let dividend = b.and(b.resize_int(division.operand(0).operand(0), ty, false), low_bits);
    extension.replace_with(b.binary(
        division.opcode(),
        dividend,
        b.resize_int(division.operand(1), ty, false),
    ));
}

/// Computes each operation with an overflow flag in twice the bits, where it overflows if it does not fit the low half.
fn expand_overflows(function: Value) {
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
