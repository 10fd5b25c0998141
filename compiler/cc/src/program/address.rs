//! Takes a `getelementptr` apart into byte offsets.

use crate::llvm::{Builder, Value};

/// What a `getelementptr` adds to its base.
pub struct Terms {
    /// The offsets of structure fields, added up.
    pub constant: u64,
    /// Each index of an array, with the bytes that it is multiplied by.
    pub scaled: Vec<(Value, u64)>,
}

pub fn terms(gep: Value) -> Terms {
    let layout = gep.block().function().module().layout();
    let (mut ty, mut terms) = (gep.source_type(), Terms { constant: 0, scaled: Vec::new() });
    for (depth, index) in gep.operands().into_iter().skip(1).enumerate() {
        if depth > 0 && ty.is_struct() {
            let field = index.signed_value() as u32;
            terms.constant += layout.field_offset(ty, field);
            ty = ty.field(field);
        } else {
            // The first index steps over whole objects of the source type.
            ty = if depth > 0 { ty.element() } else { ty };
            terms.scaled.push((index, layout.size(ty)));
        }
    }
    terms
}

/// Emits the sum of those terms.
pub fn emit_byte_offset(b: &Builder, gep: Value) -> Value {
    let Terms { constant, scaled } = terms(gep);
    let mut sum = b.cx.i64(constant);
    for (index, size) in scaled {
        sum = b.add(sum, b.mul(b.resize_int(index, b.cx.int(64), true), b.cx.i64(size)));
    }
    sum
}
