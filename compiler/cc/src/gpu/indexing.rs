//! Keeps a vector in registers where a variable chooses its component, as in `shuffle`.
//!
//! PTX cannot index registers, so LLVM would store the vector in private memory and load the component from there.
//! A few selects are several times faster.

use crate::llvm::{Builder, IntPredicate, Module, Opcode, Value};

/// Rewrites each `extractelement` and `insertelement` whose index is not a constant. No `instcombine` may follow.
pub fn keep_vectors_in_registers(module: Module) {
    for instruction in module.instructions() {
        let b = Builder::before(instruction);
        let (vector, inserted, index) = match (instruction.opcode(), &instruction.operands()[..]) {
            (Opcode::LLVMExtractElement, &[vector, index]) => (vector, None, index),
            (Opcode::LLVMInsertElement, &[vector, value, index]) => (vector, Some(value), index),
            _ => continue,
        };
        // LLVM handles four bytes well, since they share a register.
        if index.is_constant() || vector.ty() == b.cx.int(8).vector(4) {
            continue;
        }
        let index = b.resize(index, 32);
        instruction.replace_with(match inserted {
            None => extract(&b, vector, index),
            Some(value) => b.compose(vector.ty(), |at| {
                b.select(
                    b.compare(IntPredicate::LLVMIntEQ, index, b.cx.i32(at)),
                    value,
                    b.component(vector, at),
                )
            }),
        });
    }
}

/// Each bit of the index, from the lowest, chooses one of each pair of the components that are left.
fn extract(b: &Builder, vector: Value, index: Value) -> Value {
    let mut left: Vec<_> = (0..vector.ty().components()).map(|at| b.component(vector, at)).collect();
    let mut bit = 1;
    while left.len() > 1 {
        let is_set = b.is_nonzero(b.and(index, b.cx.i32(bit)));
        left = left.chunks(2).map(|pair| b.select(is_set, pair[pair.len() - 1], pair[0])).collect();
        bit *= 2;
    }
    left[0]
}
