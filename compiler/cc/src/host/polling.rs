//! Finds the kernels in which a work-group may wait for another.
//!
//! A group can only wait by polling: it reads global memory in a loop, with an atomic or a volatile access, and
//! uses the result. The answer errs towards yes, which only makes the CPU schedule the kernel's groups one by one.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Block, Opcode, Value};
use crate::program::space;

/// Whether the function of a work-item, or one that it calls, may poll memory.
pub fn may_wait(item: Value) -> bool {
    summarize(item, &mut HashMap::new()) == Reads::InLoop
}

/// How a function reads memory that another group may be writing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reads {
    Never,
    OutsideLoops,
    InLoop,
}

fn summarize(function: Value, known: &mut HashMap<Value, Reads>) -> Reads {
    if let Some(&reads) = known.get(&function) {
        return reads;
    }
    let (looping, mut summary) = (blocks_in_loops(function), Reads::Never);
    for instruction in function.instructions() {
        let reads = match instruction.callee() {
            // OpenCL C has no recursion.
            Some(callee) => summarize(callee, known),
            None if reads_shared_memory(instruction) => Reads::OutsideLoops,
            None => Reads::Never,
        };
        let repeats = reads != Reads::Never && looping.contains(&instruction.block());
        summary = summary.max(if repeats { Reads::InLoop } else { reads });
    }
    known.insert(function, summary);
    summary
}

fn reads_shared_memory(instruction: Value) -> bool {
    reads_other_work_items(instruction) && !instruction.operand(0).ty().points_into(space::LOCAL)
}

/// Whether an instruction's result may show what another work-item has written just now.
pub fn reads_other_work_items(instruction: Value) -> bool {
    let sees_other_threads = match instruction.opcode() {
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => true,
        Opcode::LLVMLoad => instruction.is_atomic() || instruction.is_volatile(),
        _ => false,
    };
    sees_other_threads && instruction.is_used() && !instruction.operand(0).base().is(Opcode::LLVMAlloca)
}

/// The blocks that are in a loop or on a path from one loop to another.
pub fn blocks_in_loops(function: Value) -> HashSet<Block> {
    let edges: Vec<_> = function
        .blocks()
        .into_iter()
        .flat_map(|from| from.successors().into_iter().map(move |to| (from, to)))
        .collect();
    let before_a_loop = reached_from_cycles(edges.iter().map(|&(from, to)| (to, from)));
    &reached_from_cycles(edges.into_iter()) & &before_a_loop
}

/// The blocks that a topological sort of these edges cannot place.
fn reached_from_cycles(edges: impl Iterator<Item = (Block, Block)>) -> HashSet<Block> {
    let mut targets = HashMap::<Block, Vec<Block>>::new();
    let mut edges_into = HashMap::<Block, usize>::new();
    for (from, to) in edges {
        targets.entry(from).or_default().push(to);
        *edges_into.entry(to).or_default() += 1;
    }
    let mut ready: Vec<_> = targets.keys().copied().filter(|block| !edges_into.contains_key(block)).collect();
    while let Some(block) = ready.pop() {
        for target in targets.remove(&block).unwrap_or_default() {
            let remaining = edges_into.entry(target).or_default();
            *remaining -= 1;
            if *remaining == 0 {
                ready.push(target);
            }
        }
    }
    edges_into.into_iter().filter(|&(_, remaining)| remaining > 0).map(|(block, _)| block).collect()
}
