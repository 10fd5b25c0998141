//! The event core: what waits for what, and which fences stand between.
//!
//! A [`Queue`] takes [`Work`] and returns an [`Event`]. The core never learns what the work does.
//! It asks the work for a [`Route`], and carries that out as soon as the command's dependencies
//! allow. Whichever thread removes a command's last obstacle advances it; no thread belongs to a
//! queue.
//!
//! Each folder uses only those below it:
//!
//! | Folder | Its job | Start at |
//! |---|---|---|
//! | `graph` | Commands, their states and dependencies, queues and failures | `state.rs`, then `decide.rs` and `execute.rs` |
//! | `device` | One device's hardware queues, fences and faults. It knows nothing of commands | `submit.rs`, then `retire.rs` |
//! | `threads` | The completion thread, the helpers and the callback thread | `completion.rs` |
//!
//! `docs/commands.md` has a diagram of the states, and the rule numbers (R1 to R26) are those of
//! `docs/transfers.md`. The order of locks is in [`ochre_os::rank`]. Most tests of this crate need
//! a device, and so are in `conformance/model`.

mod device;
mod graph;
mod threads;

pub use device::{Batch, PacketEncoder};
pub use graph::{
    BRANCHES, Device, Event, ForkJoin, Queue, QueueOptions, Readiness, Repeatable, Route, Scheduler, Segment,
    Stage, Status, Times, When, Work,
};
pub use ochre_hooks::{Call, Failure, Hooks, Interests, Record, StopError, Subject, Tool, Topic, Unit};
