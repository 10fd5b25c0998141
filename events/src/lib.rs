//! The event core: what waits for what, and which fences stand between.
//!
//! A [`Queue`] takes [`Work`] and returns an [`Event`]. The core never learns what the work does.
//! It asks for a [`Route`], and then the command is in one of four states:
//!
//! - *held* on the host, until a dependency, a gate or a full ring lets it go;
//! - *placed* on a ring or a copy engine, behind whatever it still waits for;
//! - *parked*: placed, behind a barrier that waits for a user event's own signal;
//! - *settled*: it has ended, and so has everything before it in its queue.
//!
//! Whichever thread removes a command's last obstacle advances it; no thread belongs to a queue.
//!
//! # Locks
//! A device's `retiring` lock comes before its `state` lock. All others are leaves. No lock is held
//! while application code runs.

mod advance;
mod bell;
mod bracket;
mod command;
mod completion;
mod device;
mod doze;
mod event;
mod failure;
mod fence;
mod gate;
mod hooks;
mod lane;
mod pool;
mod port;
mod queue;
mod record;
mod retire;
pub mod rules;
mod scheduler;
mod segment;
mod status;
mod submit;
mod timing;
mod wait;
mod work;

// The model checker's tests put their own atomics in this place.
use std::sync::atomic;

pub use bracket::{Bracket, LANES};
pub use device::Device;
pub use event::Event;
pub use hooks::{Call, Hooks, SERIAL, StopError, Tool};
pub use port::Port;
pub use queue::{Queue, QueueOptions, When};
pub use record::{Record, Subject, Topic, Unit};
pub use scheduler::{Scheduler, contain};
pub use segment::{Repeatable, Segment};
pub use status::{Failure, Stage, Status, Times};
pub use work::{Batch, Order, Route, Work};
