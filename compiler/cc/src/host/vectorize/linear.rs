//! Values that step evenly from lane to lane, which turn gathers into plain loads.
//!
//! Such a value is followed three ways: as a vector, as the value of the first lane, and as a flag
//! that says whether the lanes really are `first + lane * stride`. Addition and multiplication keep
//! that true even when they wrap. Extending, shifting right and masking keep it unless the lanes
//! straddle a wrap, so they add a test to the flag. LLVM later removes what nothing uses.

use super::shapes::{Shape, Shapes};
use crate::llvm::{Builder, Compare, Opcode, Value};
use crate::program::address;

/// No stride is larger, so that the distance across all lanes never overflows.
const STRIDE_LIMIT: u64 = 1 << 48;

/// The scalar side of a linear value.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: Value,
    pub exact: Value,
}

/// The stride of an instruction's result, if its operands' shapes give it one.
pub fn stride(instruction: Value, shapes: &Shapes) -> Option<i64> {
    use Opcode::*;
    let of_value = |value| match shapes.get(value) {
        Shape::Uniform => Some(0),
        Shape::Linear(stride) => Some(stride),
        Shape::Varying => None,
    };
    let of = |index| of_value(instruction.operand(index));
    let constant = || instruction.operand(1).as_int();
    let power = || constant().filter(|shift| (0..63).contains(shift)).map(|shift| 1i64 << shift);
    let ty = instruction.ty();
    let limit = match (ty.is_pointer(), ty.is_int().then(|| ty.bits())) {
        (true, _) | (_, Some(64)) => STRIDE_LIMIT,
        (_, Some(32)) => 1 << 24,
        _ => return None,
    };
    let stride = match instruction.opcode() {
        LLVMAdd => of(0)? + of(1)?,
        LLVMOr if instruction.is_disjoint() => of(0)? + of(1)?,
        LLVMSub => of(0)? - of(1)?,
        LLVMXor if constant() == Some(-1) => -of(0)?,
        LLVMMul => of(0)?.checked_mul(constant()?)?,
        LLVMShl => of(0)?.checked_mul(power()?)?,
        LLVMLShr | LLVMAShr if of(0)? % power()? == 0 => of(0)? / power()?,
        LLVMAnd => of(0).filter(|&stride| constant().is_some_and(|mask| keeps_steps(mask, stride)))?,
        LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt => of(0)?,
        LLVMIntToPtr if instruction.operand(0).ty().bits() == 64 => of(0)?,
        LLVMGetElementPtr => {
            address::terms(instruction).1.into_iter().try_fold(of(0)?, |sum, (index, size)| {
                let step = of_value(index).filter(|&step| step == 0 || index.ty().bits() == 64)?;
                sum.checked_add(step.checked_mul(size as i64)?)
            })?
        }
        _ => return None,
    };
    (stride.unsigned_abs() < limit).then_some(stride)
}

/// The bits up to the end of a mask's lowest run of ones.
fn low_field(mask: i64) -> u64 {
    let filled = (mask | mask.wrapping_sub(1)) as u64;
    filled & !filled.wrapping_add(1)
}

/// Whether `mask` keeps every bit that changes over the lanes, provided that no carry leaves them.
fn keeps_steps(mask: i64, stride: i64) -> bool {
    let span = stride.unsigned_abs() * u64::from(super::LANES - 1);
    stride.trailing_zeros() >= mask.trailing_zeros() && span <= low_field(mask)
}

/// Computes the line of an instruction from those of its operands.
pub fn follow(b: &Builder, instruction: Value, operands: &[Line], shapes: &Shapes, lanes: u32) -> Line {
    use Opcode::*;
    let first = if instruction.is(LLVMOr) {
        b.add(operands[0].first, operands[1].first)
    } else {
        // The first lane may be masked off, and must then still give a number.
        let copy = b.insert_copy(instruction, operands.iter().map(|operand| operand.first));
        copy.drop_poison_flags();
        copy
    };
    if instruction.is(LLVMSelect) {
        return Line { first, exact: b.select(operands[0].first, operands[1].exact, operands[2].exact) };
    }
    let unwrapped = |signed, field: u64| {
        let Shape::Linear(stride) = shapes.get(instruction.operand(0)) else { return b.cx.bool(false) };
        if stride.unsigned_abs() * u64::from(lanes - 1) > field {
            return b.cx.bool(false);
        }
        let (start, ty) = (operands[0].first, instruction.operand(0).ty());
        let end = b.add(start, ty.constant((stride * i64::from(lanes - 1)) as u64));
        let [start, end] = [start, end].map(|value| b.and(value, ty.constant(field)));
        let (low, high) = if stride < 0 { (end, start) } else { (start, end) };
        b.compare(if signed { Compare::LLVMIntSLE } else { Compare::LLVMIntULE }, low, high)
    };
    let own = match instruction.opcode() {
        LLVMSExt | LLVMAShr => unwrapped(true, u64::MAX),
        LLVMZExt | LLVMLShr => unwrapped(false, u64::MAX),
        LLVMAnd => unwrapped(false, low_field(instruction.operand(1).signed_value())),
        _ => b.cx.bool(true),
    };
    Line { first, exact: operands.iter().fold(own, |all, operand| b.and(all, operand.exact)) }
}
