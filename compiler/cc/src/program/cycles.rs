//! Gives every loop a single entry, which the CPU's vectoriser and AMD's back end both need.
//!
//! A `goto` can make a cycle with several entries. LLVM's `fix-irreducible` routes them through one new
//! header, but it loses a phi's value if one block of the cycle branches to two of the entries. So each such
//! edge first gets a block of its own. Afterwards the loop gets a single latch, without which LLVM may
//! structurise it as two loops that share a header.

use crate::llvm::{TargetMachine, Value};

/// Leaves a function alone if its control flow is reducible already.
pub fn make_reducible(machine: &TargetMachine, function: Value) {
    if function.is_irreducible() {
        machine.run_on(function, "lower-switch,break-crit-edges,fix-irreducible,loop-simplify");
    }
}
