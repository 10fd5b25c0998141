//! A stand-in for the CUDA driver, for tests only.
//!
//! It keeps the order of each stream, carries out copies and stream memory operations, counts device
//! memory, and makes the same calls wait for running work that wait in the real driver. A test can have
//! any call refused or stalled. A misuse of the API is recorded as a violation.
//!
//! It runs no PTX, and only records each launch. A comment after a kernel's `.entry` may give
//! `registers=N` and `stack=N`, and say that it `signals`. A kernel named `slow` does not end until the
//! test lets it. All other work is done as soon as its stream allows, by the thread that made that so.
//!
//! As a shared library it has a GPU for each word of `CUDA_SIM_GPUS`: `default`, `exclusive`, `taken`
//! (by another process) or `prohibited`.

mod api;
mod call;
mod control;
mod memory;
mod state;
mod stream;

pub use api::find;
pub use call::{code, thread_is_as_it_started};
pub use control::Gpu;
pub use state::{Call, ComputeMode, Variant};
pub use stream::Launch;
