//! A model of two GPUs that hides nothing, for tests only.
//!
//! Real hardware forgives most mistakes. Here a cache keeps every line until the right fence, copies
//! finish in a seeded random order, and each access is checked against what is mapped. A breach of
//! the agent contract is recorded as a violation.
//!
//! The machine has no thread. It takes a few random steps whenever a signal is read, unless a test
//! has [paused](Machine::pause) it.

mod agent;
mod cache;
mod children;
mod config;
mod kernels;
mod machine;
mod memory;
mod signal;
mod step;

pub use config::Config;
pub use kernels::MIX_SOURCE;
pub use machine::{Faults, Machine, Record, Sent, Tally};
