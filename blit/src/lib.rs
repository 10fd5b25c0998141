//! The transfer core: how bytes move.
//!
//! A pure planner chooses each path. A device's [`Mover`] owns what the paths need: the staging
//! ring, the pin table, the engine table and the blit kernels. A queue's [`Channel`] turns reads,
//! writes, copies and fills into [`Work`](ochre_events::Work) for the event core. A [`Store`] is
//! one buffer's bytes on all the devices of a context.

mod carriage;
mod channel;
mod common;
mod crew;
mod engines;
mod fill;
mod host_transfer;
mod kernels;
mod local_copy;
mod mover;
mod pins;
mod pipeline;
mod planner;
mod rect;
mod region;
mod residency;
mod staging;
mod store;
mod tuning;

pub use channel::Channel;
pub use fill::filler;
pub use mover::Mover;
pub use rect::{Area, Rect, Side};
pub use region::Region;
pub use residency::{Access, Intent, migrating};
pub use store::{Backing, Site, Store};
pub use tuning::{Forced, Tuning};
