//! Several commands that take one place in a queue, and run side by side on rings of their own.

use std::sync::Arc;

use ochre_agent::Result;

use crate::command::{Command, Dependency};
use crate::queue::Joins;
use crate::work::NoWork;
use crate::{Event, Queue, When, Work};

/// The most rings that one bracket spreads its commands over.
pub const LANES: usize = 4;

/// Two markers, with no other command of their queue between them. The closing one is held back
/// until the bracket is closed or dropped.
pub struct Bracket {
    queue: Arc<Queue>,
    opening: Arc<Event>,
    closing: Arc<Event>,
    /// The closing marker's.
    command: Option<Box<Command>>,
    /// The newest command of each lane.
    tails: [Option<Arc<Event>>; LANES],
}

impl Queue {
    /// Opens a bracket. Its commands start after the wait list, and after what the queue's order adds.
    pub fn bracket(self: &Arc<Self>, when: When<'_>) -> Result<Bracket> {
        let opens = When { after: when.after, observed: self.is_timed(when), blocking: false };
        let (opening, mut first) = self.command(opens, Box::new(NoWork));
        let (closing, mut last) =
            self.command(When { after: std::slice::from_ref(&opening), ..when }, Box::new(NoWork));
        closing.start_with(&opening);
        last.outlasts = true;
        let mut order = self.order.lock();
        for (event, command) in [(&opening, &mut first), (&closing, &mut last)] {
            order.append(event, command, Joins::default());
        }
        drop(order);
        let bracket =
            Bracket { queue: self.clone(), opening, closing, command: Some(last), tails: Default::default() };
        self.start(&bracket.opening, first, false).map(|()| bracket)
    }
}

impl Bracket {
    /// Adds a command that follows the lane's last one, and these. Earlier commands may be running,
    /// so a refusal fails the event and is not returned.
    pub fn enqueue(&mut self, lane: usize, after: &[Arc<Event>], work: Box<dyn Work>) -> Arc<Event> {
        let queue = self.queue.side(lane);
        let (event, mut command) = queue.command(When { after, ..When::default() }, work);
        let previous = self.tails[lane].replace(event.clone()).unwrap_or_else(|| self.opening.clone());
        command.dependencies.push(Dependency { event: previous, named: true });
        command.outlasts = true;
        queue.start_reporting(&event, command);
        event
    }

    /// Returns an event that ends after the bracket's commands and after these, and fails with them.
    pub fn close(mut self, after: &[Arc<Event>]) -> Arc<Event> {
        self.release(after);
        self.closing.clone()
    }

    fn release(&mut self, after: &[Arc<Event>]) {
        let Some(mut command) = self.command.take() else { return };
        command.opening = after.is_empty().then(|| self.opening.clone());
        let all = self.tails.iter().flatten().chain(after);
        command.dependencies.extend(all.map(|event| Dependency { event: event.clone(), named: true }));
        self.queue.start_reporting(&self.closing, command);
    }
}

impl Drop for Bracket {
    fn drop(&mut self) {
        self.release(&[]);
    }
}
