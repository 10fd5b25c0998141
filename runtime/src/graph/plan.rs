//! A graph's steps with their captured packets, and their launch through the ordinary queues.

use std::ptr;
use std::sync::Arc;

use ochre_blit::{Access, migrating};
use ochre_events::{BRANCHES, Event, ForkJoin, Interests, Repeatable, Segment, When, Work};
use smallvec::SmallVec;

use super::Node;
use super::layout::{Step, Vertex, lay_out};
use crate::{Queue, Replay, Result};

pub(super) struct Plan {
    /// The lanes of the queue with index `n` are `n * BRANCHES` and those after it.
    steps: Vec<(Step, Option<Captured>)>,
}

struct Captured {
    segment: Arc<Segment>,
    accesses: Vec<Access>,
}

impl Plan {
    /// What cannot be captured is left as plain commands, whose launch reports any error.
    pub fn new(nodes: &[Node], queues: &[Arc<Queue>], replay: Replay) -> Self {
        let capture = |node: &Node| {
            let (queue, wanted) = (&queues[node.queue], replay != Replay::Plain && !node.changes);
            // SAFETY: work that names the application's memory does not repeat, and so never runs.
            let mut work = wanted.then(|| unsafe { queue.work(0, &node.operation) })?.ok()?;
            // A launch can be captured only once it has the code for its size of group.
            work.fetch().ok()?;
            Repeatable::of(work).filter(|part| part.packets() <= most_packets(queue))
        };
        let mut parts: Vec<_> = nodes.iter().map(capture).collect();
        let vertices = nodes.iter().zip(&parts).map(|(node, part)| {
            let (queue, first) = (&queues[node.queue], node.queue * BRANCHES);
            let packets = part.as_ref().map(|part| (part.packets(), most_packets(queue)));
            let lanes = BRANCHES.min(queue.device().facts().compute_units as usize);
            Vertex { lanes: first..first + lanes, after: &node.after, packets }
        });
        let steps = lay_out(&vertices.collect::<Vec<_>>()).into_iter().map(|step| {
            // A tangled graph has steps of one command each, which gain nothing.
            let pays = step.commands.len() > 1 || replay == Replay::Captured;
            let parts = step.commands.iter().map(|&command| parts[command].take().filter(|_| pays));
            let captured =
                parts.collect::<Option<_>>().and_then(|parts| Captured::new(&step, parts, nodes, queues));
            (step, captured)
        });
        Self { steps: steps.collect() }
    }

    /// # Safety
    /// As for [`Graph::launch`](super::Graph::launch).
    pub unsafe fn launch(&self, nodes: &[Node], queues: &[&Queue], when: When<'_>) -> Result<Arc<Event>> {
        // A tool hears of single commands, so nothing is replayed whole while one listens.
        let whole = !queues[0].context.scheduler().hooks().wanted(Interests::COMMANDS);
        if let ([queue], [(_, Some(captured))], true) = (queues, &self.steps[..], whole) {
            return Ok(queue.commands.enqueue(when, captured.replay(queue))?);
        }
        // All that can fail comes first. Once a command may be running, the launch has to return an event.
        let mut works = Vec::with_capacity(self.steps.len());
        for (index, (step, captured)) in self.steps.iter().enumerate() {
            let queue = queues[step.lane / BRANCHES];
            if let Some(captured) = captured.as_ref().filter(|_| whole) {
                works.push((index, captured.replay(queue)));
                continue;
            }
            for operation in step.commands.iter().map(|&command| &nodes[command].operation) {
                // SAFETY: the caller's promise.
                let work = unsafe { queue.work(step.lane % BRANCHES, operation) }?;
                works.push((index, migrating(queue.accesses(operation), work)));
            }
        }
        let (mut forks, places) = open(queues, when)?;
        // The event of each step's last command.
        let mut ends = Vec::<Arc<Event>>::with_capacity(self.steps.len());
        for (index, work) in works {
            let step = &self.steps[index].0;
            let fork = &mut forks[places[step.lane / BRANCHES]];
            // Only a step's first command names the earlier steps. The others follow it on its lane.
            let earlier = if index == ends.len() { &step.after[..] } else { &[] };
            let after: SmallVec<[_; 4]> = earlier.iter().map(|&step| ends[step].clone()).collect();
            ends.truncate(index);
            ends.push(fork.enqueue(step.lane % BRANCHES, &after, work));
        }
        let others: Vec<_> = forks.drain(1..).map(|fork| fork.join(&[])).collect();
        Ok(forks.remove(0).join(&others))
    }
}

impl Captured {
    fn new(step: &Step, parts: Vec<Repeatable>, nodes: &[Node], queues: &[Arc<Queue>]) -> Option<Self> {
        let queue = &queues[step.lane / BRANCHES];
        let segment = Segment::new(queue.device().mover.device(), parts);
        let segment =
            segment.inspect_err(|error| tracing::debug!("a segment is not captured: {error}")).ok()?;
        let accesses = step.commands.iter().flat_map(|&command| queue.accesses(&nodes[command].operation));
        Some(Self { segment, accesses: accesses.collect() })
    }

    fn replay(&self, queue: &Queue) -> Box<dyn Work> {
        let replay = queue.context.exposure.fence_replay(queue.device(), self.segment.replay());
        migrating(self.accesses.clone(), replay)
    }
}

fn most_packets(queue: &Queue) -> u32 {
    queue.device().agent().capabilities().segment_packets
}

/// A fork on each queue, and for each entry of the list the index of its fork.
fn open(queues: &[&Queue], when: When<'_>) -> Result<(Vec<ForkJoin>, Vec<usize>)> {
    // Two launches must take the same order on all queues, or each could wait for the other.
    let _opening = (queues.len() > 1).then(|| queues[0].context.opening.lock());
    let (mut forks, mut places) = (Vec::new(), Vec::new());
    for (index, &queue) in queues.iter().enumerate() {
        let twin = queues[..index].iter().position(|&earlier| ptr::eq(earlier, queue));
        places.push(twin.map_or(forks.len(), |twin| places[twin]));
        if twin.is_none() {
            forks.push(ForkJoin::new(
                &queue.commands,
                When { observed: when.observed && index == 0, ..when },
            )?);
        }
    }
    Ok((forks, places))
}
