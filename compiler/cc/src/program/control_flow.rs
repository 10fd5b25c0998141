//! Prepares control flow for NVIDIA's assembler, and to be structurised, which the CPU's vectoriser and AMD's back end both do.
//!
//! Two of the passes that LLVM 22 uses for that can lose the value of a phi. The functions here change the
//! control flow so that neither fault is reached.

use crate::llvm::{Block, TargetMachine, Value};

/// Gives every cycle a single entry. A function whose control flow is reducible already is left alone.
///
/// A `goto` can make a cycle with several entries. `fix-irreducible` routes them through one new header, but it
/// loses a value if one block of the cycle branches to two of the entries. So each such edge first gets a block
/// of its own. Afterwards the loop gets a single latch, or it could be structurised as two loops with one header.
pub fn make_reducible(machine: &TargetMachine, function: Value) {
    if function.is_irreducible() {
        machine.run_on(function, "lower-switch,break-crit-edges,fix-irreducible,loop-simplify");
    }
}

/// Puts an empty block on each unconditional edge that gives a phi a value which `may_be_hoisted` from the
/// edge's source. Gives the new blocks.
///
/// `structurizecfg` hoists a free instruction, such as a `trunc`, out of an `else` block that feeds it to a phi.
/// It then rewrites the phi as if only one path led to that block, and loses the value on the other paths. It
/// does so only if the `else` block is a direct predecessor of the phi.
pub fn prevent_hoisting(function: Value, may_be_hoisted: impl Fn(Value, Block) -> bool) -> Vec<Block> {
    let mut new_blocks = Vec::new();
    for block in function.blocks() {
        let [successor] = block.successors()[..] else { continue };
        let mut incoming = successor.phis().into_iter().flat_map(Value::incoming);
        if incoming.any(|(value, from)| from == block && may_be_hoisted(value, block)) {
            new_blocks.push(block.terminator().split_before());
        }
    }
    new_blocks
}
