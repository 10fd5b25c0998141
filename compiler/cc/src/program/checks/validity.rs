//! Emits the test of whether an access is within its object, and aligned.

use super::access::Access;
use super::provenance::Provenance;
use crate::llvm::{Builder, IntPredicate, Opcode, Value};
use crate::program::address::{self, Terms};

/// `of_base` is the provenance of the argument or variable that the access's pointer is one step from, if it is.
pub fn test(b: &Builder, access: Access, provenance: Provenance, of_base: Option<Provenance>) -> Value {
    let size = if access.action.writes() { provenance.writable } else { provenance.readable };
    let is_aligned = |offset| b.is_zero(b.and(offset, b.cx.i64(u64::from(access.align - 1))));
    let length = access.length(b);
    if let Some(Provenance { offset, .. }) = of_base
        && let Some(index) = narrow_index(access, length)
    {
        return b.and(is_aligned(offset), test_index(b, index, length, offset, size));
    }
    let end = b.simple_intrinsic("llvm.usub.sat", &[b.add(size, b.cx.i64(1)), length]);
    b.and(b.compare(IntPredicate::LLVMIntULT, provenance.offset, end), is_aligned(provenance.offset))
}

/// The extension of a 32-bit index, if the access is to one whole element that such an index chooses.
fn narrow_index(access: Access, length: Value) -> Option<Value> {
    let Terms { constant: 0, mut scaled } = address::terms(access.pointer()) else { return None };
    scaled.retain(|(index, _)| index.as_int() != Some(0));
    let [(index, stride)] = scaled[..] else { return None };
    let is_extended =
        (index.is(Opcode::LLVMSExt) || index.is(Opcode::LLVMZExt)) && index.operand(0).ty().bits() == 32;
    let is_element =
        stride > 0 && length.as_int() == Some(stride as i64) && stride.is_multiple_of(access.align.into());
    (is_extended && is_element).then_some(index)
}

/// Compares the index itself with the range of elements, which is the same for all work-items. Vector lanes and GPUs
/// do that in 32 bits, where an offset would need 64. The element at index 0 is at the offset `start`.
fn test_index(b: &Builder, index: Value, stride: Value, start: Value, size: Value) -> Value {
    let elements = |bytes| b.binary(Opcode::LLVMUDiv, bytes, stride);
    let at_most = |count, limit: u64| b.simple_intrinsic("llvm.umin", &[count, b.cx.i64(limit)]);
    let (most_before, most_after) =
        if index.is(Opcode::LLVMSExt) { (1 << 31, 1 << 31) } else { (0, 1 << 32) };
    let before = at_most(elements(b.simple_intrinsic("llvm.umin", &[start, size])), most_before);
    let after = at_most(elements(b.simple_intrinsic("llvm.usub.sat", &[size, start])), most_after);
    let count = b.add(before, after);
    let [before, last] = [before, b.add(count, b.cx.i64(u64::MAX))].map(|number| b.resize(number, 32));
    b.and(b.is_nonzero(count), b.compare(IntPredicate::LLVMIntULE, b.add(index.operand(0), before), last))
}
