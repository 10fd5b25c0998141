//! Restores integer multiply-adds that LLVM has factored.
//!
//! `instcombine` turns `a * b + a` into `a * (b + 1)`, so a chain of multiply-adds gains an addition for every two
//! products. That is a loss on a GPU, where a multiply-add costs no more than a product. This pass finds the
//! pattern that such a chain leaves, and multiplies it out again.

use crate::llvm::{Builder, Module, Opcode, Value};

/// Rewrites `(p + b) * a`, where `p` is `a * b`, as `p * a + p`. No `instcombine` may follow.
pub fn restore_multiply_adds(module: Module) {
    let products: Vec<_> = module.instructions().filter(|value| value.is(Opcode::LLVMMul)).collect();
    for product in products {
        let found =
            both_orders(product).into_iter().find_map(|(sum, a)| Some((sum, a, product_term(sum, a)?)));
        if let Some((sum, a, p)) = found {
            let b = Builder::before(product);
            product.replace_with(b.add(b.mul(p, a), p));
            sum.erase();
        }
    }
}

/// The `p` of a `sum` that is `p + b`, where `p` is `a * b`. The sum must have only one user.
fn product_term(sum: Value, a: Value) -> Option<Value> {
    if !sum.is(Opcode::LLVMAdd) || sum.users().len() != 1 || sum == a {
        return None;
    }
    let is_product_term =
        |&(p, b): &(Value, Value)| p.is(Opcode::LLVMMul) && both_orders(p).contains(&(a, b));
    both_orders(sum).into_iter().find(is_product_term).map(|(p, _)| p)
}

/// The operands of a commutative operation, in both orders.
fn both_orders(operation: Value) -> [(Value, Value); 2] {
    let (left, right) = (operation.operand(0), operation.operand(1));
    [(left, right), (right, left)]
}
