//! A command buffer: operations and the edges between them, recorded once and launched many times.

mod layout;
mod plan;

use std::mem;
use std::sync::Arc;

use ochre_events::{Event, When};

use self::plan::Plan;
use crate::{Operation, Queue, Replay, Result};

/// A graph whose commands keep changing, one after another, is captured only this often.
const MAX_CAPTURES: u32 = 8;

/// Commands are numbered from 0, in the order in which they were added.
pub struct Graph {
    /// Each gives its commands a device, and says whether they follow each other.
    queues: Vec<Arc<Queue>>,
    orders: Vec<Order>,
    nodes: Vec<Node>,
    replay: Replay,
    plan: Option<Plan>,
    captures: u32,
}

struct Node {
    /// An index of `queues`.
    queue: usize,
    after: Vec<usize>,
    operation: Operation,
    /// It has been replaced, and so is likely to be again. Capturing it would not pay.
    changes: bool,
}

/// What a queue's next command follows.
#[derive(Clone, Default)]
struct Order {
    /// The last command, or out of order the last barrier.
    tail: Option<usize>,
    /// The commands that no barrier follows yet.
    open: Vec<usize>,
}

impl Graph {
    /// An empty graph for at least one queue, all of one context.
    pub fn new(queues: Vec<Arc<Queue>>, replay: Replay) -> Self {
        Self {
            orders: vec![Order::default(); queues.len()],
            queues,
            nodes: Vec::new(),
            replay,
            plan: None,
            captures: 0,
        }
    }

    /// Adds a command for the queue with this index, and returns its number.
    pub fn add(&mut self, queue: usize, after: &[usize], operation: Operation) -> usize {
        let (number, order) = (self.nodes.len(), &mut self.orders[queue]);
        let after = after.iter().copied().chain(order.tail).collect();
        if self.queues[queue].commands.is_in_order() {
            order.tail = Some(number);
        } else {
            order.open.push(number);
        }
        self.nodes.push(Node { queue, after, operation, changes: false });
        number
    }

    /// Adds a command that the queue's later ones follow. With no list, it follows all earlier ones.
    pub fn add_barrier(&mut self, queue: usize, after: &[usize]) -> usize {
        let open = if after.is_empty() { mem::take(&mut self.orders[queue].open) } else { Vec::new() };
        let number = self.add(queue, &[after, &open].concat(), Operation::Nothing);
        *self.orders[queue].tail.insert(number)
    }

    /// All that a command follows directly, by its list or by its queue's order.
    pub fn predecessors(&self, command: usize) -> &[usize] {
        &self.nodes[command].after
    }

    /// What a command does.
    pub fn operation(&self, command: usize) -> &Operation {
        &self.nodes[command].operation
    }

    /// Changes a command for later launches, and returns what it did before. The graph then needs
    /// [`Self::prepare`] to be quick again.
    pub fn replace(&mut self, command: usize, operation: Operation) -> Operation {
        let node = &mut self.nodes[command];
        if !mem::replace(&mut node.changes, true) {
            self.plan = None;
        }
        mem::replace(&mut node.operation, operation)
    }

    /// Cuts the graph into segments and captures them. No command is added after this. A driver may
    /// make it wait for running work, which is why a launch never does it.
    pub fn prepare(&mut self) {
        if self.plan.is_none() && self.captures < MAX_CAPTURES {
            self.plan = Some(Plan::new(&self.nodes, &self.queues, self.replay));
            self.captures += 1;
        }
    }

    /// Enqueues the whole graph as one command of each queue, and returns the first queue's event.
    /// Each queue has the device of the one in whose place it stands.
    ///
    /// # Safety
    /// The application's memory that the operations name is valid until the event ends.
    pub unsafe fn launch(&mut self, queues: &[&Queue], when: When<'_>) -> Result<Arc<Event>> {
        let plan = self.plan.get_or_insert_with(|| Plan::new(&self.nodes, &self.queues, Replay::Plain));
        // SAFETY: the caller's promise.
        unsafe { plan.launch(&self.nodes, queues, when) }
    }
}
