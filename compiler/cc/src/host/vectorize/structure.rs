//! Parses structured control flow into a tree.
//!
//! Masks can only be computed for control flow that nests. After LLVM's `structurizecfg`, a function is a
//! sequence of blocks, `if`s without `else`, and loops that are left only at their latch. A recursive-descent
//! parser follows the successors from the entry block, and gives up on any other shape.

use std::collections::HashSet;

use crate::llvm::{Block, Value};

/// One part of a sequence.
pub enum Node {
    /// A block's instructions, without its phis and its terminator.
    Code(Block),
    /// If the condition that ends `head` holds, `body` runs. Both paths lead to `join`, and no other does.
    If {
        head: Block,
        body: Vec<Node>,
        join: Block,
    },
    Loop(Loop),
}

/// `body` starts with `header` and ends with `latch`, which has the only back edge and the only edge to `exit`.
pub struct Loop {
    pub header: Block,
    pub body: Vec<Node>,
    pub latch: Block,
    pub exit: Block,
}

/// All instructions, in the order in which they run.
pub fn instructions(nodes: &[Node]) -> Vec<Value> {
    let of_node = |node: &Node| match node {
        Node::Code(block) => block.instructions(),
        Node::If { body, .. } | Node::Loop(Loop { body, .. }) => instructions(body),
    };
    nodes.iter().flat_map(of_node).collect()
}

/// All loops, at any depth.
pub fn loops(nodes: &[Node]) -> Vec<&Loop> {
    let mut found = Vec::new();
    for node in nodes {
        match node {
            Node::Code(_) => {}
            Node::If { body, .. } => found.extend(loops(body)),
            Node::Loop(outer) => {
                found.push(outer);
                found.extend(loops(&outer.body));
            }
        }
    }
    found
}

/// Gives none if the function's control flow is not of the expected form.
pub fn parse(function: Value) -> Option<Vec<Node>> {
    let (nodes, last) = Parser::default().sequence(function.entry_block(), End::Return)?;
    last.successors().is_empty().then_some(nodes)
}

/// What ends a sequence.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Return,
    /// A jump to this join block.
    Join(Block),
    /// A branch that may go back to this loop header.
    BackEdge(Block),
}

#[derive(Default)]
struct Parser {
    seen: HashSet<Block>,
}

impl Parser {
    /// Parses from `block` to `end`. Gives the nodes and the last block.
    fn sequence(&mut self, mut block: Block, end: End) -> Option<(Vec<Node>, Block)> {
        let mut nodes = Vec::new();
        // Whether `block` is the header, the exit or the join of a node, which accounts for its phis.
        let mut belongs_to_node = end == End::BackEdge(block);
        loop {
            let predecessors = block.predecessors().len();
            if !belongs_to_node && predecessors == 2 {
                let (body, latch) = self.sequence(block, End::BackEdge(block))?;
                let exit = latch.successors().into_iter().find(|&successor| successor != block)?;
                if exit.predecessors().len() != 1 {
                    return None;
                }
                nodes.push(Node::Loop(Loop { header: block, body, latch, exit }));
                (block, belongs_to_node) = (exit, true);
                continue;
            }
            let is_new = self.seen.insert(block);
            let merges_paths = predecessors > 1 || !block.phis().is_empty();
            if !is_new || (merges_paths && !belongs_to_node) {
                return None;
            }
            nodes.push(Node::Code(block));
            match (&block.successors()[..], end) {
                ([], End::Return) => return Some((nodes, block)),
                (&[next], End::Join(join)) if next == join => return Some((nodes, block)),
                (&[a, b], End::BackEdge(header)) if a == header || b == header => {
                    return Some((nodes, block));
                }
                (&[next], _) => (block, belongs_to_node) = (next, false),
                (&[then, join], _) if then != join && join.predecessors().len() == 2 => {
                    let (body, _) = self.sequence(then, End::Join(join))?;
                    nodes.push(Node::If { head: block, body, join });
                    (block, belongs_to_node) = (join, true);
                }
                _ => return None,
            }
        }
    }
}
