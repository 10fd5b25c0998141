//! Reads the control flow that LLVM's `structurizecfg` leaves as a tree.

use std::collections::HashSet;

use crate::llvm::{Block, Value};

/// One part of a sequence.
pub enum Node {
    /// A block's instructions, without its phis and its terminator.
    Code(Block),
    /// If `head`'s condition holds, `body` runs. Both ways lead to `join`, and no other does.
    If {
        head: Block,
        body: Vec<Node>,
        join: Block,
    },
    Loop(Loop),
}

/// `body` starts with `header` and ends with `latch`, the only way back and the only way out.
pub struct Loop {
    pub header: Block,
    pub body: Vec<Node>,
    pub latch: Block,
    pub exit: Block,
}

/// All instructions, in the order in which they run.
pub fn instructions(nodes: &[Node]) -> Vec<Value> {
    let of = |node: &Node| match node {
        Node::Code(block) => block.instructions(),
        Node::If { body, .. } | Node::Loop(Loop { body, .. }) => instructions(body),
    };
    nodes.iter().flat_map(of).collect()
}

/// All loops, at any depth.
pub fn loops(nodes: &[Node]) -> Vec<&Loop> {
    let mut found = Vec::new();
    for node in nodes {
        match node {
            Node::Code(_) => {}
            Node::If { body, .. } => found.extend(loops(body)),
            Node::Loop(own) => found.extend([own].into_iter().chain(loops(&own.body))),
        }
    }
    found
}

/// Gives none if the function has any other shape.
pub fn parse(function: Value) -> Option<Vec<Node>> {
    let (nodes, end) = Parser::default().sequence(function.entry_block(), End::Return)?;
    end.successors().is_empty().then_some(nodes)
}

/// What ends a sequence.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Return,
    /// A jump to this block.
    Join(Block),
    /// A branch that may go back to this block.
    Repeat(Block),
}

#[derive(Default)]
struct Parser {
    seen: HashSet<Block>,
}

impl Parser {
    /// Gives the nodes and the last block.
    fn sequence(&mut self, mut block: Block, end: End) -> Option<(Vec<Node>, Block)> {
        let mut nodes = Vec::new();
        // Whether the phis of `block` belong to the node that leads to it.
        let mut joined = end == End::Repeat(block);
        loop {
            let predecessors = block.predecessors().len();
            if !joined && predecessors == 2 {
                let (body, latch) = self.sequence(block, End::Repeat(block))?;
                let exit = latch.successors().into_iter().find(|&successor| successor != block)?;
                (exit.predecessors().len() == 1).then_some(())?;
                nodes.push(Node::Loop(Loop { header: block, body, latch, exit }));
                (block, joined) = (exit, true);
                continue;
            }
            (self.seen.insert(block) && (joined || predecessors <= 1 && block.phis().is_empty()))
                .then_some(())?;
            nodes.push(Node::Code(block));
            match (&block.successors()[..], end) {
                ([], End::Return) => return Some((nodes, block)),
                (&[next], End::Join(join)) if next == join => return Some((nodes, block)),
                (&[a, b], End::Repeat(header)) if a == header || b == header => return Some((nodes, block)),
                (&[next], _) => (block, joined) = (next, false),
                (&[then, join], _) if then != join && join.predecessors().len() == 2 => {
                    nodes.push(Node::If { head: block, body: self.sequence(then, End::Join(join))?.0, join });
                    (block, joined) = (join, true);
                }
                _ => return None,
            }
        }
    }
}
