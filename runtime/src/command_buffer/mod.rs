//! A command buffer: operations and their dependencies, which are recorded once and enqueued many times.

mod layout;
mod mutable_launch;
mod schedule;

use std::mem;
use std::sync::Arc;

use ochre_events::{Event, When};

pub use self::mutable_launch::MutableLaunch;
use self::schedule::Schedule;
use crate::check;
use crate::error::{Result, require};
use crate::queue::{Operation, Queue};
use crate::settings::Replay;

/// How often a command buffer is captured. If its commands keep changing after that, none is captured.
const MAX_CAPTURES: u32 = 8;

/// The states of `cl_khr_command_buffer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandBufferState {
    /// Commands can be added.
    Recording,
    /// No command can be added, but a launch still lacks an argument.
    Finalized,
    /// It can be enqueued.
    Executable,
}

/// Commands are numbered from 0, in the order in which they were added.
pub struct CommandBuffer {
    /// Each queue gives its commands a device, and says whether they run in order.
    queues: Vec<Arc<Queue>>,
    /// One for each queue.
    tails: Vec<QueueTail>,
    commands: Vec<RecordedCommand>,
    is_finalized: bool,
    /// The number of commands that are incomplete.
    incomplete: usize,
    replay: Replay,
    /// `None` until the commands are captured, and again after an update that the capture cannot follow.
    schedule: Option<Schedule>,
    captures: u32,
}

struct RecordedCommand {
    queue_index: usize,
    /// The numbers of the commands that it depends on.
    after: Vec<usize>,
    operation: Operation,
    /// It is a launch that waits for an update to give it an argument, and has no operation yet.
    is_incomplete: bool,
    /// It has been updated, and so is likely to be again. Capturing it would not pay.
    was_updated: bool,
}

/// The dependencies that a queue's order adds to its next command.
#[derive(Clone, Default)]
struct QueueTail {
    /// The last command of an in-order queue, or the last barrier of an out-of-order one.
    last: Option<usize>,
    /// The commands of an out-of-order queue that no barrier depends on yet.
    before_barrier: Vec<usize>,
}

impl CommandBuffer {
    /// An empty command buffer for at least one queue, all of one context.
    pub fn new(queues: Vec<Arc<Queue>>, replay: Replay) -> Self {
        Self {
            tails: vec![QueueTail::default(); queues.len()],
            queues,
            commands: Vec::new(),
            is_finalized: false,
            incomplete: 0,
            replay,
            schedule: None,
            captures: 0,
        }
    }

    /// The state.
    pub fn state(&self) -> CommandBufferState {
        if !self.is_finalized {
            CommandBufferState::Recording
        } else if self.incomplete > 0 {
            CommandBufferState::Finalized
        } else {
            CommandBufferState::Executable
        }
    }

    /// Adds a command to the queue with this index, and returns its number. With `None` for an operation,
    /// the command is incomplete until [`Self::update`] gives it one.
    pub fn add(
        &mut self,
        queue_index: usize,
        after: &[usize],
        operation: impl Into<Option<Operation>>,
    ) -> usize {
        let (number, tail) = (self.commands.len(), &mut self.tails[queue_index]);
        let after = after.iter().copied().chain(tail.last).collect();
        if self.queues[queue_index].commands.is_in_order() {
            tail.last = Some(number);
        } else {
            tail.before_barrier.push(number);
        }
        let operation = operation.into();
        let is_incomplete = operation.is_none();
        self.incomplete += usize::from(is_incomplete);
        let operation = operation.unwrap_or(Operation::NOTHING);
        self.commands.push(RecordedCommand {
            queue_index,
            after,
            operation,
            is_incomplete,
            was_updated: false,
        });
        number
    }

    /// Adds a command that the queue's later ones depend on. With no list, it depends on all earlier ones.
    pub fn add_barrier(&mut self, queue_index: usize, after: &[usize]) -> usize {
        let after = match after {
            [] => mem::take(&mut self.tails[queue_index].before_barrier),
            listed => listed.to_vec(),
        };
        let number = self.add(queue_index, &after, Operation::NOTHING);
        self.tails[queue_index].last = Some(number);
        number
    }

    /// The index of a command's queue.
    pub fn queue_index(&self, command: usize) -> usize {
        self.commands[command].queue_index
    }

    /// The commands that a command depends on directly, through its list or its queue's order.
    pub fn dependencies(&self, command: usize) -> &[usize] {
        &self.commands[command].after
    }

    /// What a command does.
    pub fn operation(&self, command: usize) -> &Operation {
        &self.commands[command].operation
    }

    /// Changes a command for later enqueues, and returns its old operation. With `None`, the command does
    /// nothing, and stays incomplete if it was. Call [`Self::capture`] after a batch of updates.
    pub fn update(&mut self, command: usize, operation: impl Into<Option<Operation>>) -> Operation {
        let (command, operation) = (&mut self.commands[command], operation.into());
        if command.is_incomplete && operation.is_some() {
            command.is_incomplete = false;
            self.incomplete -= 1;
        }
        if !command.was_updated {
            // The schedule may have captured the old operation.
            command.was_updated = true;
            self.schedule = None;
        }
        mem::replace(&mut command.operation, operation.unwrap_or(Operation::NOTHING))
    }

    /// Ends the recording, and captures the commands.
    pub fn finalize(&mut self) {
        self.is_finalized = true;
        self.capture();
    }

    /// Cuts the commands into segments and captures their packets, unless the last capture still holds. A
    /// driver may make this wait for running kernels, which is why an enqueue never does it.
    pub fn capture(&mut self) {
        if self.schedule.is_none() && self.captures < MAX_CAPTURES {
            self.schedule = Some(Schedule::new(&self.commands, &self.queues, self.replay));
            self.captures += 1;
        }
    }

    /// Enqueues the command buffer as one command of each queue, and returns the first queue's event. Each
    /// of `queues` stands in for the recording's queue with the same index, and has its context and device.
    pub fn enqueue(&mut self, queues: &[&Queue], when: When<'_>) -> Result<Arc<Event>> {
        let count = self.queues.len();
        require!(queues.len() == count, InvalidValue, "the command buffer has {count} queues");
        for (recorded, given) in self.queues.iter().zip(queues) {
            // Captured packets hold addresses and code that are valid on one device only.
            let fits =
                Arc::ptr_eq(&recorded.context, &given.context) && recorded.device_index == given.device_index;
            require!(fits, WrongDevice, "a queue has another device");
        }
        let schedule =
            self.schedule.get_or_insert_with(|| Schedule::new(&self.commands, &self.queues, Replay::Plain));
        let event = queues[0]
            .checked(when, check::Command::opaque, || schedule.enqueue(&self.commands, queues, when))?;
        queues[1..]
            .iter()
            .try_fold(event, |event, queue| queue.checked(when, check::Command::opaque, || Ok(event)))
    }
}
