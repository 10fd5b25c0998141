//! The transfer core: how bytes move.
//!
//! A pure planner chooses each transfer's path. A device's [`TransferManager`] owns what the paths
//! need: the staging ring, the pin table, the engine table and the blit kernels. A queue's
//! [`QueueTransfers`] turns reads, writes, copies and fills into [`Work`](ochre_events::Work) for the
//! event core. A [`Storage`] is one buffer's bytes on all the devices of a context.
//!
//! To follow a read or a write, start at `host_transfer.rs`. The rule numbers (R1 to R26) are those
//! of `docs/transfers.md`.

mod delegated;
mod device_copy;
mod engines;
mod fill;
mod fixed;
mod host_copy;
mod host_transfer;
mod kernels;
mod local_copy;
mod manager;
mod parallel_copy;
mod pins;
mod pipeline;
mod planner;
mod queue_transfers;
mod rect;
mod residency;
mod shared_host;
mod staging;
mod storage;
mod tuning;
mod view;

pub use delegated::{Delegated, Endpoint};
pub use fill::filler;
pub use fixed::FixedMemory;
pub use manager::TransferManager;
pub use queue_transfers::QueueTransfers;
pub use rect::{Area, Rect, Side};
pub use residency::{Access, Intent, migrating};
pub use storage::{Backing, Location, Storage};
pub use tuning::{ForcedPaths, Tuning};
pub use view::{Addresses, DeviceView, Sharing};
