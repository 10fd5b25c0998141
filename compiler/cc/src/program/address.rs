//! Address arithmetic in bytes.

use crate::llvm::{Builder, Value};

/// What a `getelementptr` adds to its base: a constant, and each index times a size.
pub fn terms(gep: Value) -> (u64, Vec<(Value, u64)>) {
    let layout = gep.block().function().module().layout();
    let (mut ty, mut constant, mut scaled) = (gep.source_type(), 0, Vec::new());
    for (depth, index) in gep.operands().into_iter().skip(1).enumerate() {
        if depth > 0 && ty.is_struct() {
            let field = index.signed_value() as u32;
            constant += layout.field_offset(ty, field);
            ty = ty.field(field);
        } else {
            ty = if depth > 0 { ty.element() } else { ty };
            scaled.push((index, layout.size(ty)));
        }
    }
    (constant, scaled)
}

/// Emits the sum of those terms.
pub fn bytes(b: &Builder, gep: Value) -> Value {
    let (constant, scaled) = terms(gep);
    scaled.into_iter().fold(b.cx.i64(constant), |sum, (index, size)| {
        b.add(sum, b.mul(b.resize_int(index, b.cx.int(64), true), b.cx.i64(size)))
    })
}
