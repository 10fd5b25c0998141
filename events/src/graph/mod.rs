//! The graph of commands: their states, their dependencies, and the queues that order them.
//!
//! A command moves in steps. A thread *claims* it from its [`Event`], asks `decide` what to do, and
//! has `execute` do that, until the command is done or must wait. It then gives the command back.

mod command;
mod decide;
mod dependencies;
mod device;
mod event;
mod execute;
mod failure;
mod fork_join;
mod queue;
mod scheduler;
mod segment;
mod state;
mod status;
mod timing;
mod user_event;
mod wait;
mod work;

use std::collections::VecDeque;
use std::sync::Arc;

pub use self::device::Device;
pub use self::event::Event;
pub use self::fork_join::{BRANCHES, ForkJoin};
pub use self::queue::{Queue, QueueOptions, When};
pub use self::scheduler::Scheduler;
pub use self::segment::{Repeatable, Segment};
pub use self::status::{Stage, Status, Times};
pub use self::work::{Readiness, Route, Work};

/// Commands whose obstacles may be gone. They are advanced from a list, so that a long chain of
/// commands needs no recursion.
type Worklist = VecDeque<Arc<Event>>;

// The owner of each submission is the event of its command.
type Hardware = crate::device::Hardware<Arc<Event>>;
type HwQueue = crate::device::HwQueue<Arc<Event>>;
type GateSignal = crate::device::GateSignal<Arc<Event>>;
type Position = crate::device::Position<Arc<Event>>;
type RingAssignment = crate::device::RingAssignment<Arc<Event>>;
