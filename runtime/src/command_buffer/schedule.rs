//! A command buffer's chains with their captured packets, and enqueuing them on the ordinary queues.

use std::ptr;
use std::sync::Arc;

use ochre_blit::{Access, migrating};
use ochre_events::{BRANCHES, Event, ForkJoin, Interests, Repeatable, Segment, When, Work};
use smallvec::SmallVec;

use super::RecordedCommand;
use super::layout::{Chain, Packets, Vertex, lay_out};
use crate::error::Result;
use crate::queue::Queue;
use crate::settings::Replay;

/// The chains, in an order in which they can be enqueued.
pub(super) struct Schedule {
    /// The queue with index `n` has the [`BRANCHES`] branches that start at `n * BRANCHES`. A chain that is
    /// not captured is enqueued command by command.
    chains: Vec<(Chain, Option<Captured>)>,
}

/// A chain's packets, and the accesses of all its commands.
struct Captured {
    segment: Arc<Segment>,
    accesses: Vec<Access>,
}

impl Schedule {
    /// This cannot fail. A command that cannot be captured is left as it is, and an enqueue reports its
    /// error.
    pub fn new(commands: &[RecordedCommand], queues: &[Arc<Queue>], replay: Replay) -> Self {
        let mut works = Vec::new();
        let mut vertices = Vec::new();
        for command in commands {
            let queue = &queues[command.queue_index];
            let is_wanted = replay != Replay::Plain && !command.was_updated;
            let work = if is_wanted { capturable_work(queue, command) } else { None };
            let first_branch = command.queue_index * BRANCHES;
            let branches = BRANCHES.min(queue.device().properties().compute_units as usize);
            vertices.push(Vertex {
                branches: first_branch..first_branch + branches,
                after: &command.after,
                packets: work
                    .as_ref()
                    .map(|work| Packets { own: work.packets(), max_in_chain: max_packets(queue) }),
            });
            works.push(work);
        }

        let mut chains = Vec::new();
        for chain in lay_out(&vertices) {
            let works: Option<Vec<_>> = chain.commands.iter().map(|&command| works[command].take()).collect();
            // Replaying a single command is no faster than enqueuing it.
            let pays = chain.commands.len() > 1 || replay == Replay::Captured;
            let captured = match works {
                Some(works) if pays => {
                    Captured::new(&chain, works, commands, &queues[chain.branch / BRANCHES])
                }
                _ => None,
            };
            chains.push((chain, captured));
        }
        Self { chains }
    }

    pub fn enqueue(
        &self,
        commands: &[RecordedCommand],
        queues: &[&Queue],
        when: When<'_>,
    ) -> Result<Arc<Event>> {
        // A tool is told of single commands, so no segment is replayed while one watches them.
        let may_replay = !queues[0].context.scheduler().hooks().wanted(Interests::COMMANDS);
        if may_replay
            && let [queue] = queues
            && let [(_, Some(captured))] = &self.chains[..]
        {
            // A single segment is an ordinary command, and needs no branches.
            return Ok(queue.commands.enqueue(when, captured.replay(queue))?);
        }

        // All that can fail comes first. Once a command may be running, this has to return an event.
        let mut works = Vec::with_capacity(self.chains.len());
        for (chain_index, (chain, captured)) in self.chains.iter().enumerate() {
            let queue = queues[chain.branch / BRANCHES];
            if may_replay && let Some(captured) = captured {
                works.push((chain_index, captured.replay(queue)));
                continue;
            }
            for &command in &chain.commands {
                let operation = &commands[command].operation;
                let work = queue.lower(chain.branch % BRANCHES, operation, false)?;
                works.push((chain_index, migrating(queue.accesses(operation), work)));
            }
        }
        let (mut forks, fork_indices) = fork(queues, when)?;

        // For each chain so far, the event of its last command.
        let mut last_events = Vec::<Arc<Event>>::with_capacity(self.chains.len());
        for (chain_index, work) in works {
            let (chain, _) = &self.chains[chain_index];
            let fork = &mut forks[fork_indices[chain.branch / BRANCHES]];
            let is_first_of_chain = chain_index == last_events.len();
            if is_first_of_chain {
                let after: SmallVec<[_; 4]> =
                    chain.after.iter().map(|&other| last_events[other].clone()).collect();
                last_events.push(fork.enqueue(chain.branch % BRANCHES, &after, work));
            } else {
                // A branch runs in order, so the chain's first command has waited for this one too.
                last_events[chain_index] = fork.enqueue(chain.branch % BRANCHES, &[], work);
            }
        }
        // The first queue's event covers the commands of all the others.
        let other_queues: Vec<_> = forks.drain(1..).map(|fork| fork.join(&[])).collect();
        Ok(forks.remove(0).join(&other_queues))
    }
}

/// A command's work, if its packets are the same at each enqueue and fit in a segment.
fn capturable_work(queue: &Queue, command: &RecordedCommand) -> Option<Repeatable> {
    let mut work = queue.lower(0, &command.operation, false).ok()?;
    // A launch can be captured only once it has the code for its size of work-group.
    work.fetch().ok()?;
    Repeatable::of(work).filter(|work| work.packets() <= max_packets(queue))
}

impl Captured {
    fn new(
        chain: &Chain,
        works: Vec<Repeatable>,
        commands: &[RecordedCommand],
        queue: &Queue,
    ) -> Option<Self> {
        match Segment::new(queue.device().transfers.device(), works) {
            Ok(segment) => {
                let accesses =
                    chain.commands.iter().flat_map(|&command| queue.accesses(&commands[command].operation));
                Some(Self { segment, accesses: accesses.collect() })
            }
            Err(error) => {
                tracing::debug!("a segment is not captured: {error}");
                None
            }
        }
    }

    fn replay(&self, queue: &Queue) -> Box<dyn Work> {
        let replay = queue.context.device_set.exposure.fence_replay(queue.device(), self.segment.replay());
        migrating(self.accesses.clone(), replay)
    }
}

/// The most packets in one segment.
fn max_packets(queue: &Queue) -> u32 {
    queue.device().agent().capabilities().segment_packets
}

/// Starts a fork on each distinct queue. It also returns, for each of `queues`, the index of its fork.
fn fork(queues: &[&Queue], when: When<'_>) -> Result<(Vec<ForkJoin>, Vec<usize>)> {
    // Two enqueues must have the same order on all queues, or each could wait for the other.
    let _order = (queues.len() > 1).then(|| queues[0].context.multi_queue_order.lock());
    let (mut forks, mut fork_indices) = (Vec::new(), Vec::new());
    for (index, &queue) in queues.iter().enumerate() {
        if let Some(same) = queues[..index].iter().position(|&earlier| ptr::eq(earlier, queue)) {
            fork_indices.push(fork_indices[same]);
        } else {
            // The application gets only the first queue's event.
            let when = When { observed: when.observed && index == 0, ..when };
            fork_indices.push(forks.len());
            forks.push(ForkJoin::new(&queue.commands, when)?);
        }
    }
    Ok((forks, fork_indices))
}
