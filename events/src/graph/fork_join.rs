//! Several commands that take one place in a queue, and run side by side on rings of their own.
//!
//! This is how a command buffer is launched. Two markers go into the queue, with no other command
//! between them. The commands of each *branch* follow the first marker, the *fork*. The second, the
//! *join*, follows them all, and its event is the launch's.

use std::slice;
use std::sync::Arc;

use ochre_agent::Result;

use super::command::{Command, Role};
use super::decide::Effort;
use super::dependencies::Edge;
use super::work::Marker;
use super::{Event, Queue, When, Work};

/// The most branches that one fork has.
pub const BRANCHES: usize = 4;

/// A fork whose join is not yet started. Dropping it starts the join.
pub struct ForkJoin {
    queue: Arc<Queue>,
    fork: Arc<Event>,
    join: Arc<Event>,
    /// The join's command, which this thread keeps claimed until the branches are complete.
    join_command: Option<Box<Command>>,
    /// The newest command of each branch.
    tails: [Option<Arc<Event>>; BRANCHES],
}

impl ForkJoin {
    /// Adds a fork and its join to a queue. The branches start after the wait list, and after the
    /// commands that the queue's order adds to that.
    pub fn new(queue: &Arc<Queue>, when: When<'_>) -> Result<Self> {
        let fork_when = When { after: when.after, observed: queue.is_timed(when), blocking: false };
        let (fork, mut fork_command) = queue.new_command(fork_when, Box::new(Marker));
        let join_when = When { after: slice::from_ref(&fork), ..when };
        let (join, mut join_command) = queue.new_command(join_when, Box::new(Marker));
        queue.append_together([(&fork, &mut fork_command), (&join, &mut join_command)]);
        let this = Self {
            queue: queue.clone(),
            fork,
            join,
            join_command: Some(join_command),
            tails: Default::default(),
        };
        let mut refusal = None;
        queue.start(&this.fork, fork_command, Effort::Brief, Some(&mut refusal));
        refusal.map_or(Ok(this), Err)
    }

    /// Adds a command that follows the branch's last one, and these. Earlier commands may be running,
    /// so a refusal fails the event and is not returned.
    pub fn enqueue(&mut self, branch: usize, after: &[Arc<Event>], work: Box<dyn Work>) -> Arc<Event> {
        let queue = self.queue.branch(branch);
        let (event, mut command) = queue.new_command(When { after, ..When::default() }, work);
        let previous = self.tails[branch].replace(event.clone()).unwrap_or_else(|| self.fork.clone());
        command.dependencies.add(previous, Edge::WaitList);
        command.role = Role::Branch;
        queue.start(&event, command, Effort::Brief, None);
        event
    }

    /// Returns an event that ends after the branches and after the joins of `other_queues`, and that
    /// fails if any of them does.
    pub fn join(mut self, other_queues: &[Arc<Event>]) -> Arc<Event> {
        self.start_join(other_queues);
        self.join.clone()
    }

    fn start_join(&mut self, other_queues: &[Arc<Event>]) {
        let Some(mut command) = self.join_command.take() else { return };
        command.role = Role::Join { fork: self.fork.clone(), spans_queues: !other_queues.is_empty() };
        for event in self.tails.iter().flatten().chain(other_queues) {
            command.dependencies.add(event.clone(), Edge::WaitList);
        }
        self.queue.start(&self.join, command, Effort::Brief, None);
    }
}

impl Drop for ForkJoin {
    fn drop(&mut self) {
        self.start_join(&[]);
    }
}
