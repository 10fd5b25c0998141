//! Multiply-adds that LLVM has factored.
//!
//! It turns `a * b + a` into `a * (b + 1)`, and a chain of those gains an addition for every two
//! products. That is a loss where a multiply-add costs no more than a product.

use crate::llvm::{Builder, Module, Opcode, Value};

/// Rewrites `(p + b) * a`, where `p` is `a * b`, as `p * a + p`. No `instcombine` may follow.
pub fn multiply_out(module: Module) {
    let products: Vec<_> = module.instructions().filter(|value| value.is(Opcode::LLVMMul)).collect();
    for product in products {
        let found = either_way(product).into_iter().find_map(|(sum, a)| Some((sum, a, reused(sum, a)?)));
        if let Some((sum, a, p)) = found {
            let b = Builder::before(product);
            product.replace_with(b.add(b.mul(p, a), p));
            sum.erase();
        }
    }
}

/// The term of a sum that is the other term times `a`, if the sum has one user.
fn reused(sum: Value, a: Value) -> Option<Value> {
    if !sum.is(Opcode::LLVMAdd) || sum.users().len() != 1 || sum == a {
        return None;
    }
    let is_reused = |&(p, b): &(Value, Value)| p.is(Opcode::LLVMMul) && either_way(p).contains(&(a, b));
    either_way(sum).into_iter().find(is_reused).map(|(p, _)| p)
}

fn either_way(operation: Value) -> [(Value, Value); 2] {
    let (left, right) = (operation.operand(0), operation.operand(1));
    [(left, right), (right, left)]
}
